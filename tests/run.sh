#!/bin/bash
# Runs test programs from the top of the checkout, and ends with one line of totals.
#
#   tests/run.sh PROGRAM...
#
# A program counts as the tests on its Check summary line, or else as one test. Each line that
# begins with "SKIP " is a skipped test.
set -uo pipefail

logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
trap 'exit 130' INT TERM

export UBSAN_OPTIONS=${UBSAN_OPTIONS-print_stacktrace=1}

# run NAME COMMAND...: prints the output in one piece, and leaves "passed failed skipped" in a file.
run() {
    local log=$logs/$1 start=$SECONDS status passed failed
    env --default-signal=INT,QUIT "${@:2}" >"$log" 2>&1 </dev/null # a background job would ignore them
    status=$?
    # In each forked test, LeakSanitizer misses the parent's LTTng threads.
    sed -i '/^==[0-9]*==Running thread [0-9]* was not suspended/d' "$log"
    read -r passed failed < <(awk -F '[:,] *' '/^[0-9]+%: Checks: / { all += $3; bad += $5 + $7; seen = 1 }
        END { print seen ? all - bad : !status, (status && !bad) ? 1 : bad + 0 }' status=$status "$log")
    echo "$passed $failed $(grep -c '^SKIP ' "$log")" >"$log.counts"
    printf -- '--- %s: %s, %d s\n%s\n' "$1" "$( ((failed)) && echo FAILED || echo ok)" $((SECONDS - start)) "$(<"$log")"
}

# These only compute, so they give way to the programs that take turns.
run_beside_others() {
    while (($(jobs -rp | wc -l) >= $(nproc))); do
        wait -n
    done
    run "$1" nice -n 5 "${@:2}" &
}

# Debian's lavapipe has no cooperative matrices, and its validation layer is too old for the one that has.
# That one takes seconds to compile each such kernel, so it runs a sample.
run_on_newer_lavapipe() {
    local name=$1.newer-lavapipe manifest
    manifest=$(compgen -G "$PWD/.deps/lavapipe/share/vulkan/icd.d/*.json")
    if [[ -z $manifest ]]; then
        echo "SKIP $name: .deps/lavapipe is not installed"
        echo 0 0 1 >"$logs/$name.counts"
        return
    fi
    run_beside_others "$name" env VK_DRIVER_FILES="$manifest" VK_ICD_FILENAMES="$manifest" INFER_VULKAN_VALIDATE=0 \
        INFER_TEST_SAMPLE="${INFER_TEST_SAMPLE-1}" CK_INCLUDE_TAGS="mul_mat_batched mul_mat_id flash_attn_prefill" \
        CK_EXCLUDE_TAGS="cpu cpu-portable vulkan-portable" "$2"
}

# Programs that start LTTng's daemon take turns, as root's is shared. Those that time things run alone.
in_turn=()
alone=()
side_by_side=()
for program; do
    case ${program##*/} in
    test_analyze_rows | test_trace_damage | test_trace_ctf2) side_by_side+=("$program") ;; # they only read traces
    test_trace_* | test_layer* | test_analyze_* | test_operate | test_slow_runs | test_threads | test_model_programs) in_turn+=("$program") ;;
    test_timing | *.sh) alone+=("$program") ;;
    test_op_* | test_fusion | test_random_graphs) side_by_side=("$program" "${side_by_side[@]}") ;; # the longest first
    *) side_by_side+=("$program") ;;
    esac
done

run_each() {
    local program
    for program; do
        run "${program##*/}" "$program"
    done
}

# Those that take turns mostly wait for the daemon, so the subshell fills every core besides.
run_each "${in_turn[@]}" &
(
    for program in "${side_by_side[@]}"; do
        name=${program##*/}
        run_beside_others "$name" "$program"
        # Sanitizers do not see inside kernels, which are all that the newer driver adds.
        if [[ -z ${SANITIZE-} && ($name == test_op_matmul || $name == test_op_attention) ]]; then
            run_on_newer_lavapipe "$name" "$program"
        fi
    done
    wait
)
wait
run_each "${alone[@]}"

awk '{ passed += $1; failed += $2; skipped += $3 }
    END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped; exit failed || !passed }' "$logs"/*.counts
