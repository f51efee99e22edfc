"""The commands that look for crashes in a package, without any scenario of the user's."""

from pathlib import Path

from crash_harness.cli import flags
from crash_harness.cli.flags import Flag, group, repeatable
from crash_harness.cli.options.shared import Command, Example, Job, Options

_DEPENDENCIES = flags.PACKAGES.with_help(
    "Also install these packages, which the artifact needs and does not declare, such as a local jar's dependencies."
)


def _save(details: str) -> Flag:
    text = "Keep the scenarios in this new directory, as a project that `crash-harness run` can run again."
    return Flag("--save", type=Path, metavar="DIR", help=text, details=details)


class ProbeOptions(Options):
    """The options of `probe`."""

    artifact: str
    beside: list[str]
    packages: list[str]
    cpu: str | None
    save: Path | None
    workers: int
    out: Path

    FLAGS = (
        Flag(
            "artifact",
            metavar="ARTIFACT",
            help="Give a wheel, a Python requirement, a jar, `maven:GROUP:ARTIFACT:VERSION`, `npm:NAME@VERSION`, an "
            "npm tarball, a .node file or a shared library.",
        ),
        repeatable(
            "--beside",
            metavar="ARTIFACT",
            help="Also load the artifact before and after this other one, to find clashes between the two.",
        ),
        _DEPENDENCIES,
        Flag(
            "--cpu",
            metavar="MODEL",
            help="Name the oldest CPU that must work, as QEMU spells it. The default is Nehalem, which is x86-64-v2.",
        ),
        _save("Otherwise they go to `probe-project`, beside the reports."),
        flags.WORKERS,
        flags.output_directory(),
    )


PROBE = Command(
    "probe",
    "probe",
    ProbeOptions,
    summary="Check that a package loads, in many ways and on old CPUs.",
    description="Loads a package or a library in ways that should never crash it, such as from a thread or on an "
    "old CPU. It also reads the package's binaries for every platform, to find missing libraries and symbols.",
    examples=(
        Example("Probe a release, and load it before and after numpy.", "probe pyroaring==1.2.0 --beside numpy==2.2.0"),
        Example("Probe your own build, and keep the scenarios.", "probe build/libcodec.so --save probed"),
    ),
    exit_codes="The exit code is 0 if nothing blocks, 1 if a failure blocks, and 3 if the probe is incomplete.",
)


class HuntOptions(Options):
    """The options of `hunt`."""

    artifact: str
    seconds: float
    seed: int
    modules: list[str]
    skips: list[str]
    examples: list[Path]
    packages: list[str]
    save: Path | None
    baseline: Path | None
    workers: int
    out: Path

    FLAGS = (
        Flag(
            "artifact",
            metavar="ARTIFACT",
            help="Give a wheel, a Python requirement, a jar, `maven:GROUP:ARTIFACT:VERSION`, `npm:NAME@VERSION` or an "
            "npm tarball. For a source directory, give its path if it is Python, or else `npm:./DIRECTORY`.",
        ),
        *group(
            "Choosing what is called",
            repeatable(
                "--module",
                dest="modules",
                metavar="NAME",
                help="Hunt only in this module, Java package, class, function or method. Give its full name, such as "
                "`pyroaring.BitMap`.",
                details="A constructor outside it is called only to make an argument.",
            ),
            repeatable(
                "--skip",
                dest="skips",
                metavar="PATTERN",
                help="Never call anything whose name fits this shell pattern, such as `Client` or `Table.to_*`.",
                details="A pattern that fits nothing is refused.",
            ),
            repeatable(
                "--examples",
                type=Path,
                metavar="PATH",
                help="Learn how to make valid objects from this test, script or scenario, or from a directory of them.",
            ),
            _DEPENDENCIES,
        ),
        *group(
            "Choosing how it searches",
            Flag(
                "--for",
                dest="seconds",
                type=flags.duration,
                default=60.0,
                metavar="TIME",
                help="Hunt for this long, such as `30s` or `5m`. The default is `60s`.",
                details="The time starts once the package is installed and its API has been surveyed. Confirming the "
                "last crashes may take a quarter longer, or 10 s.",
            ),
            Flag(
                "--seed",
                type=flags.seed,
                default=1,
                metavar="N",
                help="Choose the sequences of calls. The default is 1, so give a nightly hunt another seed each night.",
            ),
            Flag(
                "-n",
                dest="workers",
                type=flags.workers,
                default="auto",
                metavar="N",
                help="Use this many workers. The default is one for each core.",
            ),
        ),
        *group(
            "Judging and reporting",
            flags.BASELINE.with_help("Block only on the bugs that these earlier results do not have."),
            _save("Otherwise they go to `hunt-project`, beside the reports, until the next hunt."),
            flags.output_directory(),
        ),
    )


HUNT = Command(
    "hunt",
    "hunt",
    HuntOptions,
    summary="Search a package's API for crashes that nobody has reported.",
    description="Calls a package's public API inside a sandbox, with odd values and in odd orders. For each distinct "
    "crash, it writes a short scenario that you can keep as a regression test.",
    examples=(
        Example(
            "Hunt in a release for a minute, and keep a scenario for each bug.", "hunt pyroaring==1.2.0 --save found"
        ),
        Example(
            "Hunt in an addon for five minutes, with other calls than last time.",
            "hunt npm:bigint-buffer@1.1.5 --for 5m --seed 2",
        ),
    ),
    exit_codes="The exit code is 0 if no bug blocks, 1 for a bug that the baseline does not have, and 3 if the hunt is "
    "incomplete.",
)

JOB = Job("Find crashes", (PROBE, HUNT))
