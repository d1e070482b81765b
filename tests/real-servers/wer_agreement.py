"""Checks that the gate's word error rate equals jiwer's, on seeded pairs of text and transcript.

A stub speaks each text as a tone, whose length tells the stub transcriber which row it was.
Run setup.sh first, and this with target/real-servers/python/bin/python.
"""

import argparse
import io
import itertools
import json
import math
import random
import re
import string
import struct
import tempfile
import threading
import wave
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from email import message_from_bytes
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import mean

import jiwer
import zhconv
import zhon.hanzi
from gate_runs import Json, gate, measured_requests, measured_values, require

PAIRS = 200
MARKS = string.punctuation + zhon.hanzi.punctuation
DELETED = {ord(mark): None for mark in MARKS if mark != "'"}
HAN = re.compile(f"[{zhon.hanzi.characters}]")
# Marks such as ¿ and € are not among those, so they must stay.
ENGLISH = """
    the a of and to in it is was we they river station morning yellow window carried found seven
    don't it's we'll o'clock dogs' 'tis don’t dont its well-known U.S. e-mail 7 42 3.5 1,000 50%
    London NASA iPhone café Ærø naïve Straße ΟΔΟΣ ¿qué «oui» 5° €9 •
"""
CHINESE = """
    我们 今天 天气 很好 学习 汉语 这个 问题 没有 时间 开会 电话 买东西 图书馆 飞机 马上 后来 发现
    头发 里面 面条 干净 历史 为什么 听说 谢谢 欢迎 经济 广场 远处 的 了 是 在 三 2024
"""
LATIN = "GPU Wi-Fi iPhone app OK AI"

RATE = 24_000
# Row N lasts FIRST_S + N * STEP_S: far more apart than resampling can move an end.
FIRST_S, STEP_S = 0.25, 0.005
PERIOD = struct.pack("<60h", *(round(8000 * math.sin(math.tau * at / 60)) for at in range(60)))
CONFIG = """
format = 1

[suite.stub]
model = "stub"
devices = []
default_tolerance = "off"
transcriber = {{ url = "{url}", model = "stub" }}

[[suite.stub.case]]
name = "pairs"
backend = "openai-audio-speech"
score = "wer"
dataset_path = "rows.jsonl"
shuffle = false
concurrency = 4
requests = {requests}
warmup = 0
"""


@dataclass(frozen=True)
class Pair:
    kind: str
    text: str
    transcript: str

    def rate(self) -> float:
        # Upstream treats both sides by the row's language, whatever the transcriber wrote.
        is_chinese = bool(HAN.search(self.text))
        return jiwer.wer(normalised(self.text, is_chinese), normalised(self.transcript, is_chinese))


