"""Running programs, and rewriting GGUF files."""

import subprocess
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray


def run(*command: object) -> bytes:
    result = subprocess.run([str(word) for word in command], capture_output=True, check=False)
    if result.returncode:
        raise SystemExit(f"{command} failed:\n{result.stderr.decode(errors='replace')[-2000:]}")
    return result.stdout


def random_blocks(weights: NDArray[Any], kind: gguf.GGMLQuantizationType, rng: np.random.Generator) -> NDArray[Any]:
    """Blocks of about the deviation of `weights`. They use every entry of a code book, as no quantiser would."""
    if kind == gguf.GGMLQuantizationType.MXFP4:
        return np.asarray(gguf.quantize(weights, kind))
    count, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = rng.integers(0, 256, (weights.size // count, size), np.uint8)
    scales = blocks.view(np.float16)[:, 0]
    scales[:] = 1
    scales[:] = weights.std() / gguf.dequantize(blocks, kind).std()
    return blocks.reshape(*weights.shape[:-1], -1)


def join_qkv(tensors: dict[str, NDArray[Any]]) -> None:
    """As the converter's --fuse-qkv does, in the layers that have all three."""
    for name in [name for name in tensors if ".attn_v." in name]:
        parts = [tensors.pop(name.replace("_v.", f"_{part}.")) for part in "qkv"]
        tensors[name.replace("_v.", "_qkv.")] = np.concatenate(parts)


def rewrite(
    source: Path,
    target: Path,
    keys: dict[str, Any],
    vectors: dict[str, list[float]] | None = None,
    blocks: str = "",
    joined: bool = False,
) -> None:
    """Copy a file with some keys set, some F32 vectors added, and maybe its matrices as random blocks of a type."""
    reader = gguf.GGUFReader(source)
    fields = {name: field.contents() for name, field in reader.fields.items() if not name.startswith("GGUF.")} | keys
    writer = gguf.GGUFWriter(target, fields.pop("general.architecture"))
    if "general.alignment" in fields:
        writer.add_custom_alignment(fields.pop("general.alignment"))
    for name, value in fields.items():
        kind = gguf.GGUFValueType.get_type(value)
        writer.add_key_value(name, value, gguf.GGUFValueType.UINT32 if kind == gguf.GGUFValueType.INT32 else kind)
    rng = np.random.default_rng(1)
    types = {tensor.name: tensor.tensor_type for tensor in reader.tensors}
    tensors = {tensor.name: tensor.data for tensor in reader.tensors}
    if joined:
        join_qkv(tensors)
    for name, data in tensors.items():
        stays_f32 = any(word in name for word in ("gate_inp", "conv1d", ".bias"))
        if blocks and data.ndim > 1 and not stays_f32:
            block_type = gguf.GGMLQuantizationType[blocks.upper()]
            writer.add_tensor(name, random_blocks(data, block_type, rng), raw_dtype=block_type)
        else:
            writer.add_tensor(name, data, raw_dtype=types.get(name))
    for name, values in (vectors or {}).items():
        writer.add_tensor(name, np.array(values, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
