"""Writes a hunt's bugs as an ordinary project, with one scenario for each."""

import re
import threading
import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from crash_harness.documents.document import dump_document, node_of
from crash_harness.hunt.usage import Circumstance, Usage
from crash_harness.model.plan import PROJECT_FILE, Environment, Project, Scenario
from crash_harness.model.text import one_line
from crash_harness.probe.columns import keys_of, movable, relative_to
from crash_harness.probe.rows import Document, file_name
from crash_harness.runtimes.hunting.conditions import HuntCondition
from crash_harness.spec.project import read_project
from crash_harness.spec.scenario import read_scenarios

UNCONFIRMED = "unconfirmed"

_KEYS: dict[HuntCondition, Document] = {
    HuntCondition.PLAIN: {},
    HuntCondition.GUARD: {"checker": "guard"},
    HuntCondition.REFS: {"checker": "refs"},
    HuntCondition.GC: {"stress": "gc", "checker": "guard"},  # Without guard, a freed block mostly still looks sound.
    HuntCondition.THREADS: {"stress": "threads"},
    HuntCondition.NO_MEMORY: {"stress": "no-memory"},
}
_OWN_FILE = re.compile(rf"{PROJECT_FILE}|(scenarios|{UNCONFIRMED})/\d-[a-z-]+/[^/]+\.yaml")
_TIMEOUT = "30s"
_TITLES = {
    Usage.ORDINARY: "{}, in an ordinary call",
    Usage.AFTER_CLOSE: "{}, after an object was closed or dropped",
    Usage.NULL: "{}, with a null argument",
    Usage.WRONG_TYPE: "{}, with an argument of another type",
    Usage.CALLBACK: "{}, with a callback that raises or re-enters",
    Usage.THREADS: "{}, while another thread uses its objects",
    Usage.UNINITIALISED: "{}, with an object that was not initialised as usual",
    Usage.NO_MEMORY: "{}, when an allocation fails",
}


@dataclass(frozen=True)
class Reproduction:
    """All that goes into the scenario of one find."""

    subject: str  # This is the full name of the callable in which the crash came.
    circumstances: frozenset[Circumstance]  # These tell what it calls of the package, and in which ways.
    usage: Usage
    code: str
    condition: HuntCondition
    may_ask_for_too_much: bool  # An abort for lack of memory is then a fair answer.
    may_need_the_seal: bool  # The crash came after the seal had refused something.
    without_the_loop: "Reproduction | None"  # This makes a repeated call only once, under `refs`.


class HuntProject:
    """The project that a hunt is writing. Several threads may add scenarios and take them out again."""

    def __init__(
        self, directory: Path, drafts: Path, column: Environment, requirements: Sequence[str], step_key: str
    ) -> None:
        self.directory = directory
        self._drafts = drafts
        self._column = column
        self._requirements = requirements
        self._step_key = step_key
        self._names: set[str] = set()
        self._lock = threading.Lock()
        (directory / "scenarios").mkdir(parents=True, exist_ok=True)
        self.write_columns(list(HuntCondition))
        self.project: Project = read_project(directory / PROJECT_FILE)

    def write_columns(self, in_use: Collection[str]) -> None:
        """Writes the project file. A column without rows is left out, since `run` would call it incomplete.

        The first column takes whatever the others do not, such as the unconfirmed sequences and the user's own.
        """
        keys = movable(keys_of(self._column), self.directory)
        first, *others = [each for each in HuntCondition if each in in_use] or [HuntCondition.PLAIN]
        patterns = [f"*{_ending_of(each)}" for each in others]
        columns = {first.value: keys | _KEYS[first] | ({"except": patterns} if others else {})}
        for condition, pattern in zip(others, patterns, strict=True):
            columns[condition.value] = keys | _KEYS[condition] | {"only": pattern}
        (self.directory / PROJECT_FILE).write_text(dump_document(node_of({"environments": columns})), "utf-8")

    def add(self, reproduction: Reproduction) -> Scenario:
        name, path = self._write("scenarios", reproduction, _ending_of(reproduction.condition))
        return self.read(path, name)

    def add_unconfirmed(self, reproduction: Reproduction, reason: str) -> None:
        _, path = self._write(UNCONFIRMED, reproduction, "")
        flags = " ".join(f"--{key} {value}" for key, value in _KEYS[reproduction.condition].items())
        _append(path, [f"# {reason}", *([f"# It crashed as if run with {flags}."] if flags else [])])

    def draft(self, codes: Sequence[str]) -> Scenario:
        """Writes a scenario outside the project, with a step for each code. The caller deletes its file."""
        path = self._drafts / f"{uuid.uuid4().hex}.yaml"
        document = {"timeout": _TIMEOUT, "steps": [{self._step_key: code} for code in codes]}
        path.write_text(dump_document(node_of(document)), "utf-8")
        return self.read(path, "draft")

    def read(self, path: Path, name: str) -> Scenario:
        (scenario,) = read_scenarios(path, name, self.project)
        return scenario

    def remove(self, scenario: Scenario) -> None:
        with self._lock:
            scenario.path.unlink(missing_ok=True)
            self._names.discard(f"scenarios/{scenario.name}".lower())
            if not any(scenario.path.parent.iterdir()):
                scenario.path.parent.rmdir()

    def finish(self, scenario: Scenario, repeat: int, other_ways: Sequence[str]) -> Scenario:
        """Adds what was learnt after the scenario ran. It goes at the end, so that line numbers stay true."""
        lines = [f"repeat: {repeat}"] if repeat > 1 else []
        if other_ways:
            lines += ["# The hunt met the same bug through these too:", *(f"#   {one_line(way)}" for way in other_ways)]
        _append(scenario.path, lines)
        return self.read(scenario.path, scenario.name)

    def _write(self, folder: str, reproduction: Reproduction, suffix: str) -> tuple[str, Path]:
        usage = reproduction.usage
        group = f"{usage.value}-{usage.name.lower().replace('_', '-')}"  # The number keeps the rows in this order.
        stem = file_name(".".join(reproduction.subject.split(".")[-2:])).lstrip("-")
        document = {
            "title": title_of(reproduction),
            "crashed_with": [relative_to(self.directory / folder / group, each) for each in self._requirements],
            "timeout": _TIMEOUT,
            "steps": [{self._step_key: reproduction.code}],
        }
        with self._lock:
            endings = ["", *(f"-{number}" for number in range(2, len(self._names) + 2))]
            names = (f"{group}/{stem}{ending}{suffix}" for ending in endings)
            name = next(each for each in names if f"{folder}/{each}".lower() not in self._names)
            self._names.add(f"{folder}/{name}".lower())  # On macOS, names that differ only in case are one file.
            path = (self.directory / folder / f"{name}.yaml").absolute()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(dump_document(node_of(document)), "utf-8")
        return name, path


def _ending_of(condition: HuntCondition) -> str:
    return "" if condition is HuntCondition.PLAIN else f"-{condition}"


def _append(path: Path, lines: Sequence[str]) -> None:
    with open(path, "a", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def title_of(reproduction: Reproduction) -> str:
    return _TITLES[reproduction.usage].format(reproduction.subject)


def is_as_hunt_wrote_it(directory: Path) -> bool:
    """Says whether the directory holds only the files that a hunt writes, so that it may be replaced."""
    files = [path.relative_to(directory).as_posix() for path in directory.rglob("*") if not path.is_dir()]
    return directory.is_dir() and all(map(_OWN_FILE.fullmatch, files))
