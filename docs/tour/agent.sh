#!/bin/sh
# Stands in for every model of the tour. Like any `command` runner, it gets a brief on stdin, works
# in implement's checkout and prints its return.
brief=$(cat)
told() { printf '%s\n' "$brief" | grep -q "$1"; }
line() { grep -n "$1" prices.py | head -n 1 | cut -d: -f1; }
# finding LINE SEVERITY TITLE SCENARIO [PROOF]
finding() {
    printf '{"file": "prices.py", "line": %s, "severity": "%s", "title": "%s", "scenario": "%s", "proof": %s}' \
        "$1" "$2" "$3" "$4" "${5:-null}"
}
answer() { printf '{"findings": [%s], "verdict": "%s"}\n' "$2" "$1"; }

case $IMPLEMENT_ROLE/$IMPLEMENT_CLASS in
fixer/*)
    mended=$(sed 's|/ len(prices)$|& if prices else 0|' prices.py)
    printf '%s\n' "$mended" > prices.py
    printf '%s\n' "$brief" | sed -n 's/^\(F[0-9]*\) at .*/\1: applied - an empty basket now averages 0/p'
    ;;
ruthless-reviewer/middle)
    bug=$(line '/ len(prices)$')
    if [ -n "$bug" ] && told 'empty basket averages 0'; then
        script="python3 -c 'import prices; assert prices.average([]) == 0'"
        proof=$(printf '{"script": "%s", "expect": "ZeroDivisionError"}' "$script")
        answer fail "$(finding "$bug" high 'An empty basket divides by zero' 'The ticket asks for 0.' "$proof")"
    else
        answer pass
    fi
    ;;
ruthless-reviewer/below)
    answer fail "$(finding "$(line 'def average')" medium 'Prices as floats lose cents' 'Use Decimal.')"
    ;;
security-reviewer/middle)
    if told '=> answered'; then
        answer pass
    else
        answer needs_input "$(finding "$(line 'def average')" medium 'Can a customer set a price?' 'No caller is shown.')"
    fi
    ;;
*) answer pass ;;
esac
