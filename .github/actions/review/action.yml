name: implement
description: Has a pull request reviewed by a set of models, or verifies a pass that was shared from a laptop.
inputs:
  mode:
    description: "`review` calls the models and publishes. `verify` calls none, and checks a shared pass."
    default: review
  openrouter-api-key:
    description: The key for the reviewers. Only `review` needs it.
  args:
    description: Further flags for `implement --pr`, or for `implement verify --shared`.
  label:
    description: The label with which a maintainer starts the review of a fork.
    default: review
  sha256:
    description: The checksum that the release's archive must have. By default, it is the one that is published beside it.
  token:
    description: The forge's token.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    # Before all else, since the commit may have a success from another target. A new target is an edit, with
    # `changes.base` on GitHub and `changes.ref` on Gitea.
    - name: Set the status to pending
      if: >-
        inputs.mode != 'verify' &&
        (github.event.action == 'opened' || github.event.action == 'reopened' || github.event.action == 'synchronize' ||
        github.event.changes.base || github.event.changes.ref)
      shell: bash
      env:
        TOKEN: ${{ inputs.token }}
        HEAD_SHA: ${{ github.event.pull_request.head.sha }}
      run: |
        echo "Authorization: token $TOKEN" |
          curl --silent --show-error --fail --retry 3 --header @- --header 'Content-Type: application/json' --output /dev/null \
            --data '{"state": "pending", "context": "implement", "description": "Waiting for a review."}' \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/statuses/$HEAD_SHA"
    # The change is fetched and never checked out, so none of its code runs.
    - uses: actions/checkout@v5
      with:
        ref: ${{ github.event.pull_request.base.ref || github.event.merge_group.base_ref || github.event.repository.default_branch }}
        fetch-depth: 0
        token: ${{ inputs.token }}
        persist-credentials: ${{ inputs.mode == 'verify' }}
    - name: Install
      shell: bash
      env:
        RELEASES: https://github.com/${{ github.action_repository }}/releases
        REV: ${{ github.action_ref }}
        SHA256: ${{ inputs.sha256 }}
      run: |
        cd "$RUNNER_TEMP"
        if [[ $REV == v[0-9]* ]]; then
          archive=implement-$(uname -m)-unknown-linux-musl.tar.xz
          curl --silent --show-error --fail --location --retry 3 --remote-name-all "$RELEASES/download/$REV/$archive"{,.sha256}
          echo "${SHA256:-$(head -c 64 "$archive.sha256")}  $archive" | sha256sum --check
          mkdir -p implement/bin
          tar -xf "$archive" -C implement/bin --strip-components 1
        else
          # Outside the checkout and with a named toolchain, since rustup would obey the project's own. No secret reaches the build.
          env -i HOME="$HOME" PATH="$PATH" rustup run --install 1.95 \
            cargo install --locked --path "$GITHUB_ACTION_PATH/../../.." --root "$RUNNER_TEMP/implement"
        fi
        echo "$RUNNER_TEMP/implement/bin" >> "$GITHUB_PATH"
    # A fork is paid for only when a maintainer adds the label, and a comment never pays. This is no condition on the
    # job, because a skipped job counts as a passed check.
    - name: Review and publish
      if: inputs.mode != 'verify' && !github.event.merge_group
      shell: bash
      env:
        OPENROUTER_API_KEY: ${{ inputs.openrouter-api-key }}
        GITHUB_TOKEN: ${{ inputs.token }}
        GITEA_TOKEN: ${{ inputs.token }}
        ARGS: ${{ inputs.args }}
        MAY_PAY: ${{ github.event.pull_request.head.repo.full_name == github.repository || github.event.label.name == inputs.label }}
      run: |
        read -ra flags <<< "$ARGS"
        [ "$MAY_PAY" = true ] || flags+=(--reuse-only)
        code=0
        implement "${flags[@]}" --pr || code=$?
        # A refusal leaves no run to publish.
        [ $code = 2 ] || implement publish
        exit $code
    - name: Answer the merge queue
      if: inputs.mode != 'verify' && github.event.merge_group
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
      run: implement publish
    - name: Verify a shared pass
      if: inputs.mode == 'verify'
      shell: bash
      env:
        HEAD_SHA: ${{ github.event.pull_request.head.sha }}
        ARGS: ${{ inputs.args }}
      run: |
        read -ra flags <<< "$ARGS"
        git fetch --quiet --no-tags origin "$HEAD_SHA"
        implement verify --shared --base HEAD "${flags[@]}" "$HEAD_SHA"
