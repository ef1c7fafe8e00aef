"""Measure what the layer costs llama-bench's text generation, with no session and with an always-on one."""

import argparse
import json
import math
import os
import statistics
from pathlib import Path

from llama import Verdicts, layer_environment, parser, record, run

LIMITS = {"plain": 0.0, "no session": 0.01, "always-on": 0.02}


def median_interval(values: list[float]) -> tuple[float, float, float]:
    """The narrowest order statistics that hold the median with 95% confidence, or else the range; and its confidence."""
    ordered, n = sorted(values), len(values)

    def confidence(dropped: int) -> float:
        return float(1 - 2 * sum(math.comb(n, i) for i in range(dropped + 1)) / 2**n)

    dropped = 0
    while confidence(dropped + 1) >= 0.95:
        dropped += 1
    return ordered[dropped], ordered[-1 - dropped], confidence(dropped)


def measure(args: argparse.Namespace, model: Path, mode: str, sampled: list[float]) -> float:
    """One process's tokens a second."""
    command = [args.llama / "llama-bench", "-m", model, "-fa", 1, "-p", 0, "-n", args.tokens, "-t", 2]
    command += ["-r", args.repetitions, "-o", "json"]
    if mode == "always-on":
        output, summary = record(args.build, command)
        (phase,) = summary["phases"]
        if phase["runs"] != args.tokens * args.repetitions + 1:
            raise SystemExit(f"the trace has {phase['runs']} runs")
        sampled.append(phase["timed_runs"] / phase["runs"])
    else:
        output = run(command, layer_environment(args.build) if mode == "no session" else {}).stdout
    return float(statistics.median(json.loads(output)[0]["samples_ts"]))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rounds", type=int, default=12, help="processes of each kind, taking turns")
    options.add_argument("--repetitions", type=int, default=5, help="in a process")
    options.add_argument("--tokens", type=int, default=128)
    options.add_argument("--cpus", type=int, default=4, help="how many to pin to")
    args = options.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-args.cpus :])
    verdicts = Verdicts()
    modes = list(LIMITS)
    for model in args.models:
        sampled: list[float] = []
        rates: dict[str, list[float]] = {mode: [] for mode in modes}
        measure(args, model, "plain", sampled)  # fills the driver's shader cache and the page cache
        for turn in range(args.rounds):
            for mode in modes[turn % len(modes) :] + modes[: turn % len(modes)]:
                rates[mode].append(measure(args, model, mode, sampled))
            print("      ", ", ".join(f"{mode} {rates[mode][-1]:.1f}" for mode in modes), flush=True)
        print(f"       {model.name}: {statistics.median(rates['plain']):.1f} tokens/s plain;", end=" ")
        print(f"{statistics.median(sampled):.1%} of the traced runs were timed step by step")
        for mode in modes[1:]:
            drops = [1 - rate / plain for rate, plain in zip(rates[mode], rates["plain"], strict=True)]
            low, high, confidence = median_interval(drops)
            drop = statistics.median(drops)
            text = f"{mode}: slower by {drop:.2%} ({confidence:.0%} interval {low:.2%} to {high:.2%})"
            verdicts.tell(drop <= LIMITS[mode], f"{model.name}, {text}")
    verdicts.exit()


if __name__ == "__main__":
    main()
