"""Describes the functions that a bug went through, in a form that outlasts a rebuild."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

from crash_harness.diagnose.blame import blamed_frames, recurring_hosts
from crash_harness.diagnose.ignored_frames import JAVA, is_host, is_ignored_frame, library_frames, without_templates
from crash_harness.diagnose.names import stable_module, stable_symbol
from crash_harness.model.evidence import Evidence
from crash_harness.model.frame import Frame
from crash_harness.model.identity import Site
from crash_harness.model.vocabulary import Cause

T = TypeVar("T")

_MOST_SITES = 8


def crash_sites(evidence: Evidence, cause: Cause | None) -> tuple[Site, ...]:
    frames = blamed_frames(evidence, cause)
    if frames and is_ignored_frame(frames[0]):
        cycle = recurring_hosts(evidence) if cause is Cause.STACK_OVERFLOW else []
        return _ignored_frame_sites(cycle or evidence.frames)
    sites = _sites(frames, evidence.temporary)
    if cause is Cause.STACK_OVERFLOW:
        functions = {key_of(site): site for site in map(_whole_function, sites)}
        if len(frames) > len(functions):
            sites = [functions[key] for key in sorted(functions)]
    elif cause is Cause.OUT_OF_MEMORY:
        sites = [_whole_function(site) for site in sites[-1:]]  # Which allocation is one too many is chance.
    return tuple(sites[:_MOST_SITES])


def hang_sites(stacks: Sequence[Sequence[Frame]], temporary: frozenset[str]) -> tuple[tuple[Site, ...], set[str]]:
    """Returns the functions that a thread never left in its samples, innermost first, and all that it was in."""
    samples = [[_whole_function(site) for site in _sites(library_frames(frames), temporary)] for frames in stacks]
    seen = {key_of(site) for sample in samples for site in sample}
    return tuple(never_left(samples)[:_MOST_SITES]), seen


def never_left(stacks: Sequence[Sequence[T]]) -> list[T]:
    """Returns the outer entries that all these stacks share. The stacks and the result are innermost first."""
    # A walk can break off early, so a stack or two that do not reach the usual outermost entry are ignored.
    usual, count = Counter(tuple(stack[-1:]) for stack in stacks).most_common(1)[0]
    if len(stacks) - count <= len(stacks) // 8:
        stacks = [stack for stack in stacks if tuple(stack[-1:]) == usual]
    shared: list[T] = []
    for entries in zip(*(reversed(stack) for stack in stacks), strict=False):
        if len(set(entries)) > 1:
            break
        shared.insert(0, entries[0])
    return shared


def key_of(site: Site) -> str:
    return site.name or site.fingerprint or site.module


def _whole_function(site: Site) -> Site:
    """Returns the site without its position inside the function."""
    fingerprint = site.fingerprint and site.fingerprint.partition(":")[0]
    return replace(site, fingerprint=fingerprint, distance=None, offset=None)


def _sites(frames: Sequence[Frame], temporary: frozenset[str]) -> list[Site]:
    own = without_templates(frames)
    sites = [_site(frame, own[0], temporary) for frame in own]
    return [next(same) for _, same in groupby(sites, key_of)]


def _site(frame: Frame, first: Frame, temporary: frozenset[str]) -> Site:
    module = "" if frame.module in temporary else stable_module(frame.module or "")
    if frame.symbol:
        return Site(
            stable_symbol(frame.symbol),
            module,
            frame.size,
            offset=frame.offset,
            inlined=frame.inlined if frame.file else None,
        )
    fingerprint = frame.fingerprint
    if fingerprint is None and frame.offset is not None:
        fingerprint = f"+{frame.offset:#x}"  # The file could not be read, so only this very build will match.
    distance = None
    if frame is not first and frame.module == first.module and frame.rank is not None and first.rank is not None:
        distance = frame.rank - first.rank
    return Site(None, module, None, fingerprint, distance, frame.offset)


def _ignored_frame_sites(frames: Sequence[Frame]) -> tuple[Site, ...]:
    """Returns the sites of a fault that has none of the library's code on its stack."""
    # libc picks its string functions by CPU, so a nameless place in one differs between runners.
    # And whether a Java method has a native frame of its own is for the JIT to decide.
    if not frames[0].symbol or frames[0].module == JAVA:
        return ()
    if not is_host(frames[0]):
        return (_site(frames[0], frames[0], frozenset()),)
    named = [frame for frame in frames[:_MOST_SITES] if frame.symbol and frame.module == frames[0].module]
    return tuple(_sites(named, frozenset()))
