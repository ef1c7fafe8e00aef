#!/bin/bash
# Measures what tracing costs a model on the GPU, with LTTng's default buffers.
#
#   tests/bench/overhead.sh BUILD MODEL [ROUNDS]
set -euo pipefail
build=${1:?the build folder} model=${2:?a GGUF file} rounds=${3:-21}

work=$(mktemp -d)
always=infer-always-$$ detail=infer-detail-$$
trap 'lttng -q destroy "$always" || true; lttng -q destroy "$detail" || true; rm -rf "$work"' EXIT
lttng -q create "$always" --output="$work/always"
lttng -q enable-event -s "$always" -u 'infer:*' --loglevel=INFO
lttng -q create "$detail" --output="$work/detail"
lttng -q enable-event -s "$detail" -u 'infer:*'

"$build/tests/bench-overhead" "$model" "$rounds" "$always" "$detail"

# A whole process at full speed, in a session of its own. Until that ends, its latest packets are still in memory.
lttng -q destroy "$always"
lttng -q create "$always" --output="$work/whole"
lttng -q enable-event -s "$always" -u 'infer:*' --loglevel=INFO
lttng -q start "$always"
"$build/bin/infer-bench" -m "$model" --backend vulkan -r 10 >/dev/null
lttng -q destroy "$always"
trap 'lttng -q destroy "$detail"; rm -rf "$work"' EXIT
"$build/bin/infer-analyze" --format json --by op "$work/whole" | python3 -c '
import json, sys
s = json.load(sys.stdin)
dispatches = sum(op["dispatches"] for phase in s["phases"] for op in phase["ops"])
runs, overruns = (sum(phase[key] for phase in s["phases"]) for key in ("runs", "overruns"))
print("Always-on trace: %.1f bytes a dispatch; %d events lost; %d of %d spans exceed their submit-to-fence time.\n"
      % (int(sys.argv[1]) / dispatches, s["loss"]["events"], overruns, runs))
' "$(du -sb "$work/whole" | cut -f1)"
