#!/bin/bash
# The layer must patch every shader within some files, and spirv-val must pass the results.
#
#   test_patched_shaders.sh [FILE...]     by default, libinfer's shaders that do not read the clock themselves
set -euo pipefail
validator=$(compgen -G .deps/shaderc/bin/spirv-val || command -v spirv-val) ||
    { echo "SKIP test_patched_shaders: there is no spirv-val" && exit; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Whether a module passes as it is. One that is newer than the validator does not, and says nothing of the patch.
# shellcheck disable=SC2317 # xargs calls it
check() {
    local validate=("$validator" --target-env vulkan1.3 --scalar-block-layout --workgroup-scalar-block-layout)
    for original; do
        if [[ ! -e ${original%.*}.spv ]]; then
            echo refused
        elif "${validate[@]}" "${original%.*}.spv" 2>"$original.why"; then
            echo valid
        elif "${validate[@]}" "$original" 2>/dev/null; then
            echo broken && cat "$original.why" >&2
        else
            echo invalid-before
        fi
    done
}
export -f check
export validator

status=0
for file in "${@:-${BUILD:?}/lib/libinfer.so}"; do
    rm -f "$work"/*
    "${BUILD:?}/tests/patch-shaders" "$file" 248 "$work"
    if (($#)); then list=(printf '%s\n'); else list=(grep -L SPV_KHR_shader_clock); fi
    "${list[@]}" "$work"/*.original | xargs -n 50 -P "$(nproc)" bash -c 'check "$@"' - | sort | uniq -c >"$work/counts"
    echo "$file: $(xargs <"$work/counts")"
    grep -q ' valid' "$work/counts" && ! grep -qE 'refused|broken' "$work/counts" || status=1
done
exit $status
