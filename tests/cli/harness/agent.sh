#!/bin/sh
# The start of the stub agent; each test's own code follows it. The suite runs it thousands of times, so the common
# answers start no process.
ROLE=$IMPLEMENT_ROLE INDEX=$IMPLEMENT_INDEX ROUND=$IMPLEMENT_ROUND
BRIEF=$T/brief.$ROLE.$INDEX.$ROUND
# Where it stands in for a claude with the `run` tool, the brief is one line and stdin stays open.
case $* in
    *--input-format*) head -n 1 > "$BRIEF" ;;
    *) cat > "$BRIEF" ;;
esac
echo "$ROLE $INDEX $ROUND $IMPLEMENT_MODEL" >> "$T/calls"

# `is fixer`, `is ruthless-reviewer 1`
is() { [ "$ROLE" = "$1" ] && [ "$INDEX" = "${2:-$INDEX}" ]; }

# True the first time that it is called with this name.
once() { mkdir "$T/once.$1" 2> /dev/null; }

# Waits for the file `$T/NAME`. It gives up once the test has ended, or after five minutes or more.
wait_for() {
    polls=0
    until [ -e "$T/$1" ] || [ $polls -ge 6000 ]; do
        [ -d "$T" ] || exit
        polls=$((polls + 1))
        sleep 0.05
    done
}

# After this, `pass`, `fail` and `honest` answer in prose, not in JSON.
in_prose() { PROSE=1; }

# Each function from here on answers and ends the call.

pass() {
    [ -n "$PROSE" ] || typed pass
    printf '## Findings\n\nNone.\n\n## Verdict\n\nSHIP\n'
    exit
}

# `fail 'app.txt:3 has a bug' 'The design is wrong.'` has a medium finding on that line, and one on no line.
fail() {
    if [ -n "$PROSE" ]; then
        printf '## Findings\n\n'
        for finding; do printf -- '- %s\n' "$finding"; done
        printf '\n## Verdict\n\nFIX FIRST\n'
        exit
    fi
    for finding; do
        shift
        place=${finding%% *}
        case $place in
            *:*[!0-9]* | "$finding") set -- "$@" "medium:::$finding" ;;
            *:[0-9]*) set -- "$@" "medium:$place:${finding#* }" ;;
            *) set -- "$@" "medium:::$finding" ;;
        esac
    done
    typed fail "$@"
}

# `typed VERDICT SEVERITY:FILE:LINE:TITLE...` answers with an object. FILE and LINE may be empty.
typed() {
    verdict=$1 findings=
    shift
    for finding; do
        severity=${finding%%:*} finding=${finding#*:}
        file=${finding%%:*} finding=${finding#*:}
        line=${finding%%:*} title=${finding#*:}
        case $title in *[\"\\]*) title=$(printf %s "$title" | sed 's/["\\]/\\&/g') ;; esac
        place=${file:+\"file\":\"$file\",\"line\":$line,}
        findings="$findings${findings:+,}{\"severity\":\"$severity\",$place\"title\":\"$title\"}"
    done
    # With the role in it, a reviewer's answer is no quotation of a draft that the stub wrote as a doer.
    printf '{"analysis": "As %s.", "findings": [%s], "verdict": "%s"}\n' "$ROLE" "$findings" "$verdict"
    exit
}

# As a fixer or a judge, gives every finding in the brief the same answer.
answer() {
    sed -n "s/^\(F[0-9]*\) at .*/\1: $1/p" "$BRIEF"
    exit
}

# As a reviewer, fails the first line of app.txt that has BUG in it. As a fixer, takes that word out.
honest() {
    if is fixer; then
        sed 's/ BUG//' app.txt > app.new && mv app.new app.txt
        answer 'applied - mended'
    fi
    [ -f app.txt ] || pass
    number=0
    while IFS= read -r text || [ -n "$text" ]; do
        number=$((number + 1))
        case $text in *BUG*) fail "app.txt:$number has a bug" ;; esac
    done < app.txt
    pass
}
