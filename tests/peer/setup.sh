#!/bin/bash
# Fetches what `make check-peer` lacks: llama.cpp, two Python packages and a small trained model.
#
#   setup.sh LLAMA_PREFIX VENV CHECKPOINT
set -euo pipefail
llama=$(realpath -m "$1") venv=$2 checkpoint=$3

say() {
    echo "check-peer: $*" >&2
}

if [[ ! -x $llama/bin/llama-quantize ]]; then
    client=${CONDA:-$(command -v micromamba || command -v mamba || command -v conda || true)}
    if [[ -z $client || $client == none ]]; then
        say "llama.cpp comes from conda-forge: install micromamba, or set PEER_PREFIX to an installed build 9222"
        exit 1
    fi
    say "installing llama.cpp 9222 from conda-forge into $1"
    "$client" create -q -y -p "$llama" --override-channels -c conda-forge 'llama.cpp=9222=cpu*' >&2
fi

if ! "$venv/bin/python" -c 'import gguf' 2>/dev/null; then
    say "installing gguf and numpy into $venv"
    python3 -m venv "$venv"
    "$venv/bin/pip" install -q -c "$(dirname "$0")/../../.ci/requirements.txt" gguf numpy
fi

mkdir -p "$checkpoint"
model=HuggingFaceTB/SmolLM2-135M-Instruct
while read -r sum name; do
    [[ ! -f $checkpoint/$name ]] || continue
    say "downloading $name of $model"
    curl -fsSL --retry 3 -o "$checkpoint/$name.part" "https://huggingface.co/$model/resolve/main/$name"
    sha256sum --check --quiet <<<"$sum  $checkpoint/$name.part"
    mv "$checkpoint/$name.part" "$checkpoint/$name"
done <<'SUMS'
8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a config.json
9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c tokenizer.json
5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c model.safetensors
SUMS
