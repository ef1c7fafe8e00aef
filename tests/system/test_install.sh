#!/bin/bash
# Installs into a staging folder, uses what was installed with the checkout out of sight, and uninstalls.
set -euo pipefail
trap 'echo "line $LINENO failed: $BASH_COMMAND"' ERR

checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
stage="$work/stage"
prefix=$work/prefix
make=(make -s BUILD="${BUILD:-build}" DESTDIR="$stage" PREFIX="$prefix")

"${make[@]}" install >"$work/make.log" 2>&1 || { cat "$work/make.log" && false; }
grep -qF "PKG_CONFIG_PATH=$prefix/lib/pkgconfig" "$work/make.log"
for page in doc/man/*; do
    cmp "$page" "$stage$prefix/share/man/man${page##*.}/${page##*/}"
done
# The manual's own example.
awk '/^```/ { inside = $0 == "```c"; next } inside' doc/library.md >"$work/normalise.c"
cp tests/system/use_installed.sh "$work"

cd "$work"
if [[ $work != "$checkout"/* ]] && unshare --mount --map-root-user mount -t tmpfs none "$checkout" 2>/dev/null; then
    # shellcheck disable=SC2016 # the inner shell expands them
    unshare --mount --map-root-user sh -c 'mount -t tmpfs none "$0" && "$@"' "$checkout" ./use_installed.sh "$stage" "$prefix"
else
    echo "SKIP hiding the checkout from the installed programs: no mount namespace is to be had"
    ./use_installed.sh "$stage" "$prefix"
fi
cd "$checkout"

"${make[@]}" uninstall >"$work/make.log" 2>&1 || { cat "$work/make.log" && false; }
left=$(find "$stage" ! -type d)
[[ -z $left ]] || { echo "uninstall left: $left" && false; }
# Distributions forbid a run path to where the loader looks anyway.
"${make[@]}" install DESTDIR="$work/system" PREFIX=/usr >"$work/make.log" 2>&1 || { cat "$work/make.log" && false; }
if grep -E 'rpath|PKG_CONFIG_PATH' "$work/system/usr/lib/pkgconfig/infer.pc" "$work/make.log"; then false; fi
# The layer and the analyzer alone, on a host with no shader compiler.
"${make[@]}" install-layer GLSLC=/nonexistent >"$work/make.log" 2>&1 || { cat "$work/make.log" && false; }
[[ $(ls "$stage$prefix/bin") == infer-analyze && ! -e $stage$prefix/lib/libinfer.so.0 ]]
"$stage$prefix/bin/infer-analyze" doctor >"$work/doctor.log" 2>&1 || true
grep -q '^Vulkan layer  *ok' "$work/doctor.log" || { cat "$work/doctor.log" && false; }
"${make[@]}" -Bn install-layer >"$work/make.log"
if grep -E ' libinfer/[a-z/_]*\.c|\.comp' "$work/make.log"; then false; fi
echo "installed, used and uninstalled"
