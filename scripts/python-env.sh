# shellcheck shell=bash
# Sourced by start.sh and test.sh. It keeps to bash 3.2, which macOS has.

fail() {
    printf 'Error: %s\n' "$1" >&2
    exit 2
}

# quietly COMMAND...: its output goes to a log, whose end is shown only if it fails.
quietly() {
    local log
    log=$(mktemp "${TMPDIR:-/tmp}/vpnbench-install.XXXXXX") || return
    if "$@" >"$log" 2>&1; then
        rm -f "$log"
    else
        tail -n 20 "$log" >&2
        echo "The whole log is $log" >&2
        return 1
    fi
}

find_python() {
    local name
    for name in python3 python3.13 python3.12 python3.11 python3.14 /usr/bin/python3; do
        if "$name" -c 'import ensurepip, sys, venv; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    return 1
}

install_python() {
    local package answer install as_root=()
    if command -v apt-get >/dev/null; then
        package=python3-venv
        # Ubuntu 22.04's own Python is 3.10.
        if python3 -c 'import sys; sys.exit(sys.version_info >= (3, 11))' 2>/dev/null; then
            package=python3.11-venv
        fi
        install="apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends"
        install="$install ca-certificates $package"
    elif command -v dnf >/dev/null; then
        package=python3.12
        install="dnf install -y $package || dnf install -y python3.11"
    else
        fail "vpnbench needs Python 3.11 or later, with venv. Install it and start again."
    fi
    echo "Python 3.11 or later, with venv, is missing: $package" >&2
    if [ -t 0 ]; then
        read -r -p "Install it? [Y/n] " answer || answer=no
        case $answer in "" | [yY] | [yY][eE][sS]) ;; *) fail "install $package and start again." ;; esac
    fi
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    quietly ${as_root[@]+"${as_root[@]}"} sh -c "$install" || fail "could not install $package; install it as root."
}

# ensure_environment FOLDER REQUIREMENTS: make FOLDER hold exactly those pinned versions.
ensure_environment() {
    local folder=$1 requirements=$2 python draft
    is_current "$folder" "$requirements" && return
    python=$(find_python) || { install_python && python=$(find_python); } ||
        fail "found no Python 3.11 or later with venv. Install one and start again."
    echo "Setting up a Python environment in $folder" >&2
    # Built aside and moved into place, so that an interrupted or a second start never finds half of one.
    draft=$folder-$$
    # shellcheck disable=SC2064
    trap "rm -rf $(printf %q "$draft")" EXIT
    "$python" -m venv "$draft" >&2 || fail "cannot create $folder. Is the checkout writable?"
    quietly "$draft/bin/python" -m pip install --disable-pip-version-check -r "$requirements" ||
        fail "pip could not install $requirements; its messages are above. Check the network and start again."
    cp "$requirements" "$draft/pinned.txt"
    if ! is_current "$folder" "$requirements"; then
        rm -rf "$folder"
        mv "$draft" "$folder"
    fi
    rm -rf "$draft"
    trap - EXIT
}

# A system upgrade can replace the Python that an environment was made for.
is_current() {
    [ -f "$1/pinned.txt" ] && [ "$(<"$1/pinned.txt")" = "$(<"$2")" ] &&
        "$1/bin/python" -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("typer"))' 2>/dev/null
}
