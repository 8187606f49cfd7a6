#!/bin/sh
# Python as if on a machine of its own: it sees only its own processes, lock and leases. It needs root.
set -eu
[ $$ = 1 ] || exec unshare --mount --pid --fork --kill-child --mount-proc "$0" "$@"

resolver=$(readlink -f /etc/resolv.conf)
servers=$(cat "$resolver" 2>/dev/null || :)
mount -t tmpfs -o mode=755 test /run
# With systemd-resolved, that file was under /run.
[ -e "$resolver" ] || { mkdir -p "${resolver%/*}" && echo "$servers" >"$resolver"; }

# The lock is a file in /tmp. The folders there stay in sight, since the checkout may be in one.
own=$(mktemp -d "${TEST_SCRATCH:?}/tmp.XXXXXX")
chmod 1777 "$own"
for folder in /tmp/*/ /tmp/.[!.]*/; do
    [ -d "$folder" ] || continue
    mkdir "$own/${folder#/tmp/}"
    mount --bind "$folder" "$own/${folder#/tmp/}" || :
done
mount --rbind "$own" /tmp

# This shell stays, to reap orphans.
"${TEST_PYTHON:?}" "$@"
