#!/bin/bash
# A traced program's memory over a million runs of a small graph. It fails where that grows by over 64 KiB.
#
#   tests/bench/memory.sh BUILD
set -euo pipefail
PATH=$1/bin:$1/tests:$PATH

actions=(decode=1000 memory)
for ((i = 0; i < 10; i++)); do
    actions+=("label=tenth-$i" decode=100000 memory)
done
infer-analyze record --by backend workload cpu 1 "${actions[@]}" | awk '
    /^[0-9]+ KiB$/ { printf "%s after %d runs\n", $0, 1000 + 100000 * n; if (!n++) first = $1; last = $1 }
    /^decode:|^warnings/
    END { exit n != 11 || last - first > 64 }'
