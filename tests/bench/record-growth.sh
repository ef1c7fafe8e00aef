#!/bin/bash
# What `infer-analyze record` adds to a loop of 40 short programs. It fails if the loop takes over twice its untraced
# time plus one set-up, or if a program is missing from the trace.
#
#   tests/bench/record-growth.sh BUILD
#
# The set-up is the time of recording one such program.
set -euo pipefail
PATH=$(realpath "$1/bin"):$PATH
readonly rounds=${ROUNDS:-5} programs=40
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
infer-mkmodel micro model.gguf >/dev/null 2>&1
cat >loop <<'END'
for _ in $(seq "$1"); do infer-run -m model.gguf --backend cpu --tokens 1,5,9 -n 4 >/dev/null 2>&1 || exit; done
END

# measure NAME COMMAND...: adds its milliseconds to the file NAME.
measure() {
    local start=${EPOCHREALTIME/[.,]/}
    "${@:2}" >summary.json
    echo $(((${EPOCHREALTIME/[.,]/} - start) / 1000)) >>"$1"
}

median() {
    sort -n "$1" | sed -n "$(((rounds + 1) / 2))p"
}

for ((i = 0; i < rounds; i++)); do
    measure untraced sh loop $programs
    measure set-up infer-analyze record --format json sh loop 1
    measure traced infer-analyze record --format json sh loop $programs
    found=$(grep -c '"program": "infer-run"' summary.json)
    if ((found != programs)) || ! grep -q '"complete": true' summary.json; then
        echo "record-growth: the trace has $found of $programs programs, or is incomplete" >&2
        exit 1
    fi
done
limit=$((2 * $(median untraced) + $(median set-up)))
echo "$programs short programs: $(median untraced) ms untraced, $(median traced) ms under record;" \
    "one set-up takes $(median set-up) ms, so the limit is $limit ms"
(($(median traced) <= limit))
