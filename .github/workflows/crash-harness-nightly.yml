# Runs the crash matrix on several platforms, merges the results into one report, and keeps their history on a branch.
# This file comes with crash-harness. Put your settings in the workflow that calls it, and any steps that your project
# needs in .github/actions/crash-set-up/action.yml, so that you can replace this file when you upgrade.
name: crash-harness nightly (reusable)

on:
  workflow_call:
    inputs:
      harness:
        description: Where pip gets crash-harness, as a wheel's URL, git+URL@COMMIT or a path in the repository
        type: string
        required: true
      python-version:
        description: The Python that runs the harness, and each column that names no other
        type: string
        required: true
      repeat:
        description: The runs of each cell
        type: number
        default: 3
      runners:
        description: A JSON list of runner labels. Change `require` with it
        type: string
        default: '["ubuntu-latest", "ubuntu-24.04-arm", "macos-latest", "macos-15-intel"]'
      require:
        description: The platforms that must have results, with spaces between them
        type: string
        default: linux-x86_64 linux-arm64 macos-arm64 macos-x86_64
      shards:
        description: A JSON list of the numbers from 1 to N, to run N jobs on each runner
        type: string
        default: "[1]"
      cache:
        description: Whether to cache the columns' environments until crash-harness.yaml changes
        type: boolean
        default: false
      history-branch:
        description: The branch that keeps the history, or an empty string for no history
        type: string
        default: crash-history

env:
  HARNESS: ${{ inputs.harness }}

