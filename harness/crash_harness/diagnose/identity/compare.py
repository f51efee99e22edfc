"""The one comparison of two failures: for a cell's tally, the baseline, `triage --against` and the investigations."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import groupby

from crash_harness.diagnose.identity.allocations import allocation_text, is_same_allocation
from crash_harness.diagnose.identity.calls import enter_by_different_methods, shared_call
from crash_harness.diagnose.identity.faults import POINTER_CAUSES, difference, has_place, is_same_place
from crash_harness.diagnose.identity.races import are_at_one_place, are_linked, entries_of, may_follow_from, places_of
from crash_harness.diagnose.identity.signature import sites_text
from crash_harness.diagnose.identity.sites import key_of
from crash_harness.diagnose.identity.stored import comparable_identities
from crash_harness.diagnose.names import same_module
from crash_harness.model.identity import REBUILT, Identity, Site
from crash_harness.model.results import Failure
from crash_harness.model.vocabulary import LOADER_CAUSES, Cause, Outcome

_DEPTH = 3
_BYTES_OF_ONE_FUNCTION = 1024
_KINDRED_SIGNALS = {"SIGBUS": "SIGSEGV", "SIGTRAP": "SIGILL"}  # Platforms differ in which they send for one fault.
_REPEATED = re.compile(r" # \d+$")


class Leeway(Enum):
    """What may differ between two failures that are one bug."""

    NONE = auto()  # The failures come from two runs of one scenario.
    STEPS = auto()  # Steps or statements have been taken out or moved.
    EVIDENCE = auto()  # One failure is from another program, system or release, and perhaps from a partial log.


@dataclass(frozen=True)
class Comparison:
    """The result of comparing two failures. `evidence` is what they share, or the first way in which they differ."""

    same: bool
    evidence: str
    closeness: int = 0  # The failures agree in this many traits before the first difference.
    weakness: str | None = None  # This says why being alike may not make the failures one bug.


@dataclass(frozen=True)
class _Trait:
    """One respect in which two identities agree or differ, with the value that each has."""

    name: str
    agrees: bool
    ours: object
    theirs: object


def _exact(name: str, ours: object, theirs: object) -> _Trait:
    """Returns a trait that agrees only if the two values are equal."""
    return _Trait(name, ours == theirs, ours, theirs)


def compare(
    one: Failure, other: Failure, leeway: Leeway = Leeway.NONE, moved_steps: Mapping[int, int] | None = None
) -> Comparison:
    """Compares two failures. If the scenario was edited, `moved_steps` maps `other`'s step numbers to `one`'s."""
    if one.race or other.race:
        return _compare_races(one, other, leeway, moved_steps)
    ours, theirs = comparable_identities(one, other)
    ours, theirs = _comparable_with(theirs, ours), _comparable_with(ours, theirs)
    if leeway is Leeway.EVIDENCE and (ours.outcome is Outcome.CRASH or ours.cause in LOADER_CAUSES):
        traits = _traits_across_systems(ours, theirs, (one, other))
    else:
        traits = _traits(ours, theirs, leeway, moved_steps)
    shared = []
    for closeness, trait in enumerate(traits):
        if not trait.agrees:
            return Comparison(False, f"{trait.name} {trait.ours or 'none'}, not {trait.theirs or 'none'}", closeness)
        if trait.ours and trait.name != "outcome":
            shared.append(f"{trait.name} {trait.ours}")
    return Comparison(True, "; ".join(shared), weakness=ours.weakness or theirs.weakness)


def _compare_races(one: Failure, other: Failure, leeway: Leeway, moved_steps: Mapping[int, int] | None) -> Comparison:
    """A failure belongs to a race if it is at one of the race's places, or if the evidence links it to one."""
    pairs = [(ours, theirs) for ours in places_of(one) for theirs in places_of(other)]
    comparisons = [compare(ours, theirs, leeway, moved_steps) for ours, theirs in pairs]
    nearest = max(comparisons, key=lambda each: (each.same, not each.weakness, each.closeness))
    step = other.step if moved_steps is None or other.step is None else moved_steps.get(other.step, 0)
    is_same_step = leeway is not Leeway.NONE or one.step == step
    is_linked = any(are_linked(*pair) or are_at_one_place(*pair) for pair in pairs)
    is_damage = may_follow_from(one, other.race) or may_follow_from(other, one.race)
    if not nearest.same and is_same_step and (is_linked or is_damage):
        return Comparison(True, f"a race in {', '.join(entries_of(one) or entries_of(other))}")
    return nearest


