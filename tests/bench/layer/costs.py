"""What the measurements of the layer's cost share: the setting, the limits and the interval."""

import argparse
import contextlib
import math
import os
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from llama import Verdicts

FEWEST_VALUES = 6  # that give an interval


def add_options(options: argparse.ArgumentParser) -> None:
    options.add_argument("--tokens", type=int, default=128)
    options.add_argument("--threads", type=int, default=2)
    options.add_argument("--cpu", action="store_true", help="compute on the CPU alone")
    options.add_argument("--cpus", type=int, default=8, help="how many to pin to")
    options.add_argument("--busy", action="store_true", help="share one CPU with a process that never sleeps")


def bench_command(args: argparse.Namespace, model: Path, tests: object, repetitions: int) -> list[object]:
    command = [args.llama / "llama-bench", "-m", model, "-fa", 1, "-p", 0, "-n", tests, "-t", args.threads]
    return [*command, "-r", repetitions, "-o", "jsonl", *(["-dev", "none", "-ngl", 0] if args.cpu else [])]


@contextlib.contextmanager
def pinned(args: argparse.Namespace) -> Iterator[None]:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-1 if args.busy else -args.cpus :])
    with subprocess.Popen(["sh", "-c", "while :; do :; done" if args.busy else ":"]) as rival:
        try:
            yield
        finally:
            rival.kill()


def limit_of(args: argparse.Namespace, model: Path, mode: str) -> float:
    if args.busy:
        return 0.04 if mode == "always-on" else 0.015
    always_on = 0.01 if args.cpu or model.name.startswith("llama-3-8b") else 0.02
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


def tell_cost(verdicts: Verdicts, subject: str, drops: list[float], limit: float) -> None:
    """Each drop is the share of speed lost in one round."""
    low, high, confidence = median_interval(drops)
    drop = statistics.median(drops)
    interval = f"{confidence:.0%} interval {low:.2%} to {high:.2%}"
    verdicts.tell(drop <= limit, f"{subject}: slower by {drop:.2%} ({len(drops)} rounds; {interval})")
