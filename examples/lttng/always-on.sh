#!/bin/sh
# Traces every program that uses libinfer or the layer, now or later, at the always-on level. A process
# keeps its newest 128 MiB for each CPU.
#
#   always-on.sh DIR
#   lttng stop infer && infer-analyze DIR && lttng start infer    to look
#   lttng destroy infer                                           to finish
set -eu
output=${1:?usage: always-on.sh DIR}
session=${SESSION:-infer}

lttng create "$session" --output="$output"
# Buffers are per process, because a program that is killed while it writes can jam those that it shares.
lttng enable-channel -u -s "$session" --buffers-pid --subbuf-size=512k --num-subbuf=4 \
    --tracefile-size=16M --tracefile-count=8 infer
# Else the metadata, without which nothing can be read, waits for the program's end: too late, if the host goes down.
lttng enable-channel -u -s "$session" --buffers-pid --switch-timer=1s metadata ||
    echo "always-on.sh: going on; this LTTng writes the metadata only at a stop, a rotation or the program's end" >&2
lttng enable-event -u -s "$session" -c infer 'infer:*' --loglevel=TRACE_INFO
lttng start "$session"