def _comparable_with(other: Identity, identity: Identity) -> Identity:
    """Drops the identity's inlined functions if `other` comes from a build or a log that cannot show any."""
    if not any(site.inlined for site in identity.sites) or any(site.inlined is not None for site in other.sites):
        return identity
    return replace(identity, sites=tuple(site for site in identity.sites if not site.inlined))


def _traits(one: Identity, other: Identity, leeway: Leeway, moved_steps: Mapping[int, int] | None) -> Iterator[_Trait]:
    yield _exact("outcome", one.outcome, other.outcome)
    yield _cause_trait(one, other, unknown_fits_any=one.version == REBUILT)
    if leeway is Leeway.NONE:
        moved = other.step if moved_steps is None or other.step is None else moved_steps.get(other.step, 0)
        yield _Trait("step", one.step == moved, one.step or "at exit", other.step or "at exit")
    if leeway is not Leeway.EVIDENCE and one.program and other.program:
        yield _exact("program", one.program, other.program)
    if leeway is not Leeway.EVIDENCE:
        calls = (one.failed_allocation, other.failed_allocation)
        yield _Trait("failed allocation in", is_same_allocation(*calls), *map(allocation_text, calls))

    if one.outcome is Outcome.HANG:
        yield from _hang_traits(one, other, leeway)
        return
    yield _frames_trait(_same_path(one, other), one, other)
    yield _exact("message", _quoted(one.message), _quoted(other.message))
    yield _exact("value", _quoted(one.wrong_value), _quoted(other.wrong_value))
    if differing := difference(one.fault, other.fault):
        yield _Trait(differing.name, False, differing.ours, differing.theirs)
    if leeway is not Leeway.EVIDENCE:
        yield _callers_trait(_same_callers(one, other, leeway), one, other)
        yield _called_through_trait(one, other, leeway)
    if leeway is Leeway.NONE:
        yield _exact("command", one.command_line, other.command_line)
        yield _exact("last output", _quoted(one.last_line), _quoted(other.last_line))
        yield _exact("the test's other events", one.circumstance, other.circumstance)
        yield _exact("the step's own end", one.sequel, other.sequel)


def _cause_trait(one: Identity, other: Identity, unknown_fits_any: bool) -> _Trait:
    causes = (one.cause, other.cause)
    signals = [_KINDRED_SIGNALS.get(signal or "", signal) for signal in (one.signal, other.signal)]
    if (unknown_fits_any and Cause.UNKNOWN in causes) or set(causes) in ({Cause.UNKNOWN}, {Cause.KILLED}):
        return _Trait("signal", signals[0] == signals[1], one.signal, other.signal)
    return _Trait("cause", one.cause is other.cause or _is_one_wild_pointer(one, other), one.cause, other.cause)


def _is_one_wild_pointer(one: Identity, other: Identity) -> bool:
    """Recognises a wild pointer that is near NULL in one run and not in the next, but is used in the same place."""
    if {one.cause, other.cause} != POINTER_CAUSES:
        return False
    if one.fault and other.fault and (has_place(one.fault) or has_place(other.fault)):
        return is_same_place(one.fault, other.fault)
    ours, theirs = ([(site.offset, site.size) for site in each.sites[:1]] for each in (one, other))
    return ours == theirs and bool(one.step_label) and one.step_label == other.step_label


def _frames_trait(agree: bool, one: Identity, other: Identity) -> _Trait:
    ours, theirs = (sites_text(identity) if identity.sites else "" for identity in (one, other))
    return _Trait("frames", agree, ours, "others in nameless code" if ours == theirs else theirs)


def _callers_trait(agree: bool, one: Identity, other: Identity) -> _Trait:
    return _Trait("called from", agree, *(" < ".join(map(_quoted, each.callers)) for each in (one, other)))


