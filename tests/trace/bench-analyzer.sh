#!/bin/bash
# The bytes that a dispatch takes, and the analyzer's time and memory against babeltrace2's.
# It fails where a figure is over its limit.
#
#   tests/trace/bench-analyzer.sh BUILD [MILLIONS_OF_DISPATCHES]...
set -euo pipefail
PATH=$1/bin:$1/tests:$PATH
shift
readonly rounds=${ROUNDS:-5} layers=20
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
[[ -x /usr/bin/time ]] || { echo "this needs GNU time: install the package 'time'" >&2 && exit 1; }

# Prints the dispatches in a summary's CSV, if it is complete.
dispatches_of() {
    awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i }
        NR == 2 { print $at["dispatches"]; exit $at["complete"] != "true" }'
}

# Adds a line to the log: CPU seconds, children's included; wall seconds; the KiB of the largest process.
measure() {
    /usr/bin/time -o "$work/time" -f '%U %S %e %M' "${@:2}" >/dev/null
    awk '{ print $1 + $2, $3, $4 }' "$work/time" >>"$work/$1"
}

median() {
    cut -d ' ' -f "$2" "$work/$1" | sort -g | sed -n "$(((rounds + 1) / 2))p"
}

per_run=$(infer-analyze record --by backend --format csv workload cpu $layers decode=1 | dispatches_of)
(($#)) || set -- 10 100
for millions; do
    rm -rf "$work/trace" "$work/ours" "$work/theirs"
    dispatches=$(infer-analyze record -o "$work/trace" --by backend --format csv \
        workload cpu $layers "decode=$((millions * 1000000 / per_run + 1))" | dispatches_of)
    for ((i = 0; i < rounds; i++)); do
        measure theirs babeltrace2 -o dummy "$work/trace"
        measure ours infer-analyze "$work/trace"
    done
    awk -v n="$dispatches" -v bytes="$(du -sb "$work/trace" | cut -f1)" -v kib="$(median ours 3)" \
        -v cpu="$(median ours 1)" -v base="$(median theirs 1)" \
        -v wall="$(median ours 2)" -v base_wall="$(median theirs 2)" 'BEGIN {
        printf "%d dispatches, %.2f bytes each; CPU %.2f s against %.2f s (%.2fx); wall %.2f s against %.2f s; %.0f MB\n",
            n, bytes / n, cpu, base, cpu / base, wall, base_wall, kib * 1024 / 1e6
        exit bytes / n > 16 || cpu / base > 2 || 2 * kib * 1024 > 100e6 }' # the analyzer is two processes
done
