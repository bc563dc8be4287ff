# Without these rules, your other jobs stay in a pipeline of their own that no merge waits for.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS && $CI_PIPELINE_SOURCE == "push"
      when: never
    - when: always

review:
  # If your `stages` have no `test`, name one that they have.
  stage: test
  needs: []
  inherit: { default: false }
  image: rust:1.95
  resource_group: review-$CI_MERGE_REQUEST_IID
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    # Outside the checkout, whose own files would choose the toolchain and set up the build.
    - |
      (
        unset OPENROUTER_API_KEY GITLAB_TOKEN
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
      )
    - code=0; implement --budget-usd 5 --pr || code=$?
    - if [ $code != 2 ]; then implement publish; fi
    - exit $code
