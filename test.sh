#!/usr/bin/env bash
# The one test command: ./test.sh [SUITE...] [PYTEST OPTIONS]. It sets up what the suites need.
set -eu
cd -- "$(dirname "$0")"

# shellcheck source=scripts/python-env.sh
. scripts/python-env.sh

suites=()
while [ $# -gt 0 ] && [ "${1#-}" = "$1" ]; do
    case $1 in
    unit | lab | browser | docker | elastic | kernel | lint | prepare) suites+=("$1") ;;
    all) suites+=(lab unit browser docker elastic kernel) ;;
    *) fail "unknown suite '$1'. Choose from: unit, lab, browser, docker, elastic, kernel, lint, prepare, all." ;;
    esac
    shift
done
if [ ${#suites[@]} = 0 ]; then
    suites=(lab unit)
    set -- -m "not slow" "$@"
fi

PIP_COMPILE=0 ensure_environment "$PWD/.venv-dev" "$PWD/requirements-dev.txt"
python=$PWD/.venv-dev/bin/python
export PYTHONPATH=$PWD/src:$PWD/tests
# The tests start the product hundreds of times, and let it write no bytecode.
"$python" -m compileall -qq -j 0 -x /tests/ src .venv-dev/lib
"$python" -m support.needs "${suites[@]}"

folders=()
for suite in "${suites[@]}"; do
    if [ "$suite" = lint ]; then
        "$python" -m ruff check .
        "$python" -m ruff format --check .
        "$python" -m mypy
        "$python" -c 'from importlinter.cli import lint_imports_command as check; check()'
        git ls-files -z -co --exclude-standard '*.sh' .ci/run | xargs -0 shellcheck -x
    elif [ "$suite" = prepare ]; then
        "$python" -m support.prepare
    else
        folders+=("tests/$suite")
    fi
done
[ ${#folders[@]} -gt 0 ] || exit 0

# Only root can give each worker a machine of its own.
unshare --mount --pid --fork true 2>/dev/null || exec "$python" -m pytest "${folders[@]}" "$@"

TEST_SCRATCH=$(mktemp -d)
export TEST_SCRATCH TEST_PYTHON=$python
trap 'rm -rf "$TEST_SCRATCH"' EXIT
workers=(--tx "${TEST_WORKERS:-5}*popen//python=tests/support/own_machine.sh" --dist loadgroup --no-loadscope-reorder)
together=0 alone=0
"$python" -m pytest "${folders[@]}" --pass together "${workers[@]}" --basetemp "$TEST_SCRATCH/tests" "$@" || together=$?
[ "$together" != 2 ] || exit 2
"$python" -m pytest "${folders[@]}" --pass alone "$@" || alone=$?
# Status 5 means that a pass had no test.
case $together$alone in 00 | 05 | 50) exit 0 ;; *) exit 1 ;; esac
