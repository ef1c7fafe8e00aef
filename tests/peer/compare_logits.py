"""Compare infer-run's logits with llama.cpp's, for the cases that make_cases.py left in a folder.

It needs only that folder and the standard library, so it also runs on a host with no network.
A row's error is its relative L2 distance. The worst row counts, or the median one for a model with experts,
where a near tie may route a token differently.
"""

import argparse
import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
from array import array
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

BOUND = 0.01
BACKENDS = {
    "cpu": ["--backend", "cpu"],
    "vulkan": ["--backend", "vulkan"],
    "split": ["--backend", "vulkan", "--gpu-layers", "1"],
}
MODES = {"prefill": [], "decode": ["--batch", "1"]}


def row_errors(ours: bytes, theirs: bytes, rows: int) -> list[float]:
    if len(ours) != len(theirs):
        return [math.inf]
    got, expected = array("f", ours), array("f", theirs)
    size = len(expected) // rows
    spans = [slice(start, start + size) for start in range(0, len(expected), size)]
    errors = [math.dist(got[span], expected[span]) / math.hypot(*expected[span]) for span in spans]
    return [math.inf if math.isnan(error) else error for error in errors]


def measure(program: Path, folder: Path, case: dict[str, Any], flags: list[str]) -> float:
    with tempfile.NamedTemporaryFile() as logits:
        command = [str(program), "-m", str(folder / case["model"]), "-n", "0", "-c", str(case["context"]), *flags]
        command += ["-t", "1", "--tokens", ",".join(map(str, case["tokens"])), "--logits", logits.name]
        result = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
        if result.returncode:
            print(result.stderr, file=sys.stderr)
            return math.inf
        errors = row_errors(logits.read(), (folder / f"{case['name']}.f32").read_bytes(), len(case["tokens"]))
    return statistics.median(errors) if case["experts"] else max(errors)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bin", type=Path, required=True, help="the folder of infer-run")
    parser.add_argument("--backend", action="append", choices=BACKENDS, help="may be repeated (default: all)")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the cases whose names match")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="cases at once")
    args = parser.parse_args()

    cases = [
        case for case in json.loads((args.folder / "cases.json").read_text()) if re.search(args.only, case["name"])
    ]
    if not cases:
        parser.error("no case matches")
    columns = {f"{b} {mode}": BACKENDS[b] + flags for b in args.backend or BACKENDS for mode, flags in MODES.items()}
    print(f"{'error':24}", *(f"{name:>15}" for name in columns))

    def errors_of(case: dict[str, Any]) -> list[float]:
        return [measure(args.bin / "infer-run", args.folder, case, flags) for flags in columns.values()]

    failures = 0
    with ThreadPoolExecutor(args.jobs) as pool:
        for case, errors in zip(cases, pool.map(errors_of, cases), strict=True):
            failed = max(errors) > BOUND
            failures += failed
            print(f"{case['name']:24}", *(f"{error:15.3%}" for error in errors), "FAILED" * failed, flush=True)
    print(f"{len(cases) - failures} of {len(cases)} cases are within {BOUND:.0%}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
