"""Packages that have builds for several CPUs."""

import pytest

from crash_harness.probe.contents import NativeFile
from crash_harness.probe.variants import cpu_variants
from tests.probe.specimens import AVX2, blocking, library, noted, specimen_wheel
from tests.support import need, x86_linux_only

CHECKED = """
if "avx2" in open("/proc/cpuinfo").read():
    from specimen_native import _fast
else:
    from specimen_native import _slow
def later():
    from specimen_native import _extra_avx2, _extra
"""


@pytest.mark.parametrize(
    ("paths", "code", "variants"),
    [
        ("p/_generic.so p/_avx2.so p/_avx512.so", "", "p/_avx2.so p/_avx512.so"),
        ("x86-64/libz.so x86-64-v3/libz.so", "", "x86-64-v3/libz.so"),
        ("linux/sse2/libz.so linux/avx2/libz.so linux/liby.so", "", "linux/avx2/libz.so"),
        ("p/libz_avx2.so p/libz_avx512.so", "", "p/libz_avx512.so"),
        ("p/_core.so p/_avx2.so", "", ""),
        ("p/_generic.so p/_avx2.so", "def run():\n    from . import _avx2", ""),
        ("p/_fast.so", "def run():\n    if has_avx2():\n        from . import _fast", "p/_fast.so"),
        ("p/_avx2.so", "if _avx2 is None:\n    from . import _avx2", ""),
        ("p/_fast.so", "# if there is no AVX2, this crashes\nfrom . import _fast", ""),
        ("fast.node", 'module.exports = () => (cpu.avx2 ? require("./fast.node") : null);', "fast.node"),
    ],
)
def test_a_variant_has_a_fallback_or_a_check(tmp_path, paths, code, variants):
    (tmp_path / "source").write_text(code)
    files = list(map(NativeFile, paths.split()))
    assert cpu_variants(files, files, [tmp_path / "source"]) == set(variants.split())


@x86_linux_only
def test_a_wheel_that_checks_the_cpu_passes(project):
    need("qemu-x86_64")
    file = specimen_wheel(project, CHECKED, fast=AVX2, slow="", extra="", extra_avx2=AVX2)
    printed = project.harness("probe", file, "-n", 2).text
    assert "it works on each one that was tried, back to Opteron_G1" in printed
    assert ("import/specimen_native._extra_avx2", "Nehalem") in noted(project)
    assert "_extra_avx2 on Nehalem: SIGILL" in printed


@x86_linux_only
def test_a_wheel_that_loads_avx2_later_without_a_check_blocks(project):
    need("qemu-x86_64")
    main = "def later():\n    from specimen_native import _avx2"
    files = {"specimen_native/libplugin.so.1": library(project, AVX2)}
    project.harness("probe", specimen_wheel(project, main, files, core="", avx2=AVX2), "-n", 2, code=1)
    assert {row for row, cpu in blocking(project) if cpu == "Nehalem"} == {
        "load-all",
        "load/specimen_native-libplugin.so.1",
    }
