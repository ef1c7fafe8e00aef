#!/bin/bash
# What the tracer costs a run.
#
#   tests/bench/tracer.sh BUILD
set -euo pipefail
PATH=$1/bin:$1/tests:$PATH

echo "no session: $(bench-trace)"
echo "logger:     $(INFER_PERF_LOGGER=1 INFER_PERF_LOGGER_FREQUENCY=1000000 bench-trace 2>/dev/null)"
echo "always on:  $(infer-analyze record bench-trace | sed -n 1p)"
echo "detail:     $(infer-analyze record --detail bench-trace | sed -n 1p)"
