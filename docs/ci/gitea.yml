name: Review
on:
  pull_request_target:
    types: [opened, reopened, synchronize, edited]
  issue_comment:
    types: [created]
  pull_request_review_comment:
jobs:
  review:
    # Gitea puts the event in a check's name, so a comment's job never stands in for the required one.
    if: github.event_name != 'issue_comment' || (github.event.issue.pull_request && startsWith(github.event.comment.body, '/implement'))
    runs-on: docker
    container: rust:1.95
    env:
      HEAD_SHA: ${{ github.event.pull_request.head.sha }}
    steps:
      # Before all else, since the commit may have a success from another target.
      - name: Set the status to pending
        if: github.event_name == 'pull_request_target' && (github.event.action != 'edited' || github.event.changes.ref)
        env:
          GITEA_TOKEN: ${{ secrets.REVIEW_TOKEN }}
        run: |
          echo "Authorization: token $GITEA_TOKEN" |
            curl --silent --show-error --fail --retry 3 --header @- --header 'Content-Type: application/json' --output /dev/null \
              --data '{"state": "pending", "context": "implement", "description": "Waiting for a review."}' \
              "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/statuses/$HEAD_SHA"
      - name: Install implement
        env:
          IMPLEMENT_GIT: ${{ vars.IMPLEMENT_GIT }}
          IMPLEMENT_REV: ${{ vars.IMPLEMENT_REV }}
          IMPLEMENT_SHA256: ${{ vars.IMPLEMENT_SHA256 }}
        run: |
          cd "$(mktemp -d)"
          case $IMPLEMENT_REV in
            v[0-9]*)
              archive=implement-$(uname -m)-unknown-linux-musl.tar.xz
              release=${IMPLEMENT_GIT%.git}/releases/download/$IMPLEMENT_REV
              curl --silent --show-error --fail --location --retry 3 --remote-name-all "$release/$archive" "$release/$archive.sha256"
              echo "${IMPLEMENT_SHA256:-$(head -c 64 "$archive.sha256")}  $archive" | sha256sum --check
              tar -xf "$archive" --strip-components 1
              mv implement "$CARGO_HOME/bin"
              ;;
            *) cargo install --locked --git "$IMPLEMENT_GIT" --rev "$IMPLEMENT_REV" implement ;;
          esac
      - name: Review and publish
        env:
          OPENROUTER_API_KEY: ${{ secrets.OPENROUTER_API_KEY }}
          GITEA_TOKEN: ${{ secrets.REVIEW_TOKEN }}
        run: |
          git init --quiet
          git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
          code=0
          implement --budget-usd 5 --pr || code=$?
          [ $code = 2 ] || implement publish
          exit $code
