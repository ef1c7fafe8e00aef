"""Measure infer-bench, with always-on tracing recording, beside llama-bench with nothing. Prints Markdown."""

import argparse
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shapes import model_in

GROUPS = {
    "older": ["llama-3.2-1b.q4_k_m", "phi-3-mini.q4_k_m", "llama-3-8b.q4_k_m", "qwen3-30b-a3b.q4_k_m"],
    "newer": [
        "gpt-oss-20b.mxfp4_moe",
        "gemma-3-4b.q4_k_m",
        "gemma-4-26b-a4b.q4_k_m",
        "qwen3.5-35b-a3b.q4_k_m",
        "glm-4.7-flash.q4_k_m",
    ],
}
FUSIONS = ["off", "RMS_NORM_MUL", "on"]
# The first prompt test only brings an idle GPU's clocks up: the second replaces it.
SHALLOW = ["-p", "512,512", "-n", "128"]

Samples = dict[str, list[float]]


@dataclass
class Result:
    samples: Samples
    buffers_mib: float  # of weights, cache and scratch memory, in the largest test, as the program counts them
    peak_mib: int  # as nvidia-smi saw it; 0 if it did not watch


def samples_of(tests: list[dict[str, Any]]) -> Samples:
    found = {}
    for test in tests:
        name = f"pp{test['n_prompt']}" if test["n_prompt"] else f"tg{test['n_gen']}"
        found[name + (f" at depth {test['n_depth']}" if test["n_depth"] else "")] = test["samples_ts"]
    return found


def logged_buffers_mib(log: str) -> float:
    """Each of llama-bench's tests has a context of its own, beside the model."""
    pattern = r"(?:Vulkan|CUDA)\d+ +\w+ buffer size = +([\d.]+) MiB"
    model, *contexts = (sum(map(float, re.findall(pattern, part))) for part in log.split("constructing llama_context"))
    return model + max(contexts, default=0)


def gpu_memory_mib() -> int:
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(int, subprocess.check_output(query).split()))


def run(command: list[str], env: dict[str, str], watch: bool) -> tuple[str, str, int]:
    """Returns stdout, stderr, and the most device memory that the command used. Watching that disturbs its times."""
    watch = watch and shutil.which("nvidia-smi") is not None
    before = peak = gpu_memory_mib() if watch else 0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+", errors="replace") as err:
        process = subprocess.Popen(command, stdout=out, stderr=err, env=os.environ | env)
        while watch and process.poll() is None:
            peak = max(peak, gpu_memory_mib())
            time.sleep(0.05)
        process.wait()
        out.seek(0)
        err.seek(0)
        if process.returncode:
            sys.exit(f"{shlex.join(command)} failed:\n{err.read()[-2000:]}")
        return out.read(), err.read(), peak - before


class Bench:
    def __init__(self, args: argparse.Namespace, model: Path) -> None:
        self.args = args
        self.common = ["-m", str(model.resolve()), "-fa", "1", "-o", "json"]
        self.summary: dict[str, Any] = {}

    def theirs(self, tests: list[str], watch: bool = False) -> Result:
        command = [*shlex.split(self.args.llama_bench), *self.common, *tests, *["--verbose"] * watch]
        output, log, peak = run(command, {}, watch)
        return Result(samples_of(json.loads(output)), logged_buffers_mib(log), peak)

    def ours(self, tests: list[str], watch: bool = False, fusion: str = "on") -> Result:
        with tempfile.NamedTemporaryFile("r") as results:
            bench = shlex.join([str(self.args.bin / "infer-bench"), "--backend", "vulkan", *self.common, *tests])
            command = [str(self.args.bin / "infer-analyze"), "record", "--format", "json", "--by", "op", "--"]
            output, _, peak = run(
                [*command, "sh", "-c", f"exec {bench} >{results.name}"], {"INFER_FUSION": fusion}, watch
            )
            self.summary = json.loads(output)
            if not self.summary["complete"]:
                sys.exit(f"the trace is not whole: {self.summary['warnings']}")
            rows = json.load(results)
            return Result(samples_of(rows), max(row["device_memory"] for row in rows) / 2**20, peak)

    def bytes_per_token(self) -> float:
        """Without attention, whose share depends on the depth."""
        decode = next(phase for phase in self.summary["phases"] if phase["phase"] == "decode")
        return float(sum(op["bytes"] for op in decode["ops"] if "ATTN" not in op["name"]) / decode["runs"])


def compare(bench: Bench, name: str) -> None:
    args = bench.args
    tests = [*SHALLOW, "-d", args.depths]
    # These also fill the driver's shader cache and the page cache.
    first = [side([*tests, "-r", "1"], watch=True) for side in (bench.ours, bench.theirs)]
    ours: Samples = defaultdict(list)
    theirs: Samples = defaultdict(list)
    for _ in range(args.rounds):
        for side, pooled in ((bench.ours, ours), (bench.theirs, theirs)):
            for test, samples in side([*tests, "-r", str(args.repetitions)]).samples.items():
                pooled[test] += samples
    for test, samples in ours.items():
        a, b = statistics.median(samples), statistics.median(theirs[test])
        rate = f"{a * bench.bytes_per_token() / 1e9:.0f}" if test == "tg128" else ""
        print(f"| {name} | {test} | {a:.0f} | {b:.0f} | {a / b:.2f} | {rate} |", flush=True)
    memory: dict[str, list[float]] = {
        "buffers": [side.buffers_mib for side in first],
        "device peak": [side.peak_mib for side in first],
    }
    for kind, (a, b) in memory.items():
        figures = f"{a:.0f} | {b:.0f} | {a / b:.2f}" if a and b else "unknown | |"
        print(f"| {name} | {kind}, MiB | {figures} | |", flush=True)


def compare_fusions(bench: Bench, name: str) -> None:
    for fusion in FUSIONS:
        samples = bench.ours([*SHALLOW, "-r", str(bench.args.repetitions)], fusion=fusion).samples
        rates = " | ".join(f"{statistics.median(samples[test]):.0f}" for test in ("pp512", "tg128"))
        print(f"| {name} | {fusion} | {rates} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="*", default=["older"], help="GGUF files, SHAPE.TYPE for shapes.py to make, older or newer"
    )
    parser.add_argument("--bin", type=Path, required=True, help="the folder of infer-bench and infer-analyze")
    parser.add_argument("--folder", type=Path, required=True, help="where made models are kept")
    parser.add_argument("--discard", action="store_true", help="delete each made model once it is measured")
    parser.add_argument("--llama-bench", help="its command; without it, compare settings of INFER_FUSION instead")
    parser.add_argument("--depths", default="0,4096")
    parser.add_argument("--rounds", type=int, default=2, help="processes of each side, taking turns")
    parser.add_argument("--repetitions", type=int, default=5, help="of each test in a process")
    args = parser.parse_args()

    head = "test | infer | llama.cpp | ratio | infer, GB/s" if args.llama_bench else "INFER_FUSION | pp512 | tg128"
    print(f"| model | {head} |\n" + "| --- " * (head.count("|") + 2) + "|", flush=True)
    for model in (model for word in args.models for model in GROUPS.get(word, [word])):
        path = model_in(args.folder, model)
        bench = Bench(args, path)
        (compare if args.llama_bench else compare_fusions)(bench, Path(model).name)
        if args.discard and path != Path(model):
            path.unlink()
    context = bench.summary["contexts"][0]
    print(f"\nMedian tokens/s on {context['device']}, driver {context['driver']}.")


if __name__ == "__main__":
    main()
