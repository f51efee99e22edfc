"""The runtime of `node` steps, JavaScript files and node:test's tests."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from crash_harness.runtimes.runtime import (
    Exporter,
    Runtime,
    RuntimeTitles,
    Splitter,
    StackReader,
    StepReader,
    SuiteReader,
)

if TYPE_CHECKING:
    from crash_harness.documents.shapes import Shape
    from crash_harness.model.events import Listener
    from crash_harness.model.plan import Environment, Scenario
    from crash_harness.model.setup import Setup, Toolchain
    from crash_harness.runtimes.adoption import Adoption, Layout
    from crash_harness.runtimes.hunting.hunter import Hunter
    from crash_harness.runtimes.probing import Prober
    from crash_harness.runtimes.reported import ReportedLanguage
    from crash_harness.runtimes.scope import Scope, WrittenStep
    from crash_harness.worker.protocol import Driver, RuntimeReport


class NodeJs(Runtime):
    """The runtime that makes one async function of a scenario's steps, which each run calls in a new Node process."""

    name = "node"
    toolchain_key = "node"
    toolchain_advice = "if it is 18 or later, run `nvm install {version}`, or put it anywhere on PATH"
    languages: Mapping[str, str] = {"js": "repro.js"}
    script_suffixes = (".js", ".cjs", ".mjs")
    built_suffixes = (".node",)
    code_keys = ("node",)
    suite_keys = ("node-test",)
    key_descriptions: Mapping[str, str] = {
        "node": (
            "This is the column's Node, as an installed version such as `20` or as a path. The default is the Node on "
            "PATH."
        ),
        "node-test": (
            "These files or directories are a `node:test` suite, which takes the place of `steps` and has a row for "
            "each test."
        ),
    }
    cache_directories = ("scripts",)
    host_modules = (r"node(js|\.exe)?|libnode\..*",)

    def titles(self) -> RuntimeTitles:
        return RuntimeTitles(runtime="Node", toolchain="Node", language="JavaScript", stack_label="js")

    def shapes(self) -> Mapping[str, Shape]:
        from crash_harness.runtimes.node.node_steps import SHAPES

        return SHAPES

    def owns(self, key: str) -> bool:
        return key.lower() in ("node", "node-test")

    def reader(self, scope: Scope, own_steps: Sequence[WrittenStep]) -> StepReader:
        from crash_harness.runtimes.node.node_steps import NodeReader

        return NodeReader(scope)

    def toolchain(self, environment: Environment, variables: Mapping[str, str]) -> Toolchain:
        from crash_harness.runtimes.node.finding import find_node

        return find_node(environment.toolchains.get(self.name), variables)

    def driver(self, scenario: Scenario, setup: Setup, tell: Listener) -> Driver:
        from crash_harness.runtimes.node.building import driver_of

        return driver_of(scenario, setup, tell)

    def mismatch(self, report: RuntimeReport, setup: Setup) -> str | None:
        from crash_harness.sources.npm import modules_of

        node = setup.toolchains[self.name]
        if os.path.realpath(report.home) != os.path.realpath(node.program) or report.version != node.version:
            wanted = f"Node {node.version} at {node.program}"
            return f"the run used Node {report.version} at {report.home}, and the column has {wanted}"
        modules = modules_of(setup).directory
        if modules and report.packages != modules:
            return f"the run's Node took its packages from {report.packages or 'nowhere'}, and not from the column"
        return None

    def splitter(self) -> Splitter:
        from crash_harness.runtimes.node.splitting import JavaScriptSplitter

        return JavaScriptSplitter()

    def suite_reader(self) -> SuiteReader:
        from crash_harness.runtimes.node.suites.steps import NodeSuiteReader

        return NodeSuiteReader()

    def stack_reader(self) -> StackReader:
        from crash_harness.runtimes.node.stacks import JavaScriptStackReader

        return JavaScriptStackReader()

    def adoption(self, layout: Layout) -> Adoption | None:
        from crash_harness.runtimes.node.adoption import adopt_package

        return adopt_package(layout)

    def exporter(self, language: str) -> Exporter:
        from crash_harness.runtimes.node.export import JavaScriptExporter

        return JavaScriptExporter()

    def prober(self) -> Prober:
        from crash_harness.runtimes.node.probing import AddonProber

        return AddonProber()

    def hunter(self) -> Hunter:
        from crash_harness.runtimes.node.hunting import NodeHunter

        return NodeHunter()

    def reported_language(self) -> ReportedLanguage:
        from crash_harness.runtimes.node.reported import ReportedJavaScript

        return ReportedJavaScript()
