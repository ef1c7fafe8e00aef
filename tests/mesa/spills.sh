#!/bin/bash
# Prints each card's pipelines and spills for the models, and fails if any pipeline spills. The lines of every pipeline
# are left in BUILD/spills/.
#
#   tests/mesa/spills.sh BUILD 'CARD...' MODEL...
set -euo pipefail
build=${1:?the build folder} cards=${2:?the cards}
mesa=$("$(dirname "$0")/mesa-gpus")
mkdir -p "$build/spills"
export MESA_GPUS_SPIRV=$build/spirv INFER_CACHE_DIR=
models=$(IFS=, && echo "${*:3}")

on_card() {
    MESA_GPUS_TWIN=$twin "$mesa/run" "$card" "$@" >/dev/null 2>>"$log" || { tail "$log" >&2 && exit 1; }
}

status=0
for card in $cards; do
    log=$build/spills/$card
    # Nothing executes, so the clock fails its check. An AMD card would pass it, and get the kernels that read the clock.
    twin=.clock
    if [[ $card == a770 || $card == b580 ]]; then twin=; fi
    : >"$log"
    # A decode, and each width of tile.
    on_card "$build/bin/infer-bench" --backend vulkan -m "$models" -p 4,16,64,512 -n 128 -r 1
    # The first and the last model have a q8_0 cache too, and a paged one of each type.
    for model in "$3" "${@: -1}"; do
        on_card "$build/bin/infer-bench" --backend vulkan -m "$model" -p 512 -n 128 -r 1 --cache-type q8_0
        for type in f16 q8_0; do
            on_card "$build/tests/bench-batches" "$model" $type 1,9,9 32,9,9,480,0
        done
    done
    awk -v card="$card" '$1 == "pipeline" { all++; if (!/ spills=0 /) { spilling++; print } }
        END { printf "%s: %d pipelines, of which %d spill\n", card, all, spilling; exit spilling || !all }' "$log" || status=1
done
exit $status
