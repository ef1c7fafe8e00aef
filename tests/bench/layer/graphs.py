"""Check what the shim reads from llama.cpp's graphs, on the CPU, on Vulkan and split between them."""

import argparse
import math
import struct
import tempfile
from pathlib import Path
from typing import BinaryIO

from llama import Json, Verdicts, analyze, parser, record

FLOPS_TOLERANCE, COVERED, UNEXPLAINED = 0.01, 0.98, 0.10
PLACEMENTS = {
    "cpu": ["-dev", "none", "-ngl", "0"],
    "gpu": ["-ngl", "999"],
    "layers": ["-ngl", "2"],
    "experts": ["-ngl", "999", "-ncmoe"],
}
SCALARS = dict(zip([0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12], "BbHhIif?Qqd", strict=True))
STRING, ARRAY = 8, 9


def read_number(file: BinaryIO, code: str) -> int:
    return int(struct.unpack("<" + code, file.read(struct.calcsize(code)))[0])


def read_value(file: BinaryIO, kind: int) -> object:
    if kind == STRING:
        return file.read(read_number(file, "Q")).decode(errors="replace")
    if kind == ARRAY:
        item = read_number(file, "I")
        return [read_value(file, item) for _ in range(read_number(file, "Q"))]
    return struct.unpack("<" + SCALARS[kind], file.read(struct.calcsize(SCALARS[kind])))[0]


def read_model(model: Path) -> tuple[dict[str, object], dict[str, list[int]]]:
    """Returns its keys without their architecture, and the shapes of its tensors."""
    with model.open("rb") as file:
        file.seek(8)
        tensors, pairs = read_number(file, "Q"), read_number(file, "Q")
        keys, shapes = {}, {}
        for _ in range(pairs):
            key = str(read_value(file, STRING)).split(".", 1)[-1]
            keys[key] = read_value(file, read_number(file, "I"))
        for _ in range(tensors):
            name = str(read_value(file, STRING))
            shapes[name] = [read_number(file, "Q") for _ in range(read_number(file, "I"))]
            file.seek(12, 1)
    return keys, shapes


def flops_of_token(keys: dict[str, object], shapes: dict[str, list[int]]) -> int:
    """Two for each weight that a token is multiplied by. Without an output matrix, the embeddings serve as one."""
    total = 0 if "output.weight" in shapes else math.prod(shapes["token_embd.weight"])
    for name, shape in shapes.items():
        if name.endswith("_exps.weight"):
            total += shape[0] * shape[1] * int(str(keys["expert_used_count"]))
        elif name.endswith(".weight") and len(shape) > 1 and "token_embd" not in name and "conv1d" not in name:
            total += math.prod(shape)
    return 2 * total


def matmul_flops(phase: Json) -> float:
    """Of one run, without attention's."""
    rows = [row for row in phase["ops"] if row["members"][0].startswith("MUL_MAT") and "KV" not in row["shape"]]
    return float(sum(row["flops"] or 0 for row in rows) / phase["runs"])


def check(verdicts: Verdicts, args: argparse.Namespace, model: Path, placement: str, trace: Path) -> None:
    keys, shapes = read_model(model)
    layers = int(str(keys["block_count"]))
    if placement == "experts" and not keys.get("expert_used_count"):
        return
    flags = PLACEMENTS[placement] + ([str((layers + 1) // 2)] if placement == "experts" else [])
    command = [args.llama / "llama-bench", "-m", model, "-fa", 1, "-p", args.prompt, "-n", args.tokens, "-r", 1]
    _, summary = record(args.build, [*command, "-t", args.threads, *flags], trace, budget="100")
    title = f"{model.name}, {placement}"
    (decode,) = analyze(args.build, trace, "--by", "node", "--phase", "decode")["phases"]
    verdicts.tell(decode["runs"] == decode["tokens"] == args.tokens, f"{title}: {decode['runs']} runs")
    error = matmul_flops(decode) / flops_of_token(keys, shapes) - 1
    verdicts.tell(abs(error) <= FLOPS_TOLERANCE, f"{title}: a token's matmul FLOPs are {error:+.3%} off the model's")
    rows = [row for phase in summary["phases"] for row in phase["ops"]]
    unknown = sorted({row["name"] for row in rows if row["flops"] is None})
    verdicts.tell(not unknown, f"{title}: ops of unknown work: {', '.join(unknown) or 'none'}")
    seen = {row["layer"] for row in decode["ops"] if row["role"] and row["name"].startswith("MUL_MAT")} - {None}
    verdicts.tell(seen == set(range(layers)), f"{title}: matmuls with roles in {len(seen)} of {layers} layers")
    settings = summary["contexts"][-1]["settings"]
    moved = range(int(flags[-1]) if placement == "experts" else 0)
    with_experts = sum(f"blk.{layer}.ffn_down_exps.weight" in shapes for layer in moved)
    expected = {"cpu": 0, "layers": 2}.get(placement, layers + 1), with_experts
    found = int(settings["gpu_layers"]), int(settings["cpu_expert_layers"])
    verdicts.tell(found == expected and settings["flash_attention"] == "on", f"{title}: {settings}")
    covered = decode["compute_ns"] / decode["span_ns"]
    whole = decode["compute_ns"] / decode["submit_to_fence_ns"]
    launch = sum(row["total_ns"] for row in decode["ops"] if row["name"] == "LAUNCH") / decode["span_ns"]
    text = f"{title}: steps cover {covered:.2%} of the span ({launch:.2%} is LAUNCH), and {whole:.2%} of the calls"
    limit = {"cpu": COVERED, "experts": 1 - UNEXPLAINED}.get(placement, 0) if args.times else 0
    verdicts.tell(covered >= limit, f"{text}, at {decode['tokens_per_second']:.1f} tokens/s")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--placements", default=",".join(PLACEMENTS), help="only cpu needs no Vulkan device")
    options.add_argument("--prompt", type=int, default=40, help="its tokens")
    options.add_argument("--tokens", type=int, default=16)
    options.add_argument("--threads", type=int, default=2)
    options.add_argument("--times", action="store_true", help="judge the time that steps cover: for real sizes")
    options.add_argument("--keep", type=Path, help="a folder for the traces")
    args = options.parse_args()
    verdicts = Verdicts()
    with tempfile.TemporaryDirectory() as scratch:
        for model in args.models:
            for placement in args.placements.split(","):
                check(verdicts, args, model, placement, (args.keep or Path(scratch)) / f"{model.stem}-{placement}")
    verdicts.exit()


if __name__ == "__main__":
    main()
