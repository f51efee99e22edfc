"""Cuts a scenario down to the steps and statements that it needs to fail with the same bug."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from crash_harness.diagnose.identity.compare import Leeway
from crash_harness.documents.document import Node, dump_document
from crash_harness.investigate.drafts import Drafts, fields_of
from crash_harness.investigate.trials import Trial, Trials
from crash_harness.model.plan import Scenario, Step
from crash_harness.model.results import Failure
from crash_harness.model.text import plural
from crash_harness.model.vocabulary import Outcome
from crash_harness.runtimes import RUNTIMES
from crash_harness.runtimes.runtime import Block, Runtime
from crash_harness.sources import package_file_suffixes
from crash_harness.spec.nodes import items_of

T = TypeVar("T")
_Accept = Callable[[list[str]], bool]  # Such a function tries the statements, and keeps them if the bug recurs.
_LEAST_TIMEOUT_SECONDS = 3.0
_SIGNS_OF_A_PATH = ("here", "/", "script", "directory", ".so", ".dylib", *package_file_suffixes())


class Size(NamedTuple):
    """A scenario's size. `statements` counts nested ones too, and `parts` adds the steps that are not code."""

    steps: int
    statements: int
    parts: int


def size_of(scenario: Scenario) -> Size:
    counts = [_count(RUNTIMES[step.runtime], statements_of(step)) for step in scenario.steps]
    return Size(len(counts), sum(counts), sum(max(1, count) for count in counts))


def statements_of(step: Step) -> list[str]:
    return RUNTIMES[step.runtime].splitter().statements(step)


def _count(runtime: Runtime, statements: list[str]) -> int:
    inner = [block for statement in statements for block in runtime.splitter().blocks(statement) if block.is_code]
    return len(statements) + sum(_count(runtime, block.statements) for block in inner)


class Minimizer:
    """Shrinks a failing scenario. At every moment, `steps` has been seen to fail with the original bug."""

    def __init__(self, trials: Trials, drafts: Drafts, original: Trial, failure: Failure) -> None:
        self.steps = drafts.steps
        self.scenario = original.scenario
        self._trials = trials
        self._drafts = drafts
        self._original = original
        self._failure = failure
        self._runs_each = original.runs_to_be_sure()
        self._rejected: set[str] = set()
        self._timeout = original.scenario.timeout
        if failure.outcome is not Outcome.HANG:  # A cut inside a loop often makes the loop endless.
            self._timeout = min(self._timeout, _LEAST_TIMEOUT_SECONDS + 3 * original.seconds / original.runs)

    def run(self) -> None:
        """Drops steps and statements in turn until neither helps, since dropping one kind can free the other."""
        while True:
            before = self.steps
            shrink(self.steps, lambda kept: bool(kept) and self._keep_if_it_recurs(kept))
            for index in reversed(range(len(self.steps))):
                self._shrink_code(index)
            if self.steps is before:
                return

    def text(self, out: Path) -> str:
        if script := as_script(self.scenario, out):
            return script
        fields = self._drafts.fields(self.steps)
        fields.pop("directory", None)
        if "expect" in fields:
            fields["expect"] = _without_step_numbers(fields["expect"])
        if self._original.failed < self._original.runs:
            fields["repeat"] = Node(str(max(self._runs_each, self.scenario.repeat)), style="")
        text = dump_document(Node(fields))
        uses_files = any(sign in text for sign in _SIGNS_OF_A_PATH) or any(step.sources for step in self.scenario.steps)
        home = out.resolve().parent
        if uses_files and home != self.scenario.here:
            directory = Node(os.path.relpath(self.scenario.here, home))
            return dump_document(Node({"directory": directory, **fields}))
        return text

    def _shrink_code(self, index: int) -> None:
        step = self.scenario.steps[index]
        runtime = RUNTIMES[step.runtime]
        written = list(self.steps)

        def accept(statements: list[str]) -> bool:
            shorter = runtime.splitter().step_of(statements, step, like=written[index])
            return self._keep_if_it_recurs([*written[:index], shorter, *written[index + 1 :]])

        _shrink_block(runtime, runtime.splitter().statements(step), lambda kept: bool(kept) and accept(kept))

    def _keep_if_it_recurs(self, steps: list[Node]) -> bool:
        text = dump_document(Node(steps))
        scenario = None if text in self._rejected else self._drafts.read(steps)
        if scenario:
            self._trials.doing = f"{plural(size_of(self.scenario).parts, 'part')} left"
            candidate = Trial(replace(scenario, timeout=self._timeout), self._original.environment)
            trial = self._trials.run(candidate, self._runs_each, self._is_settled)
            if self._recurs(trial):
                self.steps = steps
                self.scenario = scenario
                return True
        self._rejected.add(text)
        return False

    def _recurs(self, trial: Trial) -> bool:
        return trial.has_shown(self._failure, Leeway.STEPS)

    def _is_settled(self, trial: Trial) -> bool:
        """Returns whether a candidate needs no more runs, as when it always fails because a name is missing."""
        always_fails = trial.runs > 2 and trial.failed == trial.runs
        if trial.failure and trial.failure.outcome is Outcome.HANG and self._failure.outcome is not Outcome.HANG:
            return True
        return self._recurs(trial) or (always_fails and len(trial.tally.failures) == 1)


