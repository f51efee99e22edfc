"""The runtime of `java` steps, Java files and JUnit's tests."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from crash_harness.runtimes.runtime import (
    Exporter,
    HarmlessFaults,
    OutputReader,
    ProjectSuite,
    Runtime,
    RuntimeTitles,
    Splitter,
    StackReader,
    StepReader,
    SuiteReader,
)

if TYPE_CHECKING:
    from pathlib import Path

    from crash_harness.documents.column_lists import ColumnList
    from crash_harness.documents.shapes import Shape
    from crash_harness.model.events import Listener
    from crash_harness.model.plan import Environment, Scenario, Step
    from crash_harness.model.results import Failure
    from crash_harness.model.setup import Setup, Toolchain
    from crash_harness.runtimes.adoption import Adoption, Layout
    from crash_harness.runtimes.hunting.hunter import Hunter
    from crash_harness.runtimes.probing import Prober
    from crash_harness.runtimes.reported import ReportedLanguage
    from crash_harness.runtimes.scope import Scope, WrittenStep
    from crash_harness.worker.protocol import Driver, RuntimeReport


class Java(Runtime):
    """The runtime that compiles a scenario's steps into one method, which each run calls in a new JVM."""

    name = "java"
    own_checks: Mapping[str, str] = {"jni": "-Xcheck:jni"}
    toolchain_key = "jdk"
    toolchain_advice = "install JDK {version}, and set JAVA_HOME_{version} to its home"
    helper_variables = ("JAVA_HOME",)
    languages: Mapping[str, str] = {"java": "Repro.java"}
    script_suffixes = (".java",)
    built_suffixes = (".class", ".jar")
    code_keys = ("java",)
    suite_keys = ("junit",)
    key_descriptions: Mapping[str, str] = {
        "jdk": (
            "This is the column's JDK, as an installed version such as `17` or as a JDK's home. The default is the "
            "JDK of `JAVA_HOME`, or else that of `javac`. Without this key, a `JAVA_HOME` that is not a working JDK "
            "is an `error`."
        ),
        "junit": (
            "These entries are a JUnit 4 or 5 suite, which takes the place of `steps` and has a row for each test. An "
            "entry is a Maven or Gradle build file, a directory of sources or classes, a `.java` file, a class, or a "
            "pattern of class names."
        ),
    }
    build_files = ("pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
    crash_files = ("hs_err_pid{}.log", "replay_pid{}.log")
    cache_directories = ("classes", "projects")
    host_modules = (r"(lib)?(jvm|jli|java)(\.(so|dylib|dll|exe))?|\[java\]", r"jna\d+\.tmp|(lib)?jnidispatch\b.*")
    standard_methods = (r"(java|jdk|sun|com\.sun|scala)\.(?!proxy)",)

    def titles(self) -> RuntimeTitles:
        return RuntimeTitles(runtime="Java", toolchain="JDK", language="Java", stack_label="java")

    def shapes(self) -> Mapping[str, Shape]:
        from crash_harness.runtimes.java.java_steps import SHAPES

        return SHAPES

    def owns(self, key: str) -> bool:
        return key.lower() in ("java", "junit")

    def reader(self, scope: Scope, own_steps: Sequence[WrittenStep]) -> StepReader:
        from crash_harness.runtimes.java.java_steps import JavaReader

        return JavaReader(scope, own_steps)

    def column_lists(self) -> Sequence[ColumnList]:
        from crash_harness.runtimes.java.options import JVM_OPTIONS

        return (JVM_OPTIONS,)

    def toolchain(self, environment: Environment, variables: Mapping[str, str]) -> Toolchain:
        from crash_harness.runtimes.java.jdk import find_jdk
        from crash_harness.runtimes.java.options import JVM_OPTIONS

        checks = [option for name, option in self.own_checks.items() if name == environment.runtime_check]
        return find_jdk(environment.toolchains.get(self.name), [*JVM_OPTIONS.of(environment), *checks], variables)

    def driver(self, scenario: Scenario, setup: Setup, tell: Listener) -> Driver:
        from crash_harness.runtimes.java.building import driver_of

        return driver_of(scenario, setup, tell)

    def mismatch(self, report: RuntimeReport, setup: Setup) -> str | None:
        from crash_harness.runtimes.java.jdk import mismatch

        return mismatch(report, setup)

    def splitter(self) -> Splitter:
        from crash_harness.runtimes.java.splitting import JavaSplitter

        return JavaSplitter()

    def suite_reader(self) -> SuiteReader:
        from crash_harness.runtimes.java.junit import JUnitSuiteReader

        return JUnitSuiteReader()

    def project_suites(self, build_file: Path, test: str) -> Sequence[ProjectSuite]:
        from crash_harness.runtimes.java.projects.layout import suites_of

        return suites_of(build_file, test)

    def stack_reader(self) -> StackReader:
        from crash_harness.runtimes.java.stacks import JavaStackReader

        return JavaStackReader()

    def output_reader(self) -> OutputReader:
        from crash_harness.runtimes.java.output import JvmOutputReader

        return JvmOutputReader()

    def adoption(self, layout: Layout) -> Adoption | None:
        from crash_harness.runtimes.java.adoption import adopt_build

        return adopt_build(layout)

    def exporter(self, language: str) -> Exporter:
        from crash_harness.runtimes.java.export import JavaExporter

        return JavaExporter()

    def harmless_faults(self, step: Step, failure: Failure | None) -> HarmlessFaults | None:
        """A JVM faults on purpose, for its null checks and safepoints, so a debugger must let those faults through."""
        from crash_harness.runtimes.scope import constant_text
        from crash_harness.worker.actions import InDriver, RunProgram

        program = constant_text(step.action.command[0]) if isinstance(step.action, RunProgram) else None
        wrote_a_crash_log = failure is not None and failure.crash_log is not None
        is_in_driver = isinstance(step.action, InDriver) and step.action.runtime == self.name
        if is_in_driver or wrote_a_crash_log or os.path.basename(program or "") == "java":
            return HarmlessFaults(("SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL"), libraries=("libjvm", "libjava"))
        return None

    def reported_language(self) -> ReportedLanguage:
        from crash_harness.runtimes.java.reported import ReportedJava

        return ReportedJava()

    def prober(self) -> Prober:
        from crash_harness.runtimes.java.probing import JarProber

        return JarProber()

    def hunter(self) -> Hunter:
        from crash_harness.runtimes.java.hunting import JavaHunter

        return JavaHunter()
