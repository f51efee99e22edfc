# The project's own tests. You do not need this one in your project.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: | # the last is the default; the examples' old wheels need the first
            3.11
            3.14
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - uses: actions/setup-node@v5
        with:
          node-version: "20"
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y gdb valgrind qemu-user libpng-dev libsqlite3-dev
      - run: make lint
      - run: .venv/bin/crash-harness doctor
      - name: Crash real programs under the Mach watcher, and skip none of them
        if: ${{ !cancelled() && runner.os == 'macOS' }}
        run: |
          .venv/bin/pytest tests/diagnose/mach/test_real_crashes.py --junitxml "$RUNNER_TEMP/mach.xml"
          grep -q ' skipped="0"' "$RUNNER_TEMP/mach.xml"
      # Without CI, a test is skipped if the runner lacks its tool. .ci/run has every tool, and skips nothing for that.
      # The pages are tested in the runner's own Chromium and Firefox, where those and their drivers are on PATH.
      - run: env -u CI make test
        if: ${{ !cancelled() }}
