"""Tells the files that the harness wrote from the user's own, so that no command replaces a file of the user's."""

import re
from collections.abc import Iterable
from pathlib import Path

from crash_harness.model.errors import BadInput

RESULTS_FILE = "results.json"
PREVIOUS_RESULTS_FILE = f"previous-{RESULTS_FILE}"
PAGES = ("index.html", "summary.md", "junit.xml")
RUN_FILES = (RESULTS_FILE, PREVIOUS_RESULTS_FILE, *PAGES)

_HEAD_SIZE = 64 << 10
_RESULTS = re.compile(rb'\{\s*"format":\s*\d+,\s*"plan":')
_RUN_SUMMARY = rb"## (PASSED|BLOCKED|INCOMPLETE|SCREENED): (no regression|[\d,]+ (regression|surprise)|the run cannot)"
_ANSWER_SUMMARY = rb"## (REPRODUCED|NOT REPRODUCED|ANOTHER CRASH|NOT TRIED|NO NEW CRASH FOUND): .*^[\d,]+ cells?\b"
_HISTORY_SUMMARY = rb"## .*^[\d,]+ nights? of [\d,]+ cells?, \d{4}-"
# Every release of the harness has begun each file in this way.
_BEGINNINGS = {
    RESULTS_FILE: _RESULTS,
    PREVIOUS_RESULTS_FILE: _RESULTS,
    "index.html": re.compile(r"<!doctype html>.{0,600}<title>[^<]* · crash-harness</title>".encode(), re.DOTALL),
    "summary.md": re.compile(b"|".join([_RUN_SUMMARY, _ANSWER_SUMMARY, _HISTORY_SUMMARY]), re.DOTALL | re.MULTILINE),
    "junit.xml": re.compile(rb'<\?xml [^>]*>\s*<testsuites name="crash-harness"'),
}
_NIGHT_PAGE = re.compile(r"<!doctype html>.{0,600}<title>Night of [^<]* · crash-harness</title>".encode(), re.DOTALL)


def is_own(file: Path) -> bool:
    """Returns whether the harness wrote this file. An empty file counts too, since replacing it loses nothing."""
    if not file.is_file():
        return False
    with open(file, "rb") as stream:
        head = stream.read(_HEAD_SIZE)
    return not head or bool(_BEGINNINGS[file.name].match(head))


def is_own_night_page(file: Path) -> bool:
    """Returns whether `history` wrote this page of a night. A run's own index.html does not count."""
    if file.is_symlink() or not file.is_file():
        return False
    with open(file, "rb") as stream:
        return bool(_NIGHT_PAGE.match(stream.read(_HEAD_SIZE)))


def foreign_files(directory: Path, names: Iterable[str]) -> list[Path]:
    files = [directory / name for name in names]
    return [file for file in files if (file.exists() or file.is_symlink()) and not is_own(file)]


def refuse_foreign_files(directory: Path, names: Iterable[str]) -> None:
    """Raises BadInput if writing these reports would replace a file that the harness did not write."""
    if foreign := foreign_files(directory, names):
        listed = ", ".join(file.name for file in foreign)
        raise BadInput(
            f"{directory} holds {listed}, which crash-harness did not write and will not replace; "
            "give the reports a directory of their own, or move what is yours"
        )


def would_replace(directory: Path, baseline: Path) -> bool:
    """Returns whether a run that writes to this directory would change or move the baseline, even through a link."""
    file = baseline / RESULTS_FILE if baseline.is_dir() else baseline
    for path in (file.parent.resolve() / file.name, file.resolve()):
        if path.name in RUN_FILES and directory.is_dir() and path.parent.is_dir() and path.parent.samefile(directory):
            return True
    return False
