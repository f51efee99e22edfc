"""The remains of one run, to its failures."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from harness.diagnose.classify import classify
from harness.judge.tally import Tally
from harness.model.evidence import Evidence
from harness.model.plan import Scenario
from harness.model.results import Failure
from harness.model.secrets import masked
from harness.model.setup import Setup
from harness.model.vocabulary import Outcome, signal_name
from harness.system.host import OS, PLATFORM
from harness.worker.protocol import Remains

_NO_MODULE = re.compile(r"No module named '(\w+)")


@dataclass(frozen=True)
class Examination:
    """Each bug that a run showed, once however many of its processes had it. With none, the run has passed."""

    failures: list[Failure]
    remarks: list[str]
    skip_reason: str | None = None


def with_own_omissions(remains: Remains, setup: Setup) -> Remains:
    """A module that the harness itself left out, from a wheel for another Python, is no finding."""
    failure = remains.failure
    missing = _NO_MODULE.search(failure.message) if failure and setup.unpacked else None
    if failure and missing and Path(setup.unpacked, missing[1]).exists():
        return remains.changed(failure=failure.changed(outcome=Outcome.ERROR.value, message=setup.why_only_unpacked))
    return remains


def examine(remains: Remains, scenario: Scenario, is_traced: bool = False) -> Examination:
    try:
        from harness.diagnose.live import gather  # late: it is slow to import, and a plain pass needs none of it

        gathered = gather(remains, scenario, PLATFORM, is_traced)
        # Secrets go before the diagnosis too, so that a bug keeps its identity when one of them is changed.
        tally = Tally(classify(masked(evidence)) for evidence in gathered.evidence)
    except Exception as error:  # a flaw in a reader or a rule must not hide the crash
        note = f"the diagnosis itself failed: {error!r}"
        failures = [error_failure(note)]
        if remains.signal:
            signal = signal_name(remains.signal, OS)
            failures.append(classify(Evidence(signal=signal, step=remains.step or None, output=remains.output)))
        return Examination(failures, [])
    failures = [replace(failure, count=1) for failure in tally.failures]
    return Examination(failures, gathered.remarks, None if failures else gathered.skip_reason)


def error_failure(explanation: str) -> Failure:
    return replace(classify(Evidence(Outcome.ERROR, detail=explanation)), expected=False)
