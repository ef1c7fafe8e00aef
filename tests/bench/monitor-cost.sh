#!/bin/bash
# tg128 under the monitor and under a plain session, in turns. Run it where its LTTng daemon is its own.
#
#   [ROUNDS=N] tests/bench/monitor-cost.sh BUILD MODEL [OPTION of infer-bench]...
set -euo pipefail
PATH=$(realpath "$1")/bin:$PATH
work=$(mktemp -d)
export LTTNG_HOME=$work
monitor=
lttng-sessiond --no-kernel --quiet &
trap 'kill $monitor '$!'; wait; rm -r "$work"' EXIT
until lttng --no-sessiond list >/dev/null 2>&1; do sleep 0.05; done

# The repetitions should outlast 1.5 s, so that they meet a rotation.
speed() {
    infer-bench -p 0 -n 128 -r 24 -o jsonl -m "$@" | sed -E 's/.*"avg_ts": ?([0-9.]+).*/\1/'
}

plain() {
    {
        lttng create plain --output="$work/plain"
        lttng enable-channel -u --buffers-pid --subbuf-size=512k --num-subbuf=8 infer
        lttng enable-event -u -c infer 'infer:*' --loglevel=TRACE_INFO
        lttng start
    } >/dev/null
    speed "$@" >>"$work/plain.speeds"
    lttng destroy --no-wait plain >/dev/null
}

monitored() {
    infer-analyze monitor --dir "$work/watch" --listen 127.0.0.1:0 2>"$work/log" &
    monitor=$!
    until grep -q serving "$work/log"; do kill -0 $monitor && sleep 0.05; done
    speed "$@" >>"$work/monitored.speeds"
    kill $monitor && wait $monitor
    monitor=
}

for ((round = 0; round < ${ROUNDS:-10}; round++)); do
    if ((round % 2)); then order=(monitored plain); else order=(plain monitored); fi
    for way in "${order[@]}"; do "$way" "${@:2}"; done
    paste "$work"/{plain,monitored}.speeds | awk '{ sum += cost = 100 * (1 - $2 / $1) } END {
        printf "plain %.1f tokens/s, monitor %.1f: it costs %.2f%%; the mean of %d is %.2f%%\n", $1, $2, cost, NR, sum / NR }'
done
infer-analyze "$work/watch"
