name: Review
on:
  pull_request_target:
    types: [opened, reopened, synchronize, labeled]
concurrency: review-${{ github.event.pull_request.number }}
jobs:
  review:
    runs-on: ubuntu-latest
    permissions: { contents: write, pull-requests: write, statuses: write }
    steps:
      - uses: OWNER/implement/.github/actions/review@REV
        with:
          openrouter-api-key: ${{ secrets.OPENROUTER_API_KEY }}
