"""Lets many processes of llama-bench take short turns, so that they meet the same machine."""

import argparse
import contextlib
import os
import random
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import DEVNULL, PIPE

from llama import analyze, layer_environment

MODES = ["plain", "no session", "always on"]


def on_cpus(args: argparse.Namespace) -> list[str]:
    """Only what follows these words is pinned, so LTTng's daemons may run elsewhere."""
    cpus = sorted(os.sched_getaffinity(0))[-args.cpus :]
    return ["taskset", "-c", ",".join(map(str, cpus))]


class Bench:
    """A llama-bench that waits for its turn."""

    def __init__(self, args: argparse.Namespace, model: Path, mode: str, trace: Path) -> None:
        self.build, self.trace = args.build, trace
        self.heard = self.timed = 0  # tokens
        script = 'echo && read -r _ && LD_PRELOAD="$0:$LD_PRELOAD" exec "$@"'
        command: list[object] = [*on_cpus(args), "sh", "-c", script]
        command += [args.build.resolve() / "tests/libtaking_turns.so", args.llama / "llama-bench", "-m", model]
        command += ["-fa", 1, "-p", 0, "-n", args.tokens, "-t", args.threads, "-r", 100_000, "-o", "jsonl"]
        command += ["--no-warmup", *(["-dev", "none", "-ngl", 0] if args.cpu else [])]
        if mode == "always on":
            command = [args.build / "bin/infer-analyze", "record", "--layer", "-o", trace, "--", *command]
        env = os.environ | (layer_environment(args.build) if mode == "no session" else {})
        # Short turns meet more nearly the same machine. But on one CPU a turn must hold several of the reporter's.
        env["TURN_MS"] = "250" if args.cpus == 1 else "100" if args.cpu else "30"
        self.process = subprocess.Popen(list(map(str, command)), env=env, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)

    def read_line(self) -> bytes:
        line = self.process.stdout.readline() if self.process.stdout else b""
        if not line:
            raise SystemExit(f"this ended early: {self.process.args!r}")
        return line

    def send(self, order: bytes) -> None:
        assert self.process.stdin
        os.write(self.process.stdin.fileno(), order)

    def await_turn(self, hidden: bool = False) -> float:
        """Returns its tokens a second."""
        timed_tokens, ns, tokens = map(int, self.read_line().split())
        self.heard += 0 if hidden else tokens
        return 1e9 * timed_tokens / ns

    def take_turn(self, hidden: bool = False) -> float:
        self.send(b"h" if hidden else b".")
        return self.await_turn(hidden)

    def check_trace(self) -> None:
        """It must have each token that the session heard, and no other, or the session would seem too cheap."""
        summary = analyze(self.build, self.trace, "--phase", "decode")
        (phase,) = summary["phases"]
        if not summary["complete"] or phase["runs"] != self.heard:
            raise SystemExit(f"of {self.heard} tokens the trace has {phase['runs']}: {summary['warnings']}")
        self.timed = phase["timed_runs"]


@contextlib.contextmanager
def started(args: argparse.Namespace, model: Path) -> Iterator[list[dict[str, Bench]]]:
    """Sets of new processes, each with one for every mode."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(MODES) * args.sets) as pool:
        sets = [{mode: Bench(args, model, mode, Path(folder, str(n))) for mode in MODES} for n in range(args.sets)]
        benches = [bench for each in sets for bench in each.values()]
        try:
            # Those under `record` would otherwise always be the last to get their memory from the driver.
            for bench in benches:
                bench.read_line()
            for bench in random.sample(benches, len(benches)):
                bench.send(b"\n")
            for bench in benches:
                bench.await_turn()
            yield sets
        finally:
            list(pool.map(lambda bench: bench.process.communicate(), benches))
        list(pool.map(Bench.check_trace, [each["always on"] for each in sets]))
