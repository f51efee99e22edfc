"""The output directory and its four files."""

from pathlib import Path

from harness.judge.gate import Decision
from harness.model.errors import Trouble
from harness.model.results import Results
from harness.report.junit import render_junit
from harness.report.markdown import render_markdown
from harness.report.page import render_page
from harness.report.storage import RESULTS_FILE, save_results, write_file

_PAGES = {"index.html": render_page, "summary.md": render_markdown, "junit.xml": render_junit}


def set_old_reports_aside(directory: Path) -> None:
    """Comes before anything that can fail, so that last night's results can never pass for tonight's."""
    try:
        if (directory / RESULTS_FILE).exists():
            (directory / RESULTS_FILE).replace(directory / f"previous-{RESULTS_FILE}")
            for name in _PAGES:
                (directory / name).unlink(missing_ok=True)
    except OSError as error:
        raise Trouble(f"cannot replace the old reports in {directory}: {error.strerror}") from None


def write_reports(results: Results, decision: Decision, directory: Path) -> None:
    save_results(results, directory)
    for name, render in _PAGES.items():
        write_file(directory / name, render(decision))
