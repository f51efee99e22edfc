"""Reads the frame that the kernel puts on a stack for a signal's handler, which has the interrupted registers.

The kernel fills in the frame's `siginfo_t` only for a handler with SA_SIGINFO, and the CPU's account of a fault stays
from the thread's last one. Either may be left over, so a frame counts as a fault's only where two things agree.
The layouts are `struct rt_sigframe` and `struct sigcontext` in the kernel's arch/x86 and arch/arm64.
"""

import struct
from dataclasses import dataclass
from typing import NamedTuple

from crash_harness.diagnose.instructions import decode
from crash_harness.diagnose.witnesses.core.memory import ProcessMemory
from crash_harness.diagnose.witnesses.core.notes import SignalInfo
from crash_harness.diagnose.witnesses.cpu_faults import (
    ARM_DATA_ABORT,
    ARM_INSTRUCTION_ABORT,
    ARM_WRITE,
    X86_PAGE_FAULT,
    X86_PROTECTION_FAULT,
    X86_WRITE,
    x86_access,
)

# These are Linux's numbers, whichever system reads the core.
SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGSYS = 4, 5, 6, 7, 8, 11, 31
SI_USER, SI_KERNEL, SI_TKILL = 0, 0x80, 2**32 - 6
_FAULT_CODES = range(1, 16)
_FRAME_BYTES = 2048
LONGEST_INSTRUCTION = 15

# These are the positions in `struct sigcontext` of the registers in DWARF's order, and then of the program counter.
_X86_ORDER = (13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16)
_X86_RESUME_FLAG = 1 << 16  # The CPU sets this as it reports a fault, and not for an interrupt or a system call.
_X86_STACK_FAULT, _X86_BREAKPOINT = 12, 3
_X86_OTHER_FAULTS = {0: SIGFPE, 6: SIGILL, 16: SIGFPE, 17: SIGBUS, 19: SIGFPE}
_PERMISSIONS = {"read": "r", "write": "w", "execute": "x"}
_ARM_RECORDS_AT = 592
_ARM_ESR_MAGIC = 0x45535201
_ARM_REACH = 64 << 10  # No constant in a load or a store is larger.
_ARM_DC_ZVA = 0xD50B7420


class FrameLayout(NamedTuple):
    """What differs between CPUs. A frame starts at the stack pointer with which a handler returns."""

    return_code: tuple[bytes, ...]  # A handler returns to one of these, which call rt_sigreturn.
    system_call: bytes
    stack_pointer_at: int  # The interrupted stack pointer lies here in the frame, and the program counter follows.


LAYOUTS = {
    "x86_64": FrameLayout((bytes.fromhex("48c7c00f0000000f05"), bytes.fromhex("b80f0000000f05")), b"\x0f\x05", 160),
    "arm64": FrameLayout((bytes.fromhex("681180d2010000d4"),), bytes.fromhex("010000d4"), 560),
}


@dataclass(frozen=True)
class SignalFrame:
    """The interrupted registers, and the fault that interrupted them if the frame shows one."""

    registers: list[int]
    claimed: SignalInfo  # This may be whatever lay on the stack before.
    fault: SignalInfo | None
    access: str | None = None


def signal_frame_at(memory: ProcessMemory, address: int, fatal_signal: int) -> SignalFrame | None:
    data = memory.core.read(address, _FRAME_BYTES)
    read = _x86_frame if memory.core.machine.arch == "x86_64" else _arm_frame
    try:
        return read(data, memory, fatal_signal)
    except struct.error:
        return None


def follows_a_system_call(memory: ProcessMemory, pc: int) -> bool:
    instruction = LAYOUTS[memory.core.machine.arch].system_call
    return memory.read(pc - len(instruction), len(instruction)) == instruction


def _x86_frame(data: bytes, memory: ProcessMemory, fatal_signal: int) -> SignalFrame:
    *values, flags, _, error, trap, _, address = struct.unpack_from("<23Q", data, 40)
    registers = [values[position] for position in _X86_ORDER]
    pc = registers[-1]
    claimed = SignalInfo.of(data[304:])
    fault = None
    if _agrees(claimed, address, pc) and (flags & _X86_RESUME_FLAG or claimed.detail == pc):
        fault = claimed
    elif flags & _X86_RESUME_FLAG and trap == X86_PAGE_FAULT:
        fault = SignalInfo(_page_fault_signal(address, error, memory, fatal_signal), 1, address)
    elif flags & _X86_RESUME_FLAG:
        fault = _x86_fault(trap, pc, memory, fatal_signal)
    elif trap == _X86_BREAKPOINT and memory.read(pc - 1, 1) == b"\xcc":
        fault = SignalInfo(SIGTRAP, SI_KERNEL, 0)
    is_page_fault = fault is not None and trap == X86_PAGE_FAULT
    return SignalFrame(registers, claimed, fault, _access(error & X86_WRITE) if is_page_fault else None)


