#!/bin/sh
# Opens a shell in a scratch repository, a small shop, in which you can follow the guides. Every model
# there is the script `agent.sh`, so it needs no key and costs nothing. It needs python3 and bubblewrap.
#
# With arguments, it runs them in place of the shell. Set IMPLEMENT to use a binary that is already built.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
if [ -z "${IMPLEMENT:-}" ]; then
    cargo build --locked --manifest-path "$here/../../Cargo.toml"
    IMPLEMENT=${CARGO_TARGET_DIR:-$here/../../target}/debug/implement
fi
IMPLEMENT=$(command -v "$IMPLEMENT")

# The shop has a home directory of its own, so none of your settings or keys is read or changed.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/bin" "$scratch/.config/abcd" "$scratch/.ssh" "$scratch/shop"
ln -s "$(cd "$(dirname "$IMPLEMENT")" && pwd)/$(basename "$IMPLEMENT")" "$scratch/bin/implement"
export HOME="$scratch" PATH="$scratch/bin:$PATH" TOUR_AGENT="$here/agent.sh" GIT_PAGER=cat
unset XDG_CONFIG_HOME XDG_STATE_HOME GIT_CONFIG_GLOBAL OPENROUTER_API_KEY

{
    printf '[models.classes]\ntop = "one/thorough"\nmiddle = "two/careful"\nbelow = "three/hasty"\nsmallest = "four/small"\n'
    for provider in one:openai two:anthropic three:google four:qwen; do
        printf '\n[providers.%s]\nrunner = "command"\nlineage = "%s"\n' "${provider%:*}" "${provider#*:}"
        printf '%s\n' "command = ['sh', '-c', 'exec sh \"\$TOUR_AGENT\"']"
    done
    # A real agent that is installed must not be given a place on a research panel.
    printf '\n[providers.%s]\ncommand = ["not-in-the-shop"]\n' anthropic openai google
} > "$HOME/.config/abcd/config.toml"
git config --global user.name 'The tour'
git config --global user.email tour@example.com
ssh-keygen -q -t ed25519 -N '' -f "$HOME/.ssh/id_ed25519" 2> /dev/null || echo 'Without ssh-keygen, verdicts cannot be signed.'

cd "$scratch/shop"
git init --quiet --initial-branch main
cat > prices.py <<'END'
def total(prices):
    return sum(prices)


def average(prices):
    if not prices:
        return 0
    return total(prices) / len(prices)
END
cat > test_prices.py <<'END'
import unittest

import prices


class Prices(unittest.TestCase):
    def test_average(self):
        self.assertEqual(prices.average([250, 100, 100]), 150)
END
git add .
git commit --quiet --message 'Add up prices'
git clone --quiet --bare . ../origin.git
git remote add origin "$scratch/origin.git"
git fetch --quiet origin
git remote set-head origin main
git branch --quiet --set-upstream-to origin/main

git checkout --quiet -b rounding
cat > prices.py <<'END'
def total(prices):
    return sum(prices)


def average(prices):
    return round(total(prices) / len(prices))
END
git commit --quiet --all --message 'Round the average to whole cents'

echo 'The models in this shop are scripts. Everything else is real.'
if [ $# = 0 ]; then
    echo 'You are on the branch `rounding`. Type `exit` to leave, which deletes the shop.'
    set -- bash --norc
fi
"$@"
