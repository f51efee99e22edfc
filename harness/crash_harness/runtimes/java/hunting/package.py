"""A jar that has been surveyed, as the hunt uses it."""

import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from crash_harness.model.api import Api, ApiType, Sample
from crash_harness.model.sequences import Calls
from crash_harness.model.setup import Setup
from crash_harness.runtimes.hunting.conditions import HuntCondition
from crash_harness.runtimes.hunting.example_files import example_code
from crash_harness.runtimes.hunting.hunter import AgentPlaces, SurveyRequest
from crash_harness.runtimes.java import Java
from crash_harness.runtimes.java.hunting import programs
from crash_harness.runtimes.java.hunting.callbacks import callbacks_for
from crash_harness.runtimes.java.hunting.classes import ClassIndex
from crash_harness.runtimes.java.hunting.constants import constants_of
from crash_harness.runtimes.java.hunting.descriptions import JavaSurvey
from crash_harness.runtimes.java.hunting.examples import JavaExampleReader
from crash_harness.runtimes.java.hunting.forms import text_sample
from crash_harness.runtimes.java.hunting.loading import loader_among
from crash_harness.runtimes.java.hunting.operations import JavaOperations
from crash_harness.runtimes.java.hunting.orders import order_of
from crash_harness.runtimes.java.hunting.samples import own_operations
from crash_harness.runtimes.java.hunting.writing import scenario_code
from crash_harness.system.host import OS

_NOT_LINKED = "cannot be linked"


class JavaPackage:
    """The API of some jars, with the agent that calls it. The agent's classpath starts with `directories`."""

    step_key = "java"
    own_scope = "{}"
    # no-memory would need a new JVM for each allocation, and only Linux can confirm that a JVM's threads were stressed.
    conditions: Sequence[HuntCondition] = (HuntCondition.GC, *([HuntCondition.THREADS] if OS == "linux" else []))
    forks = False
    restart_cost = 300
    agent_variables: Mapping[str, str] = {}

    def __init__(self, request: SurveyRequest, name: str, survey: JavaSurvey, directories: Sequence[Path]) -> None:
        self.name = name
        self.pinned = request.requirement
        self._lock = threading.Lock()
        self._classes = classes = ClassIndex(survey.classes)
        self._operations = operations = JavaOperations(classes, request.scope)
        self._libraries_of_the_jdk = _libraries_of_the_jdk(request.setup)
        loading = [each for each in operations.public.values() if any(m.loads_a_library for m in each.members)]
        self._loader = loader_among(operation for each in loading for operation in operations.declared_by(each))
        for failure in survey.failures:
            if request.scope.is_wanted([failure.name.replace("$", ".")]):
                request.scope.leave_out(failure.name, _NOT_LINKED)

        types = operations.known_types()
        called = [*operations.targets, *operations.support]
        taken = dict.fromkeys(name for each in called for slot in each.slots[each.is_method :] for name in slot.types)
        callbacks, compiled = programs.compile_callbacks(callbacks_for(taken, classes), request.setup, request.tell)
        self._directories = [*directories, *compiled]
        holders = [each for each in operations.public.values() if each.name in taken or each in operations.hunted]
        constants = constants_of(holders, classes, request.scope)
        containers = operations.calls.containers
        samples = [*operations.calls.samples, *containers.samples, *constants.values()]
        samples += [sample for callback in callbacks for sample in callback.samples()]
        self.api = Api(
            (*(each for each in called if not each.is_method), *containers.wrappers, *own_operations()),
            tuple(types),
            tuple(samples),
            is_statically_typed=True,
            has_native_code=survey.has_natives,
            left_out=request.scope.left_out,
        )
        reader = JavaExampleReader(operations, classes, constants, samples)
        codes = example_code(request.examples, self.step_key, [".java"])
        self.examples: Sequence[Calls] = [calls for code in codes for calls in reader.sequences_in(code)]

    def agent_command(self, setup: Setup, places: AgentPlaces) -> list[str]:
        return programs.agent_command(setup, self._directories, places)

    def order(self, sequences: Sequence[Calls], exits: bool) -> str:
        return order_of(sequences, exits, self._loader)

    def read_description(self, text: str) -> None:
        name, *supertypes = text.split(" ")
        with self._lock:
            self._operations.note_type(name, tuple(supertypes))

    def type_named(self, name: str) -> ApiType | None:
        with self._lock:
            return self._operations.type_named(name)

    def text_sample(self, text: str) -> Sample:
        return text_sample(text)

    def scenario_code(self, calls: Calls) -> str:
        return scenario_code(calls, self._classes, self._loader)

    def is_runtimes_own(self, module: str) -> bool:
        return module in self._libraries_of_the_jdk


def _libraries_of_the_jdk(setup: Setup) -> set[str]:
    home = setup.toolchains[Java.name].variables["JAVA_HOME"]
    folders = (f"{home}/lib", f"{home}/jre/lib")
    names = (name for folder in folders for _, _, files in os.walk(folder) for name in files)
    return {name for name in names if name.endswith((".so", ".dylib"))}
