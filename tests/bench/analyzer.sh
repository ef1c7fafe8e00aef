#!/bin/bash
# The bytes that a dispatch takes, and the analyzer's time and memory against babeltrace2's.
# It fails where a figure is over its limit.
#
#   tests/bench/analyzer.sh BUILD [MILLIONS_OF_DISPATCHES]...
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

# Side by side the two processes slow each other, which CPU time would count as work.
cpu=$(taskset -p -c $$ | sed 's/.*: //; s/[-,].*//')
status=0
per_run=$(infer-analyze record --by backend --format csv workload cpu $layers decode=1 | dispatches_of)
(($#)) || set -- 10 100
for millions; do
    rm -rf "$work/trace" "$work/ours" "$work/theirs" "$work/free"
    dispatches=$(infer-analyze record -o "$work/trace" --by backend --format csv \
        workload cpu $layers "decode=$((millions * 1000000 / per_run + 1))" | dispatches_of)
    for ((i = 0; i < rounds; i++)); do
        measure theirs taskset -c "$cpu" babeltrace2 -o dummy "$work/trace"
        measure ours taskset -c "$cpu" infer-analyze "$work/trace"
        measure free infer-analyze "$work/trace"
    done
    awk -v n="$dispatches" -v bytes="$(du -sb "$work/trace" | cut -f1)" -v kib="$(median ours 3)" \
        -v ours="$(median ours 1)" -v base="$(median theirs 1)" -v base_wall="$(median theirs 2)" \
        -v free="$(median free 1)" -v wall="$(median free 2)" 'BEGIN {
        printf "%d dispatches, %.2f bytes each; %.0f MB\n", n, bytes / n, kib * 1024 / 1e6
        printf "  on one CPU: %.2f s of CPU time against %.2f s (%.2fx)\n", ours, base, ours / base
        printf "  on any: %.2f s passed against %.2f s (%.2fx); %.2f s of CPU time\n", wall, base_wall, wall / base_wall, free
        exit bytes / n > 6 || ours / base > 2 || 2 * kib * 1024 > 100e6 }' || status=1 # the analyzer is two processes
done
exit "$status"
