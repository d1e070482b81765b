"""Runs `perf-gate bench` and `vllm bench serve` in turn on real servers, and compares them.

Both get the same flags and prompts. Exits 1 if a key that both write differs, beyond the spread
between runs of one client, without a reason in KNOWN.
"""

import argparse
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = [
    "The gate compares each run with a baseline. It posts a comment on the pull request.",
    "A cold wind came down the valley. By morning the river had a thin coat of ice.",
    "Please read the label before you open the box. Some of the parts are very small.",
    "The last train leaves at ten. After that you will have to walk or find a taxi.",
]
ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_OMNI_BENCH_AUDIO_SAMPLE_RATE": "22050",
}
# By server and pattern of keys, where the clients differ on purpose.
KNOWN = {
    ("piper|llama", "tokenizer_id"): "no tokenizer is loaded",
    ("piper", "total_input_tokens|total_token_throughput|input_lens"): "the server counts none",
    ("piper", "ttfts|num_ttft_samples"): "upstream counts a first token at 0 s for speech",
    ("llama", r"\w+_itl_ms|itls|max_output_tokens_per_s"): "upstream counts events with no token",
}

Result = dict[str, object]


@dataclass(frozen=True)
class Server:
    name: str
    command: list[str]
    flags: list[str]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("perf_gate", type=Path, help="a release build of perf-gate")
    parser.add_argument("vllm", type=Path, help="the `vllm` of an environment with vLLM-Omni")
    parser.add_argument("--servers", type=Path, default=HERE / "../../target/real-servers")
    parser.add_argument("--tokenizer", default=MODEL, help="for upstream's client; may be a folder")
    parser.add_argument("--rounds", type=int, default=4, help="runs of each client on each server")
    parser.add_argument("--only", choices=["piper", "llama"])
    arguments = parser.parse_args()
    for path in (arguments.perf_gate, arguments.vllm, arguments.servers):
        if not path.exists():
            parser.error(f"there is no {path}")
    if arguments.rounds < 2:
        parser.error("--rounds must be at least 2, to show a spread")

    differing = 0
    for server in servers(arguments.servers):
        if arguments.only in (None, server.name):
            ours, theirs = measure(server, arguments)
            differing += report(server.name, ours, theirs)
    sys.exit(1 if differing else 0)


def servers(prefix: Path) -> list[Server]:
    piper = [f"{prefix}/python/bin/python", f"{HERE}/piper_server.py", "--threads", "2"]
    piper += ["--voice", f"{prefix}/voices/en_US-ljspeech-medium.onnx"]
    llama = [f"{prefix}/llama/bin/llama-server", "--model", f"{prefix}/smollm2-q8_0.gguf"]
    llama += ["--host", "127.0.0.1", "--threads", "2", "--ctx-size", "4096", "--parallel", "4"]
    llama += ["--alias", MODEL, "--no-cache-prompt", "--cache-ram", "0", "--offline"]
    speech = (
        "--omni --backend openai-audio-speech --endpoint /v1/audio/speech --percentile-metrics "
        "e2el,audio_ttfp,audio_rtf,audio_duration,audio_underrun"
    )
    text = (
        "--backend openai-chat --endpoint /v1/chat/completions --output-len 32 --ignore-eos "
        "--temperature 0 --percentile-metrics ttft,tpot,itl,e2el,client_queue_time"
    )
    return [Server("piper", piper, speech.split()), Server("llama", llama, text.split())]


