# shellcheck shell=sh
# The keeper is all that runs on a node on the controller's behalf. It passes requests from standard input to a
# worker shell, and undoes the node's journal when that input ends or falls silent.
# The controller sends this text with $library set to library.sh, then calls `keep`.

watch_lease() {
    trap 'kill "$nap" 2>/dev/null; exit' TERM
    silent=0
    while [ "$silent" -lt "$lease" ]; do
        sleep 3 &
        nap=$!
        wait "$nap"
        if [ -s "$dir/renewed" ]; then
            : >"$dir/renewed"
            silent=0
        else
            silent=$((silent + 3))
        fi
    done
    # A keeper that was killed outright cannot clean up, so its watcher does.
    if is_running "$dir/keeper"; then kill -TERM $$; else release; fi
}

leave() {
    trap '' HUP INT TERM PIPE
    exec 5>&2 >/dev/null 2>&1 3>&-
    kill "$worker" "$watcher"
    # All at once and at the end, since a dead connection could hold the writing up.
    failures=$(release 5>&-)
    [ -z "$failures" ] || printf '%s\n' "$failures" >&5
}

keep() {
    dir=$1 lease=$2
    PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
    export dir PATH LC_ALL=C
    umask 077
    cd / && mkdir "$dir" "$dir/undo" "$dir/jobs" && mkfifo "$dir/requests" "$dir/started" || exit
    printf '%s\n' "${library:?}" >"$dir/library.sh"
    # shellcheck source=src/vpnbench/nodes/library.sh
    . "$dir/library.sh"
    trap exit HUP INT TERM PIPE
    trap leave EXIT
    remember_process $$ "$dir/keeper"

    sh <"$dir/requests" 2>/dev/null &
    worker=$!
    watch_lease </dev/null >/dev/null 2>&1 &
    watcher=$!
    exec 3>"$dir/requests"
    echo ". $dir/library.sh; exec 4>&1" >&3

    printf '\nready %s %s\n' "$dir" $$
    while IFS= read -r line; do
        echo . >"$dir/renewed"
        printf '%s\n' "$line" >&3
    done
    exit
}
