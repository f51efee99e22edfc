"""The records on which a pass rests. judge/evidence decides whether they are enough."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class RuntimeSeen:
    """An interpreter, a JVM or Node, as a run's own process reported it."""

    name: str  #: This is the runtime's name, such as `python`.
    version: str  #: The process reported this version.
    home: str  #: This is Python's or Node's program, or the JDK's home.
    packages: str = ""  #: The runtime took its packages from this directory.


@dataclass(frozen=True)
class RunEvidence:
    """What a cell's runs showed of themselves. A count of runs has only those that passed, unless it says otherwise."""

    cold: int = 0  #: A newly executed process made this many runs, whether they passed or not.
    finished: int = 0  #: This many runs reached the end of the last step, or were reported by the test's framework.
    identified: int = 0  #: In this many runs, each runtime reported what it was.
    witnessed: int = 0  #: In this many runs, the process confirmed that the column's witness was attached.
    emulated: int = 0  #: In this many runs, the process confirmed that it ran on the column's emulated CPU.
    checked: int = 0  #: In this many runs, a process confirmed that the column's checker was loaded in it.
    #: This is true if in some run a block was guarded, or code was instrumented or repeated.
    checker_had_work: bool = False
    runtimes: tuple[RuntimeSeen, ...] = ()  #: These are the runtimes that the runs reported.
    unemulated_programs: tuple[str, ...] = ()  #: These programs ran on the real CPU, although the column emulates one.
    unchecked_programs: tuple[str, ...] = ()  #: The checker did not reach these programs.
    instrumented: tuple[str, ...] = ()  #: This has `SANITIZER:FILE` for each file with a sanitizer's checks built in.
    excuses: tuple[str, ...] = ()  #: These are a passing test's xfails, and its skipped subtests and invocations.
    never_began: str = ""  #: This says how a test whose failure is excused failed before its own code could run.
    stressed: int = 0  #: In this many runs, each runtime confirmed that the column's stress was on.
    cut_short: str = ""  #: This says which failure ended a stressed run early, and comes without the stress too.
    #: Under `no-memory`, the library made this many allocations in a run in which none was failed.
    allocations: int = 0
    failed_allocations: int = 0  #: One sweep of `no-memory` failed this many allocations, whether it passed or not.
    untried_sites: int = 0  #: A sweep left out at least this many call sites.
    read: int = 0  #: The harness read a binary in place of a run this many times, whether that passed or not.
    #: In this many runs, a watcher saw every process, or each exit status was seen, or no subprocess was started.
    accounted: int = 0
    unaccounted: str = ""  #: This says why a passing run does not count as `accounted`.
    #: This is true for a test that is also run with no other test before it, and false if `--no-isolate` left that out.
    runs_first: bool | None = None
    #: In this many runs the test failed in an ordinary way, and `--crashes-only` let it pass.
    ignored_failures: int = 0

    def if_failed(self) -> "RunEvidence":
        """Returns the part of one cold run's evidence that stands if the run has failed."""
        return RunEvidence(
            cold=1,
            runtimes=self.runtimes,
            checker_had_work=self.checker_had_work,
            instrumented=self.instrumented,
            allocations=self.allocations,
            failed_allocations=self.failed_allocations,
            runs_first=self.runs_first,
        )

    def __add__(self, other: "RunEvidence") -> "RunEvidence":
        return RunEvidence(
            cold=self.cold + other.cold,
            finished=self.finished + other.finished,
            identified=self.identified + other.identified,
            witnessed=self.witnessed + other.witnessed,
            emulated=self.emulated + other.emulated,
            checked=self.checked + other.checked,
            checker_had_work=self.checker_had_work or other.checker_had_work,
            runtimes=tuple(dict.fromkeys([*self.runtimes, *other.runtimes])),
            unemulated_programs=tuple(sorted({*self.unemulated_programs, *other.unemulated_programs})),
            unchecked_programs=tuple(sorted({*self.unchecked_programs, *other.unchecked_programs})),
            # Names may be random, so the runs' lists cannot be joined. The longest stands for them all.
            instrumented=max(self.instrumented, other.instrumented, key=len),
            excuses=max(self.excuses, other.excuses, key=len),
            never_began=self.never_began or other.never_began,
            stressed=self.stressed + other.stressed,
            cut_short=self.cut_short or other.cut_short,
            allocations=max(self.allocations, other.allocations),
            failed_allocations=max(self.failed_allocations, other.failed_allocations),
            untried_sites=max(self.untried_sites, other.untried_sites),
            read=self.read + other.read,
            accounted=self.accounted + other.accounted,
            unaccounted=self.unaccounted or other.unaccounted,
            runs_first=other.runs_first if self.runs_first is None else self.runs_first or bool(other.runs_first),
            ignored_failures=self.ignored_failures + other.ignored_failures,
        )


