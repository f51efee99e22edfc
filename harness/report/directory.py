"""The four files of an output directory."""

from pathlib import Path

from harness.judge.gate import Decision
from harness.model.results import Results
from harness.report.junit import render_junit
from harness.report.markdown import render_markdown
from harness.report.ownership import PAGES
from harness.report.page import render_page
from harness.report.storage import check_that_results_open, save_results, write_file


def write_reports(results: Results, decision: Decision, directory: Path) -> None:
    save_results(results, directory)
    for name, render in zip(PAGES, (render_page, render_markdown, render_junit), strict=True):
        write_file(directory / name, render(decision))
    check_that_results_open(directory)
