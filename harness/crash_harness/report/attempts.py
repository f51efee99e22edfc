"""The lines that every report adds to a scaffold's cell: how it compares with the report, and what to do next."""

from crash_harness.model.results import Attempt, Cell
from crash_harness.model.text import one_line
from crash_harness.model.vocabulary import Answer, Outcome
from crash_harness.report.lines import Line, block, command_line

EXPLORE_HINT = "this tries other orders, checkers, stresses and CPUs:"

CHECKER_CAVEAT = "a checker stops a run at the misuse, so this may still be the cause of that crash"

_LONGEST_TEXT = 800


def attempt_facts(cell: Cell) -> list[Line]:
    if cell.attempt is None:
        return []
    lines = []
    for label, texts in attempt_texts(cell, cell.attempt).items():
        lines += block(label, texts)
    if command := explore_next(cell):
        lines += [Line("next", EXPLORE_HINT), command_line("", command)]
    return lines


def attempt_texts(cell: Cell, attempt: Attempt) -> dict[str, list[str]]:
    """Returns the sentences about the attempt, by their label."""
    texts: dict[str, list[str | None]] = {
        "report": [_comparison_in(cell, attempt)],
        "with": [", ".join(attempt.versions or attempt.releases)],
        "but": [*attempt.differences],
        "gaps": [*attempt.gaps],
        "next": [_next_step(cell, attempt)],
    }
    return {label: [one_line(text, _LONGEST_TEXT) for text in each if text] for label, each in texts.items()}


def explore_next(cell: Cell) -> str | None:
    """Returns the command that looks further, if the scaffold was tried and did not show the reported crash."""
    if cell.attempt and cell.attempt.answer in (Answer.NOT_REPRODUCED, Answer.ANOTHER_CRASH):
        return cell.attempt.explore
    return None


def comparison(reported: str | None, is_reported: bool, has_checker: bool) -> str:
    """Says how a crash compares with the one that `reported` describes."""
    if reported is None:
        return "nothing says what was reported, since the scenario has no `expect` for a failure"
    if is_reported:
        return f"it is the crash that was reported, as far as `expect` describes that: {reported}"
    text = f"it is not the crash that was reported, which is: {reported}"
    if has_checker:
        text += f"; {CHECKER_CAVEAT}"
    return text


def _comparison_in(cell: Cell, attempt: Attempt) -> str | None:
    if attempt.answer not in (Answer.REPRODUCED, Answer.ANOTHER_CRASH):
        return attempt.reported and f"what was reported is: {attempt.reported}"
    has_checker = bool(cell.evidence and cell.evidence.checker_had_work)
    return comparison(attempt.reported, attempt.answer is Answer.REPRODUCED, has_checker)


def _next_step(cell: Cell, attempt: Attempt) -> str | None:
    if attempt.answer is Answer.REPRODUCED:
        return "cut it down with `minimize`; without `reported` and `expect` it is a regression test"
    if attempt.answer is not Answer.NOT_TRIED:
        return None
    if attempt.advice:
        return attempt.advice
    if attempt.gaps:
        return "fill in each gap, delete it from the scaffold's `gaps`, and run it again"
    if cell.findings:
        what = "a library did not load" if cell.outcome is Outcome.LOAD_ERROR else "a step failed"
        return f"{what} before anything crashed; correct the steps, or add what they need to `crashed_with`"
    return "put right what is named above, and run it again"
