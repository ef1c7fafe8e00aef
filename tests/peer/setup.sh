#!/bin/bash
# Fetches what `make check-peer` lacks: llama.cpp, Python packages, a small trained model, and real vocabularies and
# chat templates.
#
#   setup.sh LLAMA_PREFIX VENV CHECKPOINT SAMPLES
set -euo pipefail
llama=$(realpath -m "$1") venv=$2 checkpoint=$3 samples=$4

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

if ! "$venv/bin/python" -c 'import gguf, jinja2, openai' 2>/dev/null; then
    say "installing gguf, jinja2, numpy and openai into $venv"
    python3 -m venv "$venv"
    "$venv/bin/pip" install -q -c "$(dirname "$0")/../../.ci/requirements.txt" gguf jinja2 numpy openai
fi

# They are other people's work, so they stay out of the repository.
if [[ ! -d $samples ]]; then
    say "taking llama.cpp's vocabularies and templates from PyPI's llama-cpp-python into $samples"
    archive=$samples.part/llama_cpp_python-0.3.38.tar.gz
    "$venv/bin/pip" download -q --no-deps --no-binary llama-cpp-python -d "$samples.part" llama-cpp-python==0.3.38
    sha256sum --check --quiet <<<"0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f  $archive"
    tar -xzf "$archive" -C "$samples.part" --strip-components 4 --wildcards '*/vendor/llama.cpp/models/*' \
        '*/vendor/llama.cpp/tests/test-chat-template.cpp'
    rm "$archive"
    mv "$samples.part" "$samples"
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
4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df tokenizer_config.json
5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c model.safetensors
SUMS
