name: Review
on:
  pull_request_target:
    types: [opened, reopened, synchronize, edited, labeled]
  issue_comment:
    types: [created]
  pull_request_review_comment:
    types: [created]
  merge_group:
jobs:
  review:
    # A comment's job has another name, so that it never stands in for the required check `review`.
    name: ${{ github.event.comment && 'comment' || 'review' }}
    if: >-
      !github.event.comment ||
      (startsWith(github.event.comment.body, '/implement') && (github.event.pull_request || github.event.issue.pull_request))
    # A new target ends the review for the old one. Comments wait apart, so that they displace no review.
    concurrency:
      group: review-${{ github.event.pull_request.number || github.event.issue.number || github.sha }}-${{ !github.event.comment }}
      cancel-in-progress: ${{ github.event.changes.base != null }}
    runs-on: ubuntu-latest
    permissions: { contents: write, pull-requests: write, statuses: write }
    steps:
      - uses: OWNER/implement/.github/actions/review@REV
        with:
          openrouter-api-key: ${{ secrets.OPENROUTER_API_KEY }}