def _x86_fault(trap: int, pc: int, memory: ProcessMemory, fatal_signal: int) -> SignalInfo | None:
    if trap in (X86_PROTECTION_FAULT, _X86_STACK_FAULT):
        return SignalInfo(SIGSEGV if trap == X86_PROTECTION_FAULT else SIGBUS, SI_KERNEL, 0)
    if trap == 0 and fatal_signal != SIGFPE:
        # A thread that has never faulted also has trap 0, and an interrupted string instruction has the resume flag.
        instruction = decode(memory.read(pc, LONGEST_INSTRUCTION), "x86_64")
        if instruction is None or instruction.mnemonic not in ("div", "idiv"):
            return None
    return SignalInfo(_X86_OTHER_FAULTS[trap], 1, pc) if trap in _X86_OTHER_FAULTS else None


def _arm_frame(data: bytes, memory: ProcessMemory, fatal_signal: int) -> SignalFrame:
    address, *registers = struct.unpack_from("<34Q", data, 304)
    pc = registers[-1]
    claimed = SignalInfo.of(data)
    syndrome = _arm_syndrome(data)
    kind = syndrome >> 26 & 0x3F
    access = _access(syndrome & ARM_WRITE) if kind == ARM_DATA_ABORT else None
    # This CPU has no resume flag. What confirms a fault here is that the instruction can have caused it.
    code = memory.read(pc, 4)
    may_reach = address == pc or not code or _arm_may_access(int.from_bytes(code, "little"), registers, address)
    fault = None
    if _agrees(claimed, address, pc) and (may_reach or claimed.detail == pc):
        fault = claimed
    elif fatal_signal in (SIGSEGV, SIGBUS) and kind in (ARM_INSTRUCTION_ABORT, ARM_DATA_ABORT) and may_reach:
        fault = SignalInfo(fatal_signal, 1, address)
    elif fatal_signal in (SIGILL, SIGTRAP) and decode(code, "arm64"):
        fault = SignalInfo(fatal_signal, 1, pc)
    return SignalFrame(registers, claimed, fault, access)


def _arm_may_access(instruction: int, registers: list[int], address: int) -> bool:
    """Returns whether this is a load or a store that has an index, or whose base register is near the address."""
    if instruction & ~0x1F == _ARM_DC_ZVA:  # memset clears whole cache lines with this.
        base = registers[instruction & 0x1F]
    elif instruction & 0x0A000000 == 0x08000000 or instruction & 0x9E000000 == 0x84000000:  # The second is SVE's.
        base = registers[instruction >> 5 & 0x1F]
    else:
        return False
    has_index = instruction & 0x3B200C00 == 0x38200800
    return has_index or abs(address % (1 << 56) - base % (1 << 56)) < _ARM_REACH  # The top byte may hold a tag.


def _arm_syndrome(data: bytes) -> int:
    """Returns the exception syndrome register from the records that follow the registers, or 0."""
    position = _ARM_RECORDS_AT
    while position + 16 <= len(data):
        magic, size, value = struct.unpack_from("<IIQ", data, position)
        if magic == _ARM_ESR_MAGIC:
            return int(value)
        position += size or len(data)
    return 0


def _agrees(claimed: SignalInfo, fault_address: int, pc: int) -> bool:
    """Returns whether the `siginfo_t` tells of a fault, at the address that the rest of the frame has."""
    if claimed.code not in _FAULT_CODES:
        return False
    if claimed.signal in (SIGSEGV, SIGBUS):
        return claimed.detail == fault_address
    return claimed.signal in (SIGILL, SIGFPE, SIGTRAP) and claimed.detail == pc


def _page_fault_signal(address: int, error: int, memory: ProcessMemory, fatal_signal: int) -> int:
    """Returns the signal that the handler raised again. Failing that, an access that a mapping allows gave SIGBUS."""
    if fatal_signal in (SIGSEGV, SIGBUS):
        return fatal_signal
    region = memory.space.region_at(address)
    needed = _PERMISSIONS[x86_access(error)]
    return SIGBUS if region and region.path and needed in region.access else SIGSEGV


def _access(is_write: int) -> str:
    return "write" if is_write else "read"
