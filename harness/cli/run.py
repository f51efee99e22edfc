"""`run`."""

import sys
from argparse import Namespace
from contextlib import suppress

from harness.engine import Engine
from harness.engine.matrix import MatrixRun, planned_results
from harness.execute.host import PLATFORM
from harness.judge.gate import decide
from harness.judge.merging import with_missing_cells
from harness.model.errors import BadInput, Trouble
from harness.model.plan import Project, Task
from harness.model.text import plural, printable
from harness.model.vocabulary import ExitCode
from harness.report.directory import set_old_reports_aside, write_reports
from harness.report.progress import Progress
from harness.report.storage import Ledger
from harness.report.terminal import Terminal
from harness.spec.discovery import load_scenarios, open_project
from harness.spec.selection import choose_environments, keyword_filter, plan_proofs, plan_tasks, shard_of


def run(options: Namespace) -> int:
    set_old_reports_aside(options.out)
    project = open_project(options.config, options.paths)
    progress = Progress()
    tasks: list[Task] = []
    elsewhere: list[Task] = []
    for task in _plan(project, options, progress):
        (tasks if shard_of(task.scenario.name, options.shard[1]) == options.shard[0] else elsewhere).append(task)
    ledger = Ledger(planned_results(tasks, elsewhere, options.shard), options.out)

    interrupted = False
    progress.say(f"running {plural(len(tasks), 'cell')}")
    with Engine(project, progress.say, tasks, options.cold) as engine:
        try:
            MatrixRun(engine, tasks, options.n, ledger, progress).run()
        except KeyboardInterrupt:
            interrupted = True
            ledger.problems.append("the run was interrupted")
        except Trouble as trouble:
            ledger.problems.append(str(trouble))

    decision = decide(ledger.results, strict=options.strict, whole=False)
    try:
        write_reports(with_missing_cells(ledger.results, whole=False), decision, options.out)
    except Trouble as trouble:
        ledger.problems.append(str(trouble))
        decision = decide(ledger.results, strict=options.strict, whole=False)
    with suppress(BrokenPipeError):  # the verdict stands, whoever has stopped reading
        Terminal(sys.stdout).print_matrix(decision)
        if (options.out / "index.html").exists():
            print(printable(f"Report: {options.out / 'index.html'}"), flush=True)
    return ExitCode.INTERRUPTED if interrupted else decision.code


def _plan(project: Project, options: Namespace, progress: Progress) -> list[Task]:
    selected = keyword_filter(options.k)
    scenarios = load_scenarios(project, options.paths)
    if not scenarios:
        progress.say("there are no scenarios here; `crash-harness init` writes a project to start from")
    if not options.prove:
        environments = choose_environments(project, options.environment, options.packages)
        return list(filter(selected, plan_tasks(scenarios, environments, PLATFORM, options.repeat)))
    if options.environment or options.packages:
        raise BadInput("--prove takes its environments from `crashed_with`, so it goes with neither -e nor --with")
    if unproven := sum(not scenario.crashed_with for scenario in scenarios):
        progress.say(f"left out, for want of `crashed_with`: {plural(unproven, 'scenario')}")
    return list(filter(selected, plan_proofs(scenarios, options.repeat)))
