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
    # A step and not a condition on the job, because a skipped job counts as a passed check.
    - name: Require the label on a fork
      if: inputs.mode != 'verify' && github.event.pull_request.head.repo.full_name != github.repository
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
      with:
        ref: ${{ github.event.pull_request.base.ref }}
        fetch-depth: 0
        token: ${{ inputs.token }}
        persist-credentials: ${{ inputs.mode == 'verify' }}
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH/../../.."
        echo "hash=$(find Cargo.* internal commands -type f | sort | xargs git hash-object | git hash-object --stdin)" >> "$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/implement
        key: implement-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    # Outside the checkout and with a named toolchain, since rustup would obey the project's own. No secret reaches the build.
    - name: Build
      if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        cd "$RUNNER_TEMP"
        env -i HOME="$HOME" PATH="$PATH" rustup run --install 1.95 \
          cargo install --locked --path "$GITHUB_ACTION_PATH/../../.." --root "$RUNNER_TEMP/implement"
    - shell: bash
      run: echo "$RUNNER_TEMP/implement/bin" >> "$GITHUB_PATH"
    - name: Review and publish
      if: inputs.mode != 'verify'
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
