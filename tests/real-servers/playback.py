"""Checks that each clip of an HTML report plays in headless Chromium.

The page forbids scripts, so it is opened as it is and driven over the DevTools protocol.
"""

import argparse
import itertools
import json
import os
import select
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gate_runs import Json, require

MAX_PAGE_BYTES = 5_000_000
PLAUSIBLE_S = (0.5, 30.0)
PLAYED_S = 0.2
PATIENCE_S = 60
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--mute-audio",
    "--no-first-run",
    "--remote-debugging-pipe",
    # The browser must reach no host.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
# The browser reads commands from descriptor 3 and answers on 4.
WITH_PIPES = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh"]
PLAY = """async (index, seconds) => {
  const clip = document.querySelectorAll("audio")[index];
  try {
    await clip.play();
  } catch (refusal) {
    return { error: `${refusal} ${clip.error?.message ?? ""}` };
  }
  while (clip.currentTime < seconds && !clip.ended && !clip.error) {
    await new Promise((wake) => setTimeout(wake, 20));
  }
  clip.pause();
  const { currentTime, duration, controls } = clip;
  return { error: clip.error && `code ${clip.error.code}`, currentTime, duration, controls };
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path, help="the report.html of a scored run")
    parser.add_argument("--browser", default="chromium", help="default: chromium, from PATH")
    arguments = parser.parse_args()
    require(arguments.page.is_file(), f"there is no {arguments.page}")
    require(bool(shutil.which(arguments.browser)), f"{arguments.browser} is not installed")

    size = arguments.page.stat().st_size
    require(size < MAX_PAGE_BYTES, f"the page has {size:,} bytes")
    with started(arguments.browser) as browser:
        browser.open(arguments.page.resolve().as_uri())
        count = browser.evaluate('document.querySelectorAll("audio").length')["value"]
        require(count > 0, "the page has no clips")
        durations = [f"{play(browser, index):.1f}" for index in range(count)]
    print(f"ok: {count} clips of {', '.join(durations)} s play, in a page of {size:,} bytes")


def play(browser: "Browser", index: int) -> float:
    """Returns the clip's duration."""
    clip = browser.evaluate(f"({PLAY})({index}, {PLAYED_S})")["value"]
    require(clip["error"] is None, f"clip {index} does not play: {clip['error']}")
    require(clip["controls"], f"clip {index} has no controls")
    shortest, longest = PLAUSIBLE_S
    require(shortest < (clip["duration"] or 0) < longest, f"clip {index} is implausible: {clip}")
    require(clip["currentTime"] >= PLAYED_S, f"clip {index} stopped early: {clip}")
    return clip["duration"]


@contextmanager
def started(program: str) -> Iterator["Browser"]:
    # Chromium's sandbox does not start as root.
    flags = [*FLAGS, "--no-sandbox"] if os.geteuid() == 0 else FLAGS
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        log = Path(folder, "log")
        command = [*WITH_PIPES, program, *flags, f"--user-data-dir={folder}/profile"]
        # It leaves files in TMPDIR when it is terminated.
        environment, pipe = os.environ | {"TMPDIR": folder}, subprocess.PIPE
        with log.open("wb") as errors:
            process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=errors, bufsize=0, env=environment
            )
        try:
            yield Browser(process, log)
        finally:
            process.terminate()
            process.wait()


class Browser:
    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self.process, self.log = process, log
        self.unread = b""
        self.ids = itertools.count(1)
        self.session: Json = {}

    def open(self, address: str) -> None:
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        self.call("Page.navigate", url=address)
        deadline = time.monotonic() + PATIENCE_S
        is_loaded = 'location.protocol == "file:" && document.readyState == "complete"'
        while not self.evaluate(is_loaded)["value"]:
            require(time.monotonic() < deadline, f"{address} did not load")
            time.sleep(0.05)

    def evaluate(self, expression: str) -> Json:
        # A browser plays sound only after a click, for which `userGesture` stands.
        options = {"awaitPromise": True, "returnByValue": True, "userGesture": True}
        answer = self.call("Runtime.evaluate", expression=expression, **options)
        require("exceptionDetails" not in answer, f"the page threw {answer['result']}")
        return answer["result"]

    def call(self, method: str, **parameters: object) -> Json:
        command = {"id": next(self.ids), "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        while (message := self.receive()).get("id") != command["id"]:
            pass
        require("result" in message, f"{method} failed: {message}")
        return message["result"]

    def receive(self) -> Json:
        while b"\0" not in self.unread:
            is_ready = select.select([self.process.stdout], [], [], PATIENCE_S)[0]
            data = self.process.stdout.read(1 << 16) if is_ready else b""
            require(bool(data), f"the browser did not answer:\n{self.log.read_text()[-2000:]}")
            self.unread += data
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)


if __name__ == "__main__":
    main()
