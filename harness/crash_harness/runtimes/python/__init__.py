"""The runtime of Python steps, of bindings and pytest, and of the C calls that are made through cffi."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from crash_harness.runtimes.runtime import Exporter, Runtime, Splitter, StackReader, StepReader, SuiteReader

if TYPE_CHECKING:
    from crash_harness.documents.shapes import Shape
    from crash_harness.model.setup import Setup
    from crash_harness.runtimes.adoption import Adoption, Layout
    from crash_harness.runtimes.hunting.hunter import Hunter
    from crash_harness.runtimes.scope import Scope, WrittenStep
    from crash_harness.worker.protocol import RuntimeReport


class Python(Runtime):
    """The runtime whose steps run in the worker's own process."""

    name = "python"
    languages: Mapping[str, str] = {"c": "repro.c", "python": "repro.py"}
    script_suffixes = (".py",)
    built_suffixes = (".whl",)
    code_keys = ("python",)
    suite_keys = ("pytest",)
    key_descriptions: Mapping[str, str] = {
        "pytest": (
            "These files or directories are a pytest suite, which takes the place of `steps` and has a row for each "
            "test. Tests that are written for unittest run through pytest too."
        ),
    }
    host_modules = (
        r"(lib)?python[\d.]*[dmt]?(\.(so|dylib|dll|exe).*)?|Python\d?|org\.python\.python",
        r"libffi(-[0-9a-f]+)?\..*|_cffi_backend\..*|_ctypes\..*",
    )
    host_symbols = (r"_?Py(?!Array|UFunc|Init)[A-Z_]\w+|ffi_call\w*|_ctypes_callproc|cdata_call",)

    def shapes(self) -> Mapping[str, Shape]:
        from crash_harness.runtimes.python.step_values import SHAPES

        return SHAPES

    def owns(self, key: str) -> bool:
        return "." in key or key.lower() in self.shapes()

    def schemas(self) -> list[dict[str, object]]:
        from crash_harness.runtimes.python.step_values import BINDING_SCHEMA

        steps = [shape.schema for key, shape in self.shapes().items() if key != "pytest"]
        return [*steps, BINDING_SCHEMA]

    def reader(self, scope: Scope, own_steps: Sequence[WrittenStep]) -> StepReader:
        from crash_harness.runtimes.python.python_and_c_steps import PythonReader

        return PythonReader(scope, own_steps)

    def mismatch(self, report: RuntimeReport, setup: Setup) -> str | None:
        is_the_same = report.home == setup.python or os.path.realpath(report.home) == os.path.realpath(setup.python)
        if not is_the_same or report.version != setup.column.interpreter:
            wanted = f"Python {setup.column.interpreter} at {setup.python}"
            return f"the run used Python {report.version} at {report.home}, and the column has {wanted}"
        if setup.has_own_packages and report.packages not in setup.search_path:
            return f"the run's Python took its packages from {report.packages or 'nowhere'}, and not from the column"
        return None

    def splitter(self) -> Splitter:
        from crash_harness.runtimes.python.splitting import PythonSplitter

        return PythonSplitter()

    def suite_reader(self) -> SuiteReader:
        from crash_harness.runtimes.python.suites import PytestSuiteReader

        return PytestSuiteReader()

    def stack_reader(self) -> StackReader:
        from crash_harness.runtimes.python.stacks import PythonStackReader

        return PythonStackReader()

    def adoption(self, layout: Layout) -> Adoption | None:
        from crash_harness.runtimes.python.adoption import adopt_package

        return adopt_package(layout)

    def exporter(self, language: str) -> Exporter:
        from crash_harness.runtimes.python.export.c import CExporter
        from crash_harness.runtimes.python.export.python import PythonExporter

        return CExporter() if language == "c" else PythonExporter()

    def hunter(self) -> Hunter:
        from crash_harness.runtimes.python.hunting import PythonHunter

        return PythonHunter()
