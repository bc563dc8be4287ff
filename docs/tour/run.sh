#!/bin/sh
# Plays a guide in the shop of `shop.sh`: each of its commands, with all that it prints.
# Usage: run.sh [alone | agent | team | designs]
set -eu
here=$(cd "$(dirname "$0")" && pwd)
guide=$here/../guides/${1:-alone}.md
if [ ! -f "$guide" ]; then
    echo 'error: name one of the guides alone, agent, team and designs' >&2
    exit 2
fi

# The commands come in on a descriptor of their own, so that none of them can read the next.
sed -n 's/^\$ //p' "$guide" | "$here/shop.sh" bash -c '
    while IFS= read -r command <&3; do
        printf "\n\$ %s\n" "$command"
        eval "$command" 2>&1 || echo "(exit code $?)"
    done' 3<&0 < /dev/null
