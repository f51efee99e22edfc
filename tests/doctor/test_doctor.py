"""`doctor`."""

import re
import shutil
import sys
from pathlib import Path

import pytest

import crash_harness
from tests.support import BIN, PASSES, linux_only


def findings(report):
    return {check["name"]: check["finding"] for check in report["checks"] if check["finding"] != "ok"}


@linux_only
def test_it_needs_no_other_program_and_says_how_to_get_each(project):
    project.env["PATH"] = str(BIN)
    project.env.pop("JAVA_HOME", None)
    printed = project.harness("doctor")
    assert "PASSED: 16 checks" in printed.out
    assert "process watch yes ptrace, which caught a crash in a subprocess and behind a shell" in " ".join(
        printed.out.split()
    )
    assert "a crash at exit ok SIGSEGV null-dereference in read_null" in printed.text
    for feature in ("checker valgrind", "QEMU, for cpu:", "Maven", "C compiler", "debugger"):
        (row,) = re.findall(rf"^  {feature}  .*(?:\n   .*)*", printed.out, re.MULTILINE)
        assert row.removeprefix(f"  {feature}").split()[0] == "no"
        assert re.search(r"`sudo apt-get install .*`", row)
    assert max(map(len, printed.out.splitlines())) < 80
    assert str(Path.home()) + "/" not in printed.out
    assert not list(project.path.iterdir())
    project.assert_nothing_is_left()


def test_it_passes_here_and_sees_through_a_broken_tool(project):
    project.write("bin/mvn", "#!/bin/sh\nexit 1").chmod(0o755)
    project.env["PATH"] = f"{project.path}/bin:{project.env['PATH']}"
    if sys.platform == "linux":  # its checks then find the double free, and must not be blamed for it
        project.env |= {"LD_PRELOAD": "libc_malloc_debug.so.0", "MALLOC_CHECK_": "3"}
    report = project.harness("doctor", "--json").json
    assert report["ok"]
    assert {feature["name"]: feature["works"] for feature in report["features"]}["Maven"] is False


@linux_only
@pytest.mark.parametrize(
    "name", ["libcrash_recorder.so", "crash-watcher", "crash-helper", "crash-specimen", "libcrash_guard.so"]
)
def test_an_install_that_lacks_a_file_vouches_for_nothing(project, name):
    shutil.copytree(
        Path(crash_harness.__file__).parent, project.path / "crash_harness", ignore=shutil.ignore_patterns(name)
    )
    project.scenarios(passes=PASSES)
    for arguments in (["doctor"], ["run", "--checker", "guard"]):
        assert f"lacks {name}" in project.shell(sys.executable, "-m", "crash_harness", *arguments, code=3).text


@linux_only
def test_a_recorder_that_does_not_load_fails_it(project):
    shutil.copytree(Path(crash_harness.__file__).parent, project.path / "crash_harness")
    project.write("crash_harness/system/libcrash_recorder.so", "not a library")
    project.env["CRASH_HARNESS_PTRACE"] = "0"
    report = project.shell(sys.executable, "-m", "crash_harness", "doctor", "--json", code=1).json
    assert findings(report)["a NULL pointer"] == "misread"
    assert findings(report)["a crash in a subprocess"] == "error"  # with no witness at all, nothing may pass


@linux_only
def test_with_only_what_macos_has(project):
    project.env["CRASH_HARNESS_PORTABLE"] = "1"
    report = project.harness("doctor", "--json").json
    assert findings(report) == {"a crash in a subprocess": "unseen", "a crash behind a shell": "unseen"}
    lacking = {feature["name"] for feature in report["features"] if not feature["works"]}
    assert lacking >= {"process watch", "snapshots"}
    (watch,) = (feature for feature in report["features"] if feature["name"] == "process watch")
    assert watch["detail"].startswith("only the recorder")
