"""Measure what the layer costs llama-bench's text generation, with no session and with an always-on one."""

import argparse
import contextlib
import json
import math
import os
import signal
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import DEVNULL, PIPE

from llama import Verdicts, analyze, layer_environment, parser, run

MODES = ["plain", "no session", "always-on"]
REPETITIONS = 3  # of a test. The first also describes a new context's plans


def limit_of(model: Path, mode: str, busy: bool) -> float:
    if busy:
        return 0.04 if mode == "always-on" else 0.015
    always_on = 0.01 if model.name.startswith("llama-3-8b") else 0.02
    return always_on if mode == "always-on" else always_on / 2


def median_interval(values: list[float]) -> tuple[float, float, float]:
    """The closest order statistics that hold the median with 95% confidence, or the range; and its confidence."""
    ordered, n = sorted(values), len(values)

    def confidence(dropped: int) -> float:
        return float(1 - 2 * sum(math.comb(n, i) for i in range(dropped + 1)) / 2**n)

    dropped = 0
    while confidence(dropped + 1) >= 0.95:
        dropped += 1
    return ordered[dropped], ordered[-1 - dropped], confidence(dropped)


class Bench:
    """A llama-bench that is stopped between two of its tests, so that processes can take turns within seconds."""

    def __init__(self, args: argparse.Namespace, model: Path, mode: str, trace: Path) -> None:
        # Each test makes a context and warms up before its clock starts, which leaves time for the signal.
        tests = ",".join(["16"] + [str(args.tokens)] * args.turns)
        command = [args.llama / "llama-bench", "-m", model, "-fa", 1, "-p", 0, "-n", tests, "-t", 2]
        command += ["-r", REPETITIONS]
        command = ["sh", "-c", 'echo $$ && exec "$@" -o jsonl', "sh", *command]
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

    def take_turn(self) -> float:
        os.kill(self.pid, signal.SIGCONT)
        line = self.read_line()
        os.kill(self.pid, signal.SIGSTOP)
        return float(statistics.median(json.loads(line)["samples_ts"]))

    def finish(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGCONT)
        self.process.communicate()


def play_round(args: argparse.Namespace, model: Path, modes: list[str]) -> tuple[dict[str, float], float]:
    """Returns each new process's median tokens a second, and the share of runs that were timed step by step."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(modes)) as pool:
        trace = Path(folder, "trace")
        benches = [Bench(args, model, mode, trace) for mode in modes]
        try:
            list(pool.map(Bench.take_turn, benches))
            turns = [[bench.take_turn() for bench in benches] for _ in range(args.turns)]
        finally:
            list(pool.map(Bench.finish, benches))
        summary = analyze(args.build, trace, "--phase", "decode")
    (phase,) = summary["phases"]
    if not summary["complete"] or phase["runs"] != (16 + args.tokens * args.turns) * REPETITIONS:
        raise SystemExit(f"the trace has {phase['runs']} runs: {summary['warnings']}")
    rates = {mode: statistics.median(turn[i] for turn in turns) for i, mode in enumerate(modes)}
    return rates, phase["timed_runs"] / phase["runs"]


def measure(args: argparse.Namespace) -> None:
    verdicts = Verdicts()
    for model in args.models:
        sampled: list[float] = []
        rates: dict[str, list[float]] = {mode: [] for mode in MODES}
        # This fills the driver's shader cache and the page cache.
        run([args.llama / "llama-bench", "-m", model, "-fa", 1, "-p", 0, "-n", 16, "-r", 1])
        for turn in range(args.rounds):
            medians, share = play_round(args, model, MODES[turn % len(MODES) :] + MODES[: turn % len(MODES)])
            sampled.append(share)
            for mode in MODES:
                rates[mode].append(medians[mode])
            print("      ", ", ".join(f"{mode} {medians[mode]:.1f}" for mode in MODES), flush=True)
        print(f"       {model.name}: {statistics.median(rates['plain']):.1f} tokens/s plain;", end=" ")
        print(f"{statistics.median(sampled):.1%} of the traced runs were timed step by step")
        for mode in MODES[1:]:
            drops = [1 - rate / plain for rate, plain in zip(rates[mode], rates["plain"], strict=True)]
            low, high, confidence = median_interval(drops)
            drop = statistics.median(drops)
            text = f"{mode}: slower by {drop:.2%} ({confidence:.0%} interval {low:.2%} to {high:.2%})"
            verdicts.tell(drop <= limit_of(model, mode, args.busy), f"{model.name}, {text}")
    verdicts.exit()


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rounds", type=int, default=15, help="each starts a process of each kind")
    options.add_argument("--turns", type=int, default=2, help="the tests of one process")
    options.add_argument("--tokens", type=int, default=128)
    options.add_argument("--cpus", type=int, default=8, help="how many to pin to")
    options.add_argument("--busy", action="store_true", help="share one CPU with a process that never sleeps")
    args = options.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-1 if args.busy else -args.cpus :])
    with subprocess.Popen(["sh", "-c", "while :; do :; done" if args.busy else ":"]) as rival:
        try:
            measure(args)
        finally:
            rival.kill()


if __name__ == "__main__":
    main()
