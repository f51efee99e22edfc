"""The `history` command, which reads many runs' results and reports when each bug began and how it is changing."""

import sys

from crash_harness.cli.options.gating import HistoryOptions
from crash_harness.judge.history.bugs import history_of
from crash_harness.model.errors import BadInput, Trouble
from crash_harness.model.text import plural, printable
from crash_harness.model.vocabulary import ExitCode
from crash_harness.report.history.branch import NightsBranch
from crash_harness.report.history.data import as_data
from crash_harness.report.history.inputs import HistoryInputs
from crash_harness.report.history.night_pages import write_night_pages
from crash_harness.report.history.page import render_history
from crash_harness.report.history.phrases import Phrases
from crash_harness.report.history.summary import render_summary
from crash_harness.report.history.terminal import print_history
from crash_harness.report.ownership import RESULTS_FILE, refuse_foreign_files
from crash_harness.report.storage import to_json, write_file


def history_command(options: HistoryOptions) -> int:
    if not options.results and not options.branch:
        raise BadInput("give the results of some nights, or name the branch that keeps them with --branch")
    if options.push and not options.branch:
        raise BadInput("--push needs the name of a branch; add --branch crash-history")
    if (options.out / RESULTS_FILE).exists():
        raise BadInput(f"{options.out} holds a {RESULTS_FILE}; give the history a directory of its own with --out")
    refuse_foreign_files(options.out, ["index.html", "summary.md"])
    inputs = _read(options)
    gaps = inputs.gaps
    nights = inputs.archive.nights()
    if not any(night.cell_results for night in nights):
        raise BadInput("\n".join([*gaps, "none of these results has a cell that ran, so there is no history"]))
    history = history_of(nights)
    phrases = Phrases(history)
    links = write_night_pages(phrases, inputs.loaders, options.out, gaps)
    write_file(options.out / "index.html", render_history(phrases, links, gaps))
    write_file(options.out / "summary.md", render_summary(phrases, links, gaps))
    if options.json:
        print(to_json(as_data(history, links, gaps)))
    else:
        print_history(phrases, links, gaps, options.out, sys.stdout)
    return ExitCode.INCOMPLETE if gaps else ExitCode.OK


def _read(options: HistoryOptions) -> HistoryInputs:
    inputs = HistoryInputs()
    if not options.branch:
        inputs.read_files(options.results)
        return inputs
    branch = _fetched(options.branch)
    inputs.offer_files(options.results, branch)
    if options.push:
        _push(branch, inputs.gaps)
    inputs.read_branch(branch)
    return inputs


def _fetched(name: str) -> NightsBranch:
    try:
        return NightsBranch(name)
    except Trouble as trouble:
        advice = "The branch is unchanged; run this again in a clone that can reach its `origin`"
        raise Trouble(f"cannot read the history on {name}: {trouble}. {advice}") from None


def _push(branch: NightsBranch, gaps: list[str]) -> None:
    try:
        print(printable(f"added {plural(branch.push(), 'file')} to the branch {branch.name}"), file=sys.stderr)
    except Trouble as trouble:
        advice = "Check that this job may push there, which on GitHub takes `contents: write`, and run it again"
        gaps.append(f"the results were not added to {branch.name}. {advice}: {trouble}")