def _called_through_trait(one: Identity, other: Identity, leeway: Leeway) -> _Trait:
    """Compares only what both sides have recorded. Other steps may reach the innermost function in another way."""
    depth = _DEPTH if leeway is Leeway.NONE else 1
    ours, theirs = (" < ".join(map(_quoted, each.called_through[:depth])) for each in (one, other))
    is_recorded = bool(ours and theirs)
    return _Trait("called through", ours == theirs or not is_recorded, ours if is_recorded else "", theirs)


def _quoted(text: str) -> str:
    return f"`{text}`" if text else ""


def _known_callers(identity: Identity, other: Identity) -> Sequence[str]:
    """Returns the identity's callers, but no more than `other` has if `other`'s stack was cut short."""
    return identity.callers[: len(other.callers)] if other.may_have_more_callers and other.callers else identity.callers


def _same_callers(one: Identity, other: Identity, leeway: Leeway) -> bool:
    ours, theirs = _known_callers(one, other), _known_callers(other, one)
    if leeway is Leeway.NONE:
        return ours == theirs
    # A line of several statements may have been split, and a statement's twin taken out.
    parts = [{_REPEATED.sub("", part) for text in texts[:1] for part in text.split("; ")} for texts in (ours, theirs)]
    return parts[0] == parts[1] or bool(parts[0] & parts[1])


def _same_path(one: Identity, other: Identity) -> bool:
    ours: Sequence[Site] = one.sites
    theirs: Sequence[Site] = other.sites
    if not ours or not theirs:
        return ours == theirs
    if one.cause in LOADER_CAUSES:
        return (ours[0].name, ours[0].module) == (theirs[0].name, theirs[0].module)
    if one.cause is Cause.STACK_OVERFLOW:
        # An optimiser may inline part of a cycle of functions.
        cycles = [set(map(key_of, sites)) for sites in (ours, theirs)]
        return cycles[0] <= cycles[1] or cycles[1] <= cycles[0] or overflow_in_one_place(ours, theirs)
    ours, theirs = _without_recursion(ours), _without_recursion(theirs)
    # A tail call leaves no frame, so one path may end sooner than the other.
    if all(map(_same_site, ours[:_DEPTH], theirs[:_DEPTH])):
        return True
    return _lost_callers_to_the_compiler(ours, theirs) or _lost_callers_to_the_compiler(theirs, ours)


def _without_recursion(sites: Sequence[Site]) -> list[Site]:
    """Keeps one site of a nameless function that calls itself. An identity already has only one of a named function."""
    return [next(same) for _, same in groupby(sites, lambda site: site.name or key_of(site).partition(":")[0])]


def overflow_in_one_place(ours: Sequence[Site], theirs: Sequence[Site]) -> bool:
    """Compares overflows in code without names or unwind tables, where chance decides which instruction faults."""
    if len(ours) > 1 or len(theirs) > 1 or ours[0].module != theirs[0].module:
        return False
    places = [site.fingerprint for site in (*ours, *theirs) if site.fingerprint and site.fingerprint.startswith("+")]
    return len(places) == 2 and abs(int(places[0], 16) - int(places[1], 16)) < _BYTES_OF_ONE_FUNCTION


def _same_site(one: Site, other: Site) -> bool:
    if one.name or other.name:
        return one.name == other.name
    if one.fingerprint is None or one.fingerprint.startswith("+"):
        modules_fit = not one.module or not other.module or one.module == other.module
        return one.fingerprint == other.fingerprint and modules_fit
    # A nameless caller that has been edited still lies as many functions away from the fault.
    return one.fingerprint == other.fingerprint or (one.distance is not None and one.distance == other.distance)


def _lost_callers_to_the_compiler(shorter: Sequence[Site], longer: Sequence[Site]) -> bool:
    """Returns whether callers are missing from the shorter path and all its functions were compiled differently.

    Without the second condition, a new call straight to a helper would pass for an old call through something else.
    """
    if shorter[0].name != longer[0].name:
        return False
    rest = iter(longer)
    for site in shorter[:_DEPTH]:
        twin = next((each for each in rest if site.name and each.name == site.name), None)
        if twin is None or site.size is None or twin.size in (None, site.size):
            return False
    return True


