"""The protocols through which `hunt` surveys a package, has an agent call it, and writes a find as a scenario.

An **agent** is a program in the package's own language that makes the calls. It is started with two more arguments: the
numbers of the descriptors on which it is prompted and on which it replies. It replies `ready PID` when a process can
take an order, before anything has called the package. For each line that it is prompted with, the agent reads an order
from the file `orders`, runs that order's sequences, and replies `done`. If the order says to exit, the process instead
keeps its last sequence's objects alive and leaves as a program would. An agent that forks replies `ended STATUS`, with
the wait status, whenever its child has ended, and then forks the next.

The agent appends each of these lines to the file `journal` at once, so that the line outlives a crash:

    =TYPE            the call returned a value of this type
    !CLASS: MESSAGE  the call raised, or was not made because a call that it needs had raised
    .                the sequence's objects have been dropped, guard has checked them, and `scratch` is empty again
    ?TEXT            this describes a type that the survey did not see, before the first result of that type
    (an empty line)  the call is still loading code, and so is not merely slow

On Linux, the seal and native/informer add lines of their own:

    ~                an internet socket was refused
    -                something else was refused, such as a write outside the hunt's directory
    ^PID             this process is dying of a fault

A call during which an internet socket is asked for is never made again. So if the runtime itself probes the network on
its first use of something, the agent must bring that about before it is ready.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple, Protocol

from crash_harness.model.api import Api, ApiType, Sample
from crash_harness.model.events import Listener
from crash_harness.model.plan import Environment
from crash_harness.model.sequences import Calls
from crash_harness.model.setup import Setup
from crash_harness.runtimes.hunting.conditions import HuntCondition
from crash_harness.runtimes.hunting.scope import HuntScope


class AgentPlaces(NamedTuple):
    """The files and directories of one agent."""

    orders: str
    journal: str
    scratch: str  # The agent starts here. Samples name files by relative paths, as a scenario can too.
    temporary: str  # This is TMPDIR, which is emptied whenever the agent is started anew.
    cache: str  # All agents share this for the whole hunt, for libraries that are slow to extract.


@dataclass(frozen=True)
class SurveyRequest:
    """The package to survey, which has been installed."""

    requirement: str
    setup: Setup
    scope: HuntScope
    examples: tuple[Path, ...]  # These are files, which exist. Those of a directory are listed one by one.
    directory: Path  # The survey may keep files here, until the hunt ends.
    # This runs a command that may execute the package's code, with the column's variables. It can write only below
    # `directory`, and is killed if it takes minutes.
    run_sealed: Callable[[Sequence[str]], CompletedProcess[str]]
    tell: Listener


class HuntedPackage(Protocol):
    """One surveyed package. Several threads use it at once."""

    name: str  # Reports call the package by this name and version.
    pinned: str  # This requirement installs the very same release again.
    api: Api
    examples: Sequence[Calls]  # These are tried first, to learn how to make valid objects.
    step_key: str
    own_scope: str  # A step whose code is put into this format may declare what an earlier step has declared.
    conditions: Sequence[HuntCondition]  # Besides guard, these suit the runtime. The cheapest comes first.
    agent_variables: Mapping[str, str]  # The agent gets these on top of the column's.
    forks: bool  # The agent forks, so a process that has made no call costs almost nothing.
    restart_cost: int  # The agent makes about this many calls in the time that it takes to get a new process.

    def agent_command(self, setup: Setup, places: AgentPlaces) -> list[str]:
        """Returns the command of an agent. `setup` is the column with guard, or the one without."""

    def order(self, sequences: Sequence[Calls], exits: bool) -> str:
        """Returns the text of an order."""

    def read_description(self, text: str) -> None:
        """Takes in what an agent wrote after a `?`."""

    def type_named(self, name: str) -> ApiType | None:
        """Returns a type that the survey or an agent has described, or None if the hunt calls no methods on it."""

    def text_sample(self, text: str) -> Sample:
        """Returns the sample for a word that an error message has suggested."""

    def scenario_code(self, calls: Calls) -> str:
        """Writes the calls as a step that passes if they return or raise. A call with an `error` is followed anyway.

        The calls are the code's last paragraph, and the earlier ones import the package.
        """

    def is_runtimes_own(self, module: str) -> bool:
        """Says whether the native module of this file name is part of the runtime's standard library."""


class Hunter(Protocol):
    """A runtime's part in `hunt`."""

    example_suffixes: tuple[str, ...]  # The files of a directory that --examples names are those that end in these.

    def column(self, environment: Environment) -> Environment:
        """Returns the column with any settings that the hunt and its scenarios need."""

    def survey(self, request: SurveyRequest) -> HuntedPackage:
        """Learns the package's API. Raises BadInput for a wrong example, and Trouble if the package cannot be read."""
