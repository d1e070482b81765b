"""Runs the shipped suites, shrunk, on vLLM-Omni's front end: check.py PATH-TO-PERF-GATE

It checks outcomes and which stage is blamed, and never a time. A start takes half a minute, so the
gate starts one server itself, and the other checks share one for each model.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import compare

HERE = Path(__file__).resolve().parent
TOP = HERE.parents[2]
SERVER = [str(TOP / "target/real-servers/omni/env/bin/python"), str(HERE / "server.py")]
TTS = "Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice"
OMNI = "Qwen/Qwen3-Omni-30B-A3B-Instruct"
# Each at least doubles the time to first audio, which is far beyond what a busy machine does.
SLOWDOWNS = {"thinker": 5, "talker": 4, "code2wav": 14}
ENVIRONMENT = os.environ | {
    "PERF_GATE_CLIENT_SLACK": "1h",
    "GITHUB_API_URL": "http://127.0.0.1:1",
}


class Gate:
    """The binary, in a scratch copy of the shipped config."""

    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary, self.folder = binary, folder
        shutil.copytree(TOP / "stage-configs", folder / "stage-configs")
        config = shrunk((TOP / "perf-gate.toml").read_text())
        (folder / "perf-gate.toml").write_text(config + (HERE / "sockets.toml").read_text())

    def call(self, words: str) -> int:
        command = [self.binary, *words.split(), "--hardware", "stub", "--out", "out"]
        return subprocess.run(command, cwd=self.folder, env=ENVIRONMENT, check=False).returncode

    def read(self, name: str) -> Any:
        return json.loads((self.folder / "out" / name).read_text())

    def measures(self, words: str) -> dict[str, dict[str, float]]:
        """Runs it, and returns each cell's values. Only the clock may be held against it."""
        self.call(words)
        manifest = self.read("manifest.json")
        failures = [taken["failures"] for taken in manifest["measurements"] if "failures" in taken]
        expect(manifest["progress"]["state"] == "finished", f"`{words}` finishes")
        expect(not failures, f"no request or probe of it fails {failures or ''}")
        return {taken["cell"]: taken["values"] for taken in manifest["measurements"]}

    def sessions(self, cell: str) -> list[dict[str, Any]]:
        """Of each turn that the last run measured in this cell."""
        files = (self.folder / "out/requests").glob("*.jsonl")
        rows = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
        return [row["session"] for row in rows if (row["cell"], row["phase"]) == (cell, "measured")]

    def slow_down(self, stage: int, factor: int) -> None:
        (self.folder / f"slowdown-{stage}").write_text(str(factor))


class Server:
    """A process on a free port, which ends with `running`."""

    def __init__(self, running: ExitStack, command: list[str]) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.log = running.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        words = [*command, "--port", str(port)]
        self.process = subprocess.Popen(words, stdout=self.log, stderr=self.log)
        running.callback(self.process.wait)
        running.callback(self.process.kill)

    def ready(self) -> str:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        deadline = time.monotonic() + 600
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), direct.open(f"{self.url}/health", timeout=10):
                return self.url
            time.sleep(0.2)
        self.log.seek(0)
        sys.exit(f"error: {self.process.args} did not start:\n{self.log.read()[-4000:]}")


class FrontEnd:
    """One model's front end, and the simulator on the same stage config."""

    def __init__(
        self, gate: Gate, running: ExitStack, model: str, config: str | None, stages: int
    ) -> None:
        flags = ["--deploy-config", str(TOP / "stage-configs" / config)] if config else []
        overrides = {}
        for stage in range(stages):
            gate.slow_down(stage, 1)
            overrides[stage] = {"env": {"STUB_SLOWDOWN_FILE": f"{gate.folder}/slowdown-{stage}"}}
        command = [*SERVER, model, *flags, "--stage-overrides", json.dumps(overrides)]
        self.model, self.real = model, Server(running, command)
        self.sim = Server(running, [str(gate.binary), "sim", *flags])

    def compared_with_sim(self, route: str) -> str:
        """Its URL, once `sim` has been held to it."""
        status = compare.main(route, self.model, self.sim.ready(), self.real.ready())
        expect(status == 0, f"sim imitates {route}")
        return self.real.url