jobs:
  run:
    strategy:
      fail-fast: false
      matrix:
        runner: ${{ fromJSON(inputs.runners) }}
        shard: ${{ fromJSON(inputs.shards) }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    permissions:
      contents: read # This job runs the code under test, so it never gets the token that can push.
    env:
      # A second attempt does not overwrite the results of the first. GitHub may drop them on "Re-run all jobs", though.
      PART: ${{ matrix.runner }}-${{ matrix.shard }}-attempt-${{ github.run_attempt }}
      REPEAT: ${{ inputs.repeat }}
      SHARD: ${{ matrix.shard }}
      SHARDS: ${{ inputs.shards }}
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: recursive
          fetch-depth: 0 # A build may take its version from the tags.
      - uses: ./.github/actions/crash-set-up
        if: hashFiles('.github/actions/crash-set-up/action.y*ml') != ''
      - uses: actions/setup-python@v6
        id: python
        with:
          python-version: ${{ inputs.python-version }}
      - if: inputs.cache
        run: echo "CRASH_HARNESS_CACHE=$RUNNER_TEMP/crash-harness-cache" >> "$GITHUB_ENV"
      - uses: actions/cache@v5
        if: inputs.cache
        with:
          path: |
            ${{ runner.temp }}/crash-harness-cache
            ~/.m2/repository
          key: crash-${{ matrix.runner }}-${{ steps.python.outputs.python-version }}-${{ hashFiles('crash-harness.y*ml') }}
      - name: Install crash-harness
        run: python -m pip install "${HARNESS:?set the repository variable CRASH_HARNESS_SOURCE, or the input harness}"
      - run: crash-harness doctor # A runner that loses or misreads crashes must not vouch for anything.
      # The merge job gives the verdict. This job fails only if it has no results, so that it can be run again.
      - name: Run the matrix
        run: |
          total=$(python -I -c 'import json, os; print(len(json.loads(os.environ["SHARDS"])))')
          crash-harness run -n auto --repeat "$REPEAT" --shard "$SHARD/$total" --out "crash-parts/$PART"
        env:
          CRASH_HARNESS_ANNOTATIONS: "0"
        continue-on-error: true
        timeout-minutes: 100
      - name: See that there are results
        run: test -s "crash-parts/$PART/results.json"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: crash-part-${{ env.PART }}
          path: crash-parts

  # This job takes the caller's permissions. If it asked for more, a caller that only reads could not start at all.
  merge:
    needs: run
    if: always() # Even a cancelled run may have seen a crash.
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      BRANCH: ${{ inputs.history-branch }}
      REQUIRE: ${{ inputs.require }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ inputs.python-version }}
      - name: Install crash-harness
        run: python -m pip install "${HARNESS:?set the repository variable CRASH_HARNESS_SOURCE, or the input harness}"
      - uses: actions/download-artifact@v7
        with:
          pattern: crash-part-*
          path: crash-parts
          merge-multiple: true
      - name: Merge the results
        run: |
          required=()
          for platform in $REQUIRE; do required+=(--require "$platform"); done
          crash-harness report crash-parts/* "${required[@]}" --out crash-reports/nightly
      # The merge knows only platforms, and two runners can have the same one.
      - name: See that every job left results
        if: always()
        env:
          RUNNERS: ${{ inputs.runners }}
          SHARDS: ${{ inputs.shards }}
        run: |
          python -I - << 'END'
          import glob, json, os, sys
          missing = [
              f"**INCOMPLETE: {runner} left no results for shard {shard}.** The reports below lack them.\n\n"
              for runner in json.loads(os.environ["RUNNERS"])
              for shard in json.loads(os.environ["SHARDS"])
              if not glob.glob(f"crash-parts/{runner}-{shard}-attempt-*/results.json")
          ]
          with open(os.environ["GITHUB_STEP_SUMMARY"], "a") as summary:
              summary.writelines(missing)
          sys.exit("".join(missing) or 0)
          END

      # Earlier workflows kept the history in the cache, under one of two paths. A restore can fail without saying so,
      # and is therefore tried until the branch has a week of commits. The same night is never stored twice.
      - name: See whether the history is new
        id: branch
        if: always() && inputs.history-branch != ''
        run: |
          if git fetch --quiet --no-tags origin "refs/heads/$BRANCH" 2> /dev/null; then
            if [ "$(git rev-list --count FETCH_HEAD)" -ge 7 ]; then exit 0; fi
          fi
          echo "is-new=true" >> "$GITHUB_OUTPUT"
      - uses: actions/cache/restore@v5
        id: copied
        if: always() && steps.branch.outputs.is-new == 'true'
        with:
          path: nights
          key: crash-history-${{ github.run_id }}
          restore-keys: crash-history-
      - uses: actions/cache/restore@v5
        id: adopted
        if: always() && steps.branch.outputs.is-new == 'true'
        with:
          path: crash-nights
          key: crash-history-${{ github.run_id }}
          restore-keys: crash-history-
      - name: Add to the history
        if: always() && inputs.history-branch != ''
        env:
          COPIED: ${{ steps.copied.outputs.cache-matched-key }}
          ADOPTED: ${{ steps.adopted.outputs.cache-matched-key }}
          DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        run: |
          mkdir -p crash-parts
          arguments=(crash-parts) # If the merge failed, the parts that can be read still count.
          if [ -e crash-reports/nightly/results.json ]; then arguments=(crash-reports/nightly); fi
          if [ -n "$COPIED" ]; then arguments+=(nights); fi
          if [ -n "$ADOPTED" ]; then arguments+=(crash-nights); fi
          case "$GITHUB_EVENT_NAME $GITHUB_REF" in
            "schedule "* | "workflow_dispatch refs/heads/$DEFAULT_BRANCH" | "push refs/heads/$DEFAULT_BRANCH")
              arguments+=(--push) ;;
            *)
              echo "This run is not added to the history, which follows the default branch." | tee -a "$GITHUB_STEP_SUMMARY" ;;
          esac
          crash-harness history "${arguments[@]}" --branch "$BRANCH" --out crash-reports/history

      # Each summary has its own step, since GitHub's limit on size is for one step.
      - name: Show the history
        if: always() && inputs.history-branch != ''
        run: |
          # A relative link leads nowhere from a step summary, so each becomes the page's place in the artifact.
          in_artifact='s|^Report: \[(.*)\]\((.*)\)$|Report of \1: `history/\2` in the artifact crash-report|'
          { sed -E "$in_artifact" crash-reports/history/summary.md || echo "The history could not be read or added to. See the log."; } >> "$GITHUB_STEP_SUMMARY"
      - name: Show the matrix
        if: always()
        run: |
          { cat crash-reports/nightly/summary.md || echo "The results could not be merged. See the log."; } >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: crash-report
          path: crash-reports
          overwrite: true # An earlier attempt may have left one.
