# shellcheck shell=sh
# What the controller asks of a node, in POSIX shell. $dir is the node's private folder, on a tmpfs.
: "${dir:?}"

# reply TOKEN COMMAND...: the command's output, a line with its status, its errors, and a closing line.
reply() {
    token=$1
    shift
    # With `exec`, the shell keeps no spare copy of the pipe for a background job to hold open.
    errors=$(exec 2>&1 >&4 4>&- </dev/null && "$@")
    printf '\n%s %s\n%s\n%s\n' "$token" $? "$errors" "$token"
}

# printf is built in, so a key written this way is never on a command line.
put() {
    case $1 in */*) [ -d "$dir/${1%/*}" ] || mkdir -p "$dir/${1%/*}" ;; esac
    printf '%s' "$2" >"$dir/$1"
}

# Sets $born to the start time of process $1, which tells it from a later one with the same id, and $state.
find_birth() {
    born=
    read -r stat <"/proc/$1/stat" || return
    # shellcheck disable=SC2086
    set -- ${stat##*) }
    state=$1
    [ "$state" != Z ] && born=${20}
} 2>/dev/null

remember_process() {
    find_birth "$1"
    echo "$1 $born" >"$2"
}

# Sets $pid to the process that file $1 remembers, and succeeds if it still runs.
is_running() {
    read -r pid birth <"$1" && find_birth "$pid" && [ "$born" = "$birth" ]
} 2>/dev/null

# Output goes through a pipe, because AppArmor keeps some daemons from writing to a file that they inherit.
supervise() {
    exec >/dev/null 2>&1
    job=$dir/jobs/$1
    shift
    {
        # shellcheck disable=SC2016
        setsid sh -c '. "$dir/library.sh"; remember_process $$ "$0.pid"; echo $$ >"$dir/started"; exec "$@"' \
            "$job" "$@" 2>&1
        echo $? >"$job.exit"
    } | cat >"$job.log"
    : >"$job.done"
}

# start JOB COMMAND...: run it in the background, in a process group of its own, and print its id.
start() {
    echo "stop $1" >"$dir/undo/$1"
    # The job can answer before `cat` has opened its log, which the next request may read.
    : >"$dir/jobs/$1.log"
    supervise "$@" &
    # Opened for writing too, or the last job's closing of it could read as an empty answer.
    read -r pid <>"$dir/started"
    echo "$pid"
}

status() {
    [ -e "$dir/jobs/$1.done" ] && read -r code <"$dir/jobs/$1.exit" && echo "$code"
}

# signal JOB NAME...: send each to the job's process group, if it still runs.
signal() {
    is_running "$dir/jobs/$1.pid" || return 0
    shift
    for name; do
        kill -s "$name" -- "-$pid"
    done
} 2>/dev/null

stop() {
    naps=0
    until [ -e "$dir/jobs/$1.done" ]; do
        case $naps in
        0)
            # Any thread of a stopped process may take its signal, and iperf3 3.16 crashes if a worker does.
            if is_running "$dir/jobs/$1.pid" && [ "$state" = T ]; then
                signal "$1" KILL
            else
                signal "$1" TERM CONT
            fi
            ;;
        200) signal "$1" KILL ;;
        300)
            # Nobody marks the job as done if its supervisor was killed.
            is_running "$dir/jobs/$1.pid" || return 0
            echo "process $pid will not die" >&2 && return 1
            ;;
        esac
        naps=$((naps + 1))
        sleep 0.01
    done
}

# An entry is written before its thing is made, and some things go with their daemon.
was_gone() {
    ! grep -qx '# always' "$dir/undo/$1" &&
        grep -qiE 'cannot find|no such|address not found|does not exist|cannot assign|not supported' "$dir/said"
}

# undo ENTRY: carry out one entry of the journal, and strike it. It prints a line if that failed.
undo() {
    # shellcheck source=/dev/null
    [ ! -e "$dir/undo/$1" ] || (. "$dir/undo/$1" || { echo "(status $?)" && false; }) >"$dir/said" 2>&1 ||
        was_gone "$1" || echo "not undone: $(head -n 1 "$dir/undo/$1"): $(tail -n 3 "$dir/said" | tr '\n' ' ')"
    rm -f "$dir/undo/$1" "$dir/jobs/$1".*
}

# Undo the whole journal, newest first, then remove the folder with its keys.
release() {
    set --
    for entry in "$dir"/undo/*; do
        set -- "${entry##*/}" "$@"
    done
    for entry; do
        undo "$entry"
    done
    rm -rf "$dir"
}

