"""Asks an emulated x86-64 CPU what it is, and names its features as Linux does."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from crash_harness.model.errors import Trouble
from crash_harness.model.text import one_line
from crash_harness.system import host

_EAX, _EBX, _ECX, _EDX = range(4)
_EXTENDED = 0x80000000
# Each key is a leaf, a subleaf and a register. Its names start at bit 0, and a dash is a bit that Linux does not list.
_FLAG_NAMES = {
    (1, 0, _EDX): """fpu vme de pse tsc msr pae mce cx8 apic - sep mtrr pge mca cmov
        pat pse36 pn clflush - dts acpi mmx fxsr sse sse2 ss ht tm ia64 pbe""",
    (_EXTENDED + 1, 0, _EDX): """- - - - - - - - - - - syscall - - - -
        - - - mp nx - mmxext - - fxsr_opt pdpe1gb rdtscp - lm 3dnowext 3dnow""",
    (1, 0, _ECX): """pni pclmulqdq dtes64 monitor ds_cpl vmx smx est tm2 ssse3 cid sdbg fma cx16 xtpr pdcm
        - pcid dca sse4_1 sse4_2 x2apic movbe popcnt tsc_deadline_timer aes xsave - avx f16c rdrand hypervisor""",
    (_EXTENDED + 1, 0, _ECX): """lahf_lm cmp_legacy svm extapic cr8_legacy abm sse4a misalignsse
        3dnowprefetch osvw ibs xop skinit wdt - lwp fma4 tce - nodeid_msr - tbm topoext""",
    (7, 0, _EBX): """fsgsbase tsc_adjust sgx bmi1 hle avx2 - smep bmi2 erms invpcid rtm cqm - mpx rdt_a
        avx512f avx512dq rdseed adx smap avx512ifma - clflushopt
        clwb intel_pt avx512pf avx512er avx512cd sha_ni avx512bw avx512vl""",
    (13, 1, _EAX): "xsaveopt xsavec xgetbv1 xsaves",
    (7, 1, _EAX): "- - - - avx_vnni avx512_bf16",
    (_EXTENDED + 8, 0, _EBX): "clzero irperf xsaveerptr - rdpru - - - - wbnoinvd",
    (6, 0, _EAX): "dtherm ida arat",
    (7, 0, _ECX): """- avx512vbmi umip pku ospke waitpkg avx512_vbmi2 - gfni vaes vpclmulqdq avx512_vnni
        avx512_bitalg tme avx512_vpopcntdq - la57 - - - - - rdpid - - cldemote - movdiri movdir64b""",
    (7, 0, _EDX): "- - avx512_4vnniw avx512_4fmaps fsrm - - - avx512_vp2intersect - md_clear - - - serialize",
}
_NEED_AVX_REGISTERS = ("avx", "fma", "f16c", "xop", "vaes", "vpclmulqdq")  # These are the starts of names.

_Leaves = dict[tuple[int, int], list[int]]


@dataclass(frozen=True)
class CpuDescription:
    """What CPUID says about a CPU."""

    vendor: str
    name: str
    family: int
    model: int
    stepping: int
    highest_leaf: int
    flags: tuple[str, ...]


def describe_cpu(emulator: Sequence[str]) -> CpuDescription:
    """Runs native/cpuinfo/cpuid.c under the emulator's command. Raises Trouble."""
    done = host.run_helper([*emulator, host.require_own(host.CPUID)])
    if done.returncode != 0:
        reason = one_line(done.stderr[-200:])
        raise Trouble(f"QEMU cannot run {host.CPUID.name} on this CPU; choose a newer model. {reason}")
    rows = [[int(word, 16) for word in line.split()] for line in done.stdout.splitlines()]
    leaves = {(leaf, subleaf): registers for leaf, subleaf, *registers in rows}
    basics = leaves[0, 0]
    name = [register for part in (2, 3, 4) for register in leaves.get((_EXTENDED + part, 0), [])]
    stepping, model, family, _, high_model = (leaves[1, 0][_EAX] >> shift & 15 for shift in range(0, 20, 4))
    high_family = leaves[1, 0][_EAX] >> 20 & 255
    return CpuDescription(
        vendor=_text_in([basics[_EBX], basics[_EDX], basics[_ECX]]),
        name=_text_in(name) or "unknown",
        family=family + high_family,
        model=high_model << 4 | model,
        stepping=stepping,
        highest_leaf=basics[_EAX],
        flags=_usable(_flags_in(leaves)),
    )


def _text_in(registers: list[int]) -> str:
    return struct.pack(f"<{len(registers)}I", *registers).partition(b"\0")[0].decode("ascii", "replace").strip()


def _flags_in(leaves: _Leaves) -> list[str]:
    flags = []
    for (leaf, subleaf, register), names in _FLAG_NAMES.items():
        bits = leaves[leaf, subleaf][register] if (leaf, subleaf) in leaves else 0
        flags += [name for bit, name in enumerate(names.split()) if name != "-" and bits >> bit & 1]
    return flags


def _usable(flags: list[str]) -> tuple[str, ...]:
    """Leaves out what cannot run, as Linux does. `Haswell,-xsave` still claims AVX2, but has no registers for it."""
    if "avx" in flags and "xsave" in flags:
        return tuple(flags)
    return tuple(flag for flag in flags if not flag.startswith(_NEED_AVX_REGISTERS))
