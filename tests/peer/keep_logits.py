"""Write llama.cpp's logits for a seeded model of each architecture, which test_model_runs compares ours with.

models.txt lists the tokens, and then each preset with the SHA-256 of its file. PRESET.f16 has a row for each token.
"""

import argparse
import hashlib
import tempfile
from pathlib import Path

import numpy as np
from files import run
from make_cases import CONTEXT, PRESETS, RANDOM_TOKENS

# More than the mat-vec kernels take, so that a prefill runs the matmul kernels.
TOKENS = RANDOM_TOKENS[:20]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bin", type=Path, required=True, help="the folder of infer-mkmodel")
    parser.add_argument("--reference", type=Path, required=True, help="the program that reference.c builds")
    parser.add_argument("--peer", type=Path, required=True, help="the folder of llama.cpp's programs")
    args = parser.parse_args()

    lines = [" ".join(map(str, TOKENS))]
    with tempfile.TemporaryDirectory() as scratch:
        model, widened = Path(scratch, "model.gguf"), Path(scratch, "widened.gguf")
        for preset in PRESETS:
            run(args.bin / "infer-mkmodel", preset, model)
            # With any type but F32, llama.cpp rounds the activations too.
            run(args.peer / "llama-quantize", "--allow-requantize", model, widened, "f32", 1)
            logits = np.frombuffer(run(args.reference, widened, CONTEXT, *TOKENS), np.float32)
            logits.astype("<f2").tofile(args.folder / f"{preset}.f16")
            lines.append(f"{preset} {hashlib.sha256(model.read_bytes()).hexdigest()}")
    (args.folder / "models.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
