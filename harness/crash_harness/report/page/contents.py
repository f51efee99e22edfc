"""Turns a decision into the records of the page's matrix and banner."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from crash_harness.judge.bugs import Bug, CellFailure, group_bugs
from crash_harness.judge.gate import Decision
from crash_harness.judge.statistics import has_risen
from crash_harness.model.naming import TEST_MARK, family_of
from crash_harness.model.results import Cell, CellKey, Column, Failure, ScenarioInfo
from crash_harness.model.text import printable
from crash_harness.model.vocabulary import Verdict
from crash_harness.report import bugs, wording
from crash_harness.report.attempts import EXPLORE_HINT, attempt_texts, explore_next
from crash_harness.report.blocks import MatrixBlock, Row, dense_blocks
from crash_harness.report.folding import is_foldable
from crash_harness.report.page.code import CodeRecords
from crash_harness.report.page.evidence import FailureRecords
from crash_harness.report.page.records import (
    BannerLine,
    Contents,
    Facts,
    PageBlock,
    PageCell,
    PageColumn,
    PageRow,
    labelled,
)
from crash_harness.runtimes import RUNTIMES

# Past this many failing cells, worst first, the page keeps only the ends of stacks and output.
_CELLS_IN_FULL = 300
_STRICT = "expected to fail, but passed, and --strict blocks on that"


class ContentsBuilder:
    """Builds the page's Contents, and holds the tables that the records of all cells share."""

    def __init__(self, decision: Decision) -> None:
        self._decision = decision
        self._blocks = dense_blocks(decision)
        self._rows = _whole_rows(self._blocks)
        self._labels = wording.column_labels(decision.results)
        self._row_numbers = {name: number for number, name in enumerate(self._rows)}
        self._column_numbers = {key: number for number, key in enumerate(self._labels)}
        self._blocking = {cell.key for cell in decision.blocking}
        self._blocking_bugs = bugs.bugs_of(cell for cell in decision.blocking if cell.findings)
        self._bug_numbers = _bug_numbers(decision)
        self._in_full = _cells_in_full(decision.results.cells, self._blocking_bugs)
        self._evidence = FailureRecords()
        self._code = CodeRecords(decision.results.step_code)

    def contents(self) -> Contents:
        results = self._decision.results
        described = {column.key: column for column in results.environments}
        columns = []
        for key, label in self._labels.items():
            column = described.get(key, Column(*key))
            columns.append(PageColumn(printable(column.name), label, _column_facts(column)))
        scenarios = {info.name: info for info in results.scenarios}
        rows = (self._row(scenarios.get(name, ScenarioInfo(name)), row) for name, row in self._rows.items())
        return Contents(
            columns=columns,
            rows=rows,
            stacks=self._evidence.stacks,
            code=self._code.texts,
            blocks=[self._block(block) for block in self._blocks],
            troubles=self._bug_troubles() + self._other_troubles(),
            guard_hint=wording.GUARD_HINT,
            explore_hint=EXPLORE_HINT,
        )

    def _block(self, block: MatrixBlock) -> PageBlock:
        columns = [self._column_numbers[key] for key in block.columns]
        return PageBlock(printable(block.directory), columns, [self._row_numbers[name] for name in block.rows])

    def _row(self, scenario: ScenarioInfo, row: Row) -> PageRow:
        name = printable(scenario.name)
        return PageRow(
            name=name,
            family=family_of(name),
            is_test=TEST_MARK in name,
            title=printable(scenario.title),
            issue=printable(scenario.issue or ""),
            tags=[printable(tag) for tag in scenario.tags],
            steps=[printable(step) for step in scenario.steps],
            code=self._code.number(scenario),
            differs=self._differ(list(row.values())),
            cells=[self._cell(row[key]) if key in row else None for key in self._labels],
        )

    def _cell(self, cell: Cell) -> PageCell:
        in_full = cell.key in self._in_full
        deciding = wording.deciding_failures(cell)
        failures = []
        for failure in wording.failures_in_order(cell):
            bug = self._bug_of(cell, failure)
            failures.append(self._evidence.record(cell, failure, bug, failure in deciding, in_full))
        cold = []
        if cell.cold_check and not cell.cold_check.snapshot_hid_it:
            cold = [self._evidence.record(cell, each, None, False, in_full) for each in cell.cold_check.failures]
        blocks = cell.key in self._blocking
        facts = {
            "Blocks": _STRICT if blocks and cell.verdict is Verdict.FIXED else None,
            "Rate": wording.rate_text(cell),
            "Note": "\n".join(note for note in (cell.note, *cell.remarks) if note),
            "Expected because": None if cell.failures else cell.reason,
            "Cold": wording.cold_text(cell),
        }
        if cell.attempt:
            facts |= {label.capitalize(): "\n".join(each) for label, each in attempt_texts(cell, cell.attempt).items()}
        cause = deciding[0].cause if deciding else None
        return PageCell(
            verdict=cell.verdict,
            blocks=blocks,
            is_pass=is_foldable(cell),
            runs=cell.runs,
            text=wording.cell_text(cell, blocks),
            cause=cause or "",
            facts=labelled(facts),
            rerun=printable(cell.rerun or ""),
            guard_rerun=printable(cell.guard_rerun or ""),
            explore=printable(explore_next(cell) or ""),
            failures=failures,
            cold=cold,
        )

    def _bug_of(self, cell: Cell, failure: Failure) -> int | None:
        return self._bug_numbers.get((cell.key, id(failure)))

    def _differ(self, cells: Sequence[Cell]) -> bool:
        """Returns whether the cells differ in their verdicts, in their bugs, or in how often they have a bug."""
        if len({cell.verdict for cell in cells}) > 1:
            return True
        rates: dict[int | None, list[tuple[int, int]]] = defaultdict(list)
        for cell in cells:
            counts: Counter[int | None] = Counter()
            for failure in cell.failures:
                counts[self._bug_of(cell, failure)] += failure.count
            for bug, count in counts.items():
                rates[bug].append((count, cell.runs))
        return any(len(each) < len(cells) or _rates_differ(each) for each in rates.values())

    def _bug_troubles(self) -> list[BannerLine]:
        troubles = []
        for bug in self._blocking_bugs:
            cell, failure = bug[0]
            cells = [sighting.cell for sighting in bugs.one_for_each_cell(bug)]
            troubles.append(
                BannerLine(wording.summary(failure), True, self._bug_of(cell, failure), self._places(cells))
            )
        return troubles

    def _other_troubles(self) -> list[BannerLine]:
        """Returns a line for each reason why cells are incomplete, or block without a bug."""
        groups: dict[tuple[str, bool], list[Cell]] = defaultdict(list)
        for cell in self._decision.blocking:
            if cell.verdict is Verdict.FIXED:
                groups[_STRICT, True].append(cell)
            elif not cell.findings:
                groups[wording.brief(cell) or cell.verdict, True].append(cell)
        for cell in self._decision.incomplete:
            groups[wording.brief(cell) or cell.verdict, False].append(cell)
        return [BannerLine(text, blocks, None, self._places(cells)) for (text, blocks), cells in groups.items()]

    def _places(self, cells: Sequence[Cell]) -> list[tuple[int, int]]:
        return [(self._row_numbers[cell.scenario], self._column_numbers[cell.column]) for cell in cells]


