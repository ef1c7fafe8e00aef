"""Measure what the layer costs llama-bench's text generation, with no session and with an always-on one."""

import argparse
import math
import statistics
import time
from pathlib import Path

from costs import FEWEST_VALUES, add_options, limit_of, median_interval, pinned, tell_cost
from llama import Verdicts, parser
from turns import MODES, started

RESOLUTION = 0.005  # the width of an interval


def measure_model(verdicts: Verdicts, args: argparse.Namespace, model: Path, seconds: float) -> None:
    """Plays rounds of new processes until the costs are resolved, or the next would pass the time."""
    end, took = time.monotonic() + seconds, 0.0
    drops: dict[str, list[float]] = {mode: [] for mode in MODES[1:]}
    rounds, width = 0, math.inf
    while not rounds or (time.monotonic() + took < end and (rounds < FEWEST_VALUES or width > RESOLUTION)):
        start, first = time.monotonic(), rounds % len(MODES)
        with started(args, model, MODES[first:] + MODES[:first]) as benches:
            turns = [{mode: bench.take_turn() for mode, bench in benches.items()} for _ in range(args.turns)]
        for mode, each in drops.items():
            each.append(statistics.median(1 - turn[mode] / turn["plain"] for turn in turns))
        print(
            "      ", ", ".join(f"{mode} {statistics.median(t[mode] for t in turns):.1f}" for mode in MODES), flush=True
        )
        width = max(high - low for low, high, _ in map(median_interval, drops.values()))
        rounds, took = rounds + 1, time.monotonic() - start
    for mode, each in drops.items():
        tell_cost(verdicts, f"{model.name}, {mode}", each, limit_of(args, model, mode))


def measure(args: argparse.Namespace) -> None:
    verdicts = Verdicts()
    end = time.monotonic() + args.seconds
    for done, model in enumerate(args.models):
        measure_model(verdicts, args, model, (end - time.monotonic()) / (len(args.models) - done))
    verdicts.exit()


def main() -> None:
    options = parser(__doc__)
    add_options(options)
    options.add_argument("--turns", type=int, default=2, help="the tests of one process")
    options.add_argument("--seconds", type=float, default=600, help="for all models; what one leaves, the next get")
    args = options.parse_args()
    with pinned(args):
        measure(args)


if __name__ == "__main__":
    main()
