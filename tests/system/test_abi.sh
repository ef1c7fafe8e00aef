#!/bin/bash
# The headers, the version map and the library must name the same functions.
set -euo pipefail

declared=$(sed -nE 's/^INFER_API[^(]*[ *](infer_[a-z0-9_]+)\(.*/\1/p' libinfer/include/infer/*.h | sort)
listed=$(sed -nE 's/^ +(infer_[a-z0-9_]+);$/\1/p' libinfer/libinfer.map | sort)
exported=$(nm -D --defined-only "${BUILD:?}/lib/libinfer.so" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort)

[[ -n $listed ]]
diff --label libinfer.map --label headers -u <(echo "$listed") <(echo "$declared")
diff --label libinfer.map --label libinfer.so -u <(echo "$listed") <(echo "$exported")
echo "$(wc -l <<<"$listed") functions are declared, listed and exported"
