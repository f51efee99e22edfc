"""The `history` command, which reads many runs' results and reports when each bug began and how it is changing."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from crash_harness.cli.options.gating import HistoryOptions
from crash_harness.judge.history.bugs import history_of
from crash_harness.judge.history.nights import Archive
from crash_harness.model.errors import BadInput, Trouble
from crash_harness.model.results import Results
from crash_harness.model.text import plural, printable
from crash_harness.model.vocabulary import ExitCode
from crash_harness.report.history.branch import NightsBranch
from crash_harness.report.history.page import render_history
from crash_harness.report.history.phrases import Phrases
from crash_harness.report.history.text import as_data, summary, table
from crash_harness.report.ownership import RESULTS_FILE, refuse_foreign_files
from crash_harness.report.storage import load_results, to_json, write_file


def history_command(options: HistoryOptions) -> int:
    if not options.results and not options.branch:
        raise BadInput("give the results of some nights, or name the branch that keeps them with --branch")
    if options.push and not options.branch:
        raise BadInput("--push needs the name of a branch; add --branch crash-history")
    if (options.out / RESULTS_FILE).exists():
        raise BadInput(f"{options.out} holds a {RESULTS_FILE}; give the history a directory of its own with --out")
    refuse_foreign_files(options.out, ["index.html", "summary.md"])
    gaps: list[str] = []
    archive = Archive()
    if options.branch:
        _read_with_branch(_fetched(options.branch), options, archive, gaps)
    else:
        _read(options.results, archive.add, gaps)
    nights = archive.nights()
    if not any(night.cell_results for night in nights):
        raise BadInput("\n".join([*gaps, "none of these results has a cell that ran, so there is no history"]))
    history = history_of(nights)
    phrases = Phrases(history)
    write_file(options.out / "index.html", render_history(phrases, gaps))
    write_file(options.out / "summary.md", summary(phrases, gaps))
    if options.json:
        print(to_json(as_data(history, gaps)))
    else:
        print("\n".join(table(phrases, gaps)))
        print(printable(f"Report: {options.out / 'index.html'}"))
    return ExitCode.INCOMPLETE if gaps else ExitCode.OK


def _fetched(name: str) -> NightsBranch:
    try:
        return NightsBranch(name)
    except Trouble as trouble:
        advice = "The branch is unchanged; run this again in a clone that can reach its `origin`"
        raise Trouble(f"cannot read the history on {name}: {trouble}. {advice}") from None


def _read_with_branch(branch: NightsBranch, options: HistoryOptions, archive: Archive, gaps: list[str]) -> None:
    """Reads the given results in the form that the branch stores, so that the history is the same without --push."""
    _read(options.results, lambda results, _: branch.offer(results), gaps)
    if options.push:
        try:
            print(printable(f"added {plural(branch.push(), 'file')} to the branch {branch.name}"), file=sys.stderr)
        except Trouble as trouble:
            advice = "Check that this job may push there, which on GitHub takes `contents: write`, and run it again"
            gaps.append(f"the results were not added to {branch.name}. {advice}: {trouble}")
    for results, source in branch.latest(gaps):
        archive.add(results, source)


def _read(paths: Sequence[Path], add: Callable[[Results, str], bool], gaps: list[str]) -> None:
    """Reads the nights. A damaged file that was only found in a directory adds to `gaps`, but a named one raises."""
    for path in paths:
        files = _files_in(path)
        if not files:
            gaps.append(f"{path} holds no {RESULTS_FILE}")
        for file in files:
            try:
                if not add(load_results(file), str(file)):
                    gaps.append(f"{file} does not say when it was run")
            except BadInput as error:
                if file in (path, path / RESULTS_FILE):
                    raise
                gaps.append(str(error))


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if (path / RESULTS_FILE).exists():
        return [path / RESULTS_FILE]
    return sorted({*path.glob("*.json"), *path.rglob(RESULTS_FILE)})
