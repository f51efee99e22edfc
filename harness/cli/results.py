"""`report` and `gate`."""

import sys
from argparse import Namespace

from harness.judge.gate import Decision, decide
from harness.judge.merging import merge, with_missing_cells
from harness.model.errors import BadInput
from harness.model.results import Results
from harness.model.text import printable
from harness.report.directory import set_old_reports_aside, write_reports
from harness.report.storage import RESULTS_FILE, load_results
from harness.report.terminal import Terminal


def report(options: Namespace) -> int:
    inputs = {path.resolve() for path in (*options.results, options.baseline) if path}
    if not inputs & {options.out.resolve(), (options.out / RESULTS_FILE).resolve()}:
        set_old_reports_aside(options.out)
    results, decision = _decide(options)
    write_reports(with_missing_cells(results, whole=True), decision, options.out)
    Terminal(sys.stdout).print_matrix(decision)
    print(printable(f"Report: {options.out / 'index.html'}"))
    return decision.code


def gate(options: Namespace) -> int:
    _, decision = _decide(options)
    Terminal(sys.stdout).print_gate(decision)
    return decision.code


def _decide(options: Namespace) -> tuple[Results, Decision]:
    results = merge([load_results(path) for path in options.results])
    baseline = options.baseline and load_results(options.baseline)
    if baseline and not baseline.cells:
        raise BadInput(f"{options.baseline}: the baseline has no cells")
    return results, decide(results, baseline, options.require, options.strict)
