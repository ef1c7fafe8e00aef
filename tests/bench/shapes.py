"""Write a GGUF file with a well-known model's shapes and seeded random weights.

It writes noise, at the real model's speed, and both libinfer and llama.cpp load it.
"""

import argparse
import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from architectures import SHAPES, Shape, Tensor, Value, model_tensors, own_keys

FILE_TYPES = {"q4_0": 2, "q8_0": 7, "q4_k_m": 15, "iq2_xxs": 19, "iq3_s": 26, "mxfp4": 38, "mxfp4_moe": 38}


@dataclass(frozen=True)
class Block:
    type_id: int
    weights: int
    size: int
    scales: dict[int, float]  # by byte offset: the half that gives random codes a deviation of 1 and a mean of 0


BLOCKS = {
    "f32": Block(0, 1, 4, {}),
    "q4_0": Block(2, 32, 18, {0: 1 / 4.6}),
    "q5_0": Block(6, 32, 22, {0: 1 / 9.2}),
    "q8_0": Block(8, 32, 34, {0: 1 / 74}),
    "q4_k": Block(12, 256, 144, {0: 1 / 258, 2: 7.5 / 258}),
    "q6_k": Block(14, 256, 210, {208: 1 / 1370}),
    "iq2_xxs": Block(16, 256, 66, {0: 1 / 50}),
    "iq3_s": Block(21, 256, 110, {0: 1 / 140}),
    "mxfp4": Block(39, 32, 17, {}),
}
ALIGNMENT = 32
POOL_BYTES = 8 << 20  # a larger tensor repeats its random blocks
# Of the vectors whose names end so. The others' is 1.
MEANS = {".bias": 0, "ssm_a": -1}


def tensors(s: Shape, file_type: str) -> Iterator[Tensor]:
    """The types are llama-quantize's, as are those of rows that are not whole blocks."""
    base, fine = {"q4_k_m": ("q4_k", "q6_k"), "mxfp4_moe": ("q8_0", "q8_0")}.get(file_type, (file_type, file_type))
    for name, dims, role in model_tensors(s):
        kind = {"base": base, "fine": fine}.get(role, role)
        if file_type == "mxfp4_moe" and name.endswith("_exps.weight"):
            kind = "mxfp4"
        if dims[0] % BLOCKS[kind].weights:
            kind = "q8_0" if kind == "q6_k" else "q5_0"
        yield name, dims, kind


def metadata(name: str, s: Shape, file_type: str) -> dict[str, Value]:
    model: dict[str, Value] = {
        "context_length": 8192,
        "embedding_length": s.width,
        "block_count": s.layers,
        "feed_forward_length": s.hidden,
        "attention.head_count": s.heads,
        "attention.head_count_kv": s.kv_heads,
        "attention.key_length": s.head,
        "attention.value_length": s.head,
        "rope.dimension_count": s.head,
        "rope.freq_base": 10000.0,
        "attention.layer_norm_rms_epsilon": 1e-5,
    }
    if s.experts:
        model |= {"expert_count": s.experts, "expert_used_count": s.used, "expert_feed_forward_length": s.hidden}
    special = ["<unk>", "<s>", "</s>", "<|endoftext|>"] + [f"<0x{byte:02X}>" for byte in range(256)]
    words = [f"\u2581w{i}" for i in range(s.vocabulary - len(special))]
    return {
        "general.architecture": s.architecture,
        "general.name": f"{name} (random weights)",
        "general.file_type": FILE_TYPES[file_type],
        **{f"{s.architecture}.{key}": value for key, value in (model | own_keys(s)).items()},
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": special + words,
        "tokenizer.ggml.scores": [0.0] * s.vocabulary,
        "tokenizer.ggml.token_type": [2, 3, 3, 3] + [6] * 256 + [1] * len(words),
        "tokenizer.ggml.bos_token_id": 1,
        "tokenizer.ggml.eos_token_id": 2,
    }


def bare(value: str | float) -> bytes:
    if isinstance(value, str):
        return struct.pack("<Q", len(value.encode())) + value.encode()
    return struct.pack({float: "<f", int: "<i", bool: "?"}[type(value)], value)


def tagged(value: Value) -> bytes:
    if isinstance(value, list):
        return struct.pack("<IIQ", 9, {str: 8, float: 6, int: 5, bool: 7}[type(value[0])], len(value)) + b"".join(
            bare(item) for item in value
        )
    return struct.pack("<I", {str: 8, float: 6, int: 4, bool: 7}[type(value)]) + bare(value)


def random_pool(rng: np.random.Generator, name: str, dims: tuple[int, ...], block: Block, size: int) -> bytes:
    if len(dims) == 1:
        mean = next((mean for end, mean in MEANS.items() if name.endswith(end)), 1)
        return (mean + 0.1 * rng.standard_normal(dims[0])).astype("<f4").tobytes()
    count, deviation = min(size, POOL_BYTES) // block.size, dims[0] ** -0.5
    if block.weights == 1:
        return bytes((rng.standard_normal(count) * deviation).astype("<f4").tobytes())
    blocks = rng.integers(0, 256, (count, block.size), dtype=np.uint8)
    if block is BLOCKS["mxfp4"]:
        blocks[:, 0] = 127 + round(math.log2(deviation / 2.9))
    signs = rng.choice([-1.0, 1.0], count)
    for offset, scale in block.scales.items():
        blocks[:, offset : offset + 2] = (signs * scale * deviation).astype("<f2").view(np.uint8).reshape(count, 2)
    return blocks.tobytes()


def write_model(name: str, file_type: str, path: Path, layers: int | None = None) -> None:
    shape = SHAPES[name]
    if layers:
        shape = replace(shape, layers=layers, period=min(shape.period, layers))
    keys, table = metadata(name, shape, file_type), list(tensors(shape, file_type))
    sizes = [math.prod(dims) // BLOCKS[kind].weights * BLOCKS[kind].size for _, dims, kind in table]
    rng = np.random.default_rng(1)
    with path.open("wb") as out:
        out.write(b"GGUF" + struct.pack("<IQQ", 3, len(table), len(keys)))
        out.writelines(bare(key) + tagged(value) for key, value in keys.items())
        offset = 0
        for (tensor, dims, kind), size in zip(table, sizes, strict=True):
            out.write(bare(tensor) + struct.pack(f"<I{len(dims)}QIQ", len(dims), *dims, BLOCKS[kind].type_id, offset))
            offset += size + -size % ALIGNMENT
        out.write(bytes(-out.tell() % ALIGNMENT))
        for (tensor, dims, kind), size in zip(table, sizes, strict=True):
            pool = random_pool(rng, tensor, dims, BLOCKS[kind], size)
            out.writelines(pool[: size - start] for start in range(0, size, len(pool)))
            out.write(bytes(-size % ALIGNMENT))


def model_in(folder: Path, model: str) -> Path:
    """`model` is a file, or SHAPE.TYPE, which is made in `folder` if it is not there yet."""
    name, _, file_type = model.rpartition(".")
    if name not in SHAPES or file_type not in FILE_TYPES:
        return Path(model)
    path = folder / f"{model}.gguf"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_model(name, file_type, path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("type", choices=FILE_TYPES)
    parser.add_argument("output", type=Path)
    parser.add_argument("--layers", type=int, help="fewer than the model has; two keep one of each kind")
    args = parser.parse_args()
    write_model(args.shape, args.type, args.output, args.layers)
