"""Decides whether a failure is the bug that an `expect` entry names by the parts of its identity."""

from crash_harness.diagnose.identity.faults import POINTER_CAUSES, difference, has_place, is_same_place
from crash_harness.diagnose.identity.signature import signature_of
from crash_harness.diagnose.names import same_module
from crash_harness.model.frame import Point
from crash_harness.model.identity import VERSION, Identity
from crash_harness.model.plan import Details
from crash_harness.model.results import Failure


def has_identity(failure: Failure, details: Details) -> bool:
    identity = failure.identity or Identity(0, failure.outcome)
    if details.signature and _signatures_of(failure, identity, details).isdisjoint(details.signature):
        return False
    programs = [each.program for each in (failure.identity, identity.former) if each]
    if details.program and not any(same_module(wanted, seen) for wanted in details.program for seen in programs):
        return False
    if identity.version < VERSION:
        return True  # The release that stored this failure did not record the rest.
    return (
        (not details.fault or any(difference(identity.fault, fault) is None for fault in details.fault))
        and (not details.wrong_value or identity.wrong_value in details.wrong_value)
        and (not details.called_through or " < ".join(identity.called_through) in details.called_through)
        and (not details.command_line or identity.command_line in details.command_line)
    )


def _signatures_of(failure: Failure, identity: Identity, details: Details) -> set[str]:
    """Returns the failure's own signature, that of release 0.2.0, and a wild pointer's with another value."""
    signatures = {failure.signature}
    if identity.former:
        signatures.add(signature_of(identity.former))
    if identity.cause in POINTER_CAUSES and any(_is_at(identity, fault) for fault in details.fault):
        signatures |= {failure.signature.replace(identity.cause, cause, 1) for cause in POINTER_CAUSES}
    return signatures


def _is_at(identity: Identity, fault: Point) -> bool:
    if has_place(fault) or has_place(identity.fault):
        return is_same_place(identity.fault or Point(), fault)
    return bool(identity.callers or identity.command_line)  # Outside a library, the entry's caller is the place.
