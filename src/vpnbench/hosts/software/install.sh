# shellcheck shell=sh
# Install those of the packages named in the arguments that can be had, as root. Remove none, and leave no
# service newly enabled or running.
set -eu
export PATH="$PATH:/usr/sbin:/sbin" LC_ALL=C

# Fedora and Amazon Linux neither enable nor start these services on installation.
command -v apt-get >/dev/null || exec dnf install -y --setopt=install_weak_deps=False --setopt=strict=0 "$@"

policy=/usr/sbin/policy-rc.d
enabled() {
    for link in /etc/systemd/system/*.wants/* /etc/rc2.d/S*; do
        [ ! -L "$link" ] || echo "$link"
    done
}

restore() {
    rm -f "$policy"
    [ ! -e "$policy.before-vpnbench" ] || mv "$policy.before-vpnbench" "$policy"
    for link in $(enabled); do
        printf '%s\n' "$before" | grep -qxF "$link" && continue
        case $link in
        /etc/rc2.d/*) update-rc.d "${link##*/S[0-9][0-9]}" disable || : ;;
        *) rm -f "$link" ;;
        esac
    done
}

before=$(enabled)
# Debian starts a service as it is installed, unless this script says no.
if [ -e "$policy" ] && ! grep -q vpnbench "$policy"; then
    mv "$policy" "$policy.before-vpnbench"
fi
trap restore EXIT
trap 'exit 130' HUP INT TERM
printf '#!/bin/sh\n# In place only while vpnbench installs packages.\nexit 101\n' >"$policy"
chmod 755 "$policy"

umask 022
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
apt-get update -qq || echo "Some package lists could not be fetched; going on with the others." >&2
apt_install() {
    apt-get install -y -qq -o DPkg::Lock::Timeout=120 -o Dpkg::Use-Pty=0 --no-install-recommends --no-remove "$@"
}

# apt installs all or nothing, so find those that it would refuse.
if ! apt_install --simulate "$@" >/dev/null 2>&1; then
    wanted=$*
    set --
    for package in $wanted; do
        if refusal=$(apt_install --simulate "$@" "$package" 2>&1); then
            set -- "$@" "$package"
        else
            echo "Left out $package: $(printf '%s\n' "$refusal" | sed -n 's/^E: //p' | head -n 1)"
        fi
    done
fi
apt_install "$@"
