#!/bin/bash
# Builds the Debian package, unpacks it, and traces with what it holds. It installs nothing on the host.
set -euo pipefail
trap 'echo "line $LINENO failed: $BASH_COMMAND"' ERR

if ! command -v dpkg-shlibdeps >/dev/null; then
    echo "SKIP the Debian package: dpkg-dev is not installed"
    exit
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

make -s BUILD="${BUILD:-build}" DEB_DIR="$work" deb >"$work/make.log" 2>&1 || { cat "$work/make.log" && false; }
cd "$work"
depends=$(dpkg-deb --field infer_*.deb Depends)
for package in lttng-tools liblttng-ust libbabeltrace2 libvulkan libncursesw; do
    [[ $depends == *"$package"* ]]
done
dpkg-deb --extract infer_*.deb root

PATH=$work/root/usr/bin:$PATH
infer-mkmodel micro model.gguf >/dev/null 2>&1
summary=$(infer-analyze record -- infer-run -m model.gguf --backend cpu --tokens 1,2,3 -n 4 --ignore-eos 2>run.log) ||
    { cat run.log && false; }
grep -aq 'prefill: 1 run, 3 tokens' <<<"$summary"

for unit in root/usr/lib/systemd/system/infer-{flight-recorder,monitor,serve}.service; do
    program=$(sed -n 's/^ExecStart=\([^ ]*\).*/\1/p' "$unit")
    [[ -x root$program ]]
    if command -v systemd-analyze >/dev/null; then
        sed "s|^ExecStart=|&$work/root|" "$unit" >"${unit##*/}"
        systemd-analyze verify --man=no "./${unit##*/}" >verify.log 2>&1 || { cat verify.log && false; }
        if grep "${unit##*/}" verify.log; then false; fi
    else
        echo "SKIP checking ${unit##*/}: systemd-analyze is not installed"
    fi
done
[[ -s root/usr/share/infer/alerts.yml && -s root/usr/share/infer/dashboard.json ]]
echo "packed, unpacked and used"
