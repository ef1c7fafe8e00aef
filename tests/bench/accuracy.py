"""Compare Vulkan's logits on a full-size dense shape with a plain float32 forward pass, also at depth.

Small models bypass the kernels that are chosen by shape. The reference runs on CuPy if it is installed.
"""

import argparse
import importlib
import importlib.util
import math
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from architectures import SHAPES, Shape
from shapes import ALIGNMENT, BLOCKS, model_in, tensors

xp: Any = importlib.import_module("cupy" if importlib.util.find_spec("cupy") else "numpy")
Array = Any
BOUND = 0.01
# Where llama.cpp's own error on the file is larger, that is the bound.
PEER_ERRORS = {("llama-3-8b", "prefill"): 0.03}


def half(blocks: Array, offset: int) -> Array:
    return xp.ascontiguousarray(blocks[:, offset : offset + 2]).view("<f2").astype("f4")


def widen_q4_k(blocks: Array) -> Array:
    a, b, c = blocks[:, 4:8], blocks[:, 8:12], blocks[:, 12:16]
    scales = xp.concatenate([a & 63, (c & 15) | (a >> 6 << 4)], axis=1) * half(blocks, 0)
    minima = xp.concatenate([b & 63, (c >> 4) | (b >> 6 << 4)], axis=1) * half(blocks, 2)
    packed = blocks[:, 16:].reshape(-1, 4, 1, 32)
    codes = xp.concatenate([packed & 15, packed >> 4], axis=2).reshape(-1, 8, 32)
    return codes * scales[:, :, None] - minima[:, :, None]


def widen_q6_k(blocks: Array) -> Array:
    low, high = blocks[:, :128].reshape(-1, 2, 64), blocks[:, 128:192].reshape(-1, 2, 32)
    codes = xp.concatenate([low & 15, low >> 4], axis=2) | xp.concatenate(
        [(high >> shift & 3) << 4 for shift in (0, 2, 4, 6)], axis=2
    )
    scales = xp.ascontiguousarray(blocks[:, 192:208]).view("i1") * half(blocks, 208)
    return (codes.reshape(-1, 16, 16).astype("f4") - 32) * scales[:, :, None]


class Weights:
    def __init__(self, path: Path, shape: Shape) -> None:
        self.file = np.memmap(path, np.uint8, "r")
        self.places = {}
        end = len(self.file)
        for name, dims, kind in reversed(list(tensors(shape, "q4_k_m"))):
            size = math.prod(dims) // BLOCKS[kind].weights * BLOCKS[kind].size
            end -= size + -size % ALIGNMENT
            self.places[name.removesuffix(".weight")] = end, size, dims, kind

    def __getitem__(self, name: str) -> Array:
        start, size, dims, kind = self.places[name]
        blocks = xp.asarray(self.file[start : start + size]).reshape(-1, BLOCKS[kind].size)
        widen = {"f32": lambda raw: raw.view("<f4"), "q4_k": widen_q4_k, "q6_k": widen_q6_k}[kind]
        return widen(blocks).reshape(dims[::-1])


def norm(x: Array, weight: Array) -> Array:
    return x / xp.sqrt((x * x).mean(axis=-1, keepdims=True) + 1e-5) * weight


def turn(x: Array, s: Shape) -> Array:
    x = x.reshape(len(x), -1, s.head).copy()
    angles = xp.arange(len(x))[:, None, None] * 10000.0 ** (-xp.arange(0, s.head, 2) / s.head)
    cos, sin = xp.cos(angles).astype("f4"), xp.sin(angles).astype("f4")
    a, b = xp.split(x, 2, axis=2) if s.architecture == "phi3" else (x[..., ::2], x[..., 1::2])
    a[...], b[...] = a * cos - b * sin, a * sin + b * cos
    return x


def attend(q: Array, k: Array, v: Array, s: Shape) -> Array:
    hidden = xp.triu(xp.full((len(q), len(q)), -np.inf, "f4"), 1)
    heads = []
    for head in range(s.heads):
        shared = head * s.kv_heads // s.heads
        scores = q[:, head] @ k[:, shared].T / math.sqrt(s.head) + hidden
        shares = xp.exp(scores - scores.max(axis=1, keepdims=True))
        heads.append(shares / shares.sum(axis=1, keepdims=True) @ v[:, shared * s.head : (shared + 1) * s.head])
    return xp.concatenate(heads, axis=1)


def reference(w: Weights, s: Shape, tokens: list[int]) -> Array:
    x = w["token_embd"][xp.asarray(tokens)]
    joined = s.architecture == "phi3"
    for block in (f"blk.{layer}." for layer in range(s.layers)):
        y = norm(x, w[block + "attn_norm"])
        parts = xp.split(w[block + "attn_qkv"], 3) if joined else [w[block + "attn_" + part] for part in "qkv"]
        q, k, v = (y @ part.T for part in parts)
        x = x + attend(turn(q, s), turn(k, s), v, s) @ w[block + "attn_output"].T
        y = norm(x, w[block + "ffn_norm"])
        parts = xp.split(w[block + "ffn_up"], 2) if joined else [w[block + "ffn_gate"], w[block + "ffn_up"]]
        gate, up = (y @ part.T for part in parts)
        x = x + (gate / (1 + xp.exp(-gate)) * up) @ w[block + "ffn_down"].T
    return norm(x, w["output_norm"]) @ w["token_embd" if s.tied else "output"].T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=[name for name, s in SHAPES.items() if s.architecture in ("llama", "phi3")])
    parser.add_argument("--bin", type=Path, required=True, help="the folder of infer-run")
    parser.add_argument("--folder", type=Path, required=True, help="where made models are kept")
    parser.add_argument("--tokens", type=int, default=4160)
    args = parser.parse_args()

    shape, model = SHAPES[args.shape], model_in(args.folder, f"{args.shape}.q4_k_m")
    tokens = np.random.default_rng(1).integers(260, shape.vocabulary, args.tokens).tolist()
    exact = reference(Weights(model, shape), shape, tokens)
    passed = True
    for phase, batch in (("prefill", 512), ("decode", 1)):
        with tempfile.NamedTemporaryFile() as logits:
            command = [args.bin / "infer-run", "-m", model, "--backend", "vulkan", "--logits", logits.name, "-n", 0]
            command += ["-c", args.tokens, "--batch", batch, "--tokens", ",".join(map(str, tokens))]
            subprocess.run(list(map(str, command)), check=True, capture_output=True)
            ours = xp.asarray(np.fromfile(logits.name, "f4")).reshape(exact.shape)
        errors = xp.linalg.norm(ours - exact, axis=1) / xp.linalg.norm(exact, axis=1)
        worst, deep = float(errors.max()), float(errors[-64:].max())
        print(f"{args.shape} {phase}: the worst row is {worst:.3%} off, and the worst of the last 64 is {deep:.3%}")
        passed &= worst <= PEER_ERRORS.get((args.shape, phase), BOUND)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
