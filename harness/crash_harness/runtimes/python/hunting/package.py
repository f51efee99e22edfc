"""A Python package that has been surveyed, as the hunt uses it."""

import json
import re
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from crash_harness.documents.document import shown
from crash_harness.model.api import Api, ApiType, Sample, Standing
from crash_harness.model.sequences import Calls, Deferred, Invocation
from crash_harness.model.setup import Setup
from crash_harness.runtimes.hunting.conditions import HuntCondition
from crash_harness.runtimes.hunting.example_files import example_code
from crash_harness.runtimes.hunting.hunter import AgentPlaces, SurveyRequest
from crash_harness.runtimes.hunting.needs import needs_of
from crash_harness.runtimes.python.hunting import samples, writing
from crash_harness.runtimes.python.hunting.descriptions import DescribedClass, PythonSurvey
from crash_harness.runtimes.python.hunting.examples import ExampleReader
from crash_harness.runtimes.python.hunting.operations import Operations
from crash_harness.runtimes.python.hunting.signatures import Stubs
from crash_harness.runtimes.python.hunting.writing import PythonOperation
from crash_harness.runtimes.python.source import parse_python
from crash_harness.system.host import FORKS_SAFELY

_NOT_IMPORTABLE = "cannot be imported"
# This imports one of the programs in agent/ under a name that no package has, and leaves sys.path as a script has it.
_BOOTSTRAP = """\
import sys, types
sys.path[:] = filter(None, sys.path)
sys.modules['_crash_agent'] = types.ModuleType('_crash_agent')
sys.modules['_crash_agent'].__path__ = [sys.argv[1]]
__import__('_crash_agent.' + sys.argv[2], fromlist=['main']).main(*sys.argv[3:])
"""
_EXTENSION = re.compile(r"(?P<name>\w+)\.cpython-[\w-]+\.so")
_CLASSES = TypeAdapter(list[DescribedClass])


class InstalledFiles(NamedTuple):
    """What the list of a distribution's files shows."""

    name: str
    pinned: str
    modules: list[str]
    stubs: list[Path]
    has_native_code: bool


def program_command(setup: Setup, program: str) -> list[str]:
    agent = Path(__file__).with_name("agent")
    return [*setup.command, "-c", _BOOTSTRAP, str(agent), program]


class PythonPackage:
    """The API of a distribution, with the agent that calls it. `fatal` are the modules whose import ends a process."""

    step_key = "python"
    own_scope = "{}"
    conditions: Sequence[HuntCondition] = (
        HuntCondition.REFS,
        HuntCondition.THREADS,
        HuntCondition.GC,
        HuntCondition.NO_MEMORY,
    )
    forks = FORKS_SAFELY
    # Sets then have one order, so that one seed of the hunt gets the same answers.
    agent_variables: Mapping[str, str] = {"PYTHONHASHSEED": "0"}

    def __init__(
        self, request: SurveyRequest, files: InstalledFiles, survey: PythonSurvey, fatal: Sequence[str]
    ) -> None:
        self.name = files.name
        self.pinned = files.pinned
        self._operations = operations = Operations(survey, Stubs(files.stubs), request.scope)
        self._lock = threading.Lock()
        self._later_types: list[str] = []
        for module in (*survey.failed, *fatal):
            request.scope.leave_out(module, _NOT_IMPORTABLE)
        self.api = Api(
            (*operations.functions, *samples.own_operations()),
            tuple(operations.types.values()),
            (*samples.samples(survey.has_numpy), *dict.fromkeys(operations.constants.values())),
            has_native_code=files.has_native_code,
            left_out=request.scope.left_out,
        )
        reader = ExampleReader(operations, request.scope, [module for module in files.modules if "." not in module])
        examples = [*map(_import_of, fatal), *_of_files(reader, request.examples), *map(reader.of_doc, _docs(survey))]
        self.examples: Sequence[Calls] = [calls for calls in examples if calls]

        # What most sequences need is done once, before the agent forks.
        targets = [each for each in operations.functions if each.standing is Standing.PUBLIC]
        # A fork costs more the larger the package is, and the size of its API is a measure of that.
        self.restart_cost = (30 + len(targets) // 4) * (1 if self.forks else 30)
        common: list[Sample | PythonOperation] = [*self.api.samples, *samples.own_operations(), *targets]
        self._prelude = dict.fromkeys(need for each in common for need in each.needs)
        self._prelude |= dict.fromkeys(["import copy", "import pickle"])
        self._settings = request.directory / "settings.json"
        settings = {"own_modules": files.modules, "known_types": list(operations.types), "prelude": list(self._prelude)}
        self._settings.write_text(json.dumps(settings | {"forks": self.forks}), "utf-8")

    def agent_command(self, setup: Setup, places: AgentPlaces) -> list[str]:
        return [*program_command(setup, "calling"), str(self._settings), places.orders, places.journal]

    def order(self, sequences: Sequence[Calls], exits: bool) -> str:
        needs = needs_of(call for calls in sequences for call in calls)
        order = {
            "needs": [need for need in needs if need not in self._prelude],
            "sequences": [_statements(calls) for calls in sequences],
            "known_types": list(self._later_types),
            "exits": exits,
        }
        return json.dumps(order)

    def read_description(self, text: str) -> None:
        classes = _CLASSES.validate_python(json.loads(text))
        with self._lock:
            new = [each.name for each in classes if each.name not in self._operations.types]
            self._operations.add_classes(classes, were_returned=True)
            self._later_types += new

    def type_named(self, name: str) -> ApiType | None:
        with self._lock:
            return self._operations.types.get(name)

    def text_sample(self, text: str) -> Sample:
        return samples.text_sample(text)

    def scenario_code(self, calls: Calls) -> str:
        return writing.scenario_code(calls)

    def is_runtimes_own(self, module: str) -> bool:
        extension = _EXTENSION.fullmatch(module)
        return extension is not None and extension["name"] in sys.stdlib_module_names


def _statements(calls: Calls) -> list[tuple[str, list[tuple[str, str]]]]:
    """Returns each call's code, with the variables that must hold its receivers and the types that they must have."""
    names = {call: f"v{index}" for index, call in enumerate(calls)}
    statements = []
    for call in calls:
        receivers = []
        for each in (call, *(argument.body for argument in call.arguments if isinstance(argument, Deferred))):
            if each.operation.owner and isinstance(receiver := each.arguments[0], Invocation):
                receivers.append((names[receiver], each.operation.owner))
        statements.append((writing.statement_of(call, names), receivers))
    return statements


def _import_of(module: str) -> Calls:
    return [Invocation(PythonOperation(module, standing=Standing.EXTRA, statement=f"import {module}"))]


def _of_files(reader: ExampleReader, files: Sequence[Path]) -> Iterator[Calls]:
    for code in example_code(files, PythonPackage.step_key, [".py"]):
        yield from reader.of_file(parse_python(code.text, shown(code.file), code.line), str(code.file))


def _docs(survey: PythonSurvey) -> list[str]:
    described = [export.callable for export in survey.exports]
    described += [member for each in survey.classes for member in (each.constructor, *each.members)]
    return list(dict.fromkeys(each.doc for each in described if each and ">>>" in each.doc))
