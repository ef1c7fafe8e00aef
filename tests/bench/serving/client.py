"""Starting a server of OpenAI's API on loopback, and talking to it. It needs only the standard library."""

import http.client
import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
HOST, START_LIMIT_S, REPLY_LIMIT_S = "127.0.0.1", 600, 600


@dataclass
class Server:
    port: int
    pid: int

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(HOST, self.port, timeout=REPLY_LIMIT_S)

    def call(self, path: str, body: Json | None = None) -> tuple[int, Json]:
        with closing(self.connect()) as connection:
            text = None if body is None else json.dumps(body)
            connection.request("POST" if text else "GET", path, text, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            return reply.status, json.load(reply)

    def is_ready(self) -> bool:
        try:
            return self.call("/health")[0] == 200
        except OSError:
            return False


@contextmanager
def serving(command: list[str]) -> Iterator[Server]:
    """Adds --host and --port to the command. The server must end well when it is told to."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen([*command, "--host", HOST, "--port", str(port)], stdout=log, stderr=log)
        server, deadline = Server(port, process.pid), time.monotonic() + START_LIMIT_S
        try:
            while not server.is_ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{command[0]} did not start")
                time.sleep(0.05)
            yield server
        finally:
            process.terminate()
            if process.wait():
                log.seek(0)
                raise SystemExit(f"{command[0]} ended with status {process.returncode}:\n{log.read()[-6000:]}")


def lttng(*words: str) -> None:
    subprocess.run(["lttng", "--no-sessiond", *words], check=True, stdout=subprocess.DEVNULL)


@contextmanager
def always_on_session(server: Server, trace: Path) -> Iterator[str]:
    """It is for this server alone, and has not been started. A session daemon must be up."""
    name = f"infer-serve-{server.pid}"
    lttng("create", name, f"--output={trace}")
    try:
        lttng("enable-channel", "-u", "-s", name, "--subbuf-size=4M", "infer")
        lttng("enable-event", "-u", "-s", name, "-c", "infer", "infer:*", "--loglevel=TRACE_INFO")
        lttng("track", "-u", "-s", name, f"--vpid={server.pid}")
        yield name
    finally:
        lttng("destroy", name)


def events(reply: http.client.HTTPResponse) -> Iterator[Json]:
    for line in reply:
        if line.startswith(b"data: {"):
            yield json.loads(line[len("data: ") :])
