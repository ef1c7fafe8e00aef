#!/bin/sh
# Runs a command where the LTTng daemon that it starts is its own.
#
#   tests/system/private-daemon.sh COMMAND...
#
# LTTNG_HOME, which the suites set, does that for an ordinary user. Root's daemon has fixed paths, so root gets
# folders of its own there. Where it may not mount, as in most containers, such commands take turns.
set -eu
[ "$(id -u)" = 0 ] || exec "$@"
mkdir -p /run/lttng
unshare --mount true 2>/dev/null || exec flock --close /run/lttng "$@"
exec unshare --mount sh -c 'mount -t tmpfs none /run/lttng && mount -t tmpfs none /dev/shm && exec "$@"' sh "$@"
