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
# The metadata reaches the disk at a stop or at the program's end. Give it no timer: LTTng 2.13's consumer can deadlock
# in stopping one. `infer-analyze monitor` loses no more than seconds if the host goes down.
lttng enable-event -u -s "$session" -c infer 'infer:*' --loglevel=TRACE_INFO
lttng start "$session"
