"""Runs a server behind a proxy that holds each chunk back by a share of the request's time so far.

The server's command gets its own port in place of the word PORT.
"""

import argparse
import queue
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import suppress


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--share", type=float, required=True, help="0.05 is 5%% slower")
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()
    proxy = Proxy(arguments.port, arguments.share)
    command = [str(proxy.inner_port) if word == "PORT" else word for word in arguments.command]
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    raise SystemExit(subprocess.call(command))


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True

    def __init__(self, port: int, share: float) -> None:
        super().__init__(("127.0.0.1", port), Connection)
        self.share = share
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self.inner_port: int = unused.getsockname()[1]


class Connection(socketserver.BaseRequestHandler):
    server: Proxy

    def handle(self) -> None:
        self.asked = time.monotonic()
        # Reading goes on while a chunk is held, so that delays do not add up.
        self.held: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
        address = ("127.0.0.1", self.server.inner_port)
        with suppress(OSError), socket.create_connection(address) as inner:
            for end in (inner, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for work in (self.pass_requests, self.take_chunks):
                threading.Thread(target=work, args=[inner], daemon=True).start()
            self.release_chunks()

    def pass_requests(self, inner: socket.socket) -> None:
        with suppress(OSError):
            while data := self.request.recv(1 << 20):
                self.asked = time.monotonic()
                inner.sendall(data)
            inner.shutdown(socket.SHUT_WR)

    def take_chunks(self, inner: socket.socket) -> None:
        # llama-server drops a connection after a stream, which a client would learn too late here.
        header = b"Connection: close\r\n"
        with suppress(OSError):
            while data := inner.recv(1 << 20):
                now = time.monotonic()
                data, header = data.replace(b"\r\n", b"\r\n" + header, 1), b""
                self.held.put((now + self.server.share * (now - self.asked), data))
        self.held.put((0.0, b""))

    def release_chunks(self) -> None:
        while True:
            due, data = self.held.get()
            if not data:
                return
            time.sleep(max(0.0, due - time.monotonic()))
            self.request.sendall(data)


if __name__ == "__main__":
    main()
