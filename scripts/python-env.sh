# shellcheck shell=bash
# Sourced by start.sh and test.sh. It keeps to bash 3.2, which macOS has.

is_agreed= # Set for --yes.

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
        install="$install --no-remove ca-certificates $package"
    elif command -v dnf >/dev/null; then
        package=python3.12
        install="dnf install -y $package || dnf install -y python3.11"
    else
        fail "vpnbench needs Python 3.11 or later, with venv. Install it and start again."
    fi
    echo "Python 3.11 or later, with venv, is missing: $package" >&2
    if [ -t 0 ] && [ -z "$is_agreed" ]; then
        read -r -p "Install it? [Y/n] " answer || answer=no
        case $answer in "" | [yY] | [yY][eE][sS]) ;; *) fail "install $package and start again." ;; esac
    fi
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    quietly ${as_root[@]+"${as_root[@]}"} sh -c "$install" || fail "could not install $package; install it as root."
}

# Say which of the pinned libraries have no wheels for this machine, if any.
missing_wheels() {
    case "$(uname -sm) $(getconf LONG_BIT 2>/dev/null)" in
    "Darwin x86_64 "*) echo "cryptography has no wheel for an Intel Mac" ;;
    Linux*" 32") echo "NumPy, SciPy, pandas and vl-convert have no wheels for 32-bit Linux, such as 32-bit ARM" ;;
    "Linux x86_64 "* | "Linux aarch64 "*)
        getconf GNU_LIBC_VERSION >/dev/null 2>&1 || echo "vl-convert has no wheel for Linux without glibc, such as Alpine"
        ;;
    Linux*) echo "NumPy, SciPy, pandas and vl-convert have no wheels for $(uname -m)" ;;
    esac
}

install_libraries() {
    local python=$1 requirements=$2 lack
    lack=$(missing_wheels)
    [ -z "$lack" ] || echo "$lack, so pip will try to compile from source, which is slow and may fail." >&2
    quietly "$python" -m pip install --disable-pip-version-check -r "$requirements" && return
    [ -n "$lack" ] || fail "pip could not install $requirements; its messages are above. Check the network and start again."
    fail "$lack, and pip could not do without; its messages are above.
Start vpnbench on x86-64 or 64-bit ARM Linux with glibc, or on a Mac with Apple silicon.
Any Linux machine, or a Linux guest on a Mac, can still be the spoke, which needs no Python: --spoke user@host."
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
    install_libraries "$draft/bin/python" "$requirements"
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
