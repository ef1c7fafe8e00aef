#!/bin/bash
# Times diff on logs of 1,500 and of 6,000 shapes. It fails if four times the shapes take over six times as long.
#
#   tests/bench/diff-growth.sh BUILD
set -euo pipefail
analyzer=${1:?usage: $0 BUILD}/bin/infer-analyze
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

# write_log KIND SHAPES SIDE, where SIDE is 0 for before and 1 for after. The kinds:
#   same   both sides have all shapes          fused  each shape is fused after, with an ADD or a MUL
#   other  the sides have no shape in common   tests  each shape has blocks of its own, as under test-backend-ops
write_log() {
    awk -v kind="$1" -v shapes="$2" -v side="$3" '
        function row(name, count) { printf "%s: %d x 10 us = %d us\n", name, count, 10 * count; total += 10 * count }
        function begin() { print "----------------\nVulkan Timings:"; total = 0 }
        function end() { printf "Total time: %d us.\n", total }
        function shape(i,    size, fused) {
            size = 2 * i + (kind == "other" ? side : 0)
            fused = kind == "fused" && side
            if (i % 2)
                row((fused ? "MUL_MAT_ADD " : "") "MUL_MAT_VEC f16 m=" size " n=1 k=256", 1)
            else
                row((fused ? "RMS_NORM_MUL " : "") "RMS_NORM(" size ",1,1,1)", 1)
        }
        BEGIN {
            for (i = 1; kind == "tests" && i <= shapes; i++)
                for (block = 0; block < 10; block++) { begin(); shape(i); end() }
            for (block = 0; kind != "tests" && block < 10; block++) {
                begin()
                for (i = 1; i <= shapes; i++) shape(i)
                if (!(kind == "fused" && side)) { row("ADD", shapes / 2); row("MUL", shapes / 2) }
                end()
            }
        }'
}

# The least CPU time of three runs, in seconds.
measure() {
    write_log "$1" "$2" 0 >"$folder/before"
    write_log "$1" "$2" 1 >"$folder/after"
    local TIMEFORMAT='%U %S'
    for _ in 1 2 3; do
        { time "$analyzer" diff "$folder/before" "$folder/after" >/dev/null 2>&3; } 3>&2 2>&1 || exit
    done | awk 'NR == 1 || $1 + $2 < least { least = $1 + $2 } END { print least }'
}

status=0
for kind in same fused other tests; do
    small=$(measure "$kind" 1500)
    large=$(measure "$kind" 6000)
    awk -v kind="$kind" -v small="$small" -v large="$large" 'BEGIN {
        printf "diff, %s: 1,500 shapes take %.3f s, and 6,000 take %.3f s: %.1f times\n", kind, small, large, large / small
        exit large > 6 * small
    }' || status=1
done
exit "$status"
