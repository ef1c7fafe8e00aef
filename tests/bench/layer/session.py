"""Measure what a session adds to a token of llama-bench, within one process. What the layer costs without one is left
out, but so is all that differs between processes, which hides a percent on most hosts."""

import argparse
import os
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from costs import FEWEST_VALUES, add_options, bench_command, limit_of, pinned, tell_cost
from llama import Verdicts, analyze, parser

WARM_TURNS = 4


def take_turns(args: argparse.Namespace, model: Path, trace: Path) -> tuple[list[tuple[int, int]], int]:
    """The timed tokens and nanoseconds of each turn, of which the first has the session; and all tokens made."""
    script = 'echo $$ && LD_PRELOAD="$0:$LD_PRELOAD" exec "$@"'
    command = [args.build / "bin/infer-analyze", "record", "--layer", "-o", trace, "--", "sh", "-c", script]
    command += [args.build.resolve() / "tests/libswitching.so", *bench_command(args, model, args.tokens, 100_000)]
    turns: list[tuple[int, int]] = []
    end, made = None, 0
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as run:
        assert run.stdout
        pid = int(run.stdout.readline())
        for words in map(str.split, run.stdout):
            if words[:1] == ["turn"]:
                turns.append((int(words[1]), int(words[2])))
                made = int(words[3])
            if len(turns) == WARM_TURNS:
                end = end or time.monotonic() + args.seconds / len(args.models)
            if end and time.monotonic() > end and len(turns) >= WARM_TURNS + 2 * FEWEST_VALUES:
                os.kill(pid, signal.SIGTERM)
                run.communicate()
                return turns[WARM_TURNS:], made
    raise SystemExit(f"this ended early: {run.args!r}")


def measure(verdicts: Verdicts, args: argparse.Namespace, model: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        turns, made = take_turns(args, model, Path(folder, "trace"))
        (phase,) = analyze(args.build, Path(folder, "trace"), "--phase", "decode")["phases"]
    # The latest turn may not have been written.
    traced = sum(tokens for tokens, _ in turns[:-2:2])
    if phase["runs"] < traced:
        raise SystemExit(f"the trace has {phase['runs']} runs, of at least {traced}")
    # If the preload had no effect, all turns would be alike, and the session would seem free.
    if phase["runs"] > 0.75 * made:
        raise SystemExit(f"the session was not hidden: the trace has {phase['runs']} of {made} tokens")
    speeds = [1e9 * tokens / ns for tokens, ns in turns]
    drops = [1 - heard / hidden for heard, hidden in zip(speeds[::2], speeds[1::2], strict=False)]
    subject = f"{model.name} at {statistics.median(speeds[1::2]):.1f} tokens/s, with a session"
    tell_cost(verdicts, subject, drops, limit_of(args, model, "always-on"))


def main() -> None:
    options = parser(__doc__)
    add_options(options)
    options.add_argument("--seconds", type=float, default=90, help="the timed ones, for all models")
    args = options.parse_args()
    verdicts = Verdicts()
    with pinned(args):
        for model in args.models:
            measure(verdicts, args, model)
    verdicts.exit()


if __name__ == "__main__":
    main()
