"""The commands that start a project, and check the project and the machine."""

from pathlib import Path

from crash_harness.cli import flags
from crash_harness.cli.flags import Flag, switch
from crash_harness.cli.options.shared import Command, Example, Job, Options, PathOptions


class InitOptions(Options):
    """The options of `init`."""

    directory: Path
    tensorflow: bool
    adopt: bool

    FLAGS = (
        Flag(
            "directory",
            nargs="?",
            type=Path,
            default=Path(),
            metavar="DIRECTORY",
            help="Write the files into this directory. The default is the current one.",
        ),
        switch(
            "--adopt",
            "Set up the Python, JVM or Node project in that directory: write a project file and a scenario for its "
            "own tests, and GitHub workflows for a nightly run and a release gate.",
        ),
        switch("--tensorflow", "Write the TensorFlow scenarios that come with the harness, in place of the sample."),
    )


INIT = Command(
    "init",
    "project",
    InitOptions,
    summary="Write a sample project, or adopt your project's own tests.",
    description="Writes a project file and scenarios that `crash-harness run` can run at once. It writes a small "
    "sample by default, and never overwrites a file.",
    examples=(
        Example("Set up the project in this directory, with its own tests.", "init --adopt"),
        Example("Write a small sample project into demo/.", "init demo"),
    ),
)

CHECK = Command(
    "check",
    "project",
    PathOptions,
    summary="Validate the project file and the scenarios.",
    description="Reads the project file and the scenarios, and reports a mistake with its file and line. It runs none "
    "of their code, so it is safe on a stranger's scenarios.",
    examples=(
        Example("Validate the whole project.", "check"),
        Example("Validate one scenario.", "check scenarios/length-of-null.yaml"),
    ),
    exit_codes="The exit code is 0 if all is valid, 2 for a mistake, and 3 if there are no scenarios.",
)


class ListOptions(PathOptions):
    """The options of `list`."""

    environments: list[str]
    keyword: str

    FLAGS = (*PathOptions.FLAGS, flags.KEYWORD, flags.ENVIRONMENTS)


LIST = Command(
    "list",
    "project",
    ListOptions,
    summary="List the scenarios, and the columns in which each runs.",
    description="Lists each scenario with its title and the columns in which it would run here. It runs nothing, so a "
    "test suite shows as one entry.",
    examples=(
        Example("List every scenario.", "list"),
        Example("See what `run` would choose with the same flags.", 'list -k "null and not slow" -e host'),
    ),
)


class DoctorOptions(Options):
    """The options of `doctor`."""

    json: bool

    FLAGS = (flags.JSON,)


DOCTOR = Command(
    "doctor",
    "doctor",
    DoctorOptions,
    summary="Check on real crashes that the harness works on this machine.",
    description="Causes real crashes in a library that comes with the harness, checks each diagnosis, and lists the "
    "optional tools that work here. It needs no project, compiler or network.",
    examples=(
        Example("Check a new machine or CI runner.", "doctor"),
        Example("Save the same facts as JSON, for a bug report on the harness.", "doctor --json > doctor.json"),
    ),
    exit_codes="The exit code is 1 if a crash was lost, misread or invented, and 3 if a check could not be run. A "
    "missing optional tool is no failure.",
)


class SchemaOptions(Options):
    """The options of `schema`."""

    kind: str

    FLAGS = (
        Flag(
            "kind",
            choices=["scenario", "project", "results"],
            metavar="KIND",
            help="Say which kind of file the schema is for.",
        ),
    )


SCHEMA = Command(
    "schema",
    "project",
    SchemaOptions,
    summary="Print a JSON Schema, for an editor or for your own tools.",
    description="Prints the JSON Schema of a scenario, of the project file or of results.json, with a description of "
    "every key. An editor can use it to complete and check your YAML.",
    examples=(
        Example("Save the schema of scenario files for your editor.", "schema scenario > scenario.schema.json"),
        Example("Show what every field of results.json means.", "schema results"),
    ),
)

JOB = Job("Set up", (INIT, CHECK, LIST, DOCTOR, SCHEMA))