def normalised(text: str, is_chinese: bool) -> str:
    text = text.translate(DELETED)
    if is_chinese:
        return " ".join("".join(zhconv.convert(text, "zh-cn").split()))
    return " ".join(text.lower().split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()

    pairs = generate(random.Random(arguments.seed))
    requests, overall = score(arguments.binary.resolve(), pairs)
    require([row["index"] for row in requests] == list(range(PAIRS)), "not every row was sent once")
    wrong = [
        f"{pair}: jiwer has {pair.rate()}, the gate {row.get('score')}"
        for pair, row in zip(pairs, requests, strict=True)
        if not agrees(pair, row.get("score"))
    ]
    require(not wrong, "\n".join([f"{len(wrong)} of {PAIRS} pairs differ:", *wrong]))
    rates = [pair.rate() for pair in pairs]
    require(math.isclose(overall, mean(rates)), f"the mean is {overall}, not {mean(rates)}")
    print("pairs:", ", ".join(f"{n} {kind}" for kind, n in Counter(p.kind for p in pairs).items()))
    print(
        f"ok: all {PAIRS} rates equal jiwer's, as does their mean of {overall:.4f}; "
        f"{rates.count(0)} are 0, and {sum(rate > 1 for rate in rates)} above 1"
    )


def agrees(pair: Pair, found: Json | None) -> bool:
    return (
        found is not None
        and (found["expected"], found["got"].strip()) == (pair.text, pair.transcript.strip())
        and math.isclose(found["value"], pair.rate())
    )


def generate(chance: random.Random) -> list[Pair]:
    """Texts are unique, since the stub knows a row by its text."""
    languages = {
        "English": Language(chance, ENGLISH.split(), " "),
        "Chinese": Language(chance, CHINESE.split(), ""),
        "Chinese with Latin": Language(chance, CHINESE.split() + LATIN.split() * 2, ""),
    }
    turns = itertools.cycle(["English", "Chinese", "English", "Chinese with Latin"])
    pairs: dict[str, Pair] = {}
    while len(pairs) < PAIRS:
        kind = next(turns)
        pair = Pair(kind, *languages[kind].pair())
        pairs[pair.text] = pair
    return list(pairs.values())


class Language:
    def __init__(self, chance: random.Random, words: list[str], gap: str) -> None:
        self.chance, self.words, self.gap = chance, words, gap
        # Both go round, so that no seed leaves out a mark or a kind of mistake.
        self.marks = itertools.cycle(MARKS)
        self.mistakes = itertools.cycle(self.kinds_of_mistake())

    def pair(self) -> tuple[str, str]:
        words = self.some(self.chance.randint(3, 14))
        transcript = self.written(next(self.mistakes)(words))
        if self.chance.random() < 0.4:
            transcript = zhconv.convert(transcript, "zh-hant")
        return self.written(words), self.chance.choice(["{}", " {}\n"]).format(transcript)

    def kinds_of_mistake(self) -> list[Callable[[list[str]], list[str]]]:
        return [
            lambda words: words,
            self.substitute,
            self.insert,
            self.delete,
            self.swap,
            lambda words: [self.chance.choice([w.upper(), w.title(), w.lower()]) for w in words],
            lambda words: [word.replace("'", "") for word in words],
            lambda words: self.swap(self.delete(self.insert(self.substitute(words)))),
            lambda words: self.substitute(words) + self.some(2 * len(words)),
            lambda words: self.some(len(words)),
            lambda words: [self.chance.choice(["\n", "\t", "  "]) + word for word in words],
            lambda words: self.chance.choice([[*words, "谢谢"], ["Thank", "you"]]),
            lambda _: self.chance.choice([[], [], ["..."]]),
        ]

    def substitute(self, words: list[str]) -> list[str]:
        return self.replace(words, 1, lambda _: self.some(1))

    def insert(self, words: list[str]) -> list[str]:
        return self.replace(words, 0, lambda _: self.some(self.chance.randint(1, 3)))

    def delete(self, words: list[str]) -> list[str]:
        return self.replace(words, self.chance.randint(1, 2), lambda _: [])

    def swap(self, words: list[str]) -> list[str]:
        return self.replace(words, 2, lambda two: two[::-1])

    def replace(
        self, words: list[str], count: int, change: Callable[[list[str]], list[str]]
    ) -> list[str]:
        at = self.chance.randint(0, len(words) - count)
        return words[:at] + change(words[at : at + count]) + words[at + count :]

    def some(self, count: int) -> list[str]:
        return self.chance.choices(self.words, k=count)

    def written(self, words: list[str]) -> str:
        marked = (word + next(self.marks) if self.chance.random() < 0.3 else word for word in words)
        return self.gap.join(marked)


def score(binary: Path, pairs: list[Pair]) -> tuple[list[Json], float]:
    """Returns the gate's requests in the rows' order, and its mean."""
    with tempfile.TemporaryDirectory() as name, serving(pairs) as url:
        folder = Path(name)
        rows = "".join(json.dumps({"prompt": pair.text}) + "\n" for pair in pairs)
        (folder / "rows.jsonl").write_text(rows)
        (folder / "perf-gate.toml").write_text(CONFIG.format(url=url, requests=len(pairs)))
        status = gate(binary, folder, ["run", "--suite", "stub", "--url", url, "--out", "out"], {})
        require(status == 3, f"with no baseline the status must be 3, not {status}")
        (values,) = measured_values(folder / "out")
        requests = measured_requests(folder / "out")
        return sorted(requests, key=lambda row: row["index"]), values["wer"]


class Stub(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, pairs: list[Pair]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.pairs = pairs


@contextmanager
def serving(pairs: list[Pair]) -> Iterator[str]:
    with Stub(pairs) as stub:
        threading.Thread(target=stub.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{stub.server_port}"
        finally:
            stub.shutdown()


class Handler(BaseHTTPRequestHandler):
    server: Stub
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.reply(HTTPStatus.OK if self.path == "/health" else HTTPStatus.NOT_FOUND, b"{}")

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/v1/audio/speech":
            row = [pair.text for pair in self.server.pairs].index(json.loads(body)["input"])
            self.reply(HTTPStatus.OK, tone(row), "audio/pcm")
        elif self.path == "/v1/audio/transcriptions":
            pair = self.server.pairs[row_of(self.form(body)["file"])]
            self.reply(HTTPStatus.OK, json.dumps({"text": pair.transcript}).encode())
        else:
            self.reply(HTTPStatus.NOT_FOUND, b"{}")

    def form(self, body: bytes) -> dict[str, bytes]:
        header = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n"
        return {
            part.get_param("name", header="Content-Disposition"): part.get_payload(decode=True)
            for part in message_from_bytes(header.encode() + body).get_payload()
        }

    def reply(self, status: HTTPStatus, body: bytes, kind: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, *_: object) -> None:
        """Hundreds of lines would bury the result."""


def tone(row: int) -> bytes:
    return PERIOD * round((FIRST_S + row * STEP_S) * RATE * 2 / len(PERIOD))


def row_of(clip: bytes) -> int:
    with wave.open(io.BytesIO(clip)) as sound:
        shape = (sound.getframerate(), sound.getnchannels(), sound.getsampwidth())
        if shape != (16_000, 1, 2):
            raise ValueError(f"the clip's rate, channels and sample size are {shape}")
        return round((sound.getnframes() / sound.getframerate() - FIRST_S) / STEP_S)


if __name__ == "__main__":
    main()
