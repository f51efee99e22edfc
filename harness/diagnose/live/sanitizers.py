"""A sanitizer ends a process without a signal. Its report, or the stack from which it exited, shows that it did."""

import re
from dataclasses import replace

from harness.diagnose.live.faults import with_thread
from harness.diagnose.live.processes import Process
from harness.diagnose.live.record import Record
from harness.diagnose.logs import sanitizer
from harness.diagnose.names import readable_symbol
from harness.diagnose.objects import module_name, symbolise
from harness.model.evidence import Evidence, Frame
from harness.model.facts import Fact
from harness.model.vocabulary import Outcome
from harness.worker.protocol import Remains

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_REPORTING = re.compile(r"__ubsan_handle_\w+|__asan_report_\w+|__msan_warning\w*|__tsan::(finalize|OutputReport)")
_OWN_FRAME = re.compile(r"__(sanitizer|asan)(::|_)")
_OWN_MODULE = re.compile(r"lib(asan|clang_rt)")
_RACE = re.compile(r"ThreadSanitizer: (?P<what>[a-z -]{1,60}?)(?: \([^)\n]*\))? \S+ in (?P<where>.+)")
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


def sanitizer_findings(death: Evidence, base: Evidence, process: Process, remains: Remains) -> list[Evidence]:
    """What a sanitizer found in this process, or that it refused to start. A leak is no crash.

    `death` has the process's fatal signal, if it had one. It is among the findings if it is a crash of its own.
    """
    watched = process.watched
    found = [evidence for text in _reports(process) if (evidence := with_report(base, text))]
    if watched:
        found = [replace(each, frames=_named(each.frames, watched.layout, each.arch)) for each in found]
    if not found:
        return _told_by_exit(base, process, remains) if death.signal is None else []
    if death.signal is None or found[-1].signal:
        return found
    # A sanitizer may be told to abort after its report, or to carry on.
    if any(_OWN_FRAME.match(frame.symbol or "") or _OWN_MODULE.match(frame.module or "") for frame in death.frames[:6]):
        return [*found[:-1], replace(found[-1], signal=death.signal)]
    return [*found, death]


def _reports(process: Process) -> list[str]:
    """The watcher finds only the last one in the process's memory. Earlier ones may still be in the output."""
    if process.recorded and process.recorded.reports:
        return process.recorded.reports
    last = process.watched.text("report") if process.watched else ""
    if not process.watched or not last:
        return []
    opening = f"=={process.pid}==ERROR: "
    printed = [opening + text for text in process.watched.text("output").split(opening)[1:]]
    return [*(text for text in printed if text.partition("\n")[0] != last.partition("\n")[0]), last]


def _told_by_exit(base: Evidence, process: Process, remains: Remains) -> list[Evidence]:
    watched = process.watched
    exiting = watched.threads_in_role("exiting") if watched else []
    if watched is None or not exiting:
        return []
    evidence = with_thread(base, watched.layout, exiting[0], remains.started)
    names = [frame.symbol or "" for frame in evidence.frames]
    output = _COLOUR.sub("", watched.text("output"))
    refusal = refusal_in(output)
    if any(map(_STARTING.fullmatch, names)) or (refusal and f"=={process.pid}==" in output):
        unseen = f"a sanitizer refused to start, so nothing was checked; if it is loaded late, {_ADVICE}"
        return [replace(evidence, outcome=Outcome.ERROR, detail=refusal or unseen)]
    entry = next((name for name in reversed(names) if _REPORTING.fullmatch(name)), None)
    if entry is None:
        return []
    evidence = replace(evidence, facts=frozenset({Fact.SANITIZER}))
    if entry != "__tsan::finalize":
        detail = [f"in {entry}", *re.findall(r"runtime error: .*", output)][-1]
        return [replace(evidence, detail=detail, last_line=detail)]
    # ThreadSanitizer reports each race when it sees it, and exits only at the end.
    races = [
        replace(
            evidence, frames=(Frame(symbol=readable_symbol(match["where"])),), detail=match[0], last_line=match["what"]
        )
        for match in _RACE.finditer(output)
    ]
    return races or [replace(evidence, frames=(), detail="ThreadSanitizer's report did not reach the run's output")]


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
        facts=report.facts | {Fact.SANITIZER},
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
