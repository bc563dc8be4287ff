name: Verify
on:
  pull_request_target:
    types: [opened, reopened, synchronize, edited]
    # A result belongs to a commit, so one job serves one target. For another, copy this file and rename the job.
    branches: [main]
jobs:
  verify:
    name: verify into main
    runs-on: docker
    container: rust:1.95
    steps:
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
      - name: Verify a shared pass
        env:
          TOKEN: ${{ github.token }}
          TARGET: ${{ github.event.pull_request.base.ref }}
          HEAD_SHA: ${{ github.event.pull_request.head.sha }}
        run: |
          git init --quiet
          git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
          git config "http.$GITHUB_SERVER_URL/.extraHeader" "Authorization: Basic $(printf 'job:%s' "$TOKEN" | base64 -w 0)"
          git fetch --quiet --no-tags origin "+refs/heads/$TARGET:refs/remotes/origin/$TARGET" "$HEAD_SHA"
          implement verify --shared --no-checks --base "refs/remotes/origin/$TARGET" "$HEAD_SHA"
