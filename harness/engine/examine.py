"""The remains of one run, to its failure."""

from dataclasses import replace

from harness.diagnose.classify import classify
from harness.diagnose.live import gather
from harness.diagnose.names import stable_message
from harness.execute.host import OS, PLATFORM
from harness.model.evidence import Remains
from harness.model.plan import Step
from harness.model.results import Failure
from harness.model.text import one_line
from harness.model.vocabulary import Cause, Outcome, signal_name


def examine(remains: Remains, steps: tuple[Step, ...], timeout: float) -> Failure | None:
    try:
        evidence = gather(remains, steps, PLATFORM, timeout)
        return classify(evidence) if evidence else None
    except Exception as error:  # a flaw in a reader or a rule must not hide the crash
        note = f"the diagnosis itself failed: {error!r}"
        if remains.signal is None:
            return error_failure(note)
        signal = signal_name(remains.signal, OS)
        crash = Failure(Outcome.CRASH, signal=signal, cause=Cause.UNKNOWN, step=remains.step or None)
        return replace(crash, signature=f"unknown {signal}", explanation=note, output=remains.output)


def error_failure(explanation: str) -> Failure:
    signature = f"error: {stable_message(explanation)}"
    return Failure(Outcome.ERROR, signature=signature, explanation=one_line(explanation, 1000), expected=False)
