# Copy to .github/workflows/tests.yml, and set the repository variable DEFLAKE_REPOSITORY to
# the git URL that you install deflake from.
name: Tests
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  deflake:
    runs-on: ubuntu-latest
    env:
      SOURCE: ${{ vars.DEFLAKE_REPOSITORY }}
    steps:
      - id: source
        run: echo "commit=$(git ls-remote "$SOURCE" HEAD | cut -f1)" >> "$GITHUB_OUTPUT"
      - id: cache
        uses: actions/cache@v4
        with:
          path: tool
          key: deflake-binary-${{ steps.source.outputs.commit }}
      - if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$SOURCE" --root tool deflake
      - uses: actions/upload-artifact@v4
        with:
          name: deflake
          path: tool/bin/deflake
          overwrite: true

  test:
    needs: deflake
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    env:
      SHARD: ${{ matrix.shard }}
      SHARDS: 3
    steps:
      - uses: actions/checkout@v4
      - uses: ruby/setup-ruby@v1
        with:
          bundler-cache: true
      - uses: actions/download-artifact@v4
        with:
          name: deflake
      - run: sudo install deflake /usr/local/bin && rm deflake
      - run: deflake ci --shard "$SHARD/$SHARDS" --junit "results/$SHARD.xml"
      - if: ${{ !cancelled() }}
        run: deflake export > "results/$SHARD.jsonl"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: results-${{ matrix.shard }}-${{ github.run_attempt }}
          path: results

  history:
    needs: test
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: deflake
      - run: sudo install deflake /usr/local/bin && rm deflake
      # A key that is always new restores the latest history, and saves this one.
      - uses: actions/cache@v4
        with:
          path: .deflake
          key: deflake-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: deflake-history-
      - uses: actions/download-artifact@v4
        with:
          pattern: results-*-${{ github.run_attempt }}
          path: results
          merge-multiple: true
      - run: deflake import results/*.jsonl
      - run: deflake report --format markdown --since 30d >> "$GITHUB_STEP_SUMMARY"
      - run: deflake report --format html > flaky.html
      - uses: actions/upload-artifact@v4
        with:
          name: flaky-tests
          path: flaky.html
          overwrite: true
