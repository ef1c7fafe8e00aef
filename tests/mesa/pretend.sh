#!/bin/bash
# Runs the Vulkan cases of some suites on the newer lavapipe, with the kernels that each card would get.
#
#   tests/mesa/pretend.sh LIBPRETEND 'CARD...' SUITE...
set -euo pipefail
pretend=${1:?libpretend.so} cards=${2:?the cards}
manifest=$(compgen -G "$PWD/.deps/lavapipe/share/vulkan/icd.d/*.json") || { echo 'run make setup first' >&2 && exit 1; }
# Debian's validation layer is too old for cooperative matrices.
export VK_DRIVER_FILES=$manifest VK_ICD_FILENAMES=$manifest GALLIVM_PERF=nopt LP_NATIVE_VECTOR_WIDTH=256 \
    INFER_VULKAN_VALIDATE=0 INFER_TEST_NEED_VULKAN=1 CK_INCLUDE_TAGS=${CK_INCLUDE_TAGS-vulkan}

status=0
for card in $cards; do
    case $card in
    a770 | b580) preload=$pretend ;;
    rdna3) preload= ;; # lavapipe's own matrices are square too, so attention takes them
    *) continue ;;     # the others have RDNA3's kernels, or those that `make test` runs
    esac
    for suite in "${@:3}"; do
        PRETEND_CARD=$card LD_PRELOAD=$preload "$suite" 2>&1 | sed -u "s/^/$card: /" || status=1
    done
done
exit $status
