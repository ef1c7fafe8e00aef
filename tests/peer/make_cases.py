"""Make the models that compare_logits.py runs, llama.cpp's logits for each, and cases.json, which lists them."""

import argparse
import json
import os
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from files import rewrite, run

PRESETS = ["tiny", "tiny-mixtral", "tiny-phi3", "tiny-qwen2", "tiny-qwen3", "tiny-qwen3moe"]
PRESETS += [
    f"tiny-{name}" for name in ("gemma3", "gemma4", "gemma4-moe", "gpt-oss", "qwen35", "qwen35moe", "deepseek2")
]
TYPES = "f16 bf16 q8_0 q4_0 q4_1 q5_0 q5_1 q2_k q3_k q4_k q5_k q6_k iq4_nl iq4_xs".split()  # noqa: SIM905
# llama-quantize needs an importance matrix for some of these, and gives MXFP4 only to experts.
RANDOM_TYPES = ["mxfp4", "iq3_s", "iq3_xxs", "iq2_s", "iq2_xs", "iq2_xxs"]
TEXT = (
    "The capital of France is Paris, which lies on the Seine. In 1889 the city built an iron tower, "
    "and visitors have been climbing it ever since."
)
RANDOM_TOKENS = random.Random(1).sample(range(260, 512), 40)
CONTEXT = 512

FACTORS = [1 + pair / 2 for pair in range(32)]
LONG_ROPE = {"rope_factors_short.weight": FACTORS, "rope_factors_long.weight": [4 * f for f in FACTORS]}
YARN = {"type": "yarn", "factor": 4.0, "original_context_length": 2048}
# name: preset, keys, further vectors
VARIANTS: dict[str, tuple[str, dict[str, Any], dict[str, list[float]]]] = {
    "alignment": ("tiny", {"general.alignment": 4096}, {}),
    "rope-freqs": ("tiny", {}, {"rope_freqs.weight": FACTORS}),
    "rope-linear": ("tiny", {"llama.rope.scaling.type": "linear", "llama.rope.scaling.factor": 4.0}, {}),
    "rope-yarn": ("tiny-qwen2", {f"qwen2.rope.scaling.{key}": value for key, value in YARN.items()}, {}),
    "rope-yarn-factors": (
        "tiny-qwen3",
        {
            f"qwen3.rope.scaling.{key}": value
            for key, value in (YARN | {"yarn_attn_factor": 0.88, "yarn_ext_factor": 0.5}).items()
        },
        {},
    ),
    "rope-partial": ("tiny-phi3", {"phi3.rope.dimension_count": 48}, {}),
    "longrope-short": ("tiny-phi3", {"phi3.rope.scaling.original_context_length": CONTEXT}, LONG_ROPE),
    "longrope-long": (
        "tiny-phi3",
        {"phi3.rope.scaling.original_context_length": CONTEXT // 2, "phi3.rope.scaling.attn_factor": 1.19},
        LONG_ROPE,
    ),
    "biases": (
        "tiny",
        {},
        {
            f"blk.{layer}.attn_{part}.bias": [(i % 7 - 3) / 8 for i in range(size)]
            for layer in range(2)
            for part, size in {"q": 256, "k": 128, "v": 128, "output": 256}.items()
        },
    ),
}


@dataclass
class Maker:
    folder: Path
    peer: Path
    cases: list[dict[str, Any]] = field(default_factory=list)

    def add(self, name: str, model: Path, exact: Path, tokens: list[int]) -> None:
        """`exact` has the weights of `model` in F32: with any other type, llama.cpp rounds the activations too."""
        (self.folder / f"{name}.f32").write_bytes(run(self.folder / "reference", exact, CONTEXT, *tokens))
        experts = any(word in name for word in ("moe", "mixtral", "gpt-oss", "deepseek2"))
        self.cases.append({"name": name, "model": model.name, "tokens": tokens, "context": CONTEXT, "experts": experts})

    def add_types(self, stem: str, types: list[str], tokens: list[int], *flags: str) -> None:
        source, widened = self.folder / f"{stem}-f32.gguf", self.folder / f"{stem}-widened.gguf"
        self.add(source.stem, source, source, tokens)
        for kind in types:
            model = self.folder / f"{stem}-{kind}.gguf"
            if kind in RANDOM_TYPES:
                rewrite(source, model, {}, blocks=kind)
            else:
                run(self.peer / "llama-quantize", *flags, source, model, kind, 1)
            run(self.peer / "llama-quantize", "--allow-requantize", model, widened, "f32", 1)
            self.add(model.stem, model, widened, tokens)
        widened.unlink()

    def add_variants(self) -> None:
        for name, (preset, keys, vectors) in VARIANTS.items():
            model = self.folder / f"{name}.gguf"
            rewrite(self.folder / f"{preset}-f32.gguf", model, keys, vectors)
            self.add(name, model, model, RANDOM_TOKENS)
        for preset in ("qwen2", "gemma4", "gemma4-moe", "gpt-oss", "qwen35"):
            apart, model = self.folder / f"tiny-{preset}-f32.gguf", self.folder / f"joined-{preset}.gguf"
            rewrite(apart, model, {}, joined=True)
            self.add(model.stem, model, apart, RANDOM_TOKENS)
        whole = self.folder / "tiny-f32.gguf"
        run(self.peer / "llama-gguf-split", "--split-max-tensors", 8, whole, self.folder / "split")
        self.add("split", self.folder / "split-00001-of-00003.gguf", whole, RANDOM_TOKENS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the program `reference`, and may hold smollm2-f32.gguf")
    parser.add_argument("--bin", type=Path, required=True, help="the folder of infer-mkmodel")
    parser.add_argument("--peer", type=Path, required=True, help="the folder of llama.cpp's programs")
    args = parser.parse_args()

    maker = Maker(args.folder, args.peer)

    def add_preset(preset: str) -> None:
        run(args.bin / "infer-mkmodel", "--type", "f32", preset, args.folder / f"{preset}-f32.gguf")
        maker.add_types(preset, TYPES + RANDOM_TYPES, RANDOM_TOKENS, "--pure")

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(add_preset, PRESETS))
    maker.cases.sort(key=lambda case: case["name"])
    maker.add_variants()
    if (trained := args.folder / "smollm2-f32.gguf").exists():
        tokens = json.loads(run(args.peer / "llama-tokenize", "-m", trained, "--ids", "--log-disable", "-p", TEXT))
        maker.add_types("smollm2", ["f16", "q8_0", "q4_k_m"], tokens)
    (args.folder / "cases.json").write_text(json.dumps(maker.cases))


if __name__ == "__main__":
    main()
