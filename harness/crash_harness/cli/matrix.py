"""Plans a project's cells, runs them and reports on them, for both `run` and `probe`."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from crash_harness.cli.options.gating import RunOptions
from crash_harness.engine import Engine
from crash_harness.engine.matrix import MatrixRun
from crash_harness.engine.proofs import plan_proofs
from crash_harness.engine.provenance import Plan, planned_results
from crash_harness.engine.scaffolds import plan_with_scaffolds
from crash_harness.engine.suites.listing import with_tests
from crash_harness.judge.baseline import share_of
from crash_harness.judge.gate import Decision, decide, with_own_verdicts
from crash_harness.model.errors import BadInput, Trouble
from crash_harness.model.events import Listener, to_all
from crash_harness.model.pass_evidence import PlanEvidence
from crash_harness.model.plan import Project, Scenario, SuiteMode, Task, under
from crash_harness.model.results import Results, Selection
from crash_harness.model.text import plural, printable
from crash_harness.model.vocabulary import ExitCode
from crash_harness.report.annotations import print_annotations
from crash_harness.report.claim import claimed
from crash_harness.report.directory import write_reports
from crash_harness.report.narration import Narrator
from crash_harness.report.progress import Progress
from crash_harness.report.storage import ResultsWriter, load_baseline
from crash_harness.report.terminal import Terminal
from crash_harness.spec.column_flags import NO_FLAGS, columns_with
from crash_harness.spec.discovery import is_whole, load_scenarios, open_project, row_filter
from crash_harness.spec.keywords import keyword_filter, matches_keywords
from crash_harness.spec.selection import WHAT_CHOOSES_CELLS, choose_environments, empty_columns, is_for_other_packages
from crash_harness.spec.unplanned import unplanned
from crash_harness.system.host import PLATFORM


def run_matrix(options: RunOptions, before_matrix: Callable[[Decision], None] = lambda _: None) -> int:
    with claimed(options.out, options.baseline) as claim:
        baseline = load_baseline(options.baseline) if options.baseline else None
        progress = Progress()
        plan = _plan(open_project(options.config, options.paths), options, progress)
        is_asked_for = row_filter(plan.project, plan.selection.paths)
        listeners: list[Listener] = [Narrator(progress, options.verbose)]
        with Engine(plan.project, to_all(listeners), plan.tasks_to_prepare(), options.snapshots) as engine:
            plan = plan.with_suites(with_tests(engine, plan.all_tasks, keyword_filter(options.keyword)))
            claim.take(create=True)
            results_writer = ResultsWriter(planned_results(plan), options.out)
            listeners.insert(0, results_writer.listen)
            is_finished = _run(engine, plan.own_tasks(), results_writer, options, progress)
        if baseline:
            baseline = share_of(baseline, results_writer.results, is_asked_for)
        judge = partial(decide, baseline=baseline, strict=options.strict, whole=False, waivers=options.waivers)
        code = report(results_writer, judge, options.out, partial(_print_matrix, before_matrix))
        return code if is_finished else ExitCode.INTERRUPTED


def _run(
    engine: Engine, tasks: list[Task], results_writer: ResultsWriter, options: RunOptions, progress: Progress
) -> bool:
    """Runs the cells, and returns False if the run was interrupted."""
    later = "; the baseline counts once they are done" if options.baseline else ""
    progress.say(f"running {plural(len(tasks), 'cell')}{later}")
    try:
        mode = SuiteMode(isolate=not options.no_isolate, cold=options.cold, crashes_only=options.crashes_only)
        MatrixRun(engine, tasks, options.workers, mode).run()
    except KeyboardInterrupt:
        results_writer.problems.append("the run was interrupted")
        return False
    except Trouble as trouble:
        results_writer.problems.append(str(trouble))
    finally:
        progress.clear()
    return True


def report(
    results_writer: ResultsWriter,
    judge: Callable[[Results], Decision],
    out: Path,
    show: Callable[[Decision], None],
) -> ExitCode:
    """Writes the four reports, has `show` print the decision, and returns the exit code."""
    decision = judge(results_writer.results)
    try:
        write_reports(with_own_verdicts(results_writer.results), decision, out)
    except Trouble as trouble:
        results_writer.problems.append(str(trouble))
        decision = judge(results_writer.results)
    with suppress(BrokenPipeError):  # The exit code stays the same if the reader has closed the pipe.
        show(decision)
        print_annotations(decision)
        if (out / "index.html").exists():
            print(printable(f"Report: {out / 'index.html'}"), flush=True)
    return decision.code


def _print_matrix(before_matrix: Callable[[Decision], None], decision: Decision) -> None:
    before_matrix(decision)
    Terminal(sys.stdout).print_matrix(decision)


def _plan(project: Project, options: RunOptions, progress: Progress) -> Plan:
    if options.cold and options.snapshots:
        raise BadInput("--cold and --snapshots ask for opposite things; give one of them")
    is_selected = keyword_filter(options.keyword)
    scenarios = load_scenarios(project, options.paths)
    for note in project.notes:
        progress.say(note)
    loaded = {scenario.name for scenario in scenarios}

    problems: list[str] = []
    left_out: list[str] = []
    is_narrowed = False
    if options.prove:
        tasks = _proofs(scenarios, project, options, progress)
    else:
        environments = choose_environments(project, options.environments, options.columns)
        tasks = plan_with_scaffolds(
            scenarios, project, options.environments, options.columns, options.repeat, are_named=bool(options.paths)
        )
        if options.columns.replace_the_projects and not options.paths:
            planned = len(tasks)
            tasks = [task for task in tasks if not is_for_other_packages(task, project)]
            is_narrowed = len(tasks) < planned
        if not options.paths:
            problems = empty_columns(environments, loaded, PLATFORM)
        if options.environments:
            every = choose_environments(project, (), options.columns)
            left_out = [each.name for each in every if each not in environments and each.runs_on(PLATFORM)]
    if any(options.conditions):
        tasks = [replace(task, environment=under(task.environment, options.conditions)) for task in tasks]
    if options.order:
        from crash_harness.investigate.reordering import in_order

        reordered = in_order(scenarios, project, options.order)
        tasks = [replace(task, scenario=reordered) for task in tasks if not task.scenario.is_test]
    paths = () if is_whole(project, options.paths) else tuple(options.paths)
    selection = Selection(
        options.keyword.strip(), tuple(options.environments), paths, whole_with=tuple(left_out), by_packages=is_narrowed
    )
    evidence = PlanEvidence(_unplanned(project, scenarios, options), snapshots=options.snapshots)
    tasks = list(filter(is_selected, tasks))
    if not tasks:
        progress.say(_why_no_cell(scenarios, options))
    return Plan(project, tasks, options.shard, selection, tuple(problems), evidence)


def _why_no_cell(scenarios: list[Scenario], options: RunOptions) -> str:
    if not scenarios:
        advice = "`crash-harness init` writes a project to start from, and --pytest PATH runs a suite"
        return f"there are no scenarios here; {advice}"
    advice = "--prove takes only scenarios that have a `crashed_with`" if options.prove else WHAT_CHOOSES_CELLS
    return f"no cell is chosen; {advice}"


def _unplanned(project: Project, scenarios: list[Scenario], options: RunOptions) -> tuple[str, ...]:
    """Returns the scenarios that no column takes. The columns of --with, --python and --prove take them all."""
    flags = options.columns
    keeps_columns = flags.candidate and columns_with(flags, project).keys() == project.environments.keys()
    if (flags.replace_the_projects and not keeps_columns) or options.prove:
        return ()
    guarding = [each for each in scenarios if not each.reported]  # A scaffold brings its own column.
    chosen = [each.name for each in guarding if matches_keywords(options.keyword, [each.name, *each.tags])]
    return unplanned(project, chosen)


def _proofs(scenarios: list[Scenario], project: Project, options: RunOptions, progress: Progress) -> list[Task]:
    if options.environments or options.columns != NO_FLAGS:
        raise BadInput("--prove takes its columns from `crashed_with`, so leave out -e, --with, --python and -r")
    if unproven := sum(not scenario.crashed_with for scenario in scenarios):
        progress.say(f"left out, since they have no `crashed_with`: {plural(unproven, 'scenario')}")
    # A scaffold guards nothing that could be proved, and runs under its `crashed_with` in any case.
    scaffolds = [each for each in scenarios if each.reported and each.crashed_with]
    proofs = plan_proofs([each for each in scenarios if not each.reported], project, options.repeat)
    return proofs + plan_with_scaffolds(scaffolds, project, repeat=options.repeat)
