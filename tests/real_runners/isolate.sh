#!/bin/sh
# Runs a command with loopback as its only network, in a PID namespace of its own and with an empty environment.
# Whatever it leaves running dies with the namespace.
set -eu
as_root=
[ "$(id -u)" = 0 ] || as_root=--map-root-user
exec env -i LANG=C.UTF-8 PATH=/usr/bin:/bin:/usr/sbin:/sbin \
    unshare $as_root --net --pid --fork --kill-child --mount-proc sh -c 'ip link set lo up && "$@"' isolated "$@"
