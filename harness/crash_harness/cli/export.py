"""The `export` command, which writes a stand-alone reproducer, or a Markdown bug report that holds one."""

import tempfile
from pathlib import Path

from crash_harness.cli.case import Case, open_case, say
from crash_harness.cli.options.investigating import ExportOptions
from crash_harness.cli.out_files import remember_as_own
from crash_harness.investigate.bisect.notes import recall
from crash_harness.investigate.export import exporter_for, files_beside, heading, languages_for, verify
from crash_harness.investigate.trials import Trial
from crash_harness.model.errors import Trouble
from crash_harness.model.results import Failure
from crash_harness.model.vocabulary import ExitCode
from crash_harness.report.storage import write_file
from crash_harness.report.upstream import Report, render_upstream
from crash_harness.runtimes.runtime import Exporter, Reproducer


def export_command(options: ExportOptions) -> int:
    with open_case(options, options.out) as case:
        if options.lang == "markdown":
            return _bug_report(case, options.out)
        exporter = exporter_for(options.lang, case.scenario)
        trial, failure = case.trials.failing(case.scenario, case.environments)
        reproducer = _write(case, trial, failure, exporter, options.out)
        remember_as_own(options.out)
        say(f"Wrote {options.out}.")
        for part in reproducer.left_out:
            say(f"Left out {part.what}: {part.why}")
        return _print_check(*_check(case, trial, failure, exporter, options.out, reproducer))


def _write(case: Case, trial: Trial, failure: Failure, exporter: Exporter, file: Path) -> Reproducer:
    setup = case.trials.engine.setup(trial.environment)
    commands = exporter.commands(case.scenario, setup, file.name)
    reproducer = exporter.write(case.scenario, setup, heading(trial, failure, setup, commands))
    write_file(file, reproducer.text)
    return reproducer


def _check(
    case: Case, trial: Trial, failure: Failure, exporter: Exporter, file: Path, reproducer: Reproducer
) -> tuple[bool, str]:
    if failure.step and any(part.step == failure.step for part in reproducer.left_out):
        return False, f"the scenario fails in step {failure.step}, which is left out"
    return verify(case.trials, trial, failure, file, exporter)


def _print_check(same: bool, happened: str) -> ExitCode:
    say(f"It fails in the same way: {happened}" if same else f"It does NOT fail as the scenario does: {happened}")
    return ExitCode.OK if same else ExitCode.INCOMPLETE


def _bug_report(case: Case, out: Path) -> ExitCode:
    """Writes a bug report. It uses the first language whose reproducer is whole and fails alike, or else the last."""
    trial, failure = case.trials.failing(case.scenario, case.environments)
    file_names = languages_for(case.scenario)
    last = list(file_names)[-1]
    with tempfile.TemporaryDirectory(prefix="crash-harness-") as directory:
        for language, file_name in file_names.items():
            file = Path(directory, file_name)
            exporter = exporter_for(language, case.scenario)
            reproducer = _write(case, trial, failure, exporter, file)
            if reproducer.left_out and language != last:
                continue
            try:
                same, happened = _check(case, trial, failure, exporter, file, reproducer)
            except Trouble as trouble:
                same, happened = False, str(trouble)
            if same:
                break
    setup = case.trials.engine.setup(trial.environment)
    notes = recall(failure.signature, case.project.root)
    write_file(out, render_upstream(Report(trial, failure, setup, language, file.name, reproducer, same, notes)))
    remember_as_own(out)
    say(f"Wrote {out}, with a reproducer in {language}. Read it before you send it.")
    if beside := files_beside(case.scenario):
        say(f"Attach {', '.join(beside)}, which the reproducer imports.")
    if not notes:
        say("It names no first bad release; run `bisect` on this scenario first to add that.")
    return _print_check(same, happened)
