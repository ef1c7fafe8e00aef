#!/bin/bash
# Holds the bash completion against the infer-analyze on PATH: for each command, it must offer just the options that
# are taken, and only values that are.
set -euo pipefail
# shellcheck source=analyzer/completion.bash
. "$(dirname "$0")/../../analyzer/completion.bash"

offers() {
    COMP_WORDS=(infer-analyze "$@")
    COMP_CWORD=$#
    _infer_analyze
    printf '%s\n' "${COMPREPLY[@]}" | sort
}

same() {
    [[ $2 == "$3" ]] || { echo "$1: offered '${2//$'\n'/ }', but takes '${3//$'\n'/ }'" >&2 && exit 1; }
}

# --help ends the command before it does anything. A value that is wrong still shows that the option is known.
takes() {
    local said
    said=$(infer-analyze "$1" "$2" --help --help 2>&1) || true
    [[ $said != *"is an option of"* && $said != *"unknown option"* ]]
}

# The first refusal names all the commands that do take the option, which saves starting each of the others.
takers_of() {
    local command said
    for command in "${commands[@]}"; do
        said=$(infer-analyze "$command" "$1" --help --help 2>&1) || true
        [[ $said != *"unknown option"* ]] || return 0
        if [[ $said =~ "is an option of "([a-z, ]+) ]]; then
            echo "${BASH_REMATCH[1]//,/}"
            return
        fi
    done
    echo "${commands[*]}"
}

help=$(infer-analyze --help)
mapfile -t commands < <(sed -nE 's/^  ([a-z]+)  .*/\1/p' <<<"$help" | sort)
mapfile -t options < <(grep -oE -- '--[a-z][a-z-]+' < <(printf '%s\n' "${commands[@]}" | xargs -I{} infer-analyze {} --help) | sort -u)
same commands "$(offers '')" "$(printf '%s\n' "${commands[@]}")"
declare -A takers
for option in "${options[@]}"; do
    takers[$option]=" $(takers_of "$option") "
done
for command in "${commands[@]}"; do
    taken=$(for option in "${options[@]}"; do
        if [[ ${takers[$option]} == *" $command "* ]] && takes "$command" "$option"; then echo "$option"; fi
    done)
    same "$command" "$(offers "$command" --)" "$taken"
    for option in --by --phase --format --sort; do
        grep -qxe $option <<<"$taken" || continue
        values=$(infer-analyze "$command" $option '?' 2>&1 | sed -nE 's/.* takes (.*), not .*/\1/p' || true)
        same "$command $option" "$(offers "$command" $option '')" "$(sed -E 's/, | or /\n/g' <<<"$values" | sort)"
    done
done
same "--by=k" "$(offers --by = k)" kernel
same "record --" "$(offers record -- infer-analy | uniq)" infer-analyze
