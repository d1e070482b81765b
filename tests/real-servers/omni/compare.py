"""Holds `perf-gate sim` to vLLM-Omni's front end: compare.py ROUTE MODEL SIM_URL UPSTREAM_URL

Both get the same requests. Each answer is reduced to lines that say what it holds and in which
order, whatever the model or the clock decided. Any line that only one side has is a failure.
"""

import http.client
import itertools
import json
import re
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

Json = dict[str, Any]
TEXT = "The gate compares each run with a baseline, and says which stage got slower."
SPEECH = {"input": TEXT, "voice": "Vivian", "response_format": "pcm"}
CHAT = {
    "messages": [{"role": "user", "content": TEXT}],
    "max_tokens": 12,
    "ignore_eos": True,
    "stream": True,
    "stream_options": {"include_usage": True, "continuous_usage_stats": True},
}
IMAGE = {"prompt": TEXT, "size": "64x64", "num_inference_steps": 4}
STAGES = {"return_stage_metrics": True}

# The last of each is refused, and the first is also hung up on if it streams.
REQUESTS: dict[str, dict[str, Json]] = {
    "/v1/audio/speech": {
        "raw": SPEECH | {"stream": True, "stream_format": "audio"},
        "events": SPEECH | {"stream": True},
        "events of WAV": SPEECH | {"stream": True, "response_format": "wav"},
        "file": SPEECH | {"response_format": "wav"},
        "blank": SPEECH | {"input": " "},
    },
    "/v1/chat/completions": {
        "spoken": CHAT | STAGES | {"modalities": ["text", "audio"]},
        "written": CHAT | STAGES | {"modalities": ["text"]},
        "no snapshots": CHAT | {"modalities": ["text", "audio"]},
        "unknown modality": CHAT | {"modalities": ["smell"]},
    },
    "/v1/images/generations": {
        "image": IMAGE,
        "with snapshots": IMAGE | STAGES,
        "bad size": IMAGE | {"size": "large"},
    },
}

# Words of the protocol, which must agree. Other strings are the model's.
WORDS = {"type", "object", "modality", "finish_reason", "role", "format", "response_format"}
WORDS |= {"stage_name", "final_output_type", "output_unit_type", "output_format"}
# Of vLLM's own families the simulator has those that the gate reads.
ENGINE_FAMILIES = {
    "vllm:e2e_request_latency_seconds",
    "vllm:request_queue_time_seconds",
    "vllm:time_to_first_token_seconds",
    "vllm:inter_token_latency_seconds",
}
# The stub has no diffusion engine, which is what would time these.
NOT_IN_STUB = ("stage_in_queue_s", "denoise_step_latency_s", "stage_waiting_requests")


class Reply(NamedTuple):
    status: int
    content_type: str
    body: bytes


def main(route: str, model: str, sim: str, upstream: str) -> int:
    ours, theirs = (set(observe(url, route, model)) for url in (sim, upstream))
    if "images" in route:
        ours, theirs = (without(NOT_IN_STUB, lines) for lines in (ours, theirs))
    for side, lines in [("sim", ours - theirs), ("upstream", theirs - ours)]:
        for line in sorted(lines):
            print(f"only {side}: {line}")
    if ours == theirs:
        print(f"ok: sim and upstream agree on all {len(ours)} observations of {route}")
    return int(ours != theirs)


def without(names: tuple[str, ...], lines: set[str]) -> set[str]:
    return {line for line in lines if not any(name in line for name in names)}


def observe(url: str, route: str, model: str) -> Iterator[str]:
    before = scrape(url)
    requests = {name: body | {"model": model} for name, body in REQUESTS[route].items()}
    for name, body in requests.items():
        yield from (f"{name}: {line}" for line in describe(call(url, route, body)))
    first = next(iter(requests.values()))
    if first.get("stream"):
        hang_up(url, route, first)
    yield from growth(before, scrape(url))


def connect(url: str) -> http.client.HTTPConnection:
    return http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)