@dataclass(frozen=True)
class SuiteListing:
    """How a suite was collected in one column, which tells a removed test from one that has dropped out."""

    suite: str  #: This is the suite's name.
    environment: str  #: This is the column's name.
    collected: str  #: This says in words what the suite was told to collect.
    is_whole: bool  #: This is true if the collection ended without a failure.
    left_out: tuple[str, ...] = ()  #: The suite has these rows, but a selection or the column did not take them.
    files: dict[str, str] = field(default_factory=dict)  #: This has each source file's digest, by its name in test ids.


@dataclass(frozen=True)
class HuntEvidence:
    """How much of a package a hunt covered, and what became of the crashes that it does not report as bugs."""

    package: str  #: This package was hunted.
    seed: int  #: This seed chose the sequences of calls.
    seconds: float  #: The hunt took this many seconds.
    calls: int  #: The hunt made this many calls.
    guarded_calls: int  #: This many of the calls were made under the `guard` allocator.
    callables: int  #: This counts the public callables that the hunt set out to reach.
    never_reached: tuple[str, ...] = ()  #: These callables were never called.
    never_returned: tuple[str, ...] = ()  #: These callables were called, and always raised, crashed or were too slow.
    #: This has the callables that were left out on purpose, by the reason.
    left_out: dict[str, tuple[str, ...]] = field(default_factory=dict)
    too_slow: tuple[str, ...] = ()  #: A call of each of these callables was given up, because it took too long.
    #: A call of each of these callables exited, met a cap of the sandbox, or aborted over a huge size.
    refused: tuple[str, ...] = ()
    unreproduced: int = 0  #: This many crashes did not come again in a new process.
    not_the_packages: int = 0  #: This many crashes came at one of the sandbox's caps, or in the runtime's own code.
    unconfirmed: int = 0  #: No time was left to try this many crashes again.
    unreproduced_in: tuple[str, ...] = ()  #: The crashes that `unreproduced` counts came in these callables.
    #: These callables crashed after the sandbox had refused something, so nothing shows whether they crash outside it.
    crashed_after_a_refusal: tuple[str, ...] = ()
    #: This counts the callables that were tried under `refs` and under each stress.
    tried_under: dict[str, int] = field(default_factory=dict)
    #: This says why a run under `refs` or under a stress told nothing.
    errors_under: dict[str, str] = field(default_factory=dict)

    @property
    def reached(self) -> int:
        return self.callables - len(self.never_reached)

    @property
    def returned(self) -> int:
        return self.reached - len(self.never_returned)


@dataclass(frozen=True)
class PlanEvidence:
    """What an invocation knew of its plan, besides its cells."""

    unplanned: tuple[str, ...] = ()  #: No column of the project takes these scenarios and tests.
    suites: tuple[SuiteListing, ...] = ()  #: This says how each suite was collected in each column.
    snapshots: bool = False  #: This is true if the invocation was a screening run, with `--snapshots`.
    #: This is set if the invocation was a hunt, whose cells are the bugs that it found.
    hunt: HuntEvidence | None = None
