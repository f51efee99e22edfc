"""Cuts a scenario down. The invariant: `steps` has always been seen to fail with the original bug."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from harness.diagnose.identity.compare import Leeway
from harness.investigate.drafts import Drafts, code_of, fields_of, items_of, python_step, statements
from harness.investigate.trials import Trial, Trials
from harness.model.results import Failure
from harness.spec.document import Node, dump_document

T = TypeVar("T")


class Minimizer:
    def __init__(self, trials: Trials, drafts: Drafts, original: Trial, failure: Failure) -> None:
        self._trials, self._drafts, self._original = trials, drafts, original
        self._failure, self.runs_each = failure, original.runs_to_be_sure()
        self._rejected: set[str] = set()
        self.steps, self.scenario = drafts.steps, original.scenario

    def run(self) -> None:
        """Dropping a statement can free a step, and the other way round, so it goes on until neither helps."""
        before = None
        while before != (before := dump_document(Node(self.steps))):
            _shrink(self.steps, self._keep_if_it_recurs)
            for index in reversed(range(len(self.steps))):
                self._shrink_code(index)

    def text(self, out: Path) -> str:
        if out.suffix == ".py":
            return f"{code_of(self.scenario.steps[0], self.scenario.here)}".rstrip() + "\n"
        fields = self._drafts.fields | {"steps": Node(self.steps)}
        if "expect" in fields:  # step numbers have moved
            entries = [
                {k: v for k, v in fields_of(entry).items() if k != "step"} for entry in items_of(fields["expect"])
            ]
            fields["expect"] = Node([Node(entry) for entry in entries if entry.keys() - {"when", "flaky", "reason"}])
        extra = {}
        if self._original.failed < self._original.runs:
            extra["repeat"] = Node(str(max(self.runs_each, self.scenario.repeat)), style="")
        fields.pop("directory", None)
        text, home = dump_document(Node(fields)), out.resolve().parent
        uses_files = any(word in text for word in ("here", "/", "script", ".so", ".dylib", ".whl"))
        if uses_files and home != self.scenario.here:
            extra["directory"] = Node(os.path.relpath(self.scenario.here, home))
        return dump_document(Node(extra | fields | extra))

    def _shrink_code(self, index: int) -> None:
        code = code_of(self.scenario.steps[index], self.scenario.here)
        if code is None:
            return
        before, node, after = self.steps[:index], self.steps[index], self.steps[index + 1 :]
        _shrink(
            statements(code),
            lambda kept: self._keep_if_it_recurs([*before, python_step("\n".join(kept), node), *after]),
        )

    def _keep_if_it_recurs(self, steps: list[Node]) -> bool:
        text = dump_document(Node(steps))
        scenario = None if text in self._rejected else self._drafts.read(steps)
        if scenario:
            self._trials.doing = f"down to {len(self.steps)} steps, trying {len(steps)}"
            trial = Trial(scenario, self._original.environment)
            if self._recurs(self._trials.run(trial, self.runs_each, self._is_settled)):
                self.steps, self.scenario = steps, scenario
                return True
        self._rejected.add(text)
        return False

    def _recurs(self, trial: Trial) -> bool:
        return trial.has_shown(self._failure, Leeway.STEPS)

    def _is_settled(self, trial: Trial) -> bool:
        """A candidate that only ever fails in another way, as for want of a name, needs no more runs."""
        return self._recurs(trial) or (trial.failed == trial.runs > 2 and len(trial.tally.failures) == 1)


def _shrink(items: list[T], accept: Callable[[list[T]], bool]) -> None:
    """Tries to drop ever smaller stretches, from the end, so that what uses a name goes before what sets it."""
    size = max(1, len(items) // 2)
    while size:
        end = len(items)
        while end > 0:
            start = max(0, end - size)
            if (rest := items[:start] + items[end:]) and accept(rest):
                items = rest
            end = start
        size //= 2
