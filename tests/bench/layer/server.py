"""Attach to a running llama-server while it serves two requests at once, and detach. A session daemon must be up."""

import argparse
import json
import os
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from llama import Json, Verdicts, analyze, layer_environment, parser, run

START_LIMIT_S, REQUEST_LIMIT_S, WRITTEN_WITHIN_S = 300, 300, 0.1
LOCAL = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Server:
    def __init__(self, args: argparse.Namespace, model: Path, log: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.tokens = args.tokens
        command = [args.llama / "llama-server", "-m", model, "--host", "127.0.0.1", "--port", port, "-fa", "on"]
        command += ["-np", 2, "-c", 2048, "--kv-unified", "-fit", "off"]
        with log.open("w") as out:
            env = os.environ | layer_environment(args.build)
            self.process = subprocess.Popen([str(word) for word in command], env=env, stdout=out, stderr=out)

    def is_ready(self) -> bool:
        try:
            return bool(LOCAL.open(f"{self.url}/health", timeout=5).status == 200)
        except OSError:
            return False

    def ask(self, first: int, begun: list[bool] | None = None) -> str:
        """Without a grammar, the server refuses the output of a model with random weights."""
        body = {"prompt": list(range(first, first + 6)), "n_predict": self.tokens, "seed": 1, "stream": True}
        body |= {"grammar": f"root ::= [a-z]{{{self.tokens}}} [a-z]*", "ignore_eos": True, "cache_prompt": False}
        text = ""
        with LOCAL.open(f"{self.url}/completion", json.dumps(body).encode(), REQUEST_LIMIT_S) as reply:
            for line in reply:
                text += json.loads(line[len("data: ") :])["content"] if line.startswith(b"data: ") else ""
                if begun is not None:
                    begun.append(True)
        return text

    @contextmanager
    def busy(self, first: int) -> Iterator[None]:
        """Its block begins in the middle of a request."""
        begun: list[bool] = []
        with ThreadPoolExecutor(1) as pool:
            answer = pool.submit(self.ask, first, begun)
            while not begun and not answer.done():
                time.sleep(0.001)
            yield
            answer.result()


@contextmanager
def prepared_session(pid: int, trace: Path) -> Iterator[str]:
    name = f"infer-layer-check-{os.getpid()}"
    run(["lttng", "--no-sessiond", "create", name, "--output", trace])
    try:
        run(["lttng", "enable-event", "-u", "-s", name, "infer:*", "--loglevel=TRACE_INFO"])
        run(["lttng", "track", "-u", "-s", name, f"--vpid={pid}"])
        yield name
    finally:
        run(["lttng", "destroy", name])


def phases_of(summary: Json) -> str:
    return ", ".join(f"{p['phase']} {p['runs']} runs of {p['tokens']} tokens" for p in summary["phases"])


def check(verdicts: Verdicts, build: Path, server: Server, folder: Path) -> None:
    before = server.ask(10)
    with prepared_session(server.process.pid, folder / "whole") as name:
        run(["lttng", "start", name])
        during = server.ask(10)
        with server.busy(20):
            server.ask(30)
        time.sleep(WRITTEN_WITHIN_S)
    summary = analyze(build, folder / "whole")
    phases = {phase["phase"]: phase for phase in summary["phases"]}
    # Each request has a prompt of six, and evaluates all that it generates but the last.
    tokens = sum(phase["tokens"] for phase in phases.values())
    verdicts.tell(summary["complete"] and tokens == 3 * (5 + server.tokens), f"attached: {phases_of(summary)}")
    together = "mixed" in phases and phases["decode"]["tokens"] > phases["decode"]["runs"]
    verdicts.tell(together, "two requests shared their graphs, and the second's prompt made a mixed one")
    known = all(row["flops"] is not None for phase in phases.values() for row in phase["ops"])
    verdicts.tell(known, "every row has a known op")

    with prepared_session(server.process.pid, folder / "part") as name:
        with server.busy(20), server.busy(30):
            run(["lttng", "start", name])
        with server.busy(20), server.busy(30):
            run(["lttng", "stop", name])
    summary = analyze(build, folder / "part")
    text = f"attached and detached under load: {phases_of(summary)}; warnings: {summary['warnings']}"
    verdicts.tell(summary["complete"] and bool(summary["phases"]), text)
    verdicts.tell(len(before) >= server.tokens and before == during == server.ask(10), "the same text throughout")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--tokens", type=int, default=200, help="of each answer")
    options.add_argument("--keep", type=Path, help="a folder for the traces")
    args = options.parse_args()
    verdicts = Verdicts()
    for model in args.models:
        with tempfile.TemporaryDirectory() as scratch:
            log = Path(scratch, "server.log")
            server = Server(args, model, log)
            try:
                deadline = time.monotonic() + START_LIMIT_S
                while not server.is_ready():
                    if server.process.poll() is not None or time.monotonic() > deadline:
                        raise SystemExit(f"the server did not start:\n{log.read_text(errors='replace')[-2000:]}")
                    time.sleep(0.1)
                check(verdicts, args.build, server, (args.keep or Path(scratch)) / model.stem)
            finally:
                server.process.terminate()
                status = server.process.wait()
            verdicts.tell(status == 0, f"the server exited with status {status}")
    verdicts.exit()


if __name__ == "__main__":
    main()
