#!/bin/bash
# demo.sh BUILD [MODEL]: traces a model on the best Vulkan device, and prints the summary.
set -euo pipefail

bin=$1/bin
folder=$1/demo
model=${2-}

say() { printf 'demo: %s\n' "$*" >&2; }

if [[ $model && ! -r $model ]]; then
    say "cannot read the model $model"
    exit 1
fi
mkdir -p "$folder"
if [[ -z $model ]]; then
    model=$folder/demo.gguf
    say "making $model; its weights are random, so its text is not shown (make demo MODEL=file takes a real one)"
    "$bin/infer-mkmodel" demo "$model"
fi

run=("$bin/infer-run" --backend vulkan -m "$model" -p 'The capital of France is' -n 32 --ignore-eos)
if [[ -z ${2-} ]]; then
    run=(sh -c 'exec "$@" >/dev/null' sh "${run[@]}")
fi

say "tracing infer-run; with no GPU it uses lavapipe, which takes a while to compile the kernels"
rm -rf "$folder/trace"
"$bin/infer-analyze" record -o "$folder/trace" -- "${run[@]}"
say "the trace is kept; try: $bin/infer-analyze --by layer $folder/trace"
