"""Finds out which other threads were calling the library in which a process crashed."""

from collections import Counter
from collections.abc import Sequence

from crash_harness.diagnose.blame import function_of
from crash_harness.diagnose.ignored_frames import SYSTEM_MODULES, is_host, is_ignored_frame, library_frames
from crash_harness.diagnose.names import stable_module
from crash_harness.diagnose.objects import module_name
from crash_harness.diagnose.unwinding.stacks import stack_of
from crash_harness.diagnose.unwinding.unwinder import callers
from crash_harness.diagnose.witnesses.record import ProcessRecord, Thread
from crash_harness.model.evidence import Evidence
from crash_harness.model.frame import Frame
from crash_harness.model.identity import Contention


def contention_in(process: ProcessRecord, evidence: Evidence) -> Contention | None:
    """Returns None unless another thread, which had not faulted itself, was inside a call of the library.

    That is the library to blame. For a crash in the runtime's own code, it is the one that most threads were in.
    """
    crashed = process.fault.thread.id if process.fault and process.fault.thread else None
    bystanders = [(thread, _modules_of(thread, process)) for thread in process.bystanders if thread.id != crashed]
    if blamed := library_frames(evidence.frames):
        module = blamed[0].module
        entry = _entry_into(module, evidence.frames) if module else None
    else:
        module = _busiest_library([modules for _, modules in bystanders])
        entry = "" if any(map(is_host, evidence.frames)) else None
    if module is None or entry is None:
        return None
    stacks = [stack_of(thread.state, process.space).frames for thread, modules in bystanders if module in modules]
    others = sorted({each for frames in stacks if (each := _entry_into(module, frames))})
    library = "" if module in evidence.temporary else stable_module(module)
    return Contention(library, entry, tuple(others)) if others else None


def _modules_of(thread: Thread, process: ProcessRecord) -> set[str]:
    """Looks without naming any frame, which would be slow for the many idle threads of a runtime."""
    if not thread.state.registers or not process.space.is_known:
        return set()
    addresses = (thread.state.pc, *(caller.pc for caller in callers(thread.state, process.space)))
    return {module_name(path) for path, _ in map(process.space.place_of, addresses) if path}


def _busiest_library(modules_by_thread: Sequence[set[str]]) -> str | None:
    counts = Counter(module for modules in modules_by_thread for module in sorted(modules))
    return next((module for module, _ in counts.most_common() if not is_ignored_frame(Frame(module=module))), None)


def _entry_into(module: str, frames: Sequence[Frame]) -> str | None:
    """Returns the function through which a thread entered the module. The module's own idle workers have none."""
    inside = [index for index, frame in enumerate(frames) if frame.module == module]
    if not inside:
        return None
    outside = frames[inside[-1] + 1 :]
    has_a_caller = any(is_host(frame) or not SYSTEM_MODULES.fullmatch(frame.module or "") for frame in outside)
    return function_of(frames[inside[-1]]) if has_a_caller else None