def measure(server: Server, arguments: argparse.Namespace) -> tuple[list[Result], list[Result]]:
    ours: list[Result] = []
    theirs: list[Result] = []
    with tempfile.TemporaryDirectory() as folder, running(server) as port:
        rows = Path(folder, "prompts.jsonl")
        rows.write_text("".join(json.dumps({"prompt": prompt}) + "\n" for prompt in PROMPTS))
        flags = ["bench", "serve", "--port", str(port), "--model", MODEL, *server.flags]
        flags += ["--tokenizer", arguments.tokenizer, "--dataset-path", str(rows)]
        flags += ["--dataset-name", "custom", "--skip-chat-template", "--disable-shuffle"]
        flags += ["--num-prompts", str(len(PROMPTS)), "--max-concurrency", "1"]
        # A server that sat idle through a client's start-up answers its first request late.
        flags += ["--num-warmups", "1", "--disable-tqdm", "--save-result", "--save-detailed"]
        clients = [(arguments.perf_gate, ours), (arguments.vllm, theirs)]
        for number in range(arguments.rounds):
            print(f"{server.name}: round {number + 1} of {arguments.rounds}", file=sys.stderr)
            for program, results in clients if number % 2 == 0 else reversed(clients):
                results.append(run([str(program), *flags], Path(folder, "result.json")))
    return ours, theirs


@contextmanager
def running(server: Server) -> Iterator[int]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [*server.command, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 120
            while not is_healthy(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"error: the server did not start: {' '.join(command)}")
                time.sleep(0.2)
            yield port
        finally:
            process.kill()


def is_healthy(port: int) -> bool:
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


def run(command: list[str], path: Path) -> Result:
    path.unlink(missing_ok=True)
    environment = os.environ | ENVIRONMENT
    # With this set, upstream's client compiles every import again at each start.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [*command, "--result-filename", str(path)]
    ran = subprocess.run(
        command, check=False, env=environment, capture_output=True, text=True, timeout=600
    )
    result = json.loads(path.read_text()) if path.exists() else {}
    # Upstream's status is 0 even when every request failed.
    if result.get("completed") != len(PROMPTS):
        sys.exit(f"error: {' '.join(command)}\n{ran.stdout[-2000:]}{ran.stderr[-2000:]}")
    # The clocks' origins differ, and mean nothing.
    result["start_times"] = [start - result["start_times"][0] for start in result["start_times"]]
    result["date"] = re.sub(r"\d", "9", result["date"])
    return result


def report(server: str, ours: list[Result], theirs: list[Result]) -> int:
    """Prints a table, and returns how many keys differ without a reason."""
    print(f"\n{server}, {len(ours)} runs of each client\n")
    print("| Key | perf-gate | vllm | Spread | Agree |\n| --- | --- | --- | --- | --- |")
    shared = [key for key in theirs[0] if key in ours[0]]
    differing = 0
    for key in shared:
        shown, agree = compare([result[key] for result in ours], [result[key] for result in theirs])
        reason = None if agree else known_reason(server, key)
        differing += not agree and reason is None
        verdict = "yes" if agree else f"on purpose not: {reason}" if reason else "NO"
        print(f"| `{key}` | {' | '.join(shown)} | {verdict} |")
    print(f"\n{len(shared)} shared keys; {differing} differ without a reason.")
    print("Only upstream's:", ", ".join(key for key in theirs[0] if key not in ours[0]) or "none")
    return differing


def compare(ours: list[object], theirs: list[object]) -> tuple[list[str], bool]:
    """The spread is the wider of the two clients' ranges. A list counts as its median."""
    our_figures, their_figures = figures(ours), figures(theirs)
    if not our_figures or not their_figures:
        shown = [json.dumps(values[0])[:32].replace("|", " ") for values in (ours, theirs)]
        return [*shown, ""], ours == theirs
    spread = max(max(values) - min(values) for values in (our_figures, their_figures))
    our, their = median(our_figures), median(their_figures)
    agree = abs(our - their) <= spread + 1e-9 * abs(their) and shape(ours[0]) == shape(theirs[0])
    return [f"{figure:.5g}" for figure in (our, their, spread)], agree


def figures(runs: list[object]) -> list[float]:
    return [median(found) for found in map(numbers, runs) if found]


def numbers(value: object) -> list[float]:
    if isinstance(value, list):
        return [number for item in value for number in numbers(item)]
    return [value] if isinstance(value, int | float) else []


def shape(value: object) -> int | None:
    return len(value) if isinstance(value, list) else None


def known_reason(server: str, key: str) -> str | None:
    for (names, keys), reason in KNOWN.items():
        if re.fullmatch(names, server) and re.fullmatch(keys, key):
            return reason
    return None


if __name__ == "__main__":
    main()
