#!/bin/bash
# What the tracer costs a run, what a dispatch costs in bytes, and how fast the analyzer reads.
#
#   tests/trace/bench.sh BUILD [RUNS]
set -euo pipefail
PATH=$1/bin:$1/tests:$PATH
runs=${2:-30000}
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

echo "no session: $(bench-trace)"
echo "logger:     $(INFER_PERF_LOGGER=1 INFER_PERF_LOGGER_FREQUENCY=1000000 bench-trace 2>/dev/null)"
echo "always on:  $(infer-analyze record bench-trace | sed -n 1p)"
echo "detail:     $(infer-analyze record --detail bench-trace | sed -n 1p)"

infer-analyze record -o "$work/trace" --by backend --format csv workload cpu 20 "decode=$runs" >"$work/csv"
read -r dispatches complete < <(awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i }
    NR == 2 { print $at["dispatches"], $at["complete"] }' "$work/csv")
bytes=$(du -sb "$work/trace" | cut -f1)
awk -v b="$bytes" -v d="$dispatches" -v c="$complete" \
    'BEGIN { printf "%d dispatches, %.2f bytes each, complete: %s\n", d, b / d, c }'

TIMEFORMAT='%R s, %U s of it user time'
for _ in 1 2 3; do
    printf 'babeltrace2 -o dummy: '
    time babeltrace2 -o dummy "$work/trace"
    printf 'infer-analyze:        '
    time infer-analyze "$work/trace" >/dev/null
done 2>&1
