# Without these rules, your other jobs stay in a pipeline of their own that no merge waits for.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS
      when: never
    - when: always

review:
  image: rust:1.95
  resource_group: review-$CI_MERGE_REQUEST_IID
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    # Outside the checkout, whose own files would choose the toolchain and set up the build.
    - (cd / && env -u OPENROUTER_API_KEY -u GITLAB_TOKEN cargo install --locked --git "$IMPLEMENT_GIT" --rev "$IMPLEMENT_REV" implement)
    - code=0; implement --budget-usd 5 --pr || code=$?
    - if [ $code != 2 ]; then implement publish; fi
    - exit $code
