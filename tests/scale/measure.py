"""CPU time and peak memory of the commands that read stored runs, as cells and runs grow.

The data is simulated: one cell of the frozen run folder, copied with seeded noise.
"""

import argparse
import hashlib
import json
import multiprocessing
import os
import random
import shutil
import subprocess
import tempfile
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

TEMPLATE = Path(__file__).resolve().parents[1] / "formats/1/run"
MANIFEST = json.loads((TEMPLATE / "manifest.json").read_text(encoding="utf-8"))
CRITERIA = json.loads((TEMPLATE / "criteria.json").read_text(encoding="utf-8"))
VALUES: dict[str, float] = MANIFEST["measurements"][0]["values"]
FIRST_NIGHT = datetime(2024, 1, 1, tzinfo=timezone.utc)
# What stays the same while the other grows. A case has this many cells too.
FEW = 10
# Each command, and the exit statuses that mean that it did its work.
COMMANDS = {
    "check": (["check", "runs/last", "--out", "checked"], {0, 1, 3}),
    "report": (["report", "checked", "--out", "reported"], {0}),
    "history": (["history", "runs", "--out", "history"], {0}),
    "baseline update": (["baseline", "update", "runs"], {0}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--keep", type=Path, help="leave the data in this folder, for a profiler")
    options = parser.parse_args()
    shapes = [(size, FEW) for size in options.sizes] + [(FEW, size) for size in options.sizes]
    print("| Cells | Runs | " + " | ".join(f"`{name}`" for name in COMMANDS) + " |")
    print("| --: | --: |" + " --: |" * len(COMMANDS))
    for cells, runs in shapes:
        with tempfile.TemporaryDirectory() as scratch:
            project = (options.keep or Path(scratch)) / f"{cells}-cells-{runs}-runs"
            # In a process of its own, since a child's peak memory starts at its parent's.
            with multiprocessing.Pool(1) as pool:
                pool.apply(generate, (project, cells, runs))
            figures = [measure(options.binary.resolve(), project, name) for name in COMMANDS]
        print(f"| {cells:,} | {runs:,} | " + " | ".join(figures) + " |", flush=True)


def measure(binary: Path, project: Path, name: str) -> str:
    arguments, statuses = COMMANDS[name]
    if name == "baseline update":
        # The made-up baseline is far larger than one that the gate would keep.
        shutil.rmtree(project / "baselines")
    log = project / f"{name}.log"
    with log.open("w") as output:
        child = subprocess.Popen(
            [binary, *arguments], cwd=project, env={}, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    said = log.read_text(encoding="utf-8")
    if child.returncode not in statuses or "skipped" in said or "no-baseline" in said:
        raise SystemExit(f"{name} exited with {child.returncode}:\n{said[-2000:]}")
    return f"{usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss / 1024:.0f} MiB"


def generate(project: Path, cells: int, runs: int) -> None:
    """A config, a baseline of `runs` runs, and as many nightly run folders."""
    noise = random.Random(1)
    ids = [f"case{number // FEW}/c{number % FEW + 1}" for number in range(cells)]
    write(project / "perf-gate.toml", config(ids))
    write(project / "baselines/demo/sim/0.1.0.toml", baseline(ids, runs, noise))
    policies = dict.fromkeys(ids, CRITERIA["policies"]["speech/c1"])
    criteria = json.dumps(CRITERIA | {"policies": policies, "baseline": None})
    for night in range(runs):
        folder = project / "runs" / ("last" if night == runs - 1 else str(night))
        # Half-way, every other cell gets slower for good.
        slowed = set(ids[::2]) if night >= runs // 2 else set()
        write(folder / "manifest.json", json.dumps(manifest(ids, night, slowed, noise)))
        write(folder / "criteria.json", criteria)
    requests = project / "runs/last/requests"
    requests.mkdir()
    for cell in ids:
        name = f"01-{cell.replace('/', '-')}-{hashlib.sha256(cell.encode()).hexdigest()[:6]}.jsonl"
        shutil.copy(min((TEMPLATE / "requests").iterdir()), requests / name)


def config(ids: list[str]) -> str:
    text = "format = 1\n[suite.demo]\nmodel = 'simulated-omni'\nsimulated = true\n"
    for case in dict.fromkeys(cell.split("/")[0] for cell in ids):
        text += f"[[suite.demo.case]]\nname = '{case}'\nbackend = 'openai-audio-speech'\n"
        text += f"concurrency = {list(range(1, FEW + 1))}\nrequests = 6\n"
    return text


def baseline(ids: list[str], runs: int, noise: random.Random) -> str:
    names = [f"run{night}" for night in range(runs)]
    lines = ["format = 1", "suite = 'demo'", "hardware = 'sim'", "version = '0.1.0'"]
    lines += ["simulated = true", "reason = 'Simulated'"]
    for night, name in enumerate(names):
        lines += ["[[run]]", f"id = '{name}'", f"job = '{name}'", f"date = '{date(night)}'"]
    for cell in ids:
        lines += [f"[cell.'{cell}']", f"runs = {names}", f"[cell.'{cell}'.workload]"]
        lines += [f"{key} = '{setting}'" for key, setting in workload(cell).items()]
        lines.append(f"[cell.'{cell}'.values]")
        for metric in VALUES:
            lines.append(f"'{metric}' = {[value(metric, False, noise) for _ in names]}")
    return "\n".join(lines) + "\n"


def manifest(ids: list[str], night: int, slowed: set[str], noise: random.Random) -> dict[str, Any]:
    def measurement(cell: str) -> dict[str, Any]:
        values = {metric: value(metric, cell in slowed, noise) for metric in VALUES}
        return MANIFEST["measurements"][0] | {"cell": cell, "values": values}

    return MANIFEST | {
        "started": date(night),
        "job": f"night {night}",
        "commit": f"{noise.getrandbits(160):040x}",
        "starts": MANIFEST["starts"][:1],
        "cells": [MANIFEST["cells"][0] | {"id": id, "workload": workload(id)} for id in ids],
        "measurements": [measurement(cell) for cell in ids],
    }


def workload(cell: str) -> dict[str, str]:
    return MANIFEST["cells"][0]["workload"] | {"load": f"concurrency {cell.split('/c')[1]}"}


def value(metric: str, is_slowed: bool, noise: random.Random) -> float:
    slowdown = 1.5 if is_slowed and metric.endswith("_ms") else 1.0
    return round(VALUES[metric] * slowdown * (0.98 + 0.04 * noise.random()), 3)


def date(night: int) -> str:
    return (FIRST_NIGHT + timedelta(days=night)).isoformat()


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
