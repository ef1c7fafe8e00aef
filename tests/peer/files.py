"""Running programs, and rewriting GGUF files."""

import subprocess
from pathlib import Path
from typing import Any

import gguf
import numpy as np


def run(*command: object) -> bytes:
    result = subprocess.run([str(word) for word in command], capture_output=True, check=False)
    if result.returncode:
        raise SystemExit(f"{command} failed:\n{result.stderr.decode(errors='replace')[-2000:]}")
    return result.stdout


def rewrite(source: Path, target: Path, keys: dict[str, Any], vectors: dict[str, list[float]] | None = None) -> None:
    """Copy a file with some keys set, and some F32 vectors added."""
    reader = gguf.GGUFReader(source)
    fields = {name: field.contents() for name, field in reader.fields.items() if not name.startswith("GGUF.")} | keys
    writer = gguf.GGUFWriter(target, fields.pop("general.architecture"))
    if "general.alignment" in fields:
        writer.add_custom_alignment(fields.pop("general.alignment"))
    for name, value in fields.items():
        kind = gguf.GGUFValueType.get_type(value)
        writer.add_key_value(name, value, gguf.GGUFValueType.UINT32 if kind == gguf.GGUFValueType.INT32 else kind)
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    for name, values in (vectors or {}).items():
        writer.add_tensor(name, np.array(values, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
