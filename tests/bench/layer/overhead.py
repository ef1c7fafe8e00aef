"""Measure what the layer costs llama-bench's text generation, with no session and with an always-on one."""

import argparse
import math
import os
import statistics
import subprocess
import time
from pathlib import Path

from llama import Verdicts, parser
from turns import MODES, add_options, started

FEWEST_ROUNDS = 6  # that give an interval
RESOLUTION = 0.005  # its width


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


def measure_model(verdicts: Verdicts, args: argparse.Namespace, model: Path, seconds: float) -> None:
    """Plays rounds of new processes until the costs are resolved, or the next would pass the time."""
    end, took = time.monotonic() + seconds, 0.0
    drops: dict[str, list[float]] = {mode: [] for mode in MODES[1:]}
    rounds, width = 0, math.inf
    while not rounds or (time.monotonic() + took < end and (rounds < FEWEST_ROUNDS or width > RESOLUTION)):
        start, first = time.monotonic(), rounds % len(MODES)
        with started(args, model, MODES[first:] + MODES[:first], executes=True) as benches:
            turns = [{mode: bench.take_turn() for mode, bench in benches.items()} for _ in range(args.turns)]
        for mode, each in drops.items():
            each.append(statistics.median(1 - turn[mode] / turn["plain"] for turn in turns))
        print(
            "      ", ", ".join(f"{mode} {statistics.median(t[mode] for t in turns):.1f}" for mode in MODES), flush=True
        )
        width = max(high - low for low, high, _ in map(median_interval, drops.values()))
        rounds, took = rounds + 1, time.monotonic() - start
    for mode, each in drops.items():
        low, high, confidence = median_interval(each)
        drop = statistics.median(each)
        text = f"slower by {drop:.2%} ({rounds} rounds; {confidence:.0%} interval {low:.2%} to {high:.2%})"
        verdicts.tell(drop <= limit_of(model, mode, args.busy), f"{model.name}, {mode}: {text}")


def measure(args: argparse.Namespace) -> None:
    verdicts = Verdicts()
    end = time.monotonic() + args.seconds
    for done, model in enumerate(args.models):
        measure_model(verdicts, args, model, (end - time.monotonic()) / (len(args.models) - done))
    verdicts.exit()


def main() -> None:
    options = parser(__doc__)
    add_options(options, tokens=128, turns=2)
    options.add_argument("--seconds", type=float, default=600, help="for all models; what one leaves, the next get")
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
