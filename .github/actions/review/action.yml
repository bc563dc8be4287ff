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
  token:
    description: The forge's token.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    # These are steps and not conditions on the job, because a skipped job counts as a passed check.
    # A new target is an edit too, with `changes.base` on GitHub and `changes.ref` on Gitea.
    - name: Repeat the verdict after an edit of the text
      id: repeat
      if: inputs.mode != 'verify' && github.event.action == 'edited' && !github.event.changes.base && !github.event.changes.ref
      shell: bash
      env:
        TOKEN: ${{ inputs.token }}
        HEAD_SHA: ${{ github.event.pull_request.head.sha }}
      run: |
        state=$(echo "Authorization: token $TOKEN" |
          curl --silent --show-error --fail --retry 3 --header @- "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/commits/$HEAD_SHA/status?per_page=100" |
          jq -r '.statuses[]? | select(.context == "implement") | .state // .status')
        echo "An edit of the text starts no review. The status 'implement' is ${state:-missing}."
        [ "$state" = success ]
    # Before all else, since the commit may have a success from another target. Some other label on a fork changes nothing.
    - name: Set the status to pending
      if: >-
        inputs.mode != 'verify' && steps.repeat.outcome == 'skipped' &&
        (github.event.action != 'labeled' || github.event.label.name == inputs.label || github.event.pull_request.head.repo.full_name == github.repository)
      shell: bash
      env:
        TOKEN: ${{ inputs.token }}
        HEAD_SHA: ${{ github.event.pull_request.head.sha }}
      run: |
        echo "Authorization: token $TOKEN" |
          curl --silent --show-error --fail --retry 3 --header @- --header 'Content-Type: application/json' --output /dev/null \
            --data '{"state": "pending", "context": "implement", "description": "Waiting for a review."}' \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/statuses/$HEAD_SHA"
    - name: Require the label on a fork
      if: inputs.mode != 'verify' && steps.repeat.outcome == 'skipped' && github.event.pull_request.head.repo.full_name != github.repository
      shell: bash
      env:
        ADDED: ${{ github.event.label.name }}
        LABEL: ${{ inputs.label }}
      run: |
        if [ "$ADDED" != "$LABEL" ]; then
          echo "A maintainer starts the review of a fork by adding the label '$LABEL'."
          exit 1
        fi
    # The change is fetched and never checked out, so none of its code runs.
    - uses: actions/checkout@v5
      if: steps.repeat.outcome == 'skipped'
      with:
        ref: ${{ github.event.pull_request.base.ref }}
        fetch-depth: 0
        token: ${{ inputs.token }}
        persist-credentials: ${{ inputs.mode == 'verify' }}
    - id: source
      if: steps.repeat.outcome == 'skipped'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH/../../.."
        echo "hash=$(find Cargo.* internal commands -type f | sort | xargs git hash-object | git hash-object --stdin)" >> "$GITHUB_OUTPUT"
    - id: cache
      if: steps.repeat.outcome == 'skipped'
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/implement
        key: implement-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    # Outside the checkout and with a named toolchain, since rustup would obey the project's own. No secret reaches the build.
    - name: Build
      if: steps.repeat.outcome == 'skipped' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        cd "$RUNNER_TEMP"
        env -i HOME="$HOME" PATH="$PATH" rustup run --install 1.95 \
          cargo install --locked --path "$GITHUB_ACTION_PATH/../../.." --root "$RUNNER_TEMP/implement"
    - if: steps.repeat.outcome == 'skipped'
      shell: bash
      run: echo "$RUNNER_TEMP/implement/bin" >> "$GITHUB_PATH"
    - name: Review and publish
      if: inputs.mode != 'verify' && steps.repeat.outcome == 'skipped'
      shell: bash
      env:
        OPENROUTER_API_KEY: ${{ inputs.openrouter-api-key }}
        GITHUB_TOKEN: ${{ inputs.token }}
        GITEA_TOKEN: ${{ inputs.token }}
        ARGS: ${{ inputs.args }}
      run: |
        read -ra flags <<< "$ARGS"
        code=0
        implement "${flags[@]}" --pr || code=$?
        # A refusal leaves no run to publish.
        [ $code = 2 ] || implement publish
        exit $code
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
