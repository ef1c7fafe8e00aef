"""Lets processes of llama-bench take turns within seconds, so that they meet the same machine."""

import argparse
import contextlib
import json
import os
import signal
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import DEVNULL, PIPE

from costs import bench_command
from llama import analyze, layer_environment

MODES = ["plain", "no session", "always-on"]
REPETITIONS = 3  # of a test. The first also describes a new context's plans
FIRST_TOKENS = 4


class Bench:
    """A llama-bench that is stopped between two of its tests."""

    def __init__(self, args: argparse.Namespace, model: Path, mode: str, trace: Path) -> None:
        # Each test makes a context and warms up before its clock starts, which leaves time for the signal.
        # The last one keeps the process from ending within a turn.
        tests = ",".join(map(str, [FIRST_TOKENS, *[args.tokens] * args.turns, 1]))
        command = ["sh", "-c", 'echo $$ && exec "$@"', "sh", *bench_command(args, model, tests, REPETITIONS)]
        if mode == "always-on":
            command = [args.build / "bin/infer-analyze", "record", "--layer", "-o", trace, "--", *command]
        env = os.environ | (layer_environment(args.build) if mode == "no session" else {})
        self.process = subprocess.Popen(list(map(str, command)), env=env, stdout=PIPE, stderr=DEVNULL, text=True)
        self.pid = int(self.read_line())

    def read_line(self) -> str:
        line = self.process.stdout.readline() if self.process.stdout else ""
        if not line:
            raise SystemExit(f"this ended early: {self.process.args!r}")
        return line

    def resume(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGCONT)

    def await_test(self) -> float:
        """Returns its tokens a second."""
        line = self.read_line()
        os.kill(self.pid, signal.SIGSTOP)
        return float(statistics.median(json.loads(line)["samples_ts"]))

    def take_turn(self) -> float:
        self.resume()
        return self.await_test()

    def finish(self) -> None:
        self.resume()
        self.process.communicate()


@contextlib.contextmanager
def started(args: argparse.Namespace, model: Path, modes: list[str]) -> Iterator[dict[str, Bench]]:
    """A new process for each mode, of which each has `args.turns` tests left. The trace must have every token."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(modes)) as pool:
        trace = Path(folder, "trace")
        benches = {mode: Bench(args, model, mode, trace) for mode in modes}
        try:
            list(pool.map(Bench.take_turn, benches.values()))
            yield benches
        finally:
            list(pool.map(Bench.finish, benches.values()))
        summary = analyze(args.build, trace, "--phase", "decode")
    (phase,) = summary["phases"]
    tokens = (FIRST_TOKENS + args.tokens * args.turns + 1) * REPETITIONS
    if not summary["complete"] or phase["runs"] != tokens or phase["timed_runs"] != tokens:
        raise SystemExit(f"of {tokens} runs the trace has {phase['runs']}, {phase['timed_runs']} timed step by step")
