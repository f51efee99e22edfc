"""What `crash-harness` says without a command: how to start, given what the current directory holds."""

import sys
from pathlib import Path

from crash_harness.cli.help import examples_text, paragraph, usage_of
from crash_harness.cli.options.shared import Example, Options
from crash_harness.documents.document import shown
from crash_harness.model.errors import BadInput
from crash_harness.model.text import one_line
from crash_harness.model.vocabulary import ExitCode
from crash_harness.runtimes import RUNTIMES
from crash_harness.runtimes.adoption import Layout
from crash_harness.spec.project import find_project_file

_RUN = Example("Run the scenarios, and print the matrix.", "run")
_LIST = Example("See what would run, without running it.", "list")
_SAMPLE = Example("Write a small sample project here.", "init")
_ADOPT = Example("Write a project file and CI workflows for the project's own tests.", "init --adopt")
_HUNT = Example("Or search a wheel, a jar or an npm package for crashes.", "hunt ARTIFACT")
_TRIAGE = Example("Or diagnose a crash report that a user has sent.", "triage FILE")


def start_command(options: Options) -> int:
    """The exit code is that of bad usage, so that a CI line which has lost its command cannot pass."""
    situation, steps = _advice(options.config)
    sections = [f"usage: {usage_of(None)}", paragraph(one_line(situation, 1000)), examples_text(steps)]
    sections.append("To see all the commands, run `crash-harness --help`.")
    print("\n\n".join(sections), file=sys.stderr)
    return ExitCode.BAD_INPUT


def _advice(config: Path | None) -> tuple[str, list[Example]]:
    here = Path.cwd()
    if config:
        return "Give a command as well as --config. These are the usual ones:", [_RUN, _LIST]
    if file := find_project_file(here):
        return f"The project file here is {shown(file)}. To use it:", [_RUN, _LIST]
    if any(here.glob("scenarios/*.y*ml")):
        return "There are scenarios in scenarios/. To use them:", [_RUN, _LIST]
    titles, obstacles = _projects_to_adopt(here)
    if titles:
        return f"This directory holds {' and '.join(titles)}. To start:", [_ADOPT, _RUN, _HUNT, _TRIAGE]
    if obstacles:
        situation = f"`init --adopt` cannot set up the project here: {obstacles[0]}. To start in another way:"
        return situation, [_SAMPLE, _RUN, _HUNT, _TRIAGE]
    situation = (
        "There is no project here. To run the tests of your Python, JVM or Node project, go to its root and run "
        "`crash-harness init --adopt`. To start here:"
    )
    return situation, [_SAMPLE, _RUN, _HUNT, _TRIAGE]


def _projects_to_adopt(root: Path) -> tuple[list[str], list[str]]:
    """Returns the titles of the projects that `init --adopt` would take, and why it would refuse the others."""
    titles = []
    obstacles = []
    for runtime in RUNTIMES.values():
        try:
            if adoption := runtime.adoption(Layout(root, root)):
                titles.append(adoption.title)
        except BadInput as error:
            obstacles.append(str(error))
    return titles, obstacles
