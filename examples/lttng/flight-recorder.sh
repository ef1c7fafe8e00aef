#!/bin/sh
# Keeps the newest 4 MiB of events for each CPU in memory, and writes nothing until it is asked to.
#
#   flight-recorder.sh DIR
#   lttng snapshot record -s infer-flight && infer-analyze DIR    to look
#   lttng destroy infer-flight                                    to finish
set -eu
output=${1:?usage: flight-recorder.sh DIR}
session=${SESSION:-infer-flight}

lttng create "$session" --snapshot --output="$output"
# Per-user buffers outlive a program that crashes; per-process ones would go with it.
lttng enable-channel -u -s "$session" --buffers-uid --subbuf-size=512k --num-subbuf=8 infer
lttng enable-event -u -s "$session" -c infer 'infer:*' --loglevel=TRACE_INFO
lttng start "$session"
