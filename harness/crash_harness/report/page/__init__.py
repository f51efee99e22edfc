"""Renders index.html, which holds the results as JSON and a script that shows them. It needs no network."""

import base64
import hashlib
import json
from collections.abc import Iterator
from importlib.resources import files

from crash_harness.judge.gate import Decision
from crash_harness.model.text import one_line
from crash_harness.model.vocabulary import ExitCode
from crash_harness.report import overview, wording
from crash_harness.report.page.contents import ContentsBuilder
from crash_harness.report.page.records import Contents
from crash_harness.report.templates import render_template

# These files become one script, in this order.
_SCRIPTS = (
    "elements.js",
    "report.js",
    "filters.js",
    "banner.js",
    "matrix.js",
    "folds.js",
    "rows.js",
    "keys.js",
    "scrolling.js",
    "bugs.js",
    "cell.js",
    "main.js",
)


def render_page(decision: Decision) -> Iterator[str]:
    # A hunt or a scaffold has no line on coverage, so its count of cells moves up from the foot of the page.
    coverage = overview.coverage_text(decision)
    footnotes = [coverage and decision.tally, wording.origin_text(decision.results)]
    reasons = [f"Incomplete: {gap}" for gap in decision.gaps]
    reasons += [f"Waived: {loss}" for loss in decision.waived]
    script = "\n".join(files(__name__).joinpath(name).read_text("utf-8") for name in _SCRIPTS)
    is_neutral = decision.answers_a_report and decision.code is ExitCode.OK
    return render_template(
        "page/page.html",
        state="known" if is_neutral else decision.code.name.lower(),
        headline=decision.headline,
        bug_count=overview.bug_count(decision),
        coverage=coverage or decision.tally,
        reasons=map(one_line, reasons),
        notes=map(one_line, decision.notes),
        footnotes=filter(None, footnotes),
        script=script,
        digest=_policy_digest(script),
        data=_data(ContentsBuilder(decision).contents()),
    )


def _data(contents: Contents) -> Iterator[str]:
    for number, (name, value) in enumerate(vars(contents).items()):
        yield f'{"," if number else "{"}"{name}":'
        if isinstance(value, list | Iterator):
            yield "["
            yield from (("," if index else "") + _embedded_json(item) for index, item in enumerate(value))
            yield "]"
        else:
            yield _embedded_json(value)
    yield "}"


def _policy_digest(script: str) -> str:
    """Returns the digest by which the page's content security policy lets this script, and no other, run."""
    digest = hashlib.sha256(script.encode()).digest()
    return base64.b64encode(digest).decode()


def _embedded_json(record: object) -> str:
    """Returns JSON without angle brackets, so that no text in it can close its <script> element."""
    text = json.dumps(record, separators=(",", ":"), default=vars)
    return text.replace("<", "\\u003c").replace(">", "\\u003e")
