#!/bin/bash
# Times the analyzer on the traces of 250 and of 1,000 short programs with per-process buffers, under `ulimit -n 256`.
# It fails if four times the programs take over six times as long, or over 200 MB, or if a program is missing.
#
#   tests/bench/processes-growth.sh BUILD
set -euo pipefail
PATH=$(realpath "$1/bin"):$(realpath "$1/tests"):$PATH
readonly rounds=${ROUNDS:-5}
[[ ${OWN_DAEMON-} ]] || OWN_DAEMON=1 exec "$(dirname "$0")/../system/private-daemon.sh" "$0" "$@"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
export LTTNG_HOME=$work

record() (
    lttng-sessiond --no-kernel --daemonize --pidfile="$work/pid"
    daemon=$(<pid)
    trap 'kill "$daemon"; while [[ -e pid ]]; do sleep 0.1; done' EXIT
    lttng create growth --output="$work/1000"
    lttng enable-channel -u --buffers-pid main
    lttng enable-event -u -c main 'infer:*' --loglevel=TRACE_INFO
    lttng start
    seq 1000 | LTTNG_UST_REGISTER_TIMEOUT=-1 xargs -P 4 -I '{}' workload cpu 1 decode=3
    lttng destroy
)

# Prints the least CPU time of the rounds, and the KiB of the largest process.
measure() {
    for ((i = 0; i < rounds; i++)); do
        (ulimit -n 256 && /usr/bin/time -a -o "$1.times" -f '%U %S %M' infer-analyze "$1" --format json >summary)
        if (($(grep -c '"program": "workload"' summary) != $1)) || ! grep -q '"complete": true' summary; then
            echo "processes-growth: the summary of $1 programs lacks some, or is incomplete" >&2
            exit 1
        fi
    done
    awk 'NR == 1 || $1 + $2 < least { least = $1 + $2 } $3 > kib { kib = $3 } END { print least, kib }' "$1.times"
}

record >/dev/null
traces=(1000/ust/pid/*)
mkdir 250
cp -r "${traces[@]:0:250}" 250
small=$(measure 250)
large=$(measure 1000)
echo "$small $large" | awk '{
    printf "250 programs: %.2f s of CPU time, %.0f MB; 1,000: %.2f s (%.1fx), %.0f MB\n",
        $1, $2 * 1024 / 1e6, $3, $3 / $1, $4 * 1024 / 1e6
    exit $3 > 6 * $1 || 2 * $4 * 1024 > 200e6 }' # the analyzer is two processes
