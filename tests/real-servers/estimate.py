#!/usr/bin/env python3
"""Holds `plan`'s usual time against unchanged runs, on sim, Piper and llama-server.

It needs setup.sh, and an otherwise idle machine.
"""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOP = HERE.parent.parent
SUITES = {"demo": TOP, "piper": HERE, "llama": HERE}
TOLERANCE = 0.25


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--suite", action="append", choices=SUITES)
    flags = parser.parse_args()
    errors = [compare(flags.binary.resolve(), suite, flags.runs) for suite in flags.suite or SUITES]
    return int(max(map(abs, errors)) > TOLERANCE)


def compare(binary: Path, suite: str, runs: int) -> float:
    """Returns by what fraction the estimate is above the median run."""
    folder = SUITES[suite]
    # Beside the config, whose paths are relative, and with baselines of its own.
    with (
        tempfile.TemporaryDirectory() as scratch,
        tempfile.NamedTemporaryFile("w", dir=folder, prefix=".estimate-", suffix=".toml") as config,
    ):
        config.write(f'baselines = "{scratch}"\n' + (folder / "perf-gate.toml").read_text())
        config.flush()

        def gate(*words: str) -> subprocess.CompletedProcess[str]:
            chosen = ["--config", config.name, "--suite", suite, "--tier", "nightly"]
            return subprocess.run(
                [binary, *words, *chosen], capture_output=True, text=True, check=False
            )

        gate(
            "baseline", "record", "--version", "1.0.0", "--out", f"{scratch}/.run"
        ).check_returncode()
        usual = usual_seconds(gate("plan").stdout)
        times = []
        for _ in range(runs):
            began = time.monotonic()
            status = gate("run", "--out", f"{scratch}/.run").returncode
            times.append(time.monotonic() - began)
            starts = json.loads(Path(scratch, ".run/verdict.json").read_text())["server"]["starts"]
            print(f"  {suite}: {times[-1]:.1f} s, {starts} starts, status {status}", flush=True)
    error = usual / statistics.median(times) - 1
    print(f"{suite}: estimate {usual} s, median {statistics.median(times):.1f} s, {error:+.0%}")
    return error


def usual_seconds(plan: str) -> int:
    usual = re.search(
        r"^  nightly .*? about ((?:\d+[hms] ?)+)", plan.split("Duration")[-1], re.MULTILINE
    )
    if not usual:
        raise SystemExit(f"no estimate in:\n{plan}")
    parts = re.findall(r"(\d+)([hms])", usual[1])
    return sum(int(count) * {"h": 3600, "m": 60, "s": 1}[unit] for count, unit in parts)


if __name__ == "__main__":
    raise SystemExit(main())
