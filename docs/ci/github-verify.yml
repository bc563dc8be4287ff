name: Verify
on:
  pull_request_target:
    types: [opened, reopened, synchronize, edited]
jobs:
  verify:
    # A result belongs to a commit. With the target in its name, a pass for one branch does not count for another.
    name: verify into ${{ github.event.pull_request.base.ref }}
    runs-on: ubuntu-latest
    permissions: { contents: read }
    steps:
      - uses: OWNER/implement/.github/actions/review@REV
        with: { mode: verify, args: --no-checks }
