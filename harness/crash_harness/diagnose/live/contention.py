"""Finds out which other threads were calling the library in which a process crashed."""

from collections.abc import Sequence

from crash_harness.diagnose.blame import function_of
from crash_harness.diagnose.ignored_frames import SYSTEM_MODULES, is_host, library_frames
from crash_harness.diagnose.names import stable_module
from crash_harness.diagnose.objects import module_name
from crash_harness.diagnose.unwinding.stacks import stack_of
from crash_harness.diagnose.unwinding.unwinder import callers
from crash_harness.diagnose.witnesses.record import ProcessRecord, Thread
from crash_harness.model.evidence import Evidence
from crash_harness.model.frame import Frame
from crash_harness.model.identity import Contention


def contention_in(process: ProcessRecord, evidence: Evidence) -> Contention | None:
    """Returns None unless another thread, which had not faulted itself, was inside a call of the same library."""
    blamed = library_frames(evidence.frames) if process.bystanders else []
    module = blamed[0].module if blamed else None
    entry = _entry_into(module, evidence.frames) if module else None
    if module is None or entry is None:
        return None
    crashed = process.fault.thread.id if process.fault and process.fault.thread else None
    inside = [thread for thread in process.bystanders if thread.id != crashed and _is_in(module, thread, process)]
    stacks = [stack_of(thread.state, process.space).frames for thread in inside]
    others = sorted({each for frames in stacks if (each := _entry_into(module, frames))})
    library = "" if module in evidence.temporary else stable_module(module)
    return Contention(library, entry, tuple(others)) if others else None


def _is_in(module: str, thread: Thread, process: ProcessRecord) -> bool:
    """Looks without naming any frame, which would be slow for the many idle threads of a runtime."""
    if not thread.state.registers or not process.space.is_known:
        return False
    addresses = (thread.state.pc, *(caller.pc for caller in callers(thread.state, process.space)))
    return any(path and module_name(path) == module for path, _ in map(process.space.place_of, addresses))


def _entry_into(module: str, frames: Sequence[Frame]) -> str | None:
    """Returns the function through which a thread entered the module. The module's own idle workers have none."""
    inside = [index for index, frame in enumerate(frames) if frame.module == module]
    if not inside:
        return None
    outside = frames[inside[-1] + 1 :]
    has_a_caller = any(is_host(frame) or not SYSTEM_MODULES.fullmatch(frame.module or "") for frame in outside)
    return function_of(frames[inside[-1]]) if has_a_caller else None
