# Runs every scenario on a candidate wheel, and blocks on any failure that reports/baseline does not have.
# After a release, commit this run's reports/candidate/results.json as the new baseline.
name: Release gate

on:
  workflow_dispatch:
    inputs:
      candidate:
        description: The candidate, as a requirement, a wheel's URL or a source directory
        required: true

permissions:
  contents: read

env:
  HARNESS: . # In your own project: a wheel of crash-harness, or git+URL@COMMIT.
  REPEAT: 20

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    env:
      CANDIDATE: ${{ inputs.candidate }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install "$HARNESS"
      - run: crash-harness doctor
      - run: python -m pip wheel --no-deps --wheel-dir candidate "$CANDIDATE"
      # The pattern is the column's name, which so stays the same from release to release.
      - run: crash-harness run -n auto --repeat "$REPEAT" --with "candidate/*.whl" --out reports/candidate
        continue-on-error: true
      - run: crash-harness gate reports/candidate --baseline reports/baseline --require linux-x86_64
      - if: always()
        run: |
          crash-harness report reports/candidate --baseline reports/baseline --out reports/gate || true
          cat reports/gate/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: crash-report
          path: reports
