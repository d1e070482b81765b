"""Checks that the word error rate blocks a voice that is hard to follow, and not an unchanged one.

Piper speaks and Whisper listens. Run setup.sh first.
"""

import argparse
import json
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from gate_runs import Json, gate, measured_requests, measured_values, require

HERE = Path(__file__).resolve().parent
SUITE = "piper-scored"
VOICES = {"garbled": {"PIPER_GARBLE": "1"}, "hurried": {"PIPER_SPEED": "3"}}
# Clips that reach Whisper damaged would raise the baseline too, which no comparison would show.
MAX_SOUND_WER = 0.2
SOUND_VALUES = [
    "mean_audio_level_db",
    "mean_audio_clipped_share",
    "mean_audio_silent_share",
    "mean_audio_variation",
    "mean_audio_noisiness",
    "median_audio_audible_ms",
    "mean_audio_stutter_ms",
]


@dataclass(frozen=True)
class Plan:
    requests: int
    baseline_runs: int
    unchanged_runs: int
    voices: list[str]
    switches: dict[str, str]


FULL = Plan(24, 3, 10, list(VOICES), {})
# So few requests leave little room for bad luck, so Piper's noise is seeded.
SHORT = Plan(12, 1, 1, ["garbled"], {"PIPER_SEED": "1"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--short", action="store_true", help="one unchanged run and one garbled")
    parser.add_argument("--out", type=Path, help="keep the run folders here")
    arguments = parser.parse_args()
    plan = SHORT if arguments.short else FULL

    with scratch_copy(plan) as folder:
        runs = Runs(arguments.binary.resolve(), folder, (arguments.out or folder).resolve(), plan)
        runs.record_baseline()
        unchanged = [runs.passes(f"unchanged-{run + 1}") for run in range(plan.unchanged_runs)]
        for voice in plan.voices:
            runs.is_blocked(voice)
        print_ranges([values for out in unchanged for values in measured_values(out)])


@contextmanager
def scratch_copy(plan: Plan) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name).resolve()
        folder = root / "tests/real-servers"
        folder.mkdir(parents=True)
        (root / "target").symlink_to(HERE.parents[1] / "target")
        shutil.copy(HERE / "piper_server.py", folder)
        (folder / "perf-gate.toml").write_text(config(plan))
        yield folder


def config(plan: Plan) -> str:
    """A busy machine's times would decide the verdicts, so they are not gated."""
    header = f"[suite.{SUITE}]\n"
    others, suite = (HERE / "perf-gate.toml").read_text().split(header)
    suite = re.sub(r"(?m)^requests = .*", f"requests = {plan.requests}", suite)
    return f'{others}{header}default_tolerance = "off"\n{suite}'


@dataclass(frozen=True)
class Runs:
    binary: Path
    folder: Path
    out: Path
    plan: Plan

    def record_baseline(self) -> None:
        words = ["baseline", "record", "--runs", str(self.plan.baseline_runs)]
        status = self.gate([*words, "--version", "1.0.0", "--reason", "Scoring check"], {})
        require(status == 0, f"recording the baseline ended with status {status}")

    def passes(self, name: str) -> Path:
        status, _ = self.judge(name, {})
        require(status == 0, f"{name} did not pass")
        worst = max(values["wer"] for values in measured_values(self.out / name))
        require(worst <= MAX_SOUND_WER, f"Whisper does not understand {name}")
        return self.out / name

    def is_blocked(self, voice: str) -> None:
        status, finding = self.judge(voice, VOICES[voice])
        require(status == 1, f"the {voice} voice was not blocked")
        require(finding["status"] == "regressed", f"`wer` did not block the {voice} voice")

    def judge(self, name: str, switches: dict[str, str]) -> tuple[int, Json]:
        """Returns the gate's status and its finding on `wer`."""
        out, began = self.out / name, time.monotonic()
        status = self.gate(["run", "--out", out], switches)
        verdict = json.loads((out / "verdict.json").read_bytes())
        (finding,) = (it for it in verdict["cells"][0]["findings"] if it["metric"]["name"] == "wer")
        rates = [f"{values['wer']:.3f}" for values in measured_values(out)]
        print(
            f"{name}: {verdict['verdict']} in {time.monotonic() - began:.0f} s; wer is "
            f"{finding['status']} at {', '.join(rates)}, against {finding['reference']:.3f}",
            flush=True,
        )
        scored = sum("score" in row for row in measured_requests(out))
        require(scored == self.plan.requests * len(rates), f"{name} scored {scored} requests")
        return status, finding

    def gate(self, words: list[str | Path], switches: dict[str, str]) -> int:
        words = [*words, "--suite", SUITE]
        status = gate(self.binary, self.folder, words, self.plan.switches | switches)
        left = list(processes_in(self.folder))
        require(not left, f"these outlived the gate: {left}")
        return status


def processes_in(folder: Path) -> Iterator[str]:
    """Both servers run in the config's folder, which nothing else has entered."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").samefile(folder):
                command = (process / "cmdline").read_text().replace("\0", " ")
                yield f"{process.name}: {command}"


def print_ranges(measurements: list[dict[str, float]]) -> None:
    print("\n| Over the unchanged runs | Lowest | Highest |\n| --- | --: | --: |")
    for name in ["wer", *SOUND_VALUES]:
        seen = [values[name] for values in measurements]
        print(f"| `{name}` | {min(seen):.4g} | {max(seen):.4g} |")


if __name__ == "__main__":
    main()
