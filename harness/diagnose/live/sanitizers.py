"""A sanitizer ends a process without a signal. Its report, or the stack from which it exited, shows that it did."""

import re
from dataclasses import replace

from harness.diagnose.live.faults import with_thread
from harness.diagnose.live.processes import Process
from harness.diagnose.live.record import Record
from harness.diagnose.logs import sanitizer
from harness.diagnose.objects import module_name, symbolise
from harness.model.evidence import Evidence, Frame, Remains
from harness.model.vocabulary import Outcome

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_REPORTING = re.compile(r"__ubsan_handle_\w+|__asan_report_\w+|__msan_warning\w*|__tsan::(finalize|OutputReport)")
_STARTING = re.compile(r"__asan_init|__(asan|tsan|msan)::(Asan(Init|Check)\w+|Initialize\w*)")
_REFUSAL = re.compile(
    r"==\d+==(ASan runtime does not come first|Your application is linked against incompatible ASan runtimes"
    r"|ERROR: Interceptors are not working|Shadow memory range interleaves|ReserveShadowMemoryRange failed)"
    r"|FATAL: \w+Sanitizer: unexpected memory mapping"
)
_ADVICE = "load its runtime first, with LD_PRELOAD (DYLD_INSERT_LIBRARIES on macOS) in the column's `env`"


def refusal_in(output: str) -> str | None:
    """Why nothing was checked, if a sanitizer says that it will not start."""
    found = _REFUSAL.search(output)
    if found is None:
        return None
    if "come first" in found[0] or "Interceptors" in found[0]:
        return f"AddressSanitizer refused to start, so nothing was checked; {_ADVICE}"
    return f"a sanitizer refused to start, so nothing was checked: {found[1] or found[0]}"


def with_sanitizer_finding(evidence: Evidence, process: Process, remains: Remains) -> Evidence | None:
    """None unless a sanitizer found an error in this process, or refused to start in it. A leak is no crash."""
    watched = process.watched
    report = (watched and watched.text("report")) or (process.recorded and process.recorded.report) or ""
    if reported := with_report(evidence, report):
        return replace(reported, frames=_named(reported.frames, watched.layout, evidence.arch)) if watched else reported
    exiting = watched.threads_in_role("exiting") if watched and evidence.signal is None else []
    if watched is None or not exiting:
        return None

    evidence = with_thread(evidence, watched.layout, exiting[0], remains.started)
    names = [frame.symbol or "" for frame in evidence.frames]
    refusal = refusal_in(watched.text("output"))
    if any(map(_STARTING.fullmatch, names)) or (refusal and f"=={process.pid}==" in watched.text("output")):
        unseen = f"a sanitizer refused to start, so nothing was checked; if it is loaded late, {_ADVICE}"
        return replace(evidence, outcome=Outcome.ERROR, detail=refusal or unseen)
    entry = next((name for name in reversed(names) if _REPORTING.fullmatch(name)), None)
    if entry is None:
        return None
    if entry.startswith("__tsan::finalize"):
        evidence = replace(evidence, frames=())  # it reports a race when it sees one, and exits only at the end
    summaries = re.findall(r"(?:runtime error|SUMMARY): .*", _COLOUR.sub("", watched.text("output")))
    detail = summaries[-1] if summaries else f"in {entry}"
    return replace(evidence, marks=frozenset({"sanitizer"}), detail=detail, last_line=detail)


def with_report(evidence: Evidence, text: str) -> Evidence | None:
    """A report has the frames that matter, where the process's own stack shows only the sanitizer giving up."""
    clue = next(sanitizer.read(_COLOUR.sub("", text)), None)
    if clue is None:
        return None
    report = clue.evidence
    if report.signal:
        evidence = replace(evidence, signal=report.signal, detail="caught by a sanitizer")
    return replace(
        evidence,
        outcome=Outcome.CRASH,
        frames=report.frames or evidence.frames,
        address=report.address,
        access=report.access,
        marks=report.marks | {"sanitizer"},
        last_words=report.last_words,
        detail=evidence.detail if report.signal else report.last_words.partition(" on ")[0],
    )


def _named(frames: tuple[Frame, ...], layout: Record, arch: str | None) -> tuple[Frame, ...]:
    """Without a symbolizer or debug information, a report gives only modules and offsets."""
    files = {module_name(region.path): region.path for region in layout.regions}
    named = []
    for frame in frames:
        if frame.module in files and frame.offset is not None and not frame.symbol:
            (frame,) = symbolise([(files[frame.module], frame.offset)], arch)
        named.append(frame)
    return tuple(named)