def call(url: str, route: str, body: Json | None = None) -> Reply:
    connection = connect(url)
    method, data = ("POST", json.dumps(body)) if body else ("GET", None)
    connection.request(method, route, data, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    return Reply(reply.status, reply.getheader("Content-Type", ""), reply.read())


def hang_up(url: str, route: str, body: Json) -> None:
    connection = connect(url)
    long = body | {"input": TEXT * 20} if "input" in body else body | {"max_tokens": 1000}
    connection.request("POST", route, json.dumps(long), {"Content-Type": "application/json"})
    with connection.getresponse() as reply:
        # After the first audio, so that every stage has begun.
        if "input" in body:
            reply.read(1)
        else:
            next(line for line in reply if b'"audio"' in line)
    connection.close()


def describe(reply: Reply) -> Iterator[str]:
    yield f"status {reply.status}, {reply.content_type}"
    if reply.content_type.startswith("application/json"):
        yield from fields("", json.loads(reply.body))
    elif reply.content_type.startswith("text/event-stream"):
        yield from describe_events(reply.body.decode())
    else:
        yield f"begins with a WAV header: {reply.body.startswith(b'RIFF')}"


def describe_events(stream: str) -> Iterator[str]:
    kinds = []
    for block in filter(None, stream.split("\n\n")):
        lines = dict(line.split(": ", 1) for line in block.splitlines())
        event = lines["data"] if lines["data"] == "[DONE]" else json.loads(lines["data"])
        kinds.append(lines.get("event") or kind_of(event))
        fixed = (line for line in fields("", event) if not is_race(kinds[-1], line))
        yield from (f"{kinds[-1]} event: {line}" for line in fixed)
    # How text and audio interleave is a race, but where each kind begins and ends is not.
    yield "first seen: " + ", ".join(dict.fromkeys(kinds))
    yield "last seen: " + ", ".join(reversed(dict.fromkeys(reversed(kinds))))


def is_race(kind: str, line: str) -> bool:
    """Whether the thinker had ended by the time of an audio event is a race too."""
    return kind == "audio" and line.startswith(".metrics")


def kind_of(event: Json | str) -> str:
    if isinstance(event, str):
        return event
    if not event["choices"]:
        return "totals"
    choice = event["choices"][0]
    kind = "opening" if choice["delta"].get("content") == "" else event.get("modality", "stop")
    return f"last {kind}" if choice.get("finish_reason") else kind


def fields(path: str, value: object) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from fields(f"{path}.{key}", inner)
    elif isinstance(value, list) and value:
        yield from itertools.chain.from_iterable(fields(f"{path}[]", inner) for inner in value)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield f"{path} is {'a number' if value else 0}"
    elif isinstance(value, str) and path.rpartition(".")[2] not in WORDS:
        yield f"{path} is {'text' if value else 'empty'}"
    else:
        yield f"{path} is {json.dumps(value)}"


def scrape(url: str) -> dict[str, float]:
    """Once no request is in flight, by series. Buckets and the model's name are left out."""
    for _ in range(600):
        text = call(url, "/metrics").body.decode()
        samples = (line.rpartition(" ") for line in text.splitlines() if line.startswith("vllm"))
        series = {without_model(name): float(value) for name, _, value in samples}
        if not any(series.get(f"vllm_omni:num_requests_{g}") for g in ("running", "waiting")):
            return {name: value for name, value in series.items() if is_compared(name)}
        time.sleep(0.1)
    raise TimeoutError(f"{url} still counts a request")


def without_model(series: str) -> str:
    labels = sorted(re.findall(r'\w+="[^"]*"', series))
    return " ".join([series.partition("{")[0], *(x for x in labels if "model_name" not in x)])


def is_compared(series: str) -> bool:
    name = series.split()[0]
    is_known = name.startswith("vllm_omni:") or name.rpartition("_")[0] in ENGINE_FAMILIES
    return is_known and not name.endswith(("_bucket", "_created"))


def growth(before: dict[str, float], after: dict[str, float]) -> Iterator[str]:
    """Counts must be equal. Of a sum or a total it matters only whether it grew."""
    for series, value in after.items():
        name, grown = series.split()[0], value - before.get(series, 0.0)
        if not name.endswith(("_count", "_sum", "_total")):
            yield f"/metrics: {series} is a gauge"
        elif grown and re.search("_count|requests_|stream_", name) and "inter_token" not in name:
            yield f"/metrics: {series} grew by {grown:g}"
        elif grown and not re.search("underrun|continuity|queue", name):
            yield f"/metrics: {series} grew"


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
