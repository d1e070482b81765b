"""Prints how often `--against` catches a 5% slowdown of a real server, with no baseline.

Run setup.sh first, and leave the machine alone meanwhile.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
ENVIRONMENT = os.environ | {
    "SCRIPTS": str(HERE),
    "PREFIX": str(HERE.parents[1] / "target/real-servers"),
    # The client shares its cores with the servers and the load.
    "PERF_GATE_CLIENT_SLACK": "1h",
}
SHARES = {"unchanged": 0.0, "slower": 0.05}
# How long the load stays, and stays away.
SPELL_S = (1.0, 6.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--runs", type=int, default=10, help="for each figure; default 10")
    parser.add_argument("--out", type=Path, help="keep the run folders here")
    choices = {
        "comparison": ["interleave", "restart"],
        "server": ["piper", "llama"],
        "machine": ["quiet", "busy"],
    }
    for name, values in choices.items():
        parser.add_argument(f"--{name}", nargs="+", choices=values, default=values)
    arguments = parser.parse_args()

    print(
        "| Comparison | Server | Machine | Unchanged: pass / inconclusive / blocked "
        "| 5% slower: caught / inconclusive / green | Seconds a run |"
    )
    print("| --- | --- | --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as scratch:
        out = (arguments.out or Path(scratch) / "runs").resolve()
        for condition in itertools.product(*(getattr(arguments, name) for name in choices)):
            print(row(arguments.binary.resolve(), condition, arguments.runs, out), flush=True)


def row(binary: Path, condition: tuple[str, ...], runs: int, out: Path) -> str:
    comparison, server, machine = condition
    seen: dict[str, Counter[str]] = {change: Counter() for change in SHARES}
    began = time.monotonic()
    with repository(comparison) as folder, load(machine == "busy"):
        for run, (change, share) in itertools.product(range(runs), SHARES.items()):
            (folder / "share").write_text(str(share))
            name = "-".join([*condition, change, str(run)])
            verdict = gate(binary, folder, server, out / name)
            print(name, verdict, file=sys.stderr)
            seen[change][verdict] += 1
    order = ["pass", "inconclusive", "regressed"]
    same = " / ".join(str(seen["unchanged"][verdict]) for verdict in order)
    slower = " / ".join(str(seen["slower"][verdict]) for verdict in reversed(order))
    seconds = (time.monotonic() - began) / runs / len(SHARES)
    return f"| `{comparison}` | {server} | {machine} | {same} | {slower} | {seconds:.0f} |"


def gate(binary: Path, folder: Path, server: str, out: Path) -> str:
    command = [binary, "run", "--suite", server, "--against", "HEAD^", "--out", out]
    ran = subprocess.run(
        command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, check=False
    )
    if ran.returncode in (0, 1, 3):
        verdict: str = json.loads((out / "verdict.json").read_bytes())["verdict"]
        if verdict in ("pass", "inconclusive", "regressed"):
            return verdict
    sys.exit(f"error: the gate could not compare the builds:\n{ran.stdout}{ran.stderr}")


@contextmanager
def repository(comparison: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        config = (HERE / "detection.toml").read_text().replace('"interleave"', f'"{comparison}"')
        (folder / "perf-gate.toml").write_text(config)
        (folder / "share").write_text(str(SHARES["unchanged"]))
        git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost"]
        commit = ["commit", "--quiet", "--allow-empty", "--message"]
        for words in (["init", "--quiet"], ["add", "."], [*commit, "base"], [*commit, "change"]):
            subprocess.run([*git, *words], cwd=folder, check=True)
        yield folder


@contextmanager
def load(is_wanted: bool) -> Iterator[None]:
    """One process for each core, which spins and rests by a schedule of its own."""
    count = len(os.sched_getaffinity(0)) if is_wanted else 0
    spinners = [multiprocessing.Process(target=spin, args=[seed]) for seed in range(count)]
    for spinner in spinners:
        spinner.start()
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.join()


def spin(seed: int) -> None:
    spells, parent = random.Random(seed), os.getppid()
    while os.getppid() == parent:
        until = time.monotonic() + spells.uniform(*SPELL_S)
        while time.monotonic() < until:
            pass
        time.sleep(spells.uniform(*SPELL_S))


if __name__ == "__main__":
    main()
