"""Piper behind POST /v1/audio/speech: 16-bit PCM, streamed one sentence at a time."""

import argparse
import json
import random
import re
import select
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import onnxruntime
from piper import PiperConfig, PiperVoice, SynthesisConfig

WORDS_PER_GARBLED = 5
SYLLABLE = re.compile(r"[aeiouy]+(?<![^aeiouy]e\b)", re.IGNORECASE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voice", type=Path, required=True, help="an .onnx file beside its .json")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--threads", type=int, default=0, help="default: one for each core")
    parser.add_argument("--garble", action="store_true", help="say nonsense for one word in five")
    parser.add_argument("--speed", type=float, default=1.0, help="2 asks for twice the pace")
    parser.add_argument("--seed", type=int, help="make every start of the server sound the same")
    arguments = parser.parse_args()
    if not arguments.voice.is_file():
        parser.error(f"there is no voice at {arguments.voice}; run setup.sh")
    if not arguments.speed > 0:
        parser.error("--speed must be above 0")
    if arguments.seed is not None:
        onnxruntime.set_seed(arguments.seed)
    voice = load_voice(arguments.voice, arguments.threads)
    Server(arguments.port, voice, arguments.speed, arguments.garble).serve_forever()


def load_voice(path: Path, threads: int) -> PiperVoice:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    config = PiperConfig.from_dict(json.loads(Path(f"{path}.json").read_bytes()))
    return PiperVoice(session=session, config=config)


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, voice: PiperVoice, speed: float, garbles: bool) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.voice = voice
        self.garbles = garbles
        # Without noise in the phonemes' lengths, a text always gives the same amount of audio.
        self.style = SynthesisConfig(
            noise_w_scale=0.0, length_scale=voice.config.length_scale / speed
        )
        # One sentence is synthesised at a time, so concurrent requests queue.
        self.engine = threading.Lock()
        self.running: set[Handler] = set()


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        if self.path == "/health":
            self.reply(HTTPStatus.OK, "application/json", '{"status":"healthy"}')
        elif self.path == "/metrics":
            gauge = "vllm_omni:num_requests_running"
            text = f"# TYPE {gauge} gauge\n{gauge} {len(self.server.running)}\n"
            self.reply(HTTPStatus.OK, "text/plain; version=0.0.4", text)
        else:
            self.refuse(HTTPStatus.NOT_FOUND, f"there is no {self.path}")

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path != "/v1/audio/speech":
            self.refuse(HTTPStatus.NOT_FOUND, f"there is no {self.path}")
            return
        try:
            text = input_text(body)
        except ValueError as error:
            self.refuse(HTTPStatus.BAD_REQUEST, str(error))
            return
        try:
            with self.counted_as_running():
                self.stream_speech(garbled(text) if self.server.garbles else text)
            self.send_chunk(b"")
        except ConnectionError:
            self.close_connection = True

    @contextmanager
    def counted_as_running(self) -> Iterator[None]:
        self.server.running.add(self)
        try:
            yield
        finally:
            self.server.running.remove(self)

    def stream_speech(self, text: str) -> None:
        voice = self.server.voice
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "audio/pcm")
        self.send_header("X-Audio-Sample-Rate", str(voice.config.sample_rate))
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        sentences = iter(voice.synthesize(text, self.server.style))
        while True:
            with self.server.engine:
                if self.client_has_left():
                    raise ConnectionAbortedError
                sentence = next(sentences, None)
            if sentence is None:
                return
            self.send_chunk(sentence.audio_int16_bytes)

    def client_has_left(self) -> bool:
        """A write would find out too, but only after a sentence or two had been wasted."""
        readable, _, _ = select.select([self.connection], [], [], 0)
        return bool(readable) and not self.connection.recv(1, socket.MSG_PEEK)

    def send_chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def refuse(self, status: HTTPStatus, message: str) -> None:
        error = {"error": {"message": message, "code": status.value}}
        self.reply(status, "application/json", json.dumps(error))

    def reply(self, status: HTTPStatus, content_type: str, text: str) -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def input_text(body: bytes) -> str:
    match json.loads(body):
        case {"response_format": wanted} if wanted != "pcm":
            raise ValueError("`response_format` must be pcm")
        case {"stream_format": wanted} if wanted != "audio":
            raise ValueError("`stream_format` must be audio")
        case {"input": str(text)} if text.strip():
            return text
    raise ValueError("`input` must be text that is not blank")


def garbled(text: str) -> str:
    """Seeded by the text, so that a prompt always loses the same words."""
    chance, words = random.Random(text), text.split()
    for at in range(chance.randrange(WORDS_PER_GARBLED), len(words), WORDS_PER_GARBLED):
        words[at] = re.sub(r"[A-Za-z]+", lambda word: nonsense(word[0], chance), words[at])
    return " ".join(words)


def nonsense(word: str, chance: random.Random) -> str:
    """It has about the word's syllables, so the amount of audio does not give it away."""
    count = max(1, len(SYLLABLE.findall(word)))
    syllables = (chance.choice("bdgkmvz") + chance.choice("aiou") for _ in range(count))
    return "".join(syllables) + chance.choice("bgkp")


if __name__ == "__main__":
    main()
