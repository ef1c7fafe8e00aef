"""Check that a model's matmuls have the same FLOPs in llama.cpp under the layer as in libinfer, both on Vulkan."""

import tempfile
from pathlib import Path

from llama import Json, Verdicts, analyze, parser, record, run

TOLERANCE = 0.01
WORK = ["-p", 40, "-n", 4, "-r", 1]
# Lavapipe takes minutes to compile its flash attention. Attention is not compared anyway, as llama.cpp pads it.
PEER_FLAGS = ["-ngl", 999, "-fa", 0]


def matmul_flops(phase: Json) -> float:
    """Of a token. Near the end of a prompt's graph, each side drops the tokens that want no logits at a point of its
    own. So a matmul of the one token that is left counts as if it took them all."""
    total = 0.0
    for row in phase["ops"]:
        if any(op.startswith("MUL_MAT") for op in row["members"]) and "KV" not in row["shape"]:
            total += row["flops"] / phase["runs" if "n=1" in row["shape"].split() else "tokens"]
    return total


def main() -> None:
    args = parser(__doc__).parse_args()
    verdicts = Verdicts()
    for model in args.models:
        with tempfile.TemporaryDirectory() as scratch:
            traces = Path(scratch, "ours"), Path(scratch, "theirs")
            bench = [args.build / "bin/infer-bench", "--backend", "vulkan", "-m", model, *WORK]
            run([args.build / "bin/infer-analyze", "record", "-o", traces[0], "--", *bench])
            record(args.build, [args.llama / "llama-bench", "-m", model, *PEER_FLAGS, *WORK], traces[1])
            for phase in ("prefill", "decode"):
                ours, theirs = (
                    matmul_flops(analyze(args.build, trace, "--by", "node", "--phase", phase)["phases"][0])
                    for trace in traces
                )
                error = theirs / ours - 1
                text = f"{model.name}, {phase}: {ours:,.0f} FLOPs a token, and {error:+.3%} under the layer"
                verdicts.tell(abs(error) <= TOLERANCE, text)
    verdicts.exit()


if __name__ == "__main__":
    main()
