"""Check the device clock under llama-bench: it agrees with queries, and names the op that made one token slow."""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path

from llama import Json, Verdicts, analyze, parser, record, test_layers

TOLERANCE, LONG_NS = 0.05, 50_000
SAME_SPEED = 0.10  # of two processes' prompts, by llama-bench's own figure
SLOW_PIPELINE, SLOW_OP = "rope_", "ROPE"


def time_steps(args: argparse.Namespace, model: Path, timing: str) -> tuple[float, Json]:
    """Returns the tokens a second of the quickest prompt, and the summary."""
    command = [args.llama / "llama-bench", "-m", model, "-fa", 1, "-p", args.prompt, "-n", 16, "-o", "jsonl"]
    out, summary = record(args.build, [*command, "-r", args.repetitions], budget="100", env={"INFER_TIMING": timing})
    if {context["timing"] for context in summary["contexts"]} != {timing}:
        raise SystemExit(f"this device was not timed by {timing}")
    return max(json.loads(out.splitlines()[0])["samples_ts"]), summary


def check_agreement(verdicts: Verdicts, args: argparse.Namespace, model: Path) -> None:
    """A process that compiles pipelines, or finds the GPU asleep, is up to three times too slow. So each row counts
    with its least mean, and the rounds go on until both kinds have had a process of the same speed. A median would
    jump about in a row whose layers take two different times."""
    times: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    best = {"query": 0.0, "clock": 0.0}
    for turn in range(2 * args.rounds):
        for timing in sorted(best, reverse=turn % 2 == 0):
            speed, summary = time_steps(args, model, timing)
            print(f"       {model.name}, by {timing}: prompts at {speed:.0f} tokens/s", flush=True)
            best[timing] = max(best[timing], speed)
            for phase in summary["phases"]:
                for row in phase["ops"]:
                    if phase["phase"] != "warmup" and row["backend"] == "vulkan" and row["flops"]:
                        words = [phase["phase"], row["name"], row["type"], row["role"], row["shape"]]
                        times[" ".join(filter(None, words))][timing].append(row["mean_ns"] or 0)
        change = best["clock"] / best["query"] - 1
        if turn + 1 >= args.rounds and abs(change) <= SAME_SPEED:
            break
    verdicts.tell(change >= -SAME_SPEED, f"{model.name}: prompts with patched shaders differ in speed by {change:+.1%}")
    compared = 0
    for name, both in times.items():
        clock, query = (min(both[timing] or [0]) for timing in ("clock", "query"))
        if max(clock, query) > LONG_NS:
            text = f"{model.name}, {name}: {clock / 1e3:.1f} us by the clock, {query / 1e3:.1f} by queries"
            verdicts.tell(abs(clock - query) <= TOLERANCE * query, text)
            compared += 1
    verdicts.tell(compared > 0, f"{model.name}: {compared} rows are long enough to compare")


def check_slow_token(verdicts: Verdicts, args: argparse.Namespace, model: Path) -> None:
    """A layer beneath repeats one dispatch: of the RoPEs, that whose number is the count of tokens."""
    command = [args.llama / "llama-bench", "-m", model, "-fa", 1, "-p", 0, "-n", 100, "-r", args.tokens // 100]
    env = test_layers(args.build, "slowing")
    env |= {"SLOW_PIPELINE": SLOW_PIPELINE, "SLOW_DISPATCH": str(args.tokens), "SLOW_TIMES": str(args.times)}
    with tempfile.TemporaryDirectory() as folder:
        record(args.build, command, Path(folder, "trace"), env=env)
        summary = analyze(args.build, Path(folder, "trace"), "--phase", "decode")
        (kernels,) = analyze(args.build, Path(folder, "trace"), "--phase", "decode", "--by", "kernel")["phases"]
    (phase,) = summary["phases"]
    verdicts.tell(phase["timed_runs"] == args.tokens, f"{model.name}: {phase['timed_runs']} tokens timed step by step")
    slowest = summary["slowest_runs"][0]
    step = (slowest["steps"] or [{"name": "no step", "layer": None}])[0]
    text = f"run {slowest['run']} took {slowest['time_ns'] / 1e6:.1f} ms, against {phase['span_p50_ns'] / 1e6:.1f}"
    in_a_token = sum(row["count"] for row in kernels["ops"] if row["name"].startswith(SLOW_PIPELINE)) // args.tokens
    found = slowest["run"] == args.tokens // in_a_token and SLOW_OP in step["name"]
    verdicts.tell(found, f"{model.name}: {text}, because of {step['name']} in layer {step['layer']}")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--prompt", type=int, default=512, help="its tokens; 0 skips the comparison with queries")
    options.add_argument(
        "--rounds", type=int, default=2, help="each has a process for each timing; up to twice as many"
    )
    options.add_argument("--repetitions", type=int, default=10)
    options.add_argument("--tokens", type=int, default=10_000, help="among which one is slow; 0 skips that")
    options.add_argument("--times", type=int, default=10_000, help="how often its RoPE is repeated")
    args = options.parse_args()
    verdicts = Verdicts()
    for model in args.models if args.prompt else []:
        check_agreement(verdicts, args, model)
    if args.tokens:
        check_slow_token(verdicts, args, args.models[0])
    verdicts.exit()


if __name__ == "__main__":
    main()