def as_script(scenario: Scenario, out: Path) -> str | None:
    """Returns the scenario as a script, if the suffix of `out` asks for one and the scenario can be one."""
    runtime = RUNTIMES[scenario.steps[0].runtime]
    return runtime.splitter().as_script(scenario) if out.suffix in runtime.script_suffixes else None


def _without_step_numbers(expect: Node) -> Node:
    """Returns the expectations without their `step` keys, since the steps have moved."""
    entries = []
    for entry in items_of(expect):
        fields = fields_of(entry)
        fields.pop("step", None)
        if fields.keys() - {"when", "flaky", "also", "reason", "issue"}:
            entries.append(Node(fields))
    return Node(entries)


def _shrink_block(runtime: Runtime, statements: list[str], accept: _Accept) -> list[str]:
    """Returns the statements that are left. It drops whole statements first, and then parts of each that stays."""
    statements = shrink(statements, accept)
    for index in reversed(range(len(statements))):
        in_its_place = partial(_between, statements[:index], statements[index + 1 :], accept)
        statements = [
            *statements[:index],
            *_shrink_inside(runtime, statements[index], in_its_place),
            *statements[index + 1 :],
        ]
    return statements


def _shrink_inside(runtime: Runtime, statement: str, accept: _Accept) -> list[str]:
    """Shrinks the blocks of one statement, and returns the statements that take its place."""
    number = 0
    while number < len(blocks := runtime.splitter().blocks(statement)):
        block = blocks[number]
        if block.can_stand_alone and block.statements and accept(block.statements):
            return _shrink_block(runtime, block.statements, accept)
        inside = partial(_within, block, accept)
        kept = _shrink_block(runtime, block.statements, inside) if block.is_code else shrink(block.statements, inside)
        if kept != block.statements:
            statement = block.rebuild(kept)
        number += 1
    return [statement]


def _between(before: list[str], after: list[str], accept: _Accept, middle: list[str]) -> bool:
    return accept([*before, *middle, *after])


def _within(block: Block, accept: _Accept, kept: list[str]) -> bool:
    return accept([block.rebuild(kept)])


def shrink(items: list[T], accept: Callable[[list[T]], bool]) -> list[T]:
    """Tries to drop ever smaller stretches, from the end, so that what uses a name goes before what sets it."""
    size = max(1, len(items) // 2)
    while size:
        end = len(items)
        while end > 0:
            start = max(0, end - size)
            rest = items[:start] + items[end:]
            if accept(rest):
                items = rest
            end = start
        size //= 2
    return items
