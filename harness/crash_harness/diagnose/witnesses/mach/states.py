"""Decodes a thread's state as the kernel lays it out, both for thread_get_state() and in a signal's context.

The layouts are those of <mach/i386/_structs.h> and <mach/arm/_structs.h>. Bytes that are too few raise struct.error.
"""

import struct
from typing import NamedTuple

from crash_harness.diagnose.unwinding.machines import Machine
from crash_harness.diagnose.witnesses.cpu_faults import (
    ARM_DATA_ABORT,
    ARM_INSTRUCTION_ABORT,
    ARM_WRITE,
    X86_PAGE_FAULT,
    X86_PROTECTION_FAULT,
    x86_access,
)

EXCEPTION_STATE_SIZE = 16
_X86_ORDER = ("rax", "rbx", "rcx", "rdx", "rdi", "rsi", "rbp", "rsp", *(f"r{n}" for n in range(8, 16)))


class ExceptionState(NamedTuple):
    """Why a thread last entered the kernel. `access` is None unless that was for a bad access at `address`."""

    access: str | None = None
    address: int = 0
    withholds_address: bool = False  # After a general protection fault, the CPU names no address.


def decode_exception_state(data: bytes, machine: Machine) -> ExceptionState:
    if machine.arch == "x86_64":
        trap, _, error, address = struct.unpack_from("<HHIQ", data)
        access = x86_access(error) if trap == X86_PAGE_FAULT else None
        return ExceptionState(access, address, trap == X86_PROTECTION_FAULT)
    address, syndrome = struct.unpack_from("<QI", data)
    accesses = {ARM_INSTRUCTION_ABORT: "execute", ARM_DATA_ABORT: "write" if syndrome & ARM_WRITE else "read"}
    return ExceptionState(accesses.get(syndrome >> 26), address)


def decode_registers(data: bytes, machine: Machine) -> list[int]:
    """Returns the registers by their DWARF numbers, with the program counter last."""
    *values, pc = struct.unpack_from(f"<{len(machine.names) + 1}Q", data)
    if machine.arch == "x86_64":
        by_name = dict(zip(_X86_ORDER, values, strict=True))
        return [*(by_name[name] for name in machine.names), pc]
    # In an arm64e process, which each of Apple's own programs is, the last four registers carry signatures.
    pointers = [*values[machine.fp :], pc]
    return [*values[: machine.fp], *(pointer % (1 << machine.address_bits) for pointer in pointers)]
