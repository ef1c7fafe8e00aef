#!/bin/bash
# One monitor for programs in containers, and one for two hosts that stream to a relay. All of it runs in namespaces of
# its own, with no way out to a network, and ends with this script.
set -euo pipefail
if [[ ${1-} != inside ]]; then
    isolated=(unshare --net --mount --pid --fork --kill-child --mount-proc)
    if ! "${isolated[@]}" ip link add near type veth peer name far 2>/dev/null; then
        echo "SKIP containers and fleets: they need root's right to make namespaces, and iproute2"
        exit
    fi
    work=$(mktemp -d)
    trap 'rm -r "$work"' EXIT
    build=$(realpath "${BUILD:-build}")
    script=$(realpath "$0")
    cd "$work"
    PATH=$build/bin:$build/tests:$PATH LTTNG_HOME=$work LTTNG_UST_REGISTER_TIMEOUT=60000 "${isolated[@]}" "$script" inside
    exit
fi
trap 'echo "line $LINENO failed: $BASH_COMMAND"; tail -n 20 ./*.log' ERR

own_daemon_folders() {
    mkdir -p /run/lttng && mount -t tmpfs none /run/lttng && mount -t tmpfs none /dev/shm
}

await() {
    for _ in $(seq 900); do
        if "$@"; then return; fi
        sleep 0.1
    done
    false
}

metrics() {
    exec 3<>/dev/tcp/127.0.0.1/9464 && printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3 && cat <&3
}

has_metric() {
    [[ $(metrics 2>/dev/null | grep -c -- "$1") == 1 ]]
}

has_runs() {
    [[ $(infer-analyze export "${@:2}" 2>/dev/null | sed -n 's/^infer_runs_total{phase="decode".*} //p') == "$1" ]]
}

own_daemon_folders
ip link set lo up

# As doc/monitor.md has it, a container shares only the daemon's sockets and its wake-up page.
in_container() {
    # shellcheck disable=SC2016
    unshare --pid --fork --mount --net --uts --ipc --mount-proc sh -ec '
        wait_page=$(echo /dev/shm/lttng-ust-wait-?) inner=$(mktemp -d -p .)
        mount -t tmpfs none "$inner" && touch "$inner/${wait_page##*/}"
        mount --bind "$wait_page" "$inner/${wait_page##*/}" && mount --rbind "$inner" /dev/shm
        hostname container && exec "$@"' sh "$@"
}

infer-analyze monitor --dir host 2>host.log &
monitor=$!
await has_metric ^infer_trace_complete
{ await has_metric '^infer_runs_total{model="second".* 5$' || true; } |
    WORKLOAD_MODEL=first in_container workload cpu 1 decode=3 pause decode=4 >first.pid &
await test -s first.pid
WORKLOAD_MODEL=second in_container workload cpu 1 pause decode=5 >second.pid </dev/null
[[ $(cat first.pid second.pid) == $'1\n1' ]]
await has_metric '^infer_runs_total{model="first".* 7$'

# Once the process that top watches has ended, another with its pid is not shown.
mkfifo first.in
workload cpu 1 pause decode=1 <first.in >watched.pid &
watched=$!
exec {feed}>first.in
TMPDIR=$PWD infer-analyze top $watched >top.log 2>&1 &
top=$!
frames() { (($(grep -c UTC top.log) >= $1)); }
await frames 1
echo >&$feed && wait $watched
await frames $(($(grep -c UTC top.log) + 2))
until [[ $(cat stranger.pid 2>/dev/null) == "$watched" ]]; do
    echo $((watched - 1)) >/proc/sys/kernel/ns_last_pid
    WORKLOAD_MODEL=stranger workload cpu 1 decode=1 pause </dev/null >stranger.pid
done
await frames $(($(grep -c UTC top.log) + 2))
kill $top && wait $top
grep -q 'workload  toy' top.log
if grep stranger top.log; then false; fi
kill $monitor && wait $monitor
has_runs 7 host --model first
has_runs 5 host --model second

# start_host NUMBER: it traces a program at once, and again after each line in its pipe.
start_host() {
    mkfifo "host$1.in" && exec {line}<>"host$1.in"
    lines[$1]=$line
    # shellcheck disable=SC2016
    unshare --net --mount --uts bash -ec "$(declare -f own_daemon_folders)"'
        echo ready >"host$1.ready" && read -r && own_daemon_folders && hostname "host$1"
        ip link set lo up && ip address add "10.0.$1.2/24" dev "far$1" && ip link set "far$1" up
        ip route add default via "10.0.$1.1"
        lttng create infer --set-url=net://10.0.0.1
        lttng enable-channel -u -s infer --buffers-pid --subbuf-size=512k infer
        lttng enable-event -u -s infer -c infer "infer:*" --loglevel=TRACE_INFO
        lttng enable-rotation -s infer --timer=1s && lttng start infer
        workload cpu 1 "decode=$1" pause "decode=${1}0" pause' bash "$1" <"host$1.in" >"host$1.log" 2>&1 &
    await test -s "host$1.ready"
    ip link add "near$1" type veth peer name "far$1" netns $!
    ip address add "10.0.$1.1/24" dev "near$1" && ip link set "near$1" up
    echo >&"$line"
}

ip address add 10.0.0.1/32 dev lo
readonly foreign=relay/host1/kernel-20300101-000000/archives/20300101T000000+0000-20300101T000001+0000-0
mkdir -p "$foreign" "${foreign%0}"{1,2,3}
lttng-relayd --background -o "$PWD/relay" -C tcp://10.0.0.1:5342 -D tcp://10.0.0.1:5343 -L tcp://127.0.0.1:5344
infer-analyze monitor --dir fleet --relay relay --interval 1s 2>fleet.log &
monitor=$!
lines=()
start_host 1
start_host 2
await has_metric '^infer_runs_total{.*host="host1",phase="decode"} 1$'
await has_metric '^infer_runs_total{.*host="host2",phase="decode"} 2$'
# Once the first chunks are deleted, only the monitor has the definitions.
first_chunks_are_gone() { [[ -z $(find relay -name 'infer_*' -size +4k) ]] && has_runs 3 fleet; }
await first_chunks_are_gone
kill -KILL $monitor
wait $monitor 2>/dev/null || true
echo >&"${lines[1]}"
echo >&"${lines[2]}"
infer-analyze monitor --dir fleet --relay relay --interval 1s 2>>fleet.log &
monitor=$!
await has_runs 33 fleet
kill $monitor && wait $monitor
has_runs 11 fleet --host host1 --model toy
has_runs 22 fleet --host host2 --model toy
[[ -d $foreign ]]
echo "two containers and two hosts stayed apart"
