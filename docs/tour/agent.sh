#!/bin/sh
# Stands in for every model of the shop. Like any `command` runner, it gets a prompt on stdin, works in
# implement's checkout and prints its answer.
prompt=$(cat)
told() { printf '%s\n' "$prompt" | grep -q "$1"; }
line() { grep -n "$1" prices.py | head -n 1 | cut -d: -f1; }
# finding LINE SEVERITY TITLE SCENARIO [PROOF]
finding() {
    printf '{"file": "prices.py", "line": %s, "severity": "%s", "title": "%s", "scenario": "%s", "proof": %s}' \
        "$1" "$2" "$3" "$4" "${5:-null}"
}
answer() { printf '{"findings": [%s], "verdict": "%s"}\n' "${2:-}" "$1"; }

review_prices() {
    bug=$(line 'return round(.*len(prices))$')
    if [ -z "$bug" ] || grep -q 'if not prices' prices.py; then
        answer pass
    elif [ "$IMPLEMENT_CLASS" = below ]; then
        answer fail "$(finding "$(line 'return sum')" medium 'Prices as floats lose cents' 'Use Decimal.')"
    else
        proof='{"script": "python3 -c '\''import prices; print(prices.average([]))'\''", "expect": "ZeroDivisionError"}'
        answer fail "$(finding "$bug" high 'An empty basket now divides by zero' 'The check for an empty list was dropped.' "$proof")"
    fi
}

case ${IMPLEMENT_STEP:-$IMPLEMENT_ROLE} in
ruthless-reviewer) review_prices ;;
fixer)
    fixed=$(awk '/return round/ { print "    if not prices:"; print "        return 0" } 1' prices.py)
    printf '%s\n' "$fixed" > prices.py
    printf '%s\n' "$prompt" | sed -n 's/^\(F[0-9]*\) at .*/\1: applied - an empty basket averages 0 again/p'
    ;;
write) printf '# Coupons\n\nA coupon takes a fixed number of cents off the total.\n' ;;
redraft) printf '# Coupons\n\nA coupon takes a fixed number of cents off the total, which never falls below 0.\n' ;;
vote)
    if told 'never falls below 0' || [ "$IMPLEMENT_CLASS" = below ]; then
        answer pass
    else
        answer fail '{"severity": "high", "title": "A large coupon makes the total negative"}'
    fi
    ;;
score) echo '{"completeness": 8, "accuracy": 9, "balance": 7, "actionability": 8}' ;;
improve | challenge | freeze) echo 'Should a shop store its prices as whole cents, or as decimals?' ;;
answer | critique | revise | merge | arbitrate) echo 'Store whole cents, and round only when you show a price.' ;;
*) answer pass ;;
esac
