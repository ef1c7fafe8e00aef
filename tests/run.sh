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

manifest=$(compgen -G "$PWD/.deps/lavapipe/share/vulkan/icd.d/*.json")
echo leak:createIntelJITEventListener >"$logs/leaks" # its LLVM leaks one with each shader
readonly newer_lavapipe=(env VK_DRIVER_FILES="$manifest" VK_ICD_FILENAMES="$manifest" GALLIVM_PERF=nopt
    LSAN_OPTIONS="suppressions=$logs/leaks:print_suppressions=0:${LSAN_OPTIONS-}")

# The suites of kernels spend their time compiling them, which the newer lavapipe does twice as fast. So they use it,
# unless there is a GPU or the caller has chosen a driver. The other suites keep to the system's.
kernel_driver=()
if [[ $manifest && -z ${VK_DRIVER_FILES-}${VK_ICD_FILENAMES-} ]] &&
    ! "${BUILD:-build}/bin/infer-run" --list-devices | grep '^vulkan [0-9]' | grep -qv '(software)'; then
    kernel_driver=("${newer_lavapipe[@]}" INFER_VULKAN_DISABLE="cooperative_matrix${INFER_VULKAN_DISABLE:+,$INFER_VULKAN_DISABLE}")
fi

tests_kernels() {
    [[ $1 == test_op_* || $1 == test_fusion || $1 == test_random_graphs ]]
}

spends_time_compiling() {
    tests_kernels "$1" || [[ $1 == test_model_runs ]]
}

# The validation layer's core checks take a third of such a suite's time under ASan. INFER_TEST_VALIDATED says that
# an earlier pass has put the same calls through them. The suites of attention take another sample in each pass.
is_validated() {
    [[ ${INFER_TEST_VALIDATED-} && $1 != test_op_attention && $1 != test_op_paged ]] && spends_time_compiling "$1"
}

# Debian's validation layer is too old for cooperative matrices. Each such kernel takes seconds, so this is a sample.
run_with_matrices() {
    if [[ -z $manifest ]]; then
        echo "SKIP $1.matrices: .deps/lavapipe is not installed"
        echo 0 0 1 >"$logs/$1.matrices.counts"
        return
    fi
    run_beside_others "$1.matrices" "${newer_lavapipe[@]}" INFER_VULKAN_VALIDATE=0 \
        INFER_TEST_SAMPLE="${INFER_TEST_SAMPLE-1}" CK_INCLUDE_TAGS="mul_mat_batched mul_mat_id mul_mat_rounds_to_nearest flash_attn_prefill" \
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
    elif spends_time_compiling "$name"; then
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
        driver=()
        if tests_kernels "$name"; then driver=("${kernel_driver[@]}"); fi
        if is_validated "$name"; then driver+=(env VK_LAYER_DISABLES=VK_VALIDATION_FEATURE_DISABLE_CORE_CHECKS_EXT); fi
        run_beside_others "$name" "${driver[@]}" "$program"
        # Sanitizers do not see inside kernels.
        if [[ -z ${SANITIZE-} && ($name == test_op_matmul || $name == test_op_attention) ]]; then
            run_with_matrices "$name" "$program"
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
