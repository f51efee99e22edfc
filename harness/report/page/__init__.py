"""index.html: the results as data, and a script that shows them as text. It needs no network."""

import base64
import hashlib
import html
import json
from importlib.resources import files
from string import Template

from harness.judge.gate import Decision
from harness.model.text import one_line
from harness.report import wording
from harness.report.page.contents import contents_of

# They become one script, in this order.
_SCRIPTS = (
    "elements.js",
    "report.js",
    "filters.js",
    "banner.js",
    "matrix.js",
    "keys.js",
    "bugs.js",
    "cell.js",
    "main.js",
)


def render_page(decision: Decision) -> str:
    tally = decision.tally
    if origin := wording.origin_text(decision.results):
        tally += f". {origin}."
    reasons = [f"Incomplete: {gap}" for gap in decision.gaps]
    reasons += [f"Waived: {loss}" for loss in decision.waived]
    reasons += [f"Note: {note}" for note in decision.notes]
    script = "\n".join(_resource(name) for name in _SCRIPTS)
    return Template(_resource("page.html")).substitute(
        state=decision.code.name.lower(),
        headline=html.escape(decision.headline),
        tally=html.escape(tally),
        reasons="".join(f"<li>{html.escape(one_line(reason))}</li>" for reason in reasons),
        style=_resource("page.css"),
        script=script,
        digest=_policy_digest(script),
        data=_embedded_json(contents_of(decision)),
    )


def _resource(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def _policy_digest(script: str) -> str:
    """The page's content security policy lets only the script with this digest run."""
    digest = hashlib.sha256(script.encode()).digest()
    return base64.b64encode(digest).decode()


def _embedded_json(record: object) -> str:
    """Without angle brackets, so that no text in it can close its <script> element."""
    text = json.dumps(record, separators=(",", ":"), default=vars)
    return text.replace("<", "\\u003c").replace(">", "\\u003e")
