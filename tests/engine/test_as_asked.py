"""What ran is what was asked for, nothing is invented, and nothing leaks."""

import functools
import http.server
import os
import sys
import threading

import pytest

from crash_harness.model.text import without_credentials
from tests.support import CRASHES, linux_only, python_scenario, shell_scenario, wheel

IMPORTS = "steps: [{python: import specimen}]\n"
ABORTS = "import os; os.abort()"
CALLBACK = "import ctypes\ndef check(): assert 1 == 2\nctypes.CFUNCTYPE(None)(check)()"
THREAD = "import threading, time\ndef check(): %s\nthread = threading.Thread(target=check); thread.start()\n"


@linux_only
def test_the_recorder_loads_no_library_of_its_own(project):
    code = "assert 'libgcc_s' not in open('/proc/self/maps').read()"
    project.scenarios(step=python_scenario(code), program=shell_scenario("! grep libgcc_s /proc/$$/maps"))
    for mode in ([], ["--snapshots"]):
        assert "2 ok" in project.harness("run", *mode).out


@pytest.mark.parametrize("mode", [[], ["--snapshots"]])
def test_an_exception_in_a_thread_or_a_callback_fails_the_step(project, mode):
    failing = {
        "thread": THREAD % "assert 1 == 2" + "thread.join()",
        "late-thread": THREAD % "time.sleep(0.2); 1 / 0",
        "raw-thread": "import _thread, time; _thread.start_new_thread(lambda: 1 / 0, ()); time.sleep(0.3)",
        "callback": CALLBACK,
        "cffi-callback": "ffi.callback('void(void)', lambda: 1 / 0)()",
        "at-exit": "import atexit; atexit.register(lambda: 1 / 0)",
        "exit-in-a-callback": "import sys; ffi.callback('void(void)', lambda: sys.exit(3))()",
        "exit-at-exit": "import atexit, sys; atexit.register(lambda: sys.exit(3))",
        "at-exit-in-a-module": "import beside",
        "at-exit-in-a-package": "import package.inner",
    }
    for name in ("thread", "late-thread", "callback", "cffi-callback", "at-exit"):
        failing[f"{name}-without-descriptor"] = "import os; os.close(2)\n" + failing[name]
        failing[f"{name}-without-stream"] = "import sys; sys.stderr.close()\n" + failing[name]
    for file in ("beside.py", "package/inner.py", "venv/installed.py"):
        project.write(f"scenarios/{file}", "import atexit; atexit.register(lambda: 1 / 0)")
    passing = {
        "exits": THREAD % "raise SystemExit" + "thread.join()",
        "exits-with-a-code": THREAD % "raise SystemExit(3)" + "thread.join()",
        "clean-exit-at-exit": "import atexit, sys; atexit.register(lambda: sys.exit(0))",
        "own-hook": "import threading; threading.excepthook = print\n" + THREAD % "1 / 0" + "thread.join()",
        "at-exit-in-a-library": "import sys; sys.path.append(here + '/venv'); import installed",
        "finalizer": "class Sloppy:\n    def __del__(self): self.missing\nSloppy()",
    }
    project.scenarios(**{name: python_scenario(code) for name, code in (failing | passing).items()})
    project.scenarios(wanted=python_scenario(CALLBACK).replace("}]", ', "raises": "AssertionError"}]'))
    project.harness("run", "-n", 2, *mode, code=1)
    outcomes = {cell["scenario"]: cell["outcome"] for cell in project.results()["cells"]}
    assert outcomes == dict.fromkeys(failing, "fail") | dict.fromkeys([*passing, "wanted"], "pass")
    assert [project.cells()[name]["failures"][0]["step"] for name in ("thread", "late-thread")] == [1, None]
    assert "sys.exit(3) in a callback or an atexit" in project.cells()["exit-at-exit"]["failures"][0]["explanation"]


@pytest.mark.parametrize(
    ("expect", "code"),
    [("output: ready", 1), ("step: 2", 1), ("phase: step", 1), ("signal: SIGABRT", 0), ("outcome: crash, step: 2", 0)],
)
def test_an_expectation_accepts_a_crash_only_if_it_names_one(project, expect, code):
    cell = project.run_one(
        f"steps: [{{python: print('ready')}}, {{python: {ABORTS}}}]\nexpect: {{{expect}}}", code=code
    )
    assert ("give `outcome`" in (cell["note"] or "")) == bool(code)


