"""The codes in which a CPU reports a fault. Both Linux's signal frames and Mach's exception states hold them."""

X86_PROTECTION_FAULT, X86_PAGE_FAULT = 13, 14
X86_WRITE = 2  # This bit and the next are in a page fault's error code.
_X86_FETCH = 16
ARM_INSTRUCTION_ABORT, ARM_DATA_ABORT = 0x20, 0x24
ARM_WRITE = 1 << 6  # This bit is in a data abort's syndrome.


def x86_access(error_code: int) -> str:
    """Returns the kind of access that caused a page fault."""
    if error_code & _X86_FETCH:
        return "execute"
    return "write" if error_code & X86_WRITE else "read"
