"""The runtime of `scala` steps and Scala files, which run in the driver of the Java runtime."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from crash_harness.runtimes.java import Java
from crash_harness.runtimes.runtime import Exporter, Runtime, Splitter, StepReader

if TYPE_CHECKING:
    from crash_harness.documents.shapes import Shape
    from crash_harness.model.events import Listener
    from crash_harness.model.plan import Environment, Scenario
    from crash_harness.model.setup import Setup, Toolchain
    from crash_harness.runtimes.reported import ReportedLanguage
    from crash_harness.runtimes.scope import Scope, WrittenStep
    from crash_harness.worker.protocol import Driver


class Scala(Runtime):
    """The runtime that compiles a scenario's steps into one method, with a compiler that Maven fetches."""

    name = "scala"
    host = Java.name
    toolchain_key = "scala"
    languages: Mapping[str, str] = {"scala": "Repro.scala"}
    script_suffixes = (".scala",)
    code_keys = ("scala",)
    key_descriptions: Mapping[str, str] = {
        "scala": (
            "This is the version of Scala, such as `2.13.16`, or a series such as `2.12` or `3`. By default the "
            "column's classpath decides it."
        ),
    }

    def shapes(self) -> Mapping[str, Shape]:
        from crash_harness.runtimes.java.scala.scala_steps import SHAPES

        return SHAPES

    def owns(self, key: str) -> bool:
        return key.lower() == "scala"

    def reader(self, scope: Scope, own_steps: Sequence[WrittenStep]) -> StepReader:
        from crash_harness.runtimes.java.scala.scala_steps import ScalaReader

        return ScalaReader(scope, own_steps)

    def hosted_toolchain(self, environment: Environment, setup: Setup) -> Toolchain:
        from crash_harness.runtimes.java.scala.releases import choose_release
        from crash_harness.sources.maven import jars_of

        return choose_release(environment.toolchains.get(self.name), jars_of(setup), setup.toolchains[Java.name])

    def driver(self, scenario: Scenario, setup: Setup, tell: Listener) -> Driver:
        from crash_harness.runtimes.java.scala.building import driver_of

        return driver_of(scenario, setup, tell)

    def splitter(self) -> Splitter:
        from crash_harness.runtimes.java.scala.splitting import ScalaSplitter

        return ScalaSplitter()

    def reported_language(self) -> ReportedLanguage:
        from crash_harness.runtimes.java.scala.reported import ReportedScala

        return ReportedScala()

    def exporter(self, language: str) -> Exporter:
        from crash_harness.runtimes.java.scala.export import ScalaExporter

        return ScalaExporter()
