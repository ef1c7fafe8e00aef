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
    local log=$logs/$1 TIMEFORMAT='%0R s (CPU: %0U + %0S s)' status passed failed
    # A background job would ignore these signals.
    { time env --default-signal=INT,QUIT "${@:2}" >"$log" 2>&1 </dev/null; } 2>"$log.time"
    status=$?
    # In each forked test, LeakSanitizer misses the parent's LTTng threads.
    sed -i '/^==[0-9]*==Running thread [0-9]* was not suspended/d' "$log"
    read -r passed failed < <(awk -F '[:,] *' '/^[0-9]+%: Checks: / { all += $3; bad += $5 + $7; seen = 1 }
        END { print seen ? all - bad : !status, (status && !bad) ? 1 : bad + 0 }' status=$status "$log")
    echo "$passed $failed $(grep -c '^SKIP ' "$log")" >"$log.counts"
    printf -- '--- %s: %s, %s\n%s\n' "$1" "$( ((failed)) && echo FAILED || echo ok)" "$(<"$log.time")" "$(<"$log")"
}

# run_among LIMIT NAME COMMAND...: in the background, once fewer than LIMIT others run.
run_among() {
    while (($(jobs -rp | wc -l) >= $1)); do
        wait -n
    done
    run "${@:2}" &
}

# These only compute, so they give way to the system tests.
run_beside_others() {
    run_among "$(nproc)" "$1" nice -n 5 "${@:2}"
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

unit=()
system=()
alone=() # those that time things
for program; do
    name=${program##*/}
    if [[ $name == test_timing ]]; then
        alone+=("$program")
    elif [[ -e tests/system/${name%.sh}.c || -e tests/system/$name ]]; then
        system+=("$program")
    elif [[ $name == test_op_* || $name == test_fusion || $name == test_random_graphs ]]; then
        unit=("$program" "${unit[@]}") # the longest first
    else
        unit+=("$program")
    fi
done

# System tests mostly wait for their daemons, so the unit tests fill every core besides.
(
    for program in "${system[@]}"; do
        run_among "$(($(nproc) + 1))" "${program##*/}" tests/system/private-daemon.sh "$program"
    done
    wait
) &
(
    for program in "${unit[@]}"; do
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
for program in "${alone[@]}"; do
    run "${program##*/}" "$program"
done

awk '{ passed += $1; failed += $2; skipped += $3 }
    END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped; exit failed || !passed }' "$logs"/*.counts
