#!/bin/sh
# Prints each step of a running program that takes longer than MICROSECONDS, over DURATION seconds (default 5).
#
#   slow-steps.sh PID MICROSECONDS
set -eu
usage='usage: slow-steps.sh PID MICROSECONDS'
pid=${1:?$usage}
limit_ns=$((${2:?$usage} * 1000))
session=infer-slow-$$
lttng --no-sessiond list >/dev/null 2>&1 || lttng-sessiond --daemonize

# `lttng create` replaces the current session, which is noted in LTTNG_HOME. So this has its own, with a link to the
# sockets of the user's daemon.
own=$(mktemp -d)
output=$own/trace
ln -s "${LTTNG_HOME:-${HOME-}}/.lttng" "$own/.lttng"
export LTTNG_HOME="$own"
trap 'lttng destroy "$session" >/dev/null || true; rm -r "$own"' EXIT
trap 'exit 1' HUP INT PIPE QUIT TERM

{
    lttng create "$session" --output="$output"
    lttng enable-event -u -s "$session" infer:gpu_timestamp --filter="duration_ns > $limit_ns"
    # Not earlier, or LTTng 2.16 would give the session its small per-process buffers.
    lttng track -u -s "$session" --vpid="$pid"
    lttng start "$session"
    sleep "${DURATION:-5}"
    lttng stop "$session"
} >/dev/null
babeltrace2 "$output"
