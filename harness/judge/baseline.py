"""A run beside an earlier one."""

from dataclasses import replace

from harness.judge.merging import placeholder
from harness.judge.statistics import has_risen
from harness.model.results import Cell, Failure, Results
from harness.model.vocabulary import Verdict


def against_baseline(results: Results, baseline: Results) -> Results:
    """Failures that the baseline has become known, risen rates become changed, and vanished scenarios are added."""
    # A column stays the same when its runner moves to another Python, but an exact match comes first.
    earlier: dict[tuple[str, ...], Cell] = {key: cell for cell in baseline.cells for key in (cell.key[:3], cell.key)}
    cells = [_compare(cell, earlier.get(cell.key) or earlier.get(cell.key[:3])) for cell in results.cells]
    present = {cell.key[:3] for cell in cells}
    columns = {cell.column[:2]: cell.column for cell in cells}
    anywhere = {cell.scenario for cell in cells}
    for cell in baseline.cells:
        column = columns.get(cell.column[:2])
        if cell.key[:3] not in present and (column or cell.scenario not in anywhere):
            cells.append(placeholder((cell.scenario, *(column or cell.column)), "it has vanished since the baseline"))
            present.add(cell.key[:3])
    return replace(results, cells=tuple(cells))


def rebuilt_libraries(results: Results, baseline: Results | None) -> list[str]:
    """A cached or rebuilt file under an unchanged version number has hidden a fix before."""
    notes = []
    first: dict[object, tuple[str, str]] = {}
    for where, columns in (("the baseline's ", baseline.environments if baseline else ()), ("", results.environments)):
        for column in columns:
            for name, file in column.libraries.items():
                if file.version and file.sha256:
                    build = f"{where}{column.name} has {file.sha256[:12]}"
                    identity = column.platform, column.interpreter and column.interpreter.rpartition(".")[0]
                    digest, other = first.setdefault((identity, name, file.version), (file.sha256, build))
                    if digest != file.sha256 and not where:
                        notes.append(f"{name} {file.version}: same version, different bytes ({other}; {build})")
    return notes


def _every_finding(cell: Cell) -> list[Failure]:
    return [*cell.findings, *(cell.cold_check.failures if cell.cold_check else ())]


def _compare(cell: Cell, before: Cell | None) -> Cell:
    if before is None or not cell.findings or (cell.cold_check and cell.cold_check.fork_unsafe):
        return cell
    counts = {failure.signature: failure.count for failure in before.findings}
    # One expected bug may show under several signatures, as heap damage does, and shift between them.
    fails_more = has_risen(cell.failed, cell.runs, before.failed, before.runs)
    for failure in (failure for failure in cell.findings if fails_more or not failure.expected):
        if failure.signature in counts and has_risen(failure.count, cell.runs, counts[failure.signature], before.runs):
            rates = f"from {counts[failure.signature]} of {before.runs} to {failure.count} of {cell.runs}"
            return replace(cell, verdict=Verdict.CHANGED, note=f"its rate has risen beyond chance, {rates}")
    signatures = {failure.signature for failure in _every_finding(before)} - {""}
    unexpected = [failure for failure in _every_finding(cell) if not failure.expected] or cell.findings
    if not cell.verdict.is_regression or any(failure.signature not in signatures for failure in unexpected):
        return cell
    if len(cell.findings) < len(cell.failures) or cell.runs < cell.planned_runs:
        return replace(
            cell, verdict=Verdict.INCOMPLETE, note="the baseline has this failure, but some runs have no result"
        )
    return replace(cell, verdict=Verdict.KNOWN, note="the baseline has the same failure")
