#!/bin/sh
# Keeps the newest 4 MiB of events for each CPU and user in memory, and writes nothing until it is asked to.
#
#   flight-recorder.sh DIR
#   infer-analyze snapshot                   to look
#   lttng snapshot record -s infer-flight    to write a snapshot into DIR; after a suspend or a step of the clock,
#                                            run `lttng regenerate metadata -s infer-flight` first
#   lttng destroy infer-flight               to finish
#
# SESSION names the session. SUBBUF_SIZE, a power of two, is an eighth of the memory (default 512k).
set -eu
output=${1:?usage: flight-recorder.sh DIR}
session=${SESSION:-infer-flight}

lttng create "$session" --snapshot --output="$output"
trap 'lttng destroy "$session"' EXIT
# Per-user buffers outlive a program that crashes; per-process ones would go with it.
lttng enable-channel -u -s "$session" --overwrite --buffers-uid --subbuf-size="${SUBBUF_SIZE:-512k}" --num-subbuf=8 infer
lttng enable-event -u -s "$session" -c infer 'infer:*' --loglevel=TRACE_INFO
lttng start "$session"
trap - EXIT
