"""Measure infer-bench, with always-on tracing recording, beside llama-bench with nothing. Prints Markdown."""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from shapes import model_in

MODELS = ["llama-3.2-1b.q4_k_m", "phi-3-mini.q4_k_m", "llama-3-8b.q4_k_m", "qwen3-30b-a3b.q4_k_m"]
FUSIONS = ["off", "RMS_NORM_MUL", "on"]
# The first prompt test only brings an idle GPU's clocks up: the second replaces it.
SHALLOW = ["-p", "512,512", "-n", "128"]

Samples = dict[str, list[float]]


def samples_of(output: str) -> Samples:
    found = {}
    for test in json.loads(output):
        name = f"pp{test['n_prompt']}" if test["n_prompt"] else f"tg{test['n_gen']}"
        found[name + (f" at depth {test['n_depth']}" if test["n_depth"] else "")] = test["samples_ts"]
    return found


def gpu_memory_mib() -> int:
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(int, subprocess.check_output(query).split()))


def run(command: list[str], env: dict[str, str] | None = None, memory: list[int] | None = None) -> str:
    """With `memory`, also appends the most device memory that the command used, which disturbs its times."""
    watch = memory is not None and shutil.which("nvidia-smi")
    before = peak = gpu_memory_mib() if watch else 0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        process = subprocess.Popen(command, stdout=out, stderr=err, env=os.environ | (env or {}))
        while watch and process.poll() is None:
            peak = max(peak, gpu_memory_mib())
            time.sleep(0.05)
        if process.wait():
            err.seek(0)
            sys.exit(f"{shlex.join(command)} failed:\n{err.read()[-2000:]}")
        if watch and memory is not None:
            memory.append(peak - before)
        out.seek(0)
        return out.read()


class Bench:
    def __init__(self, args: argparse.Namespace, model: Path) -> None:
        self.args = args
        self.common = ["-m", str(model), "-fa", "1", "-o", "json"]
        self.summary: dict[str, Any] = {}

    def theirs(self, tests: list[str], memory: list[int] | None = None) -> Samples:
        return samples_of(run([*shlex.split(self.args.llama_bench), *self.common, *tests], memory=memory))

    def ours(self, tests: list[str], memory: list[int] | None = None, fusion: str = "on") -> Samples:
        with tempfile.NamedTemporaryFile("r") as results:
            bench = shlex.join([str(self.args.bin / "infer-bench"), "--backend", "vulkan", *self.common, *tests])
            command = [str(self.args.bin / "infer-analyze"), "record", "--format", "json", "--by", "op", "--"]
            output = run([*command, "sh", "-c", f"exec {bench} >{results.name}"], {"INFER_FUSION": fusion}, memory)
            self.summary = json.loads(output)
            if not self.summary["complete"]:
                sys.exit(f"the trace is not whole: {self.summary['warnings']}")
            return samples_of(results.read())

    def bytes_per_token(self) -> float:
        """Without attention, whose share depends on the depth."""
        decode = next(phase for phase in self.summary["phases"] if phase["phase"] == "decode")
        return float(sum(op["bytes"] for op in decode["ops"] if op["name"] != "FLASH_ATTN_EXT") / decode["runs"])


def compare(bench: Bench, name: str) -> None:
    args = bench.args
    tests = [*SHALLOW, "-d", args.depths]
    memory: list[int] = []
    for side in (bench.ours, bench.theirs):  # fills the driver's shader cache and the page cache
        side([*tests, "-r", "1"], memory)
    ours: Samples = defaultdict(list)
    theirs: Samples = defaultdict(list)
    for _ in range(args.rounds):
        for side, pooled in ((bench.ours, ours), (bench.theirs, theirs)):
            for test, samples in side([*tests, "-r", str(args.repetitions)]).items():
                pooled[test] += samples
    for test, samples in ours.items():
        a, b = statistics.median(samples), statistics.median(theirs[test])
        rate = f"{a * bench.bytes_per_token() / 1e9:.0f}" if test == "tg128" else ""
        print(f"| {name} | {test} | {a:.0f} | {b:.0f} | {a / b:.2f} | {rate} |", flush=True)
    if memory:
        print(f"| {name} | device MiB | {memory[0]} | {memory[1]} | {memory[0] / memory[1]:.2f} | |", flush=True)


def compare_fusions(bench: Bench, name: str) -> None:
    for fusion in FUSIONS:
        samples = bench.ours([*SHALLOW, "-r", str(bench.args.repetitions)], fusion=fusion)
        rates = " | ".join(f"{statistics.median(samples[test]):.0f}" for test in ("pp512", "tg128"))
        print(f"| {name} | {fusion} | {rates} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help="GGUF files, or SHAPE.TYPE for shapes.py to make")
    parser.add_argument("--bin", type=Path, required=True, help="the folder of infer-bench and infer-analyze")
    parser.add_argument("--folder", type=Path, required=True, help="where made models are kept")
    parser.add_argument("--llama-bench", help="its command; without it, compare settings of INFER_FUSION instead")
    parser.add_argument("--depths", default="0,4096")
    parser.add_argument("--rounds", type=int, default=2, help="processes of each side, taking turns")
    parser.add_argument("--repetitions", type=int, default=5, help="of each test in a process")
    args = parser.parse_args()

    head = "test | infer | llama.cpp | ratio | infer, GB/s" if args.llama_bench else "INFER_FUSION | pp512 | tg128"
    print(f"| model | {head} |\n" + "| --- " * (head.count("|") + 2) + "|", flush=True)
    for model in args.models:
        bench = Bench(args, model_in(args.folder, model))
        (compare if args.llama_bench else compare_fusions)(bench, Path(model).name)
    context = bench.summary["contexts"][0]
    print(f"\nMedian tokens/s on {context['device']}, driver {context['driver']}.")


if __name__ == "__main__":
    main()