# The node's time in seconds. /proc/uptime is too coarse, and BusyBox's date gives whole seconds.
# Root can read the kernel's own clock, except in a container.
clock() {
    if { read -r _ && read -r _ && read -r word _ now _; } </proc/timer_list && [ "$word" = now ]; then
        echo "clock ${now}e-9"
    else
        date '+clock %s.%N'
    fi
} 2>/dev/null

# sample INTERFACE PID...: the node's clock and counters, a tagged line each.
sample() {
    clock
    read -r line </proc/stat && echo "$line"
    if read -r line </sys/fs/cgroup/cpuacct/cpuacct.usage; then
        echo "scheduled ${line}e-9"
    else
        # In cgroup v2, only the groups below the root have the scheduler's figure.
        for group in /sys/fs/cgroup/*/cpu.stat; do
            read -r word line <"$group" && [ "$word" = usage_usec ] && echo "scheduled ${line}e-6"
        done
    fi
    while read -r line; do
        case $line in "$1":*) echo "net ${line#*:}" ;; esac
    done <"${net:-/proc/net}/dev"
    shift
    for pid; do
        read -r line <"/proc/$pid/stat" && echo "process $pid ${line##*) }"
    done
} 2>/dev/null

# sample_container PID INTERFACE PID...: the same, with the microseconds of CPU of the first process's
# container, on cgroup v2 or v1.
sample_container() {
    cgroup=/proc/$1/root/sys/fs/cgroup
    shift
    sample "$@"
    if read -r name used <"$cgroup/cpu.stat" && [ "$name" = usage_usec ]; then
        echo "cgroup $used"
    elif read -r used <"$cgroup/cpuacct/cpuacct.usage"; then
        echo "cgroup $((used / 1000))"
    fi
} 2>/dev/null

# threads PID...: the clock, each process, and the nanoseconds that each of its threads has run and waited.
threads() {
    clock
    for pid; do
        read -r line <"/proc/$pid/stat" && printf '%s\n' "$line"
        for thread in "/proc/$pid"/task/*; do
            read -r line <"$thread/schedstat" && echo "thread $thread $line"
        done
    done
} 2>/dev/null

# The clock, and every process that has memory of its own, which leaves out the kernel's.
census() {
    clock
    grep -ahv -e ' 0 0 [0-9]\{10,\} 0 0 0 ' -e '^$' /proc/[0-9]*/stat
}

# in_network PID FUNCTION...: sample the interfaces of that process's network namespace.
in_network() {
    net=/proc/$1/net
    shift
    "$@"
    set -- $?
    net=
    return "$1"
}

# pin CORES: keep this shell, and all that it starts from now on, to these cores.
pin() {
    taskset -pc "$1" $$
}

# at_edge PID: the clock, each core, and each thread of that process with its context switches.
at_edge() {
    grep -h -e '^[0-9]' -e '^cpu[0-9]' -e ctxt_switches /proc/uptime /proc/stat "/proc/$1"/task/*/stat "/proc/$1"/task/*/status
}

# stamped COMMAND...: its output, then a line with the time.
stamped() {
    "$@" && clock
}

# record FILE FUNCTION...: add a function's output, and an empty line, to a file of the node's.
record() {
    file=$dir/$1
    shift
    { "$@"; echo; } >>"$file" 2>/dev/null </dev/null
}

# collect FILE: print what was recorded, and forget it.
collect() {
    cat "$dir/$1" && rm "$dir/$1"
}
