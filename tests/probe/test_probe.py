"""`probe`, on specimen wheels with planted faults and on real artifacts."""

import json
import sys
import sysconfig

import pytest

from tests.probe.specimens import blocking, extension, specimen_wheel, without_qemu
from tests.support import TF_NEW, need, python_scenario, wheel, x86_linux_only

pytestmark = x86_linux_only


def test_a_sound_wheel_passes_and_its_saved_project_runs(project):
    need("qemu-x86_64")
    optional = 'if (!PyImport_ImportModule("absent_package")) return NULL'
    file = specimen_wheel(
        project, core="if (!getpid()) crash()", extra=optional, requires="absent-package; extra == 'more'"
    )
    printed = project.harness("probe", file, "--save", "kept", "-n", 2).text
    assert "holds 2 extension modules" in printed
    assert "needs glibc 2." in printed
    assert "it works on each one that was tried, back to Opteron_G1" in printed
    assert "_extra: ModuleNotFoundError" in printed
    assert str(project.path) not in project.read("kept/crash-harness.yaml")
    project.harness("run", "-e", "host", "--strict", cwd=project.path / "kept")
    assert "already exists" in project.harness("probe", file, "--save", "kept", code=2).text
    assert not (project.path / "reports/latest/results.json").exists()
    assert "--with" in project.harness("run", file, "--repeat", 2, code=2).text


@pytest.mark.parametrize(
    ("code", "cells"),
    [
        ("if (syscall(SYS_gettid) != getpid()) crash()", {("thread", "host")}),
        ("pthread_atfork(NULL, NULL, crash)", {("fork", "host")}),
        ("((volatile char *)malloc(20))[21] = 1", {("load-all", "guard")}),
    ],
)
def test_each_planted_fault_blocks_in_its_own_row(project, code, cells):
    project.harness("run", specimen_wheel(project, core=code), "-n", 2, code=1)
    assert blocking(project) == cells


def test_with_only_what_macos_has_a_sound_wheel_passes_and_a_fork_still_shows_its_crash(project):
    project.env["CRASH_HARNESS_PORTABLE"] = "1"
    project.harness("probe", specimen_wheel(project, core=""), "-n", 2, code=0)
    without_qemu(project)
    project.harness("probe", specimen_wheel(project, core="pthread_atfork(NULL, NULL, crash)"), "-n", 2, code=1)
    assert blocking(project) == {("fork", "forks")}


def test_a_module_that_cannot_be_loaded_blocks(project):
    project.harness("probe", specimen_wheel(project, core="", lazy="if (!getpid()) absent()"), "-n", 2, code=1)
    assert blocking(project) == {("import/specimen_native._lazy", "host"), ("read/specimen_native-_lazy.so", "host")}
    assert project.diagnoses()["import/specimen_native._lazy"] == [(None, "missing-symbol", "absent")]
    refuses = 'PyErr_SetString(PyExc_ImportError, "no"); return NULL'
    project.harness("probe", specimen_wheel(project, core=refuses), "-n", 2, code=1)
    assert ("import/specimen_native._core", "host") in blocking(project)


def test_a_library_that_needs_avx_blocks_until_the_baseline_says_so(project):
    need("qemu-x86_64")
    project.compile("libavx.so", '__attribute__((constructor)) void start(void) { __asm__("vzeroupper"); }')
    printed = project.harness("probe", "libavx.so", "-n", 2, code=1).text
    assert blocking(project) == {("load-all", "Nehalem")}
    assert "the oldest that works is SandyBridge cpu on Nehalem: SIGILL, `vzeroupper` needs AVX" in printed
    project.harness("probe", "libavx.so", "--cpu", "sandybridge", "-n", 2)
    project.harness("probe", "libavx.so", "--cpu", "NoSuchModel", "-n", 2, code=3)


def test_what_cannot_be_probed_never_passes(project):
    assert "no native code" in project.harness("probe", wheel(project.path / "dist", "1.0", ""), code=3).text
    assert "no such file" in project.harness("probe", "dist/other.whl", code=2).text
    project.write("libtext.so", "not a library")
    project.harness("probe", "libtext.so", "-n", 2, code=1)


def test_a_jar(codec):
    jar = json.loads(codec.read("crash-harness.yaml"))["environments"]["java"]["classpath"]
    assert "holds 1 shared library" in codec.harness("probe", jar, "-n", 2, code=1).text
    assert blocking(codec) == {("read/libcodec.so", "host")}, "the specimen has a native method without a symbol"
    for row in ("thread", "class-loader/child"):
        assert codec.diagnoses()[row] == "pass"


def test_it_finds_the_order_crash_of_shapely_and_duckdb(project):
    if sys.version_info[:2] != (3, 11):
        pytest.skip("probe uses the harness's own Python, and these releases have no wheels for a later one")
    project.harness("probe", "shapely==1.8.5", "--beside", "duckdb==0.6.0", "-n", 2, code=1)
    assert blocking(project) == {("beside/duckdb/before", "beside-duckdb")}


def test_it_finds_what_tensorflows_c_library_needs_and_its_crash_after_unloading(tensorflow):
    need("qemu-x86_64")
    tensorflow.harness("run", "tensorflow/load-local", "--with", TF_NEW)
    library = tensorflow.results()["environments"][0]["libraries"]["tensorflow"]["path"]
    printed = tensorflow.harness("probe", library, "-n", 2, code=1).text
    assert blocking(tensorflow) == {("load-all", "Nehalem")}
    assert "needs AVX," in printed
    assert tensorflow.diagnoses()["unload/libtensorflow_cc.so.2"][0][1] == "unloaded-code"


@pytest.mark.parametrize(
    "file", [f"_misspelt{sysconfig.get_config_var('EXT_SUFFIX')}", "_core.cpython-37m-x86_64-linux-gnu.so"]
)
def test_a_module_that_python_cannot_find_its_way_into_blocks(project, file):
    files = {f"specimen_native/{file}": extension(project, "core")}
    project.harness("probe", wheel(project.path / "dist", "1.0", "", files=files), "-n", 2, code=1)
    assert (f"import/specimen_native.{file.partition('.')[0]}", "host") in blocking(project)


def test_an_emulated_cpu_does_not_inherit_a_choice_of_kernels(project):
    need("qemu-x86_64")
    project.env["OPENBLAS_CORETYPE"] = "Haswell"
    project.config(environments={"old": {"cpu": "Nehalem"}})
    project.run_one(python_scenario("import os; assert 'OPENBLAS_CORETYPE' not in os.environ"), code=0)
