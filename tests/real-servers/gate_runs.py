"""Runs the gate, and reads the folder that it leaves."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def gate(binary: Path, folder: Path, words: list[str | Path], switches: dict[str, str]) -> int:
    """Returns the status of a verdict. Any other ends the script, with what the gate said."""
    # The servers take every core of a small runner, and no score needs a prompt client.
    environment = os.environ | {"PERF_GATE_CLIENT_SLACK": "1h"} | switches
    ran = subprocess.run(
        [binary, *words], cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    if ran.returncode not in (0, 1, 3):
        sys.exit(f"error: the gate's status is {ran.returncode}:\n{ran.stdout}{ran.stderr}")
    return ran.returncode


def measured_requests(out: Path) -> list[Json]:
    files = sorted(out.glob("requests/*.jsonl"))
    rows = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    return [row for row in rows if row["phase"] == "measured"]


def measured_values(out: Path) -> list[dict[str, float]]:
    manifest = json.loads((out / "manifest.json").read_bytes())
    return [measurement["values"] for measurement in manifest["measurements"]]


def require(condition: bool, complaint: str) -> None:
    if not condition:
        sys.exit(f"error: {complaint}")
