"""Evidence from the recorder: of a fatal signal, or of where a process was stuck."""

import os
import re
from dataclasses import replace
from itertools import takewhile

from harness.diagnose.machinery import library_frames
from harness.diagnose.record import Record, Thread
from harness.diagnose.rules import NULL_PAGE
from harness.model.evidence import Evidence
from harness.model.vocabulary import signal_name

_SI_KERNEL = 0x80
_STACK_SLACK = 64 << 10  # how far below the stack pointer a function may reach
_LARGEST_FRAME = 256 << 20
_RUNNERS = re.compile(r"/(_crash_worker|_pytest|pluggy)/")


def with_fault(evidence: Evidence, record: Record) -> Evidence:
    signal = signal_name(record.numbers["signal"], evidence.os)
    evidence = replace(evidence, signal=signal)
    if not record.threads:
        return evidence
    thread, code, address = record.threads[0], record.numbers.get("code", 0), record.numbers.get("address")
    # Linux gives a sent signal a code of 0 or less. macOS gives it 0 or one from 0x10001 up.
    marks = {"raised"} if code == 0 or code > 0xFFFF else set()
    unloaded, access = None, record.texts.get("access")
    if marks or signal not in ("SIGSEGV", "SIGBUS"):
        address = access = None
    elif address is None or (code == _SI_KERNEL and evidence.os == "linux"):
        address, marks = None, {"non-canonical"}
    else:
        access = "execute" if address == thread.pc else access
        marks = _marks_of_address(record, address, thread.sp, access)
        if access == "execute" or not record.region_at(address):
            unloaded = record.unloaded_at(address)
    return replace(
        _with_thread(evidence, record, thread),
        address=address,
        access=access,
        marks=evidence.marks | marks,
        unloaded=os.path.basename(unloaded.path) if unloaded else None,
        instruction=bytes.fromhex(record.texts.get("instruction", "")),
        registers={"pc": hex(thread.pc or 0), "sp": hex(thread.sp), **record.registers},
    )


def with_stuck_thread(evidence: Evidence, records: list[Record], states: dict[int, str]) -> Evidence:
    """Idle pool threads are in a library too, so one that runs or that Python knows is preferred to them."""
    candidates = []
    for record in records:
        for thread in record.threads:
            stuck = _with_thread(evidence, record, thread)
            in_library = bool(library_frames(stuck.frames))
            busy, known = states.get(thread.id) == "R", thread.pthread in record.python_stacks
            counts = in_library and (thread.is_main or busy or known or "jvm" in record.texts)
            is_jni = any((frame.symbol or "").startswith("Java_") for frame in stuck.frames) and in_library
            rank = counts, is_jni, record.pid, counts and thread.is_main, counts and busy, thread.is_main
            candidates.append((rank, -thread.id, stuck))
    if not candidates:
        return evidence
    chosen = max(candidates, key=lambda candidate: candidate[:2])[2]
    python_stacks = (stuck.python_stack for *_, stuck in candidates if stuck.python_stack)
    return replace(chosen, python_stack=chosen.python_stack or next(python_stacks, ()))


def _with_thread(evidence: Evidence, record: Record, thread: Thread) -> Evidence:
    lines = record.python_stacks.get(thread.pthread, ())
    return replace(
        evidence,
        frames=record.frames(thread, evidence.arch or ""),
        thread="main" if thread.is_main else f"{thread.name or 'unnamed'} (thread {thread.id}, not the main one)",
        python_stack=tuple(takewhile(lambda line: not _RUNNERS.search(line), lines)),
    )


def _marks_of_address(record: Record, address: int, sp: int, access: str | None) -> set[str]:
    region, stack, before = record.region_at(address), record.region_at(sp), record.region_at(address - 1)
    if access != "execute" and sp >= NULL_PAGE and not (region and "w" in region.access):
        # A large frame takes the stack pointer itself past the end.
        reach = 0 if stack and "w" in stack.access else _LARGEST_FRAME
        if sp - _STACK_SLACK <= address < sp + reach:
            return {"stack-edge"}
    if region and region.access == "---" and region is not before and before and "w" in before.access:
        return {"guard", "protected"}
    allowed = {"read": "r", "write": "w", "execute": "x"}.get(access or "", "w")
    return {"protected"} if region and allowed not in region.access else set()
