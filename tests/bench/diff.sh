#!/bin/bash
# Records PAIRS pairs of one command, and counts those in which diff flags a row or a phase. It fails above one in ten.
#
#   tests/bench/diff.sh BUILD PAIRS COMMAND...
set -euo pipefail
if (($# < 3)); then
    echo "usage: $0 BUILD PAIRS COMMAND..." >&2
    exit 2
fi
PATH=$1/bin:$PATH
pairs=$2
shift 2
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

flagged=0
for ((pair = 1; pair <= pairs; pair++)); do
    for side in before after; do
        rm -rf "${folder:?}/$side"
        if ! infer-analyze record -o "$folder/$side" -- "$@" >"$folder/log" 2>&1; then
            cat "$folder/log" >&2
            exit 1
        fi
    done
    # --fail-above makes it fail where nothing could be judged, which would otherwise pass for quiet.
    status=0
    infer-analyze diff --fail-above 0 "$folder/before" "$folder/after" >"$folder/diff" 2>"$folder/log" || status=$?
    if ((status != 0 && status != 3)); then
        cat "$folder/log" >&2
        exit 1
    fi
    echo "pair $pair"
    grep -E '^[a-z ()]+: [0-9]+ runs? before|^  (wall|device) time per | (slower|faster)$' "$folder/diff"
    if grep -qE ' (slower|faster)$' "$folder/diff"; then
        flagged=$((flagged + 1))
    fi
done
echo "$flagged of $pairs pairs flagged something"
((flagged * 10 <= pairs))
