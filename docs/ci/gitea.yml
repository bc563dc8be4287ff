name: Review
on:
  pull_request_target:
    types: [opened, reopened, synchronize, edited]
jobs:
  review:
    runs-on: docker
    container: rust:1.95
    env:
      HEAD_SHA: ${{ github.event.pull_request.head.sha }}
    steps:
      # A step and not a condition on the job, because a skipped job counts as a passed check.
      - name: Repeat the verdict after an edit of the text
        id: repeat
        if: github.event.action == 'edited' && !github.event.changes.ref
        env:
          GITEA_TOKEN: ${{ secrets.REVIEW_TOKEN }}
        run: |
          command -v jq > /dev/null || { apt-get update -qq && apt-get install -y -qq jq; }
          state=$(echo "Authorization: token $GITEA_TOKEN" |
            curl --silent --show-error --fail --retry 3 --header @- "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/commits/$HEAD_SHA/status?limit=50" |
            jq -r '.statuses[]? | select(.context == "implement") | .status')
          echo "An edit of the text starts no review. The status 'implement' is ${state:-missing}."
          [ "$state" = success ]
      # Before the build, since the commit may have a success from another target.
      - name: Set the status to pending
        if: steps.repeat.outcome == 'skipped'
        env:
          GITEA_TOKEN: ${{ secrets.REVIEW_TOKEN }}
        run: |
          echo "Authorization: token $GITEA_TOKEN" |
            curl --silent --show-error --fail --retry 3 --header @- --header 'Content-Type: application/json' --output /dev/null \
              --data '{"state": "pending", "context": "implement", "description": "Waiting for a review."}' \
              "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/statuses/$HEAD_SHA"
      - name: Install implement
        if: steps.repeat.outcome == 'skipped'
        env:
          IMPLEMENT_GIT: ${{ vars.IMPLEMENT_GIT }}
          IMPLEMENT_REV: ${{ vars.IMPLEMENT_REV }}
        run: cargo install --locked --git "$IMPLEMENT_GIT" --rev "$IMPLEMENT_REV" implement
      - name: Review and publish
        if: steps.repeat.outcome == 'skipped'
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
