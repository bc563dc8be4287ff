#!/bin/sh
# Runs the real loop on a scratch repository. The reviewers and the fixer are the small script
# beside this one, not models, so it needs no key and costs nothing. Its tests need python3, and its
# proof needs bubblewrap.
#
# Set IMPLEMENT to use a binary that is already built.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
if [ -z "${IMPLEMENT:-}" ]; then
    cargo build --locked --manifest-path "$here/../../Cargo.toml"
    IMPLEMENT=${CARGO_TARGET_DIR:-$here/../../target}/debug/implement
fi
IMPLEMENT=$(command -v "$IMPLEMENT")
IMPLEMENT=$(cd "$(dirname "$IMPLEMENT")" && pwd)/$(basename "$IMPLEMENT")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export XDG_CONFIG_HOME="$scratch/config" XDG_STATE_HOME="$scratch/state"
export GIT_CONFIG_GLOBAL=/dev/null TOUR_AGENT="$here/agent.sh"
mkdir -p "$XDG_CONFIG_HOME/abcd" "$scratch/shop"
cat > "$XDG_CONFIG_HOME/abcd/config.toml" <<'END'
[models.classes]
middle = "script/careful"
below = "script/hasty"

[providers.script]
runner = "command"
command = ["sh", "-c", 'exec sh "$TOUR_AGENT"']
END

cd "$scratch/shop"
git init --quiet --initial-branch main
git config user.name 'The tour'
git config user.email tour@example.com
cat > prices.py <<'END'
def total(prices):
    return sum(prices)
END
cat > test_prices.py <<'END'
import unittest

import prices


class Prices(unittest.TestCase):
    def test_total(self):
        self.assertEqual(prices.total([250, 100]), 350)
END
mkdir .abcd
printf '[review]\nchecks = ["python3 -B -m unittest"]\n' > .abcd/config.toml
git add .
git commit --quiet --message 'Add up prices'
git checkout --quiet -b average
cat >> prices.py <<'END'


def average(prices):
    return total(prices) / len(prices)
END
git commit --quiet --all --message 'Show the average price'
echo 'Show the average price of a basket. An empty basket averages 0.' > ../ticket.md

# show CODE COMMAND: runs a command, which must end with that exit code.
show() {
    printf '\n$ %s\n' "$2"
    code=0
    eval "$2" || code=$?
    [ "$code" = "$1" ]
}
implement() { "$IMPLEMENT" --quiet "$@"; }
export GIT_PAGER=cat

echo 'The reviewers and the fixer in this tour are scripts, not models. The rest is real.'
show 0 'git diff main'
show 1 'implement --context ../ticket.md --trust-checks'
show 0 'implement show F1 --proof'
show 0 "implement answer F3 'No, prices come from our own catalogue.'"
show 0 "implement dismiss F2 --reason 'Prices are whole cents.'"
show 4 "implement fix F1 --note 'Return 0, as the ticket says.' --no-land"
show 0 'implement diff'
show 0 'implement land'
show 0 'implement show F1'

{ echo '"""What a basket costs."""'; echo; cat prices.py; } > ../prices.py
mv ../prices.py prices.py
show 0 "git commit --quiet --all --message 'Say what the module is for'"
show 0 'implement'
show 0 'implement verify'
