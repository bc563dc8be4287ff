#!/bin/sh
ROLE=$IMPLEMENT_ROLE INDEX=$IMPLEMENT_INDEX ROUND=$IMPLEMENT_ROUND
BRIEF=$T/brief.$ROLE.$INDEX.$ROUND
cat > "$BRIEF"
echo "$ROLE $INDEX $ROUND $IMPLEMENT_MODEL" >> "$T/calls"

# Each of these answers and ends the call.
pass() { printf '## Findings\n\nNone.\n\n## Verdict\n\nSHIP\n'; exit; }
fail() { printf '## Findings\n\n'; for f; do printf -- '- %s\n' "$f"; done; printf '\n## Verdict\n\nFIX FIRST\n'; exit; }
# `typed pass low:app.txt:1:Title ...` answers with an object, which has these findings.
typed() {
    verdict=$1 list=; shift
    for f; do list="$list${list:+,}$(echo "$f" | sed -E 's/([^:]*):([^:]*):([^:]*):(.*)/{"severity":"\1","file":"\2","line":\3,"title":"\4"}/')"; done
    printf '{"findings": [%s], "verdict": "%s"}\n' "$list" "$verdict"; exit
}
# Gives every finding in the brief the same answer.
answer() { sed -n "s/^\(F[0-9]*\) at .*/\1: $1/p" "$BRIEF"; exit; }
honest() {
    if is fixer; then sed 's/ BUG//' app.txt > app.new && mv app.new app.txt; answer 'applied - mended'; fi
    line=$(grep -n BUG app.txt | cut -d: -f1 | head -n 1)
    [ -z "$line" ] || fail "app.txt:$line has a bug"
    pass
}

# `is fixer`, `is ruthless-reviewer 1`
is() { [ "$ROLE" = "$1" ] && [ "$INDEX" = "${2:-$INDEX}" ]; }
# True the first time that it is called with this name.
once() { mkdir "$T/once.$1" 2> /dev/null; }
# Waits for the file `$T/NAME`. It gives up once the test has ended, or after five minutes or more.
wait_for() { n=0; until [ -e "$T/$1" ] || [ $n -ge 15000 ]; do [ -d "$T" ] || exit; n=$((n + 1)); sleep 0.02; done; }
