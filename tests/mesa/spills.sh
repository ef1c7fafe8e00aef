#!/bin/bash
# Prints each card's pipelines and spills for the models, and fails if any pipeline spills. The lines of every pipeline
# are left in BUILD/spills/, with Mesa's cache, so that a second check compiles only what has changed.
#
#   tests/mesa/spills.sh BUILD 'CARD...' MODEL...
set -euo pipefail
build=${1:?the build folder} cards=${2:?the cards}
mesa=$("$(dirname "$0")/mesa-gpus")
mkdir -p "$build/spills"
export MESA_GPUS_SPIRV=$build/spirv INFER_CACHE_DIR='' MESA_SHADER_CACHE_DISABLE=false MESA_SHADER_CACHE_DIR=$build/spills

status=0
for card in $cards; do
    log=$build/spills/$card
    # Nothing executes, so the clock fails its check. An AMD card would pass it, and get the kernels that read the clock.
    twin=.clock
    if [[ $card == a770 || $card == b580 ]]; then twin=; fi
    MESA_GPUS_TWIN=$twin "$mesa/run" "$card" "$build/tests/prepare-models" "${@:3}" 2>"$log" || { tail "$log" >&2 && exit 1; }
    awk -v card="$card" '$1 == "pipeline" { all++; if (!/ spills=0 /) { spilling++; print } }
        END { printf "%s: %d pipelines, of which %d spill\n", card, all, spilling; exit spilling || !all }' "$log" || status=1
done
exit $status
