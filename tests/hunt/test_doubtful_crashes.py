"""A hunt never loses a crash, even one that has an excuse or that does not come again."""

import signal
import time

from tests.hunt.hunts import evidence_of, extension, has_found, hunt_briefly, hunt_until
from tests.support import linux_only

pytestmark = linux_only

FAULT = "*(volatile int *)0 = 1;"


def unconfirmed(project):
    return {path.stem: path.read_text() for path in project.path.glob("found/unconfirmed/*/*.yaml")}


def test_a_crash_after_a_refusal_is_saved_and_makes_the_hunt_incomplete(project):
    opening = f'open("{project.path}/outside", O_CREAT | O_WRONLY, 0600)'
    package = extension(
        project,
        log_or_abort=f"if ({opening} < 0) abort(); Py_RETURN_NONE;",
        log_anyway=f'fputs("a", fdopen({opening}, "w")); Py_RETURN_NONE;',
        complain='fputs("log: Permission denied\\n", stderr); abort();',
        dial=f"int socket(int, int, int); if (socket(2, 1, 0) < 0) {FAULT} Py_RETURN_NONE;",
    )
    printed = hunt_briefly(project, package, "--save", "found", code=3)
    names = ["planted.complain", "planted.dial", "planted.log_anyway", "planted.log_or_abort"]
    assert project.results()["cells"] == []
    assert evidence_of(project)["crashed_after_a_refusal"] == names
    assert "a crash may be due to something that the seal refused, in planted.complain" in printed
    assert set(names) <= set(unconfirmed(project))
    assert not (project.path / "outside").exists()


def test_an_unchecked_open_that_fails_without_the_seal_too_is_a_bug(project):
    package = extension(project, note=f'fputs("a", fopen("{project.path}/absent/log", "w")); Py_RETURN_NONE;')
    hunt_until(project, has_found("planted.note"), package, "--save", "found")
    assert "1 cell: 1 new" in project.harness("run", cwd=project.path / "found", code=1).out


def test_words_about_memory_excuse_no_abort_without_a_huge_size(project):
    package = extension(project, give_up='fputs("cache: out of memory\\n", stderr); abort();')
    hunt_until(project, has_found("planted.give_up"), package)


def test_an_abort_over_a_huge_size_is_a_note(project, sound_shelf):
    printed = hunt_briefly(project, sound_shelf, "--module", "shelf.reserve", code=0)
    assert "aborted over a huge size: shelf.reserve" in printed


def test_a_crash_that_does_not_come_again_is_saved_and_named(project):
    """Only the first call of the whole hunt can make the mark, in the directory that the agents share."""
    package = extension(
        project, once=f'if (getenv("CRASH_HARNESS_JOURNAL") && !mkdir("../../mark", 0700)) {FAULT} Py_RETURN_NONE;'
    )
    printed = hunt_briefly(project, package, "--save", "found", code=3)
    assert "a crash did not come again, and no bug explains it, in planted.once" in printed
    assert "planted.once()" in unconfirmed(project)["planted.once"]
    assert "1 cell: 1 ok" in project.harness("run", "unconfirmed", cwd=project.path / "found").out


def test_a_crash_that_does_not_come_again_is_retried_under_the_stresses(project):
    is_the_first = 'getenv("CRASH_HARNESS_JOURNAL") && !mkdir("../../mark", 0700)'
    is_stressed = 'dlsym(RTLD_DEFAULT, "crash_guard_between_steps") && PyThreadState_Get()->c_tracefunc'
    body = f'if (({is_the_first}) || ({is_stressed})) {FAULT} return PyErr_Format(PyExc_ValueError, "never");'
    hunt_briefly(project, extension(project, rare=body), code=1)
    assert list(project.diagnoses()) == ["1-ordinary/planted.rare-gc"]
    assert evidence_of(project)["unreproduced"] == 0


def test_a_crash_in_a_batch_that_the_end_of_the_hunt_cuts_short_is_saved(project):
    """The call's child has crashed, and the call itself is still under way when the hunt is interrupted."""
    body = f'if (!fork()) {{ {FAULT} }} wait(0); mkdir("../../mark", 0700); sleep(60); Py_RETURN_NONE;'
    package = extension(project, linger=body)
    temporary = project.path / "temporary"
    temporary.mkdir()
    command = ["env", f"TMPDIR={temporary}", "crash-harness", "hunt", package, "-n", 1, "--save", "found"]
    with project.start(*command) as process:
        while process.poll() is None and not any(temporary.glob("crash-harness-*/mark")):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        printed = process.stdout.read()
    assert "planted.linger" in unconfirmed(project), printed


def test_crashes_that_show_alike_and_only_in_the_runtime_stay_apart(project):
    body = "Py_AtExit((void (*)(void))abort); Py_RETURN_NONE;"
    hunt_until(project, has_found("planted.one", "planted.other"), extension(project, one=body, other=body))
