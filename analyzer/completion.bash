# shellcheck shell=bash
# Bash completion for infer-analyze.

_infer_analyze() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command=summary words i
    local commands='summary record runs diff fusions report export snapshot top doctor'
    local part='--since --until --label --host --context --pid --program --device --model'
    local rows='--format --sort --top --filter' peaks='--peaks --peak-gbps --peak-gflops --launch-us'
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

    case $command:$previous in
    *:--by) words='shape op layer node kernel backend' ;;
    *:--phase) words='warmup prefill decode mixed unknown' ;;
    export:--format) words='openmetrics perfetto' ;;
    *:--format) words='text json csv markdown' ;;
    diff:--sort) words='change percent total count name' ;;
    fusions:--sort) words='total count bytes name' ;;
    *:--sort) words='total count name mean p99 flops bytes' ;;
    *)
        if [[ $word == -* ]]; then
            case $command in
            summary) words="--by $part $rows $peaks --log-phases" ;;
            record) words="--by $part $rows $peaks --output --detail --layer" ;;
            runs) words="--by $part --format --run --log-phases" ;;
            diff) words="--by $part $rows --fail-above --log-phases" ;;
            fusions) words="$part $rows --log-phases" ;;
            report) words="$part $peaks --output --run --log-phases" ;;
            export) words="--by $part --format --log-phases" ;;
            snapshot) words="--by $part $rows $peaks --output" ;;
            top) words='--by --count' ;;
            esac
            [[ $command == doctor ]] || words+=' --phase'
            words+=' --help --version'
        elif ((COMP_CWORD == 1)); then
            words=$commands
        fi
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "${words-}" -- "$word")
}

# Where nothing matches, bash offers files.
complete -o default -F _infer_analyze infer-analyze