def main(binary: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        gate = Gate(binary, Path(folder))
        # They load side by side, and beside the server that the gate starts.
        tts = FrontEnd(gate, running, TTS, "qwen3-tts.yaml", 2)
        omni = FrontEnd(gate, running, OMNI, "qwen3-omni.yaml", 3)
        image = FrontEnd(gate, running, "Qwen/Qwen-Image", None, 0)
        check_probes(gate)

        suite = "--suite qwen3-tts --url " + tts.compared_with_sim("/v1/audio/speech")
        gate.measures(f"{suite} --case stream/short/c4 --case random/c4")
        check_blame(gate, f"{suite} --case stream/short/c1", ["talker", "code2wav"])
        check_speech_stream(gate, f"--suite stub-speech-stream --url {tts.real.url}")

        suite = "--suite qwen3-omni --url " + omni.compared_with_sim("/v1/chat/completions")
        gate.measures(f"{suite} --case text/c4 --case media/c4")
        check_blame(gate, f"{suite} --case first-audio/c1", ["thinker", "talker", "code2wav"])
        check_realtime(gate, f"--suite stub-realtime --url {omni.real.url}")

        suite = "--suite qwen-image --url " + image.compared_with_sim("/v1/images/generations")
        values = gate.measures(f"{suite} --case small/c4")["small/c4"]
        expect(values["average_pixels_per_image"] == 512 * 512, "images have their size")


def shrunk(config: str) -> str:
    command = [*SERVER, "{model}", "--port", "{port}", "--deploy-config", "{stage_config}"]
    for pattern, replacement in [
        (r"^requests = .*", "requests = 4\nwarmup = 1"),
        (r"^duration = .*", 'duration = "8s"'),
        (r'^length = "medium"', 'length = "short"'),
        (r"^pause = .*", 'pause = "50ms"\nlength = "medium"\nrequests = 1\nwarmup = 0'),
        (r'^kind = "cancel"', 'kind = "cancel"\nlength = "medium"\nrequests = 1\nwarmup = 0'),
        (r'^objective = \{ p95_audio_rtf = "< 1" \}', 'default_tolerance = "30%"'),
        (r'^default_tolerance = "15%"', ""),
        (r'^default_tier = "nightly"', f"command = {json.dumps(command)}"),
    ]:
        config, count = re.subn(pattern, replacement, config, flags=re.MULTILINE)
        assert count, f"perf-gate.toml no longer has {pattern}"
    return config


def check_probes(gate: Gate) -> None:
    cases = " ".join(f"--case {case}" for case in ["cold", "cancel", "slow-reader", "sustained"])
    cells = gate.measures(f"--suite qwen3-tts {cases}")
    expect("cold_audio_ttfp_ms" in cells["cold/c1"], "the first request is timed apart")
    expect(cells["cancel/c1"]["cancel_wasted_share"] < 1, "a cancelled stream is let go")
    expect(cells["slow-reader/c1"]["audio_delivered_share"] == 1, "a slow reader gets all audio")
    expect("memory_drift" in cells["sustained/c4"], "the server's memory is followed")


def check_blame(gate: Gate, cell: str, stages: list[str]) -> None:
    expect(gate.call(f"baseline record --runs 3 {cell}") == 0, "a baseline is recorded")
    values = next(iter(gate.measures(cell).values()))
    constants = [name for name in values if re.search("size_kib|_rx_|flight_ms|postprocess", name)]
    expect(not constants, f"upstream's constant zeros are left out {constants or ''}")
    for number, stage in enumerate(stages):
        gate.slow_down(number, SLOWDOWNS[stage])
        status = gate.call(cell)
        gate.slow_down(number, 1)
        culprit = gate.read("verdict.json")["cells"][0]["explanation"].get("culprit") or {}
        expect((status, culprit.get("stage")) == (1, stage), f"a slow {stage} blocks, and is named")


def check_speech_stream(gate: Gate, suite: str) -> None:
    for cell in gate.measures(suite):
        protocols = {session["protocol"] for session in gate.sessions(cell)}
        expect(protocols == {"speech-stream"}, f"{cell} is measured on the speech stream")
    check_caught(gate, f"{suite} --case whole", 0, "talker")


def check_realtime(gate: Gate, suite: str) -> None:
    gate.measures(f"{suite} --case turns --case segments")
    turns, segments = gate.sessions("turns/c1"), gate.sessions("segments/c2")
    expect({it["protocol"] for it in turns + segments} == {"0.30"}, "the protocol is told apart")
    expect(len({it["turn"] for it in turns}) == 2, "a second turn follows on the socket")
    expect({len(it["answers_ms"]) for it in turns} == {1}, "a short turn has one answer")
    expect({len(it["answers_ms"]) for it in segments} == {2}, "each 5 s of input has an answer")
    expect(all(min(it["answers_ms"]) > 0 for it in segments), "no answer precedes its input")
    check_caught(gate, f"{suite} --case short", 1, "talker")


def check_caught(gate: Gate, cell: str, number: int, stage: str) -> None:
    expect(gate.call(f"baseline record --runs 3 {cell}") == 0, "a baseline is recorded")
    gate.slow_down(number, SLOWDOWNS[stage])
    status = gate.call(cell)
    gate.slow_down(number, 1)
    findings = gate.read("verdict.json")["cells"][0]["findings"]
    worse = [it["metric"]["name"] for it in findings if it["status"] == "regressed"]
    is_late = any(metric.endswith("audio_ttfp_ms") for metric in worse)
    expect(status == 1 and is_late, f"a slow {stage} blocks, for its late first audio")


def expect(holds: bool, claim: str) -> None:
    if not holds:
        sys.exit(f"error: it is not so that {claim}")
    print(f"ok: {claim}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
