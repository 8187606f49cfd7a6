# shellcheck shell=sh
# Take a machine's lock, as lock.py does for a run that starts there: lock.sh FILE HOLDER KEEPER_PID.
# It prints `held` and keeps the lock while the keeper lives, or else prints who has it.
lock=$1
draft=$(mktemp "$lock.XXXXXX") && chmod 666 "$draft" && printf %s "$2" >"$draft" || exit
exec 8<"$draft"
flock 8
# A link is made whole or not at all, and never through somebody's symbolic link.
until ln -T "$draft" "$lock" 2>/dev/null; do
    if [ -f "$lock" ] && [ ! -L "$lock" ]; then
        # Nobody holds it. Another run may have replaced it meanwhile.
        # shellcheck disable=SC2094,SC3013
        { flock -n 9 && { [ ! "$lock" -ef /proc/self/fd/9 ] || rm -f "$lock"; }; } 9<"$lock" && continue
        echo "taken $(head -c 500 "$lock")"
    elif rm -f "$lock"; then
        continue
    fi
    rm -f "$draft"
    exit
done
rm -f "$draft"
echo held
while [ -e "/proc/$3" ]; do sleep 3 8<&-; done
