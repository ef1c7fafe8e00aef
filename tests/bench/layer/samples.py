"""Measure the tracer's share of the CPU time that llama-bench takes for a token, with perf. Wall time plays no part.

Without --cpu, it needs a GPU or a driver that executes nothing.
Tracing does not change llama.cpp's own work, so the samples in its libraries are the yardstick for all others.
"""

import argparse
import os
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from subprocess import PIPE

from llama import Verdicts, parser, run
from turns import MODES, Bench, add_options, started

# The first that fits a sample's thread and library has it. The reporter's thread counts whole.
COLUMNS = {
    "reporter": "^infer-layer ",
    "layer": "libVkLayer_infer|libinfer-trace|liblttng|liburcu",
    "shim": "llama-shim",
    "llama.cpp": "libggml|libllama",
    "barriers": "libgomp",
    "clock": "vdso",
    "driver": "libvulkan",
    "kernel": r"\[kernel",
    "libc, rest": "",
}
# These two vary with the machine's other work.
NOT_COUNTED = {"barriers", "kernel"}
LIMITS = {"no session": 0.01, "always-on": 0.03}
CPU_LIMIT = 0.01


def sample_turn(bench: Bench, only_first_thread: bool) -> Counter[str]:
    """With several threads, the first is the one that the shim delays, and the others wait for it."""
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "perf.data")
        command = ["perf", "record", "-qNB", "-e", "cpu-clock", "-F", "10000", "-o", str(data)]
        command += ["-t" if only_first_thread else "-p", str(bench.pid), "--", "sh", "-c", "echo && cat"]
        with subprocess.Popen(command, stdin=PIPE, stdout=PIPE) as perf:
            if not perf.stdout or not perf.stdout.readline():
                raise SystemExit("perf could not attach")
            bench.take_turn()
        lines = run(["perf", "script", "-i", data, "-F", "comm,ip,dso"]).stdout.splitlines()
    counts: Counter[str] = Counter()
    for place, count in Counter(re.sub(r"\s+[0-9a-f]+ \(", " (", line.strip()) for line in lines).items():
        counts[next(name for name, pattern in COLUMNS.items() if re.search(pattern, place))] += count
    return counts


def measure(verdicts: Verdicts, args: argparse.Namespace, model: Path) -> None:
    counts: dict[str, Counter[str]] = {mode: Counter() for mode in MODES}
    with started(args, model, MODES, executes=args.cpu) as benches:
        for _ in range(args.turns):
            for mode, bench in benches.items():
                counts[mode] += sample_turn(bench, args.cpu)
    # In percent of a plain token.
    scale = counts["plain"]["llama.cpp"] / counts["plain"].total()
    shares = {mode: {c: scale * each[c] / each["llama.cpp"] for c in COLUMNS} for mode, each in counts.items()}
    print(f"{model.name}, in percent of a token without tracing\n{'':10}", *(f"{c:>10}" for c in COLUMNS), "   samples")
    for mode, row in shares.items():
        print(f"{mode:10}", *(f"{100 * share:10.2f}" for share in row.values()), f"{counts[mode].total():10}")
    for mode in MODES[1:]:
        added = sum(shares[mode][c] - shares["plain"][c] for c in COLUMNS.keys() - NOT_COUNTED)
        verdicts.tell(added <= (CPU_LIMIT if args.cpu else LIMITS[mode]), f"{model.name}, {mode}: {added:+.2%}")


def main() -> None:
    options = parser(__doc__)
    add_options(options, tokens=256, turns=8)
    args = options.parse_args()
    if not args.cpu:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-1:])
    verdicts = Verdicts()
    for model in args.models:
        measure(verdicts, args, model)
    verdicts.exit()


if __name__ == "__main__":
    main()
