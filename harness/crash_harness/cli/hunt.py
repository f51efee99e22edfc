"""The `hunt` command, which searches a package for crashes and reports each as a scenario."""

import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from crash_harness.cli.artifacts import refuse_to_overwrite, requirement_of
from crash_harness.cli.matrix import report
from crash_harness.cli.options.finding import HuntOptions
from crash_harness.engine.provenance import Plan, planned_results
from crash_harness.hunt.hunting import HuntOutcome, HuntRequest, hunt
from crash_harness.hunt.project import UNCONFIRMED, is_as_hunt_wrote_it
from crash_harness.judge.gate import Decision, decide
from crash_harness.model.errors import BadInput
from crash_harness.model.pass_evidence import PlanEvidence
from crash_harness.model.vocabulary import ExitCode
from crash_harness.probe.contents import ArtifactKind, kind_of
from crash_harness.report.claim import claimed
from crash_harness.report.hunts import bug_facts, bugs_to_show
from crash_harness.report.narration import Narrator
from crash_harness.report.progress import Progress
from crash_harness.report.storage import ResultsWriter, load_baseline
from crash_harness.report.terminal import Terminal
from crash_harness.runtimes.hunting.conditions import HuntCondition
from crash_harness.spec.requirements import split_requirements

_OWN_DIRECTORY = "hunt-project"


def hunt_command(options: HuntOptions) -> int:
    progress = Progress()
    directory = options.save or options.out / _OWN_DIRECTORY
    with claimed(options.out, options.baseline) as claim:
        baseline = load_baseline(options.baseline) if options.baseline else None
        request = _request(options)
        refuse_to_overwrite(directory, bool(options.save), is_as_hunt_wrote_it)
        if options.save and (directory / UNCONFIRMED).exists():
            raise BadInput(f"{directory / UNCONFIRMED} already exists; give --save a new directory")

        def make_directory() -> Path:
            claim.take(create=True)
            if not options.save:
                shutil.rmtree(directory, ignore_errors=True)
            return directory

        try:
            outcome = hunt(request, make_directory, Narrator(progress, options.verbose))
        finally:
            progress.clear()
        if outcome.cells:
            progress.say(f"the scenarios are in {directory}; `crash-harness run` there shows the bugs again")
        if (directory / UNCONFIRMED).exists():
            progress.say(f"the sequences whose crashes were not confirmed are in {directory / UNCONFIRMED}")
        judge = partial(decide, baseline=baseline, whole=False)
        code = report(_results_of(outcome, options.out), judge, options.out, partial(_show, outcome))
    return ExitCode.INTERRUPTED if outcome.was_interrupted else code


def _show(outcome: HuntOutcome, decision: Decision) -> None:
    terminal = Terminal(sys.stdout)
    terminal.print_bugs(bugs_to_show(decision.blocking), partial(bug_facts, codes=outcome.codes))
    terminal.print_matrix(decision, details=False)


def _request(options: HuntOptions) -> HuntRequest:
    target = requirement_of(options.artifact)
    if kind_of(target) is ArtifactKind.LIBRARY:
        raise BadInput(f"{options.artifact}: a bare library does not say how it is to be called; give its package")
    return HuntRequest(
        target,
        tuple(each for text in options.packages for each in split_requirements(text)),
        options.seconds,
        options.seed,
        tuple(options.modules),
        tuple(options.skips),
        tuple(options.examples),
        options.workers,
        options.verbose,
    )


def _results_of(outcome: HuntOutcome, out: Path) -> ResultsWriter:
    evidence = PlanEvidence(hunt=outcome.evidence)
    planned = planned_results(Plan(outcome.project, outcome.tasks, problems=tuple(outcome.problems), evidence=evidence))
    # Even a hunt that found nothing records the packages that it hunted in.
    plain = outcome.columns[HuntCondition.PLAIN]
    writer = ResultsWriter(planned if outcome.cells else replace(planned, environments=(plain,)), out)
    for cell in outcome.cells:
        writer.add(cell, outcome.columns[cell.environment])
    return writer
