name: Review
on:
  pull_request_target:
    types: [opened, reopened, synchronize, edited, labeled]
# A new target ends the review for the old one. Any other edit waits apart, so that it displaces no review.
concurrency:
  group: review-${{ github.event.pull_request.number }}-${{ github.event.action == 'edited' && !github.event.changes.base }}
  cancel-in-progress: ${{ github.event.changes.base != null }}
jobs:
  review:
    runs-on: ubuntu-latest
    permissions: { contents: write, pull-requests: write, statuses: write }
    steps:
      - uses: OWNER/implement/.github/actions/review@REV
        with:
          openrouter-api-key: ${{ secrets.OPENROUTER_API_KEY }}
