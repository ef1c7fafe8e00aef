"""Check that a model's matmuls have the same FLOPs in llama.cpp under the layer as in libinfer, both on Vulkan."""

import tempfile
from pathlib import Path

from llama import Json, Verdicts, analyze, parser, record, run

TOLERANCE = 0.01
WORK = ["-p", 40, "-n", 4, "-r", 1]
# Lavapipe takes minutes to compile its flash attention. Attention is not compared anyway, as llama.cpp pads it.
PEER_FLAGS = ["-ngl", 999, "-fa", 0]


def matmul_flops(phase: Json) -> float:
    """Of a token. In a prompt's last layer, libinfer drops the tokens that want no logits one matmul sooner than
    llama.cpp does. That one is left out, as it is a large part of a model with few layers."""
    rows = [row for row in phase["ops"] if any(op.startswith("MUL_MAT") for op in row["members"])]
    rows = [row for row in rows if "KV" not in row["shape"]]
    if phase["phase"] == "prefill":
        last = max(row["layer"] or 0 for row in rows)
        rows = [row for row in rows if row["layer"] != last or row["role"] not in ("attn_output", "ssm_out")]
    return float(sum(row["flops"] for row in rows) / phase["tokens"])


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