def _whole_rows(blocks: Sequence[MatrixBlock]) -> dict[str, Row]:
    """Returns each row with its cells from all the blocks."""
    rows: dict[str, Row] = defaultdict(dict)
    for block in blocks:
        for name, row in block.rows.items():
            rows[name].update(row)
    return rows


def _bug_numbers(decision: Decision) -> dict[tuple[CellKey, int], int]:
    """Numbers the bugs, blocking ones first. The keys are a cell and a failure's id, since a Failure has no hash."""
    sightings = bugs.deciding_sightings(cell for cell in decision.blocking if cell.findings)
    blocking = {(cell.key, id(failure)) for cell, failure in sightings}
    for cell in wording.worst_first(decision.results.cells):
        for failure in cell.findings:
            if (cell.key, id(failure)) not in blocking:
                sightings.append(CellFailure(cell, failure))
    numbers = {}
    for number, bug in enumerate(group_bugs(sightings), 1):
        for cell, failure in bug:
            numbers[cell.key, id(failure)] = number
    return numbers


def _cells_in_full(cells: Sequence[Cell], blocking_bugs: Sequence[Bug]) -> set[CellKey]:
    """Returns the cells whose evidence is kept whole: the first of each blocking bug, and then the worst."""
    failing = sorted((cell for cell in cells if cell.failures), key=lambda cell: cell.verdict.rank)
    keys = [bug[0].cell.key for bug in blocking_bugs]
    keys += [cell.key for cell in failing]
    return set(list(dict.fromkeys(keys))[:_CELLS_IN_FULL])


def _rates_differ(rates: Sequence[tuple[int, int]]) -> bool:
    """Returns whether (failures, runs) pairs differ by more than chance, which 6/20 and 7/20 do not."""
    by_rate = sorted(rates, key=lambda rate: rate[0] / max(rate[1], 1))
    fewest, runs_of_fewest = by_rate[0]
    most, runs_of_most = by_rate[-1]
    if most >= runs_of_most and fewest < runs_of_fewest:
        return True  # One cell always fails, and another does not.
    return has_risen(most, runs_of_most, fewest, runs_of_fewest)


def _column_facts(column: Column) -> Facts:
    cpu = column.cpu
    if cpu and column.emulated:
        cpu += " (emulated)"
    watch: str | None = column.watch
    if column.watch and column.watch_reason:
        watch = f"{column.watch} ({column.watch_reason})"
    libraries = []
    for name, file in column.libraries.items():
        libraries.append(f"{name} {file.version or ''}\n{file.path}\nSHA-256 {file.sha256}")
    titles = {name: runtime.titles().runtime for name, runtime in RUNTIMES.items()}
    return labelled(
        {
            "Platform": column.platform,
            "CPU": cpu,
            "Python": column.interpreter_build,
            "Checker": column.checker,
            "Stress": column.stress,
            **{titles.get(name, name): version for name, version in column.runtimes.items()},
            "Processes watched by": watch,
            "Local packages": "\n".join(f"{name}\nSHA-256 {digest}" for name, digest in column.local_packages.items()),
            "Jars": "\n".join(f"{name}\nSHA-256 {digest}" for name, digest in column.jars.items()),
            "Libraries": "\n".join(libraries),
            "Variables": "\n".join(f"{name}={value}" for name, value in column.env.items()),
            "Packages": ", ".join(f"{name} {version}" for name, version in sorted(column.packages.items())),
        }
    )
