"""The `check`, `list`, `init` and `schema` commands. None of these runs any of the project's code."""

import json
import shlex
import shutil
import sys
from collections import defaultdict
from pathlib import Path

from crash_harness.cli.options.setting_up import InitOptions, ListOptions, SchemaOptions
from crash_harness.cli.options.shared import PathOptions
from crash_harness.engine.scaffolds import plan_with_scaffolds
from crash_harness.model.errors import BadInput
from crash_harness.model.naming import TEST_MARK, fits_any
from crash_harness.model.plan import PROJECT_FILE
from crash_harness.model.text import one_line, plural, printable
from crash_harness.model.vocabulary import ExitCode
from crash_harness.spec.discovery import load_scenarios, open_project
from crash_harness.spec.keywords import keyword_filter
from crash_harness.spec.selection import WHAT_CHOOSES_CELLS
from crash_harness.spec.unplanned import unplanned

_STARTERS = Path(__file__).with_name("starters")
_NO_SCENARIOS = "There are no scenarios here; `crash-harness init` writes a project to start from."


def check_command(options: PathOptions) -> int:
    project = open_project(options.config, options.paths)
    scenarios = load_scenarios(project, options.paths)
    environments = list(project.environments.values())
    for note in project.notes:
        print(one_line(note, 600))
    if not scenarios:
        print(_NO_SCENARIOS)
        return ExitCode.INCOMPLETE
    for environment in () if options.paths else environments:
        for pattern in environment.only:
            if not any(fits_any(scenario.name, [pattern, pattern.partition(TEST_MARK)[0]]) for scenario in scenarios):
                print(one_line(f"note: '{pattern}', in the `only` of {environment.name}, matches no scenario"))
    for name in unplanned(project, [scenario.name for scenario in scenarios if not scenario.reported]):
        print(one_line(f"note: no column takes {name}, so a run is incomplete unless --waive names it"))
    cells = plural(len(plan_with_scaffolds(scenarios, project)), "cell")
    print(f"Valid: {plural(len(scenarios), 'scenario')}, {plural(len(environments), 'environment')}, {cells} here.")
    if any(scenario.is_suite for scenario in scenarios):
        print("A suite counts as one cell, since its tests are listed only when it is run.")
    return ExitCode.OK


def list_command(options: ListOptions) -> int:
    project = open_project(options.config, options.paths)
    scenarios = load_scenarios(project, options.paths)
    tasks = plan_with_scaffolds(scenarios, project, options.environments)
    columns = defaultdict(list)
    for task in filter(keyword_filter(options.keyword), tasks):
        columns[task.scenario.name].append(task.environment.name)
    for scenario in scenarios:
        if columns[scenario.name] or not (options.keyword or options.environments):
            print(one_line(f"{scenario.name} [{', '.join(columns[scenario.name])}]", 1000))
            if scenario.is_suite:
                print("    a suite: it gets a row for each of its tests when it is run")
            if scenario.title:
                print(f"    {one_line(scenario.title)}")
    if not any(columns.values()):  # This goes to stderr, since a script may read the list.
        print(f"No cell is chosen; {WHAT_CHOOSES_CELLS}." if scenarios else _NO_SCENARIOS, file=sys.stderr)
    return ExitCode.OK


def init_command(options: InitOptions) -> int:
    if options.adopt and options.tensorflow:
        raise BadInput("--adopt starts from your project and --tensorflow from the shipped scenarios; give only one")
    if options.adopt:
        from crash_harness.cli.adopt import adopt

        return adopt(options.directory)
    source = _STARTERS / ("tensorflow" if options.tensorflow else "basic")
    if not source.exists():
        source = Path(__file__).parents[3]  # In an editable install, the files are at the top of the checkout.
    copies = {}
    for file in (source / PROJECT_FILE, *sorted(source.glob("scenarios/**/*")), *sorted(source.glob("common/*"))):
        if file.is_file() and "__pycache__" not in file.parts:
            copies[file] = options.directory / file.relative_to(source)
    for copy in filter(Path.exists, copies.values()):
        raise BadInput(f"{copy} already exists, so nothing was written; try `crash-harness init DIRECTORY`")
    for file, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
        print(printable(f"wrote {copy}"))
    move = "" if options.directory == Path() else f"cd {shlex.quote(str(options.directory))} && "
    print(printable(f"\nNext: {move}crash-harness run"))
    if not options.tensorflow:
        print("To start from the TensorFlow scenarios: crash-harness init --tensorflow DIRECTORY")
    return ExitCode.OK


def schema_command(options: SchemaOptions) -> int:
    from crash_harness.cli.schemas import schema_of

    print(json.dumps(schema_of(options.kind), indent=2))
    return ExitCode.OK
