"""The `probe` command, which writes a project of standard scenarios for one artifact and then runs that project."""

import shutil
import sys

from crash_harness.cli.arguments import parse
from crash_harness.cli.artifacts import refuse_to_overwrite, requirement_of
from crash_harness.cli.matrix import run_matrix
from crash_harness.cli.options.finding import ProbeOptions
from crash_harness.cli.options.gating import RunOptions
from crash_harness.engine import as_one_run
from crash_harness.judge.gate import Decision
from crash_harness.probe.project import ProbeRequest, is_as_probe_wrote_it, plan_probe, write_project
from crash_harness.report.claim import claimed
from crash_harness.report.narration import Narrator
from crash_harness.report.probes import probe_facts
from crash_harness.report.progress import Progress
from crash_harness.report.terminal import Terminal
from crash_harness.spec.requirements import split_requirements

_OWN_DIRECTORY = "probe-project"


@as_one_run()
def probe_command(options: ProbeOptions) -> int:
    progress = Progress()
    directory = options.save or options.out / _OWN_DIRECTORY
    with claimed(options.out):
        request = ProbeRequest(
            requirement_of(options.artifact),
            tuple(map(requirement_of, options.beside)),
            tuple(each for text in options.packages for each in split_requirements(text)),
            options.cpu,
        )
        refuse_to_overwrite(directory, bool(options.save), is_as_probe_wrote_it)
        probe = plan_probe(request, Narrator(progress, options.verbose))
        progress.clear()
        if not options.save:
            shutil.rmtree(directory, ignore_errors=True)
        project_file = write_project(probe, directory)

    def describe(decision: Decision) -> None:
        Terminal(sys.stdout).print_facts(probe.artifact.name, probe_facts(probe, decision.results))

    _, run = parse(["run", f"--config={project_file}", f"--out={options.out}", f"-n{options.workers}"])
    assert isinstance(run, RunOptions)
    run.verbose = options.verbose
    code = run_matrix(run, describe)
    if options.save:
        progress.say(f"the project is in {directory}; `crash-harness run` there runs it again")
    return code
