"""The `minimize` and `debug` commands."""

from pathlib import Path

from crash_harness.cli.case import Case, open_case, say, until_interrupted
from crash_harness.cli.consent import will_confine
from crash_harness.cli.options.investigating import DebugOptions, MinimizeOptions
from crash_harness.cli.out_files import remember_as_own
from crash_harness.investigate import debug
from crash_harness.investigate.debuggers import find_debugger
from crash_harness.investigate.drafts import Drafts
from crash_harness.investigate.minimize import Minimizer, as_script, size_of, statements_of
from crash_harness.investigate.suite_rows import SuiteRow
from crash_harness.model.errors import BadInput
from crash_harness.model.plan import Scenario
from crash_harness.model.text import plural, printable
from crash_harness.model.vocabulary import ExitCode
from crash_harness.report.storage import write_file
from crash_harness.spec.scenario import script_suffixes

_MOST_LINES = 30


def minimize_command(options: MinimizeOptions) -> int:
    out = options.out
    with open_case(options, out, is_confined=will_confine("minimize", options.unconfined)) as case:
        if case.suite_row and case.needs_other_tests:
            return _write_the_tests_needed(case, case.suite_row, out)
        if case.scenario.is_test:
            raise BadInput("minimize cannot cut a test; copy its statements into a step or a script, and minimize that")
        if out.suffix in script_suffixes() and as_script(case.scenario, out) is None:
            raise BadInput(f"only a single script or code step can be written as {out.suffix}; give --out a .yaml name")
        original, failure = case.trials.failing(case.scenario, case.environments)
        case.trials.stop_if_a_write_was_refused(original)
        case.progress.say(
            f"{failure.count} of {original.runs} runs in {original.environment.name}: {failure.signature}"
        )
        minimizer = Minimizer(case.trials, Drafts(case.scenario, case.project), original, failure)
        code = until_interrupted(case, minimizer.run)
        if not code:
            case.trials.require_the_same_unconfined(original)
    write_file(out, minimizer.text(out))
    remember_as_own(out)
    _print_what_is_left(minimizer.scenario, case.scenario, out)
    return code


def _write_the_tests_needed(case: Case, row: SuiteRow, out: Path) -> int:
    if out.suffix in script_suffixes():
        raise BadInput(f"a test that needs other tests cannot be written as {out.suffix}; give --out a .yaml name")
    write_file(out, row.as_a_suite(Drafts(case.scenario, case.project), out))
    remember_as_own(out)
    say(f"Wrote {out}: a suite of the {plural(len(row.rows), 'test')} that the failure needs.")
    for test in row.rows:
        say(test.steps[0].label, indent="  ")
    return ExitCode.OK


def _print_what_is_left(small: Scenario, original: Scenario, out: Path) -> None:
    before, after = size_of(original), size_of(small)
    counts = []
    if before.steps > 1 or not before.statements:
        counts.append(f"{after.steps} of {plural(before.steps, 'step')}")
    if before.statements:
        counts.append(f"{after.statements} of {plural(before.statements, 'statement')}")
    say(f"Wrote {out}: {' and '.join(counts)}, with the same signature.")
    for number, step in enumerate(small.steps, 1):
        lines = "\n".join(statements_of(step)).splitlines()
        fits = 0 < len(lines) <= _MOST_LINES
        if after.steps > 1 or not fits:
            say(f"{number} {step.label}", indent="  ")
        if fits and (after.steps == 1 or len(lines) > 1):
            for line in lines:
                print(printable(f"  | {line}"))


def debug_command(options: DebugOptions) -> int:
    with open_case(options) as case:
        debugger = find_debugger(options.debugger)
        trial = case.trials.first_failing(case.scenario, case.environments)
        setup = case.trials.engine.setup(trial.environment)
        seen = trial.failure.signature if trial.failure else f"it passed {plural(trial.runs, 'run')}"
        case.progress.say(f"in {trial.environment.name}, without the debugger: {seen}")
    debug.debug(setup, case.scenario, debugger, trial.failure, case.trials.engine.tell)
    return ExitCode.OK
