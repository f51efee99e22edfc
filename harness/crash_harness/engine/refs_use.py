"""Works out whether the checker `refs` was on in a scenario or a test, and whether it could repeat that."""

from crash_harness.model.pass_evidence import RunEvidence
from crash_harness.worker.protocol import RawResult
from crash_harness.worker.refs.report import report_in


def refs_use(raw_result: RawResult) -> RunEvidence:
    report = report_in(raw_result.records)
    if report is None or report.is_repeating:
        return RunEvidence()
    return RunEvidence(checked=1, checker_had_work=report.was_repeated or bool(report.drifts))


def was_disturbed(raw_result: RawResult) -> bool:
    """Says whether a test that had failed passed again without the checker's spare references."""
    report = report_in(raw_result.records)
    return report is not None and report.was_disturbed
