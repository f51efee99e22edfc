"""When two of a hunt's crashes are one bug."""

from dataclasses import replace

import pytest

from crash_harness.judge.bugs import CellFailure
from crash_harness.judge.hunts import is_same_hunted_bug, precedent_anywhere
from crash_harness.model.frame import Frame
from crash_harness.model.identity import VERSION, Identity, Site
from crash_harness.model.results import Cell, Failure, Results
from crash_harness.model.vocabulary import Cause, Outcome, Verdict


def crash(signal, cause, symbol, allocator=None):
    identity = Identity(VERSION, Outcome.CRASH, cause, signal, sites=(Site(symbol, "libbox"),))
    failure = Failure(Outcome.CRASH, signal=signal, cause=cause, symbol=symbol, identity=identity)
    failure = replace(failure, frames=(Frame("libbox.so", 1, symbol),))
    if allocator is None:
        return failure
    identity = replace(identity, message="write past a block")
    return replace(failure, allocated_at=(Frame("libbox.so", 2, allocator),), identity=identity)


def in_row(row, failure):
    return CellFailure(Cell(row, "host", "linux-x86_64", Outcome.CRASH, Verdict.NEW), failure)


AT_THE_WRITE = crash("SIGSEGV", Cause.HEAP_CORRUPTION, "put", allocator="make")


@pytest.mark.parametrize(
    ("row", "other", "is_same"),
    [
        ("1-ordinary/Box.put-2-guard", crash("SIGABRT", Cause.HEAP_CORRUPTION, "make", allocator="make"), True),
        ("1-ordinary/Box.put", crash("SIGSEGV", Cause.BAD_ADDRESS, "put"), True),
        ("1-ordinary/Box.fill-guard", crash("SIGABRT", Cause.HEAP_CORRUPTION, "make", allocator="make"), False),
        ("1-ordinary/Box.put-2-guard", crash("SIGABRT", Cause.HEAP_CORRUPTION, "grow", allocator="grow"), False),
        ("1-ordinary/Box.put-2-guard", crash("SIGSEGV", Cause.HEAP_CORRUPTION, "shift", allocator="make"), False),
        ("3-null/Box.put", crash("SIGSEGV", Cause.NULL_DEREFERENCE, "put"), False),
    ],
)
def test_one_callables_overflow_is_one_bug_however_far_it_goes(row, other, is_same):
    assert is_same_hunted_bug(in_row("1-ordinary/Box.put-guard", AT_THE_WRITE), in_row(row, other)) is is_same


def test_a_freed_block_that_only_the_runtime_touches_is_known_by_what_freed_it():
    def use(method, freer):
        failure = crash("SIGSEGV", Cause.HEAP_CORRUPTION, freer, allocator="make")
        identity = replace(failure.identity, callers=(method,))
        freed_at = (Frame("libbox.so", 3, freer),)
        failure = replace(failure, frames=(Frame("libjvm.so", 1, "Unsafe_Get"),), freed_at=freed_at, identity=identity)
        return in_row(f"2-after-close/Box.{method}-guard", failure)

    assert is_same_hunted_bug(use("read", "release"), use("write", "release"))
    assert not is_same_hunted_bug(use("read", "release"), use("write", "shrink"))


def test_only_the_bugs_that_no_row_of_the_baseline_has_block():
    old, new = (crash("SIGSEGV", Cause.NULL_DEREFERENCE, symbol) for symbol in ("put", "take"))
    baseline = Results(cells=(replace(in_row("3-null/Box.put", old).cell, failures=(old,)),))
    precedent = precedent_anywhere(replace(in_row("3-null/Box.swap", old).cell, failures=(old, new)), baseline)
    assert (precedent.excuses, precedent.blocking) == (False, (new,))
