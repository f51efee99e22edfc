"""Checks a scenario's JavaScript, once for each Node, and makes the command that starts it."""

import json
import os
import re
from pathlib import Path

from crash_harness.model.errors import Trouble
from crash_harness.model.events import HelperStarted, Listener
from crash_harness.model.plan import Scenario
from crash_harness.model.setup import Setup
from crash_harness.model.text import one_line
from crash_harness.model.vocabulary import Stress
from crash_harness.runtimes.driven.listing import Listing
from crash_harness.runtimes.driven.program import here_of
from crash_harness.runtimes.node import NodeJs
from crash_harness.runtimes.node.program import module_of_steps, users_files
from crash_harness.sources.npm import ORIGINS, modules_of
from crash_harness.sources.npm.development import development_modules
from crash_harness.sources.source import Context
from crash_harness.system.cache import cached
from crash_harness.system.host import run_helper
from crash_harness.worker.operands import Constant, Operand, Placeholder, Text
from crash_harness.worker.protocol import Driver

_DRIVER = Path(__file__).with_name("driver.cjs")


def driver_of(scenario: Scenario, setup: Setup, tell: Listener) -> Driver:
    node = setup.toolchains[NodeJs.name]
    steps = module_of_steps(scenario)
    scripts = [] if scenario.is_test else users_files(scenario)  # A test file's syntax error fails only its own row.
    suite = _suite_settings(scenario, setup, tell) if scenario.is_test else None
    settings = {
        "file": steps.name,
        "code": steps.text,
        "libraries": setup.libraries,
        "guard": setup.guard_library,
        "collects": bool(setup.stressing and setup.stressing.name == Stress.GC),
        "origins": str(ORIGINS),
        "suite": suite,
        "timeout": scenario.timeout if suite else None,
    }
    identity = [node.program, node.version, settings, [(script.name, script.text) for script in scripts]]
    with cached("scripts", identity) as (directory, ready):
        if not ready:
            directory.mkdir()
            (directory / "settings.json").write_text(json.dumps(settings))
            (directory / "steps.cjs").write_text(steps.text, "utf-8", "replace")
            _check_syntax(str(directory / "steps.cjs"), steps, setup, tell)
            for script in scripts:
                _check_syntax(script.name, script, setup, tell)
    words = [node.program, *node.options, str(_DRIVER), str(directory / "settings.json")]
    command: list[Operand] = [*map(Constant, words), Text([Placeholder("scratch")])]
    start = suite["root"] if suite and not scenario.working_directory else None
    return Driver(NodeJs.name, "Node", command, start)


def _suite_settings(scenario: Scenario, setup: Setup, tell: Listener) -> dict[str, str]:
    (step,) = scenario.steps
    modules = modules_of(setup).directory
    context = Context(setup.root, setup.python, "", tell, setup.toolchains, setup.helper_variables)
    development = modules and development_modules(step.sources, Path(modules), context)
    return {"root": here_of(step), "developmentModules": development}


def _check_syntax(path: str, listing: Listing, setup: Setup, tell: Listener) -> None:
    node = setup.toolchains[NodeJs.name]
    command = [node.program, "--check", path]
    tell(HelperStarted(tuple(command)))
    result = run_helper(command, setup.helper_variables)
    if result.returncode == 0:
        return
    line = re.search(rf"{re.escape(os.path.basename(path))}:(\d+)$", result.stderr, re.MULTILINE)
    error = re.search(r"^SyntaxError: .*", result.stderr, re.MULTILINE)
    place = listing.nearest_origin(int(line[1]) if line else 1) or path
    raise Trouble(one_line(f"{place}: Node {node.version} cannot read this: {error[0] if error else result.stderr}"))
