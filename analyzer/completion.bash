# shellcheck shell=bash
# Bash completion for infer-analyze. It takes the commands, options and values from --help.

_infer_analyze() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command=summary words i
    local commands help
    commands=$("${COMP_WORDS[0]}" --help 2>/dev/null | sed -nE 's/^  ([a-z]+)  .*/\1/p' | tr '\n' ' ')
    COMPREPLY=()
    ((COMP_CWORD > 1)) && [[ " $commands " == *" ${COMP_WORDS[1]} "* ]] && command=${COMP_WORDS[1]}

    # Bash splits --by=op into three words.
    if [[ $word == = ]]; then
        word=
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi

    # What follows -- is an operand, or the recorded command's own.
    for ((i = 1; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] || continue
        if [[ $command == record ]] && declare -F _command_offset >/dev/null; then
            _command_offset $((i + 1))
        elif [[ $command == record ]] && ((i + 1 == COMP_CWORD)); then
            mapfile -t COMPREPLY < <(compgen -c -- "$word")
        fi
        return 0
    done

    help=$("${COMP_WORDS[0]}" "$command" --help 2>/dev/null)
    if [[ $previous =~ ^--(by|phase|format|sort)$ ]]; then
        words=$(sed -nE "s/, | or / /g; s/^  $previous .*: //p" <<<"$help")
    elif [[ $word == -* ]]; then
        words=$(sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p' <<<"$help")
    elif ((COMP_CWORD == 1)); then
        words=$commands
    fi
    mapfile -t COMPREPLY < <(compgen -W "${words-}" -- "$word")
}

# Where nothing matches, bash offers files.
complete -o default -F _infer_analyze infer-analyze
