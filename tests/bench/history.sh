#!/bin/bash
# Makes thirty days of history, and fails if they take over 200 MB, or a query of them over 2 s of CPU time.
#
#   history.sh BUILD [DIR]    DIR keeps the history, and one that it has is used again
set -euo pipefail
dir=${2-$(mktemp -d)}
[[ ${2-} ]] || trap 'rm -rf "$dir"' EXIT
mkdir -p "$dir"
[[ -e $dir/history.db ]] || "$1/tests/bench-history" "$dir"
megabytes=$(($(cat "$dir"/history.db* | wc -c) / 1000000))
echo "30 days take $megabytes MB"
status=$((megabytes > 200))
TIMEFORMAT='%U %S'
while read -ra query; do
    times=$({ time "$1/bin/infer-analyze" "${query[@]}" "$dir" >/dev/null 2>&1; } 2>&1)
    awk -v query="${query[*]}" '{ printf "%5.2f s  %s\n", $1 + $2, query; exit $1 + $2 > 2 }' <<<"$times" || status=1
done <<'END'
summary
summary --by node
summary --since -1h
report -o -
fusions
changes
diff --at -2h
diff --at -15d --window 15d
export --format folded
END
exit "$status"
