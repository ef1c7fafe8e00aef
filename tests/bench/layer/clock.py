"""Check the device clock under llama-bench: it agrees with queries, and names the op that made one token slow."""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

from llama import Verdicts, analyze, parser, record, test_layers

TOLERANCE, LONG_NS = 0.05, 50_000
SLOW_PIPELINE, SLOW_OP = "rope_", "ROPE"


def check_agreement(verdicts: Verdicts, args: argparse.Namespace, model: Path) -> None:
    command = [args.llama / "llama-bench", "-m", model, "-fa", 1, "-p", args.prompt, "-n", 16, "-r", 5]
    times: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for turn, timing in enumerate(["query"] + ["clock", "query"] * args.rounds):
        _, summary = record(args.build, command, budget="100", env={"INFER_TIMING": timing})
        if {context["timing"] for context in summary["contexts"]} != {timing}:
            raise SystemExit(f"this device was not timed by {timing}")
        # The first only wakes the GPU up. It slows down again while pipelines compile, hence the least time below.
        for phase in summary["phases"] if turn else []:
            for row in phase["ops"]:
                if phase["phase"] == "warmup" or row["backend"] != "vulkan" or not row["flops"]:
                    continue
                name = " ".join(filter(None, [phase["phase"], row["name"], row["type"], row["role"], row["shape"]]))
                times[name][timing].append(row["p50_ns"] or 0)
    compared = 0
    for name, both in times.items():
        clock, query = (min(both[timing] or [0]) for timing in ("clock", "query"))
        if max(clock, query) > LONG_NS:
            text = f"{model.name}, {name}: {clock / 1e3:.1f} us by the clock, {query / 1e3:.1f} by queries"
            verdicts.tell(abs(clock - query) <= TOLERANCE * query, text)
            compared += 1
    verdicts.tell(compared > 0, f"{model.name}: {compared} rows are long enough to compare")


def check_slow_token(verdicts: Verdicts, args: argparse.Namespace, model: Path) -> None:
    """A layer beneath repeats one dispatch."""
    command = [args.llama / "llama-bench", "-m", model, "-fa", 1, "-p", 0, "-n", 100, "-r", args.tokens // 100]
    env = test_layers(args.build, "slowing")
    env |= {"SLOW_PIPELINE": SLOW_PIPELINE, "SLOW_DISPATCH": str(args.dispatch), "SLOW_TIMES": str(args.times)}
    with tempfile.TemporaryDirectory() as folder:
        record(args.build, command, Path(folder, "trace"), env=env)
        summary = analyze(args.build, Path(folder, "trace"), "--phase", "decode")
    (phase,) = summary["phases"]
    verdicts.tell(phase["timed_runs"] == args.tokens, f"{model.name}: {phase['timed_runs']} tokens timed step by step")
    slowest = summary["slowest_runs"][0]
    step = (slowest["steps"] or [{"name": "no step", "layer": None}])[0]
    text = f"run {slowest['run']} took {slowest['time_ns'] / 1e6:.1f} ms, against {slowest['median_ns'] / 1e6:.1f}"
    verdicts.tell(SLOW_OP in step["name"], f"{model.name}: {text}, because of {step['name']} in layer {step['layer']}")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--prompt", type=int, default=512, help="its tokens; 0 skips the comparison with queries")
    options.add_argument("--rounds", type=int, default=3, help="each starts a process for each kind of timing")
    options.add_argument("--tokens", type=int, default=10_000, help="among which one is slow; 0 skips that")
    options.add_argument("--dispatch", type=int, default=100_000, help="which of the RoPE dispatches is slow")
    options.add_argument("--times", type=int, default=10_000, help="how often it is repeated")
    args = options.parse_args()
    verdicts = Verdicts()
    for model in args.models if args.prompt else []:
        check_agreement(verdicts, args, model)
    if args.tokens:
        check_slow_token(verdicts, args, args.models[0])
    verdicts.exit()


if __name__ == "__main__":
    main()
