"""Measure what the layer costs llama-bench's text generation, with no session and with an always-on one.

Processes of one program differ in speed by a percent or more, so many are compared. The session's part of the cost
shows more closely within one process, which has it hidden in some turns."""

import argparse
import contextlib
import math
import random
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from llama import Verdicts, parser
from turns import MODES, Bench, on_cpus, started

HIDDEN = "session hidden"
# The two kinds of turn that each cost compares.
COSTS = {
    "no session": ("no session", "plain"),
    "always on": ("always on", "plain"),
    "the session's part": ("always on", HIDDEN),
}


def limit_of(args: argparse.Namespace, model: Path, cost: str) -> float:
    if args.cpus == 1:
        return 0.015 if cost == "no session" else 0.04
    always_on = 0.01 if args.cpu or model.name.startswith("llama-3-8b") else 0.02
    return always_on / 2 if cost == "no session" else always_on


def median_interval(values: list[float]) -> tuple[float, float, float]:
    """The closest order statistics that hold the median with 95% confidence, or the range; and its confidence."""
    ordered, n = sorted(values), len(values)

    def confidence(dropped: int) -> float:
        return float(1 - 2 * sum(math.comb(n, i) for i in range(dropped + 1)) / 2**n)

    dropped = 0
    while confidence(dropped + 1) >= 0.95:
        dropped += 1
    return ordered[dropped], ordered[-1 - dropped], confidence(dropped)


@contextlib.contextmanager
def rival(args: argparse.Namespace) -> Iterator[None]:
    with subprocess.Popen([*on_cpus(args), "sh", "-c", "while :; do :; done" if args.busy else ":"]) as process:
        try:
            yield
        finally:
            process.kill()


def play_round(benches: dict[str, Bench]) -> dict[str, float]:
    """The tokens a second of one turn of each kind."""
    kinds = random.sample([*MODES, HIDDEN], len(MODES) + 1)
    return {kind: benches["always on" if kind == HIDDEN else kind].take_turn(kind == HIDDEN) for kind in kinds}


def play_set(benches: dict[str, Bench], seconds: float) -> dict[str, float]:
    """Returns the median of each cost over the rounds, and of the plain speed."""
    end = time.monotonic() + seconds
    rounds = [play_round(benches)]
    while time.monotonic() < end:
        rounds.append(play_round(benches))
    medians = {"plain": statistics.median(speeds["plain"] for speeds in rounds)}
    for cost, (kind, against) in COSTS.items():
        medians[cost] = statistics.median(1 - speeds[kind] / speeds[against] for speeds in rounds)
    costs = ", ".join(f"{cost} {medians[cost]:.2%}" for cost in COSTS)
    print(f"       {len(rounds)} rounds at {medians['plain']:.1f} tokens/s: {costs}", flush=True)
    return medians


def measure(verdicts: Verdicts, args: argparse.Namespace, model: Path, seconds: float) -> None:
    """Starts new sets of processes until the next would pass the time. Each set gives one value of each cost."""
    end, took = time.monotonic() + seconds, 0.0
    sets: list[dict[str, float]] = []
    traced: list[Bench] = []
    while not sets or time.monotonic() + took < end:
        start = time.monotonic()
        with started(args, model) as benches, rival(args):
            sets += [play_set(each, args.set_seconds) for each in benches]
        traced += [each["always on"] for each in benches]
        took = time.monotonic() - start
    timed, heard = sum(bench.timed for bench in traced), sum(bench.heard for bench in traced)
    verdicts.tell(timed == heard, f"{model.name}: {timed} of {heard} tokens were timed step by step")
    speed = statistics.median(each["plain"] for each in sets)
    print(f"       {model.name}: {speed:.1f} tokens/s without the layer, in {len(sets)} sets")
    for cost in COSTS:
        drops = [each[cost] for each in sets]
        drop, (low, high, confidence) = statistics.median(drops), median_interval(drops)
        text = f"{model.name}, {cost}: slower by {drop:.2%} ({confidence:.0%} interval {low:.2%} to {high:.2%})"
        verdicts.tell(drop <= limit_of(args, model, cost), text)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--tokens", type=int, default=128)
    options.add_argument("--threads", type=int, default=2)
    options.add_argument("--cpu", action="store_true", help="compute on the CPU alone")
    options.add_argument("--cpus", type=int, default=8, help="how many to pin to")
    options.add_argument("--busy", action="store_true", help="share one CPU with a process that never sleeps")
    options.add_argument("--sets", type=int, default=2, help="at a time; each has three copies of the model in memory")
    options.add_argument("--set-seconds", type=float, default=6, help="the turns of one set")
    options.add_argument("--seconds", type=float, default=600, help="for all models; what one leaves, the next get")
    args = options.parse_args()
    args.cpus = 1 if args.busy else args.cpus
    verdicts = Verdicts()
    end = time.monotonic() + args.seconds
    for done, model in enumerate(args.models):
        measure(verdicts, args, model, (end - time.monotonic()) / (len(args.models) - done))
    verdicts.exit()


if __name__ == "__main__":
    main()
