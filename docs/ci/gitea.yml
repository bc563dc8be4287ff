name: Review
on: pull_request_target
jobs:
  review:
    runs-on: docker
    container: rust:1.95
    steps:
      - name: Install implement
        env:
          IMPLEMENT_GIT: ${{ vars.IMPLEMENT_GIT }}
          IMPLEMENT_REV: ${{ vars.IMPLEMENT_REV }}
        run: cargo install --locked --git "$IMPLEMENT_GIT" --rev "$IMPLEMENT_REV" implement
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