@pytest.mark.parametrize(
    ("code", "expect", "exit_code"),
    [
        ("import specimen; specimen.misspelt", "", 3),
        ("import no_such_module", "", 3),
        (ABORTS, "expect: {signal: SIGSEGV}", 3),
        (ABORTS, "expect: {signal: SIGABRT}", 0),
        (ABORTS, "", 0),
    ],
)
def test_prove_wants_the_crash(project, index, code, expect, exit_code):
    wheel(index, "1.0", "")
    project.scenarios(one=f"crashed_with: specimen==1.0\nsteps: [{{python: {code}}}]\n{expect}")
    assert ("this proves nothing" in project.harness("run", "--prove", code=exit_code).text) == bool(exit_code)
    assert "(partial run, only --prove)" in project.harness("gate", "reports/latest", code=exit_code).out


@pytest.mark.parametrize("file", ["uv.toml", "pyproject.toml"])
def test_the_projects_own_settings_for_uv_apply(project, index, file):
    del project.env["UV_CONFIG_FILE"]
    project.config()
    project.scenarios(one=IMPORTS)
    for folder, code, exit_code in (("sound", "", 0), ("broken", ABORTS, 1)):
        wheel(project.path / folder, "1.0", code)
        table = "[tool.uv]\n" if file == "pyproject.toml" else ""
        project.write(file, f"{table}no-index = true\nfind-links = ['{folder}']")
        project.harness("run", "--with", "specimen==1.0", code=exit_code, cwd=project.path / "scenarios")


def test_an_override_of_a_pinned_version_is_an_error(project, index):
    wheel(index, "1.0", ABORTS), wheel(index, "2.0", "")
    settings = index.parent / "uv.toml"
    settings.write_text(settings.read_text() + "\noverride-dependencies = ['specimen==2.0']")
    project.scenarios(one=IMPORTS)
    assert "led to version 2.0" in project.harness("run", "--with", "specimen==1.0", code=3).text


def test_setuptools_does_not_reuse_its_last_build(project):
    project.env["CRASH_HARNESS_CACHE"] = str(project.path.parent / "cache")
    project.write(
        "pkg/setup.py", "import setuptools as s\ns.setup(name='ext', ext_modules=[s.Extension('ext', ['ext.c'])])"
    )
    project.write("pkg/ext.c", '#include <stdlib.h>\n#include "body.h"\nvoid work(void) { BODY; }')
    call = "import ctypes, importlib.util; ctypes.CDLL(importlib.util.find_spec('ext').origin).work()"
    project.scenarios(one=python_scenario(call))
    for body, code in (("", 0), ("abort()", 1)):
        project.write("pkg/body.h", f"#define BODY {body}")
        project.harness("run", "--with", "./pkg", code=code)


BACKEND = """
    import pathlib, time, zipfile
    def build_wheel(directory, *_, **__):
        pathlib.Path("build").mkdir(exist_ok=True)
        pathlib.Path("build/stamp").write_text(str(time.time()))
        with zipfile.ZipFile(f"{directory}/specimen-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr("specimen.py", "\\n".join(file.read_text() for file in pathlib.Path().rglob("*.part")))
            wheel.writestr("specimen-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: specimen\\nVersion: 1\\n")
            wheel.writestr("specimen-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
            wheel.writestr("specimen-1.dist-info/RECORD", "")
        return "specimen-1-py3-none-any.whl"
    """


@pytest.mark.parametrize("offline", ["0", "1"])
@pytest.mark.parametrize("edited", ["build/a.part", "src/reports/a.part", ".hidden/a.part"])
def test_an_edit_anywhere_in_a_local_package_is_seen_and_nothing_else_is(project, index, edited, offline):
    project.env["UV_OFFLINE"] = offline
    project.write("pyproject.toml", "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']")
    project.write("backend.py", BACKEND)
    project.write(edited, "")
    project.scenarios(one=IMPORTS)
    assert "installing" in project.harness("run", "--with", ".").err
    assert "installing" not in project.harness("run", "--with", ".").err
    project.write(edited, ABORTS)
    project.harness("run", "--with", ".", code=1)


