"""Reads the results that a history is given, from files and from a branch, and remembers how to read each again."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from crash_harness.judge.history.nights import Archive
from crash_harness.model.errors import BadInput
from crash_harness.model.results import Results
from crash_harness.report.history.branch import NightsBranch
from crash_harness.report.ownership import RESULTS_FILE
from crash_harness.report.storage import load_results


class HistoryInputs:
    """The nights that have been read. A year of results does not fit in memory, so only `loaders` lead back to them."""

    def __init__(self) -> None:
        self.archive = Archive()
        self.loaders: dict[str, Callable[[], Results]] = {}
        self.gaps: list[str] = []

    def read_files(self, paths: Sequence[Path]) -> None:
        for file, results in self._results_in(paths):
            self._remember(str(file) if self.archive.add(results, str(file)) else None, file, results)

    def offer_files(self, paths: Sequence[Path], branch: NightsBranch) -> None:
        """The files count in the form that the branch stores, so that the history is the same without --push.

        A night's page is still made from the whole file, which has the output too.
        """
        for file, results in self._results_in(paths):
            self._remember(branch.offer(results), file, results)

    def read_branch(self, branch: NightsBranch) -> None:
        """A damaged night adds to `gaps`, and stays on the branch."""
        for source in branch.latest():
            try:
                self.archive.add(branch.load(source), source)
            except BadInput as error:
                self.gaps.append(str(error))
            self.loaders.setdefault(source, partial(branch.load, source))

    def _remember(self, source: str | None, file: Path, results: Results) -> None:
        if source is None:
            self.gaps.append(f"{file} does not say when it was run")
        elif file.is_file():
            self.loaders[source] = partial(load_results, file)
        else:
            self.loaders[source] = lambda: results  # A pipe can be read only once.

    def _results_in(self, paths: Sequence[Path]) -> Iterator[tuple[Path, Results]]:
        """A damaged file that was only found in a directory adds to `gaps`, but a named one raises BadInput."""
        for path in paths:
            files = _files_in(path)
            if not files:
                self.gaps.append(f"{path} holds no {RESULTS_FILE}")
            for file in files:
                try:
                    yield file, load_results(file)
                except BadInput as error:
                    if file in (path, path / RESULTS_FILE):
                        raise
                    self.gaps.append(str(error))


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if (path / RESULTS_FILE).exists():
        return [path / RESULTS_FILE]
    return sorted({*path.glob("*.json"), *path.rglob(RESULTS_FILE)})
