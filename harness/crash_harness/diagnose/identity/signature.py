"""Writes an identity as one line for people to read. Nothing parses that line."""

from crash_harness.diagnose.identity.allocations import allocation_text
from crash_harness.model.identity import Identity, Site
from crash_harness.model.text import one_line
from crash_harness.model.vocabulary import LOADER_CAUSES, Cause, Outcome

_DEPTH = 3


def signature_of(identity: Identity) -> str:
    if identity.cause in LOADER_CAUSES and identity.sites:
        about = " needs ".join(filter(None, [identity.sites[0].module, identity.sites[0].name]))
        return one_line(f"{identity.cause}: {about}", 400)
    head = str(identity.cause or identity.outcome)
    if identity.cause in (Cause.UNKNOWN, Cause.KILLED) and identity.signal:
        head += f" {identity.signal}"
    if identity.sites:
        head += f" in {sites_text(identity)}"

    parts = [head]
    has_named_site = any(site.name for site in identity.sites)
    if identity.callers and not has_named_site:
        parts.append(identity.callers[0])
    elif not identity.sites and identity.outcome is not Outcome.ERROR:
        parts.append(identity.step_label)
    parts.append(identity.message or identity.last_line)
    signature = one_line(": ".join(filter(None, parts)), 400)
    if identity.failed_allocation:  # Long names before it must not cut this off.
        signature += f": no memory in {one_line(allocation_text(identity.failed_allocation), 800)}"
    return signature


def sites_text(identity: Identity) -> str:
    first, *callers = identity.sites[:_DEPTH]
    # An edit to a nameless caller changes its fingerprint, and leaves the bug the same.
    names = [_site_text(first), *(site.name or site.module or "?" for site in callers)]
    return (", " if identity.cause is Cause.STACK_OVERFLOW else " < ").join(names)


def _site_text(site: Site) -> str:
    if site.name or site.fingerprint is None:
        return site.name or site.module
    return f"{site.module}{'' if site.fingerprint.startswith('+') else '@'}{site.fingerprint}"