@pytest.mark.parametrize("packages", [[], ["specimen==1.0"]])
def test_a_wrapper_given_as_python_is_used(project, index, packages):
    wheel(index, "1.0", "")
    project.write("wrapper", f'#!/bin/sh\nWRAPPED=yes "{sys.executable}" -X utf8 "$@"\n').chmod(0o755)
    project.config(environments={"wrapped": {"python": "./wrapper", "packages": packages}})
    check = "import os, sys; assert os.environ['WRAPPED'] and 'utf8' in sys._xoptions"
    project.scenarios(fine=python_scenario(check + ("; import specimen" if packages else "")), crash=CRASHES)
    for mode in ([], ["--snapshots"]):
        project.harness("run", *mode, code=1)
        assert project.diagnoses() == {"fine": "pass", "crash": [("SIGSEGV", "null-dereference", None)]}


@linux_only
@pytest.mark.parametrize(("work", "code"), [("time.sleep(0.3)", 0), ("own = b'y' * (150 << 20); time.sleep(9)", 1)])
def test_memory_counts_shared_pages_once_and_private_ones_in_full(project, work, code):
    forks = f"for _ in range(4):\n    if not os.fork(): {work}; os._exit(0)\nfor _ in range(4): os.wait()"
    project.run_one(python_scenario(f"import os, time\nbig = b'x' * (150 << 20)\n{forks}", memory="512M"), code=code)


@pytest.fixture
def server(index):
    """Serves the index directory on the loopback interface, to anyone."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=index)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as listening:
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{listening.server_port}"
        listening.shutdown()


def test_new_bytes_behind_a_url_are_installed(project, index, server):
    project.env |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    project.scenarios(one=IMPORTS)
    for code, exit_code, modified in (("", 0, 1e9), (ABORTS, 1, 1.5e9)):
        file = wheel(index, "1.0", code)
        os.utime(file, (modified, modified))
        project.harness("run", "--with", f"http://{server}/{file.name}", code=exit_code)


def test_credentials_in_a_package_url_are_never_shown(project, index, server):
    project.env |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    name = wheel(index, "1.0", ABORTS).name
    project.scenarios(one=IMPORTS)
    urls = [f"http://ci:hush@{server}/{name}", f"specimen @ http://{server}/{name}?token=hush"]
    urls.append(f"http://hush@{server}/missing-1.0-py3-none-any.whl")
    printed = project.harness("run", *(word for url in urls for word in ("--with", url)), code=1).text
    assert [cell["outcome"] for cell in project.results()["cells"]] == ["crash", "crash", "error"]
    written = [file.read_text() for file in (project.path / "reports/latest").iterdir()]
    assert [text for text in (printed, *written) if "hush" in text] == []


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:p@ss@host/a.whl", "https://****@host/a.whl"),
        ("https://me:a/b@host/a.whl", "https://****@host/a.whl"),
        ("git+https://token@host/repo.git@v1", "git+https://****@host/repo.git@v1"),
        ("https://host/a.whl?X-Amz-Date=1&X-Amz-Signature=2", "https://host/a.whl?****"),
        ("https://host/simple?page=2&api_key=3", "https://host/simple?page=2&api_key=****"),
        ("https://host/t/hush/a.whl", "https://host/t/****/a.whl"),
        ("https://forum/t/a-crash-when-loading-the-library/7", None),
        ("git+ssh://git@host/repo.git@v1", None),
        ("http://host:8080/repo.git@v1", None),
        ("https://host/show_bug.cgi?id=7", None),
    ],
)
def test_what_is_cut_from_a_url(text, shown):
    assert without_credentials(text) == (shown or text)


def test_a_doubled_dollar_sign_gives_the_text_whether_or_not_the_variable_is_set(project):
    project.config(environments={"one": {"env": {"TEXTS": "$$PATH $$NEVER_SET $NEVER_SET"}}})
    project.scenarios(one=python_scenario("import os; assert os.environ['TEXTS'] == '$PATH $NEVER_SET $NEVER_SET'"))
    project.harness("run", code=0)
