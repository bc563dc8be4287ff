name: CI
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}
jobs:
  part:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        part: [lint, test, contract, clients, forges, workflows, corpus]
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup override set 1.95
      # Clippy keeps other files than a build does. The other parts share the cache that `test` saves.
      - uses: Swatinem/rust-cache@v2
        with:
          shared-key: ${{ matrix.part == 'lint' && 'lint' || 'build' }}
          save-if: ${{ matrix.part == 'lint' || matrix.part == 'test' }}
      # .ci/run installs Gitea and the linters with it.
      - uses: mamba-org/setup-micromamba@v2
      # Bubblewrap needs user namespaces.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run ${{ matrix.part }}
  # The one status for branch protection to require.
  test:
    needs: part
    if: always()
    runs-on: ubuntu-latest
    steps:
      - run: test "$RESULT" = success
        env:
          RESULT: ${{ needs.part.result }}
