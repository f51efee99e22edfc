"""Finds a failed load whose reason matches no known message, and passes the loader's own words on."""

import re
from collections.abc import Iterator

from crash_harness.diagnose.logs.findings import FindingRole, LogFinding
from crash_harness.diagnose.logs.frames import make_frame
from crash_harness.diagnose.logs.scanning import line_before
from crash_harness.diagnose.messages import LOADER_MESSAGES, search
from crash_harness.model.evidence import Evidence
from crash_harness.model.vocabulary import Outcome

_REFUSAL = re.compile(
    r"(?:(?:Import|OS|Load|\b)Error: (?=/\S{1,400}\.(?:so[.\d]{0,20}|node): )"
    r"|UnsatisfiedLinkError: |(?=dlopen failed: |error while loading shared libraries: )"
    r"|(?=dynamic module does not define (?:module export|init) function))"
    r"(?P<reason>[^\n]{1,600})"
)
_LIBRARY = re.compile(r"[\w.+-]{1,200}\.(?:so(?:\.\d{1,9}){0,4}|dylib|jnilib|dll|pyd|node)\b")
_SURVIVED = re.compile(r"(?i:warn|ignor)|\bW[/ ]")


def read(text: str) -> Iterator[LogFinding]:
    refusal = _REFUSAL.search(text)
    if refusal is None or any(search(text, LOADER_MESSAGES)):
        return  # A known message gives the reason behind any vaguer one.
    if _SURVIVED.search(line_before(text, refusal.start())):
        return
    library = _LIBRARY.search(refusal["reason"])
    frames = (make_frame(library[0], None),) if library else ()
    evidence = Evidence(Outcome.LOAD_ERROR, frames=frames, detail=refusal["reason"])
    yield LogFinding(refusal.start(), "refusal", FindingRole.MESSAGE, evidence)
