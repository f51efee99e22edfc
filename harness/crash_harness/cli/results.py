"""The `report` and `gate` commands, which merge stored results and decide whether a release can go."""

import sys

from crash_harness.cli.options.gating import GateOptions, ReportOptions
from crash_harness.judge.gate import Decision, decide
from crash_harness.judge.merging import merge, with_missing_cells
from crash_harness.model.errors import BadInput, suggest
from crash_harness.model.naming import names_column
from crash_harness.model.results import Results
from crash_harness.model.text import printable, without_credentials
from crash_harness.report.annotations import print_annotations
from crash_harness.report.claim import claimed
from crash_harness.report.directory import write_reports
from crash_harness.report.ownership import RESULTS_FILE
from crash_harness.report.storage import load_baseline, load_results
from crash_harness.report.terminal import Terminal


def report_command(options: ReportOptions) -> int:
    inputs = {path.resolve() for path in options.results}
    is_input = bool(inputs & {options.out.resolve(), (options.out / RESULTS_FILE).resolve()})
    with claimed(options.out, options.baseline, set_aside=not is_input) as claim:
        results, decision = _decide(options)
        claim.take(create=True)
        write_reports(with_missing_cells(results, whole=True), decision, options.out)
    Terminal(sys.stdout).print_matrix(decision)
    print_annotations(decision)
    print(printable(f"Report: {options.out / 'index.html'}"))
    return decision.code


def gate_command(options: GateOptions) -> int:
    _, decision = _decide(options)
    Terminal(sys.stdout).print_gate(decision)
    print_annotations(decision)
    return decision.code


def _decide(options: GateOptions) -> tuple[Results, Decision]:
    results = merge([load_results(path) for path in options.results])
    baseline = load_baseline(options.baseline) if options.baseline else None
    environments = list(map(without_credentials, options.environments))
    if baseline:
        columns = {cell.column for cell in (*baseline.cells, *results.cells)}
        for name in environments:
            if not any(names_column(name, column) for column in columns):
                known = sorted({column[0] for column in columns})
                raise BadInput(f"neither the results nor the baseline has a column '{name}'{suggest(name, known)}")
    decision = decide(
        results, baseline, options.require, options.strict, environments=environments, waivers=options.waivers
    )
    return results, decision
