#!/usr/bin/env bash
# Set up what is missing, then run `vpnbench` with these arguments.
set -eu

script=$0
while [ -L "$script" ]; do
    target=$(readlink "$script")
    case $target in /*) script=$target ;; *) script=$(dirname "$script")/$target ;; esac
done
root=$(CDPATH='' cd -- "$(dirname "$script")" && pwd)

# shellcheck source=scripts/python-env.sh
. "$root/scripts/python-env.sh"
for word; do
    case $word in --yes | -y) is_agreed=1 ;; esac
done
ensure_environment "$root/.venv" "$root/requirements.txt"

export _VPNBENCH_START=$0 PYTHONPATH=$root/src
exec "$root/.venv/bin/python" -P -m vpnbench "$@"
