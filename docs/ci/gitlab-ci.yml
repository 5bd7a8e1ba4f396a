# Copy to .gitlab-ci.yml, and set the CI/CD variable DEFLAKE_REPOSITORY to the git URL that you
# install deflake from.
stages: [build, test, report]

deflake:
  stage: build
  image: rust:1-bookworm
  cache:
    key: deflake-binary
    paths: [tmp/deflake]
  script:
    - apt-get update && apt-get install -y libclang-dev
    - cargo install --locked --git "$DEFLAKE_REPOSITORY" --root tmp/deflake deflake
  artifacts:
    paths: [tmp/deflake/bin/deflake]

test:
  stage: test
  image: ruby:3.4-bookworm
  parallel: 3
  script:
    - install tmp/deflake/bin/deflake /usr/local/bin
    - bundle install
    - deflake ci --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --junit "results/$CI_NODE_INDEX.xml"
  after_script:
    - deflake export > "results/$CI_NODE_INDEX.jsonl"
  artifacts:
    when: always
    paths: [results]
    reports:
      junit: results/*.xml

history:
  stage: report
  image: ruby:3.4-bookworm
  when: always
  # One at a time, so that no pipeline overwrites another's history.
  resource_group: deflake-history
  cache:
    key: deflake-history
    paths: [.deflake]
  script:
    - install tmp/deflake/bin/deflake /usr/local/bin
    - deflake import results/*.jsonl
    - deflake report --since 30d
    - deflake report --format html > flaky.html
  artifacts:
    expose_as: Flaky tests
    paths: [flaky.html]
