"""Lets an investigation take a test that fails only together with other tests of its suite."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from crash_harness.documents.document import Node, dump_document
from crash_harness.engine import Engine
from crash_harness.engine.matrix import cells_of
from crash_harness.engine.suites.listing import with_tests
from crash_harness.engine.suites.processes import GRAVE_OUTCOMES, step_running
from crash_harness.investigate.drafts import Drafts, fields_of
from crash_harness.investigate.explore import UNKNOWN, Exploration, tried_order
from crash_harness.investigate.trials import Trial, Trials
from crash_harness.model.naming import TEST_MARK, short_test_name
from crash_harness.model.plan import Environment, Scenario, SuiteMode, Task

_RUNS_OF_EACH_ORDER = 5


class SuiteRow:
    """One test of a suite. `rows` has the test and the other tests that it needs, in their order."""

    def __init__(self, suite: Scenario, test: Scenario) -> None:
        self._suite = suite
        self.test = test
        self.rows = [test]

    @property
    def scenario(self) -> Scenario:
        """A scenario that runs all the rows in one process, and ends as the test itself does."""
        return self._running(self.rows)

    @property
    def other_tests(self) -> list[str]:
        return [_id_of(row) for row in self.rows if row.name != self.test.name]

    def _running(self, rows: list[Scenario]) -> Scenario:
        subject = [row.name for row in rows].index(self.test.name)
        return replace(self.test, steps=(step_running(rows, subject),))

    def find_what_it_needs(self, engine: Engine, environments: Sequence[Environment]) -> None:
        """Runs the whole suite in each column in turn, unless the test crashes there by itself."""
        for environment in environments:
            if engine.run(Task(self.test, environment, 1)).outcome in GRAVE_OUTCOMES:
                return
            whole = Task(replace(self._suite, wanted_tests=()), replace(environment, only=(), excepted=()), 1)
            tasks = [task for task in with_tests(engine, [whole]).tasks if task.suite]
            cells = cells_of(engine, tasks, SuiteMode(isolate=False)) if len(tasks) > 1 else []
            failures = [failure for cell in cells if cell.scenario == self.test.name for failure in cell.failures]
            if needed := {TEST_MARK + test for failure in failures for test in failure.after}:
                self.rows = [task.scenario for task in tasks if task.scenario.variant in {*needed, self.test.variant}]
                return

    def explore(self, trials: Trials, first: Trial) -> Exploration:
        """Compares the rows together with the test by itself, in the column where `first` was tried."""
        numbers = tuple(range(len(self.rows)))
        subject = [row.name for row in self.rows].index(self.test.name)
        together = trials.run(first, _RUNS_OF_EACH_ORDER, lambda trial: False)
        alone = trials.run(Trial(self.test, first.environment), _RUNS_OF_EACH_ORDER)
        depends = bool(together.failure) and not alone.failed and not alone.error
        others = " and ".join(map(short_test_name, self.other_tests))
        finding = f"{UNKNOWN}it failed in {together.failed} of {together.runs} runs after {others}, and "
        finding += f"in {alone.failed} of {alone.runs} by itself"
        if depends and together.failure:
            finding = f"{'hangs' if together.failure.outcome == 'hang' else 'crashes'} only after {others}"
        orders = [tried_order(numbers, together), tried_order((subject,), alone)]
        labels = [row.steps[0].label for row in self.rows]
        return Exploration(depends, finding, first.environment.name, labels, orders, exhaustive=True)

    def as_a_suite(self, drafts: Drafts, out: Path) -> str:
        """Returns the text of a scenario file for a suite that has only the rows."""
        fields = drafts.fields(drafts.steps)
        del fields["steps"]
        ((key, paths),) = fields_of(drafts.steps[0]).items()
        way_back = os.path.relpath(self.test.here, out.resolve().parent)
        if "directory" in fields or not self.test.is_pytest:
            fields["directory"] = Node(way_back)
        else:  # `directory` would also change where pytest's tests start.
            each_path = paths.value if isinstance(paths.value, list) else [paths]
            paths = Node([Node(os.path.normpath(os.path.join(way_back, str(path.value)))) for path in each_path])
        fields |= {key: paths, "tests": Node([Node(_id_of(row)) for row in self.rows])}
        return dump_document(Node(fields))


def _id_of(row: Scenario) -> str:
    return row.variant.removeprefix(TEST_MARK)
