#!/bin/bash
# use_installed.sh DESTDIR PREFIX: what a user does with an installed tree, in the current folder.
set -euo pipefail
trap 'echo "line $LINENO failed: $BASH_COMMAND"' ERR
root=$1$2
unset LD_LIBRARY_PATH
read -ra cc <<<"${CC:-cc}"

export PKG_CONFIG_SYSROOT_DIR=$1 PKG_CONFIG_PATH=$root/lib/pkgconfig
version=$(pkg-config --modversion infer)
for name in run serve bench mkmodel analyze; do
    [[ $("$root/bin/infer-$name" --version) == *"$version"* ]]
done
libraries=$(ldd "$root/bin/infer-run" | grep libinfer)
[[ $(grep -cF "=> $root/" <<<"$libraries") == 2 ]]

"$root/bin/infer-mkmodel" tiny model.gguf >/dev/null 2>&1
"$root/bin/infer-run" -m model.gguf --tokens 1,2,3 -n 0 --logits logits.bin >/dev/null 2>run.log ||
    { cat run.log && false; }
[[ -s logits.bin ]]

# The drop-in's paths are the installed files, and the layer finds its provider from there.
grep -oE "=$2/.*" "$root/share/infer/infer-layer.conf" | while read -r path; do [[ -e $1${path#=} ]]; done
manifest=$root/share/vulkan/explicit_layer.d/VkLayer_infer_trace.json
layer=${manifest%/*}/$(sed -n 's/.*"library_path": "\(.*\)".*/\1/p' "$manifest")
[[ $(ldd "$layer" | grep -E 'libinfer|libvulkan') == *"libinfer-trace.so.0 => $root/"* ]]

read -ra flags < <(pkg-config --cflags infer)
for header in "$root"/include/infer/*.h; do
    echo "#include <infer/${header##*/}>" | "${cc[@]}" -std=c11 -Wall -Wextra -pedantic -Werror "${flags[@]}" -fsyntax-only -x c -
done
# Once the tree is at PREFIX, pkg-config's flags are all that a program needs, to link and to start.
ln -s "$root" "$2"
read -ra flags < <(env -u PKG_CONFIG_SYSROOT_DIR pkg-config --cflags --libs infer)
"${cc[@]}" -Wall -Wextra -Werror normalise.c "${flags[@]}" -o normalise
[[ $(./normalise) == "3.0 6.0" ]]
