#!/bin/bash
# Has the real pprof read the profile of the kept trace, and pandas run the example of doc/formats.md on its tables.
#
#   PYTHON=python3 PPROF='go tool pprof' exports.sh BUILD
set -euo pipefail
analyze=$(realpath "$1")/bin/infer-analyze
root=$PWD
trace=$root/tests/data/schema-1/trace
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$analyze" export --format pprof -o trace.pb "$trace"
$PPROF -top -cum -nodefraction=0 -unit=ns trace.pb | tee top
total=$("$analyze" export --format folded "$trace" | awk '{ sum += $NF } END { printf "%.0f", sum }')
grep -q "of ${total}ns total" top
grep -qE ' decode$' top
$PPROF -sample_index=flops -top trace.pb | grep -q '^Type: flops'

"$analyze" export --format sqlite -o trace.db "$trace"
# shellcheck disable=SC2016
sed -n '/^```python/,/^```$/{/^```/!p}' "$root/doc/formats.md" | $PYTHON - | tee table
grep -q '^layer' table
