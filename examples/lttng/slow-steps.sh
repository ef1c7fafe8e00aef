#!/bin/sh
# Prints each step of a running program that takes longer than MICROSECONDS, over five seconds.
#
#   slow-steps.sh PID MICROSECONDS
set -eu
usage='usage: slow-steps.sh PID MICROSECONDS'
pid=${1:?$usage}
limit_ns=$((${2:?$usage} * 1000))
session=infer-slow-$$
output=$(mktemp -d)
trap 'lttng destroy "$session" >/dev/null; rm -r "$output"' EXIT
trap 'exit 1' INT TERM

{
    lttng create "$session" --output="$output"
    lttng enable-event -u -s "$session" infer:gpu_timestamp --filter="duration_ns > $limit_ns"
    # Not earlier, or LTTng 2.16 would give the session its small per-process buffers.
    lttng track -u -s "$session" --vpid="$pid"
    lttng start "$session"
    sleep 5
    lttng stop "$session"
} >/dev/null
babeltrace2 "$output"
