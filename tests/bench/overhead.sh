#!/bin/bash
# Measures what tracing costs a model on the GPU, with LTTng's default buffers.
#
#   tests/bench/overhead.sh BUILD MODEL [SECONDS]
set -euo pipefail
build=${1:?the build folder} model=${2:?a GGUF file} seconds=${3:-60}

work=$(mktemp -d)
session=infer-overhead-$$
trap 'lttng -q destroy "$session" 2>/dev/null || true; rm -rf "$work"' EXIT

# Records a command into a folder, with the events up to a level.
record() {
    lttng -q create "$session" --output="$work/$1"
    lttng -q enable-event -s "$session" -u 'infer:*' --loglevel="$2"
    lttng -q start "$session"
    "${@:3}"
    lttng -q destroy "$session"
}

record turns DEBUG "$build/tests/bench-overhead" "$model" "$seconds"
record whole INFO "$build/bin/infer-bench" -m "$model" --backend vulkan -r 10 >/dev/null
"$build/bin/infer-analyze" --format json --by op "$work/whole" | python3 -c '
import json, sys
s = json.load(sys.stdin)
dispatches = sum(op["dispatches"] for phase in s["phases"] for op in phase["ops"])
runs, overruns = (sum(phase[key] for phase in s["phases"]) for key in ("runs", "overruns"))
print("Always-on trace: %.1f bytes a dispatch; %d events lost; %d of %d spans exceed their submit-to-fence time.\n"
      % (int(sys.argv[1]) / dispatches, s["loss"]["events"], overruns, runs))
' "$(du -sb "$work/whole" | cut -f1)"