def _hang_traits(one: Identity, other: Identity, leeway: Leeway) -> Iterator[_Trait]:
    """Compares two hangs. A loop that spends nearly all its time in one callee may never be sampled outside it."""

    def seen_in_both(ours: Sequence[str], theirs: Sequence[str]) -> bool:
        return set(ours) <= set(other.sampled) and set(theirs) <= set(one.sampled)

    same_sites = bool(one.sites and other.sites) and _same_site(one.sites[0], other.sites[0]) and _same_path(one, other)
    keys = [list(map(key_of, identity.sites)) for identity in (one, other)]
    yield _frames_trait(same_sites or seen_in_both(keys[0], keys[1]), one, other)
    if leeway is Leeway.NONE:
        yield _callers_trait(seen_in_both(one.callers, other.callers), one, other)
        ours, theirs = set(one.other_threads), set(other.other_threads)
        agree = ours <= {*other.other_sampled, *theirs} and theirs <= {*one.other_sampled, *ours}
        yield _Trait("other threads in", agree, ", ".join(sorted(ours - theirs)), ", ".join(sorted(theirs - ours)))
    if not (one.sites or other.sites or one.callers or other.callers):
        overlap = one.sampled == other.sampled or bool(set(one.sampled) & set(other.sampled))
        yield _Trait("seen in", overlap, ", ".join(one.sampled[:3]), ", ".join(other.sampled[:3]))


def _traits_across_systems(one: Identity, other: Identity, failures: tuple[Failure, Failure]) -> Iterator[_Trait]:
    """Compares failures from different systems. What one side did not record is not held against it."""
    modules = (failures[0].module, failures[1].module)
    yield _exact("outcome", one.outcome, other.outcome)
    yield _cause_trait(one, other, unknown_fits_any=True)
    ours, theirs = ([site.name for site in each.sites if site.name] for each in (one, other))
    one_module = _Trait("module", same_module(*modules), *modules)
    if one.cause in LOADER_CAUSES:
        yield one_module
        yield _frames_trait([name.lstrip("_") for name in ours] == [name.lstrip("_") for name in theirs], one, other)
    elif one.cause is Cause.UNSUPPORTED_INSTRUCTION and modules[0] and one_module.agrees:
        yield one_module  # Which function first uses the extension is an accident of the build.
    elif one.sites and other.sites and one.sites[0].name and other.sites[0].name:
        callers_agree = len(ours) < 2 or len(theirs) < 2 or bool(set(ours[1:]) & set(theirs[1:]))
        yield _frames_trait(ours[0] == theirs[0] and callers_agree, one, other)
        yield _message_if_both_have_one(one, other)
    elif one.cause is other.cause is Cause.HEAP_CORRUPTION and one.message and one.sites and other.sites:
        # A checker says the same of many bugs, so the place must agree. Its address may be off by one byte.
        here, there = one.sites[0].offset, other.sites[0].offset
        yield one_module
        yield _frames_trait(here is not None and there is not None and abs(here - there) <= 1, one, other)
    elif one.message and other.message:
        yield _message_if_both_have_one(one, other)
    elif (call := shared_call(*failures)) and (one_module.agrees or not all(modules)):
        yield _Trait("called from", True, call, call)
    else:
        # A module and a signal alone would match half of a large library's bugs.
        offsets = [each.sites[0].offset if each.sites else None for each in (one, other)]
        is_same_kind = one.cause is other.cause is not Cause.UNKNOWN and not enter_by_different_methods(*failures)
        is_same_place = offsets[0] is not None and offsets[0] == offsets[1]
        is_same_call = bool(one.callers) and one.callers == other.callers and not any(modules)
        is_same_module = bool(modules[0]) and one_module.agrees and (is_same_place or is_same_kind)
        yield _Trait("module", is_same_module or is_same_call, *modules)


def _message_if_both_have_one(one: Identity, other: Identity) -> _Trait:
    ours, theirs = (re.sub(r" \(column \d+\)$", "", each.message) for each in (one, other))
    is_telling = one.cause in (Cause.CHECK_FAILURE, Cause.UNCAUGHT_EXCEPTION) or not (one.sites and other.sites)
    fits = ours.startswith(theirs) or theirs.startswith(ours) or one.cause is other.cause is Cause.DUPLICATE_RUNTIME
    return _Trait("message", fits or not is_telling, _quoted(ours), _quoted(theirs))
