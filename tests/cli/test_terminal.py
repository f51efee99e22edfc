"""All that each command prints, compared exactly with a file in snapshots/.

After a deliberate change, rewrite the files and read their diff:

    UPDATE_SNAPSHOTS=1 .venv/bin/pytest tests/cli/test_terminal.py
"""

import errno
import json
import os
import pty
import re
import subprocess
import tty
from pathlib import Path

import pytest

from crash_harness import __version__
from crash_harness.system.host import PLATFORM
from tests.diagnose.logs.samples import CRASHES as LOGS
from tests.support import PASSES, linux_only

pytestmark = linux_only  # the snapshots hold Linux's signals and its loader's words

SNAPSHOTS = Path(__file__).with_name("snapshots")

# What differs between machines and between runs, and nothing else.
MASKS = {
    r"\+0x[0-9a-f]+": "+OFFSET",
    r"faults\.c:\d+": "faults.c:LINE",
    r"Run [0-9a-f]{8}": "Run ID",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|\+00:00)": "TIME",
    re.escape(f"crash-harness {__version__}"): "crash-harness VERSION",
    re.escape(PLATFORM): "PLATFORM",
    r"Python 3\.\d+": "Python VERSION",
}


def assert_snapshot(name, printed):
    for pattern, mask in MASKS.items():
        printed = re.sub(pattern, mask, printed)
    file = SNAPSHOTS / f"{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        file.write_text(printed, "utf-8")
    assert printed == file.read_text("utf-8")


def calls(function, **keys):
    """A scenario that calls one function of the specimen library."""
    return json.dumps({**keys, "steps": [{"load": "faults"}, {"call": function}]})


def crashes_in_some_runs(name, crashes, runs, **keys):
    """It counts its runs in a file, so that its rate is always the same."""
    code = (
        f"with open(here + '/{name}.count', 'a') as file:\n"
        "    file.write('x')\n"
        f"    one_in = 1 if file.tell() <= {crashes} else 2**31 - 1\n"
    )
    steps = [{"load": "faults"}, {"python": code}, {"call": "crash_by_chance", "args": ["$one_in"]}]
    return json.dumps({**keys, "repeat": runs, "steps": steps})


def set_environments(project, environments):
    project.config(**json.loads(project.read("crash-harness.yaml")), environments=environments)


def run_on_a_terminal(project, *flags, **variables):
    """What `run` writes to a terminal of 100 columns, with each escape character spelt out."""
    screen, device = pty.openpty()
    tty.setraw(device)  # or it would turn each \n into \r\n
    env = project.env | {"TERM": "xterm", "COLUMNS": "100", "NO_COLOR": ""} | variables
    printed = b""
    with subprocess.Popen(["crash-harness", "run", *flags], cwd=project.path, env=env, stdout=device) as run:
        os.close(device)
        try:
            while chunk := os.read(screen, 4096):
                printed += chunk
        except OSError as error:
            assert error.errno == errno.EIO  # how Linux says that the last writer has gone
    os.close(screen)
    assert run.returncode == 1
    return printed.decode().replace("\x1b", "\\e")


@pytest.fixture
def every_verdict(faulty):
    crash = {"outcome": "crash", "signal": "SIGSEGV", "reason": "it reads through NULL"}
    faulty.scenarios(
        new=calls("read_null_field", title="A field of a NULL record"),
        changed=calls("read_wild", expect=crash | {"cause": "null-dereference"}),
        fixed=calls("address_of_add", expect=crash),
        known=calls("read_null", expect=crash),
        fine=PASSES,
    )
    return faulty


def test_a_pass(project):
    project.scenarios(fine=PASSES)
    assert_snapshot("run-pass", project.harness("run").out)
    assert_snapshot("gate-pass", project.harness("gate", "reports/latest").out)


def test_every_verdict(every_verdict):
    assert_snapshot("run-verdicts", every_verdict.harness("run", code=1).out)
    assert_snapshot("report-verdicts", every_verdict.harness("report", "reports/latest", "--out", "all", code=1).out)
    assert_snapshot("gate-verdicts", every_verdict.harness("gate", "reports/latest", code=1).out)


def test_a_baseline(faulty):
    faulty.scenarios(same=calls("read_null"), other=calls("read_null"), broken=PASSES, gone=PASSES)
    faulty.harness("run", "--out", "base", code=1)
    faulty.scenarios(other=calls("read_wild"), broken=calls("read_null_field"))
    (faulty.path / "scenarios/gone.yaml").unlink()
    faulty.harness("run", "--out", "next", code=1)
    assert_snapshot("report-baseline", faulty.harness("report", "next", "--baseline", "base", code=1).out)
    assert_snapshot("gate-baseline", faulty.harness("gate", "next", "--baseline", "base", code=1).out)


def test_a_hang(faulty):
    faulty.scenarios(spins=calls("spin", timeout=2))
    assert_snapshot("run-hang", faulty.harness("run", code=1).out)


def test_a_load_error(project):
    project.config(libraries={"absent": {"path": "libabsent.so.1"}})
    project.scenarios(loads="steps:\n  - load: absent\n")
    assert_snapshot("run-load-error", project.harness("run", code=1).out)


def test_output_is_quoted_and_the_rerun_command_is_never_wrapped(faulty):
    output = "short\n\n" + "a long line " * 12 + "\n::error::not a command\n"
    steps = [{"load": "faults"}, {"python": f"import os\nos.write(2, {output.encode()!r})"}, {"call": "read_null"}]
    faulty.scenarios(**{"a-name-" * 9 + "too-long-for-its-column": json.dumps({"steps": steps})})
    assert_snapshot("run-output", faulty.harness("run", code=1).out)


def test_repeats_give_rates(faulty):
    faulty.scenarios(
        new=crashes_in_some_runs("new", 3, 20),
        known=crashes_in_some_runs("known", 5, 10, expect={"outcome": "crash", "flaky": True}),
        clean=PASSES + "repeat: 30",
        twin_a=PASSES + "repeat: 5",
        twin_b=PASSES + "repeat: 5",
    )
    assert_snapshot("run-rates", faulty.harness("run", code=1).out)


def test_one_bug_is_told_once_and_before_what_was_expected(faulty):
    in_turn = (
        "with open(here + '/mixed.count', 'a') as file:\n"
        "    file.write('x')\n"
        "    one_in = 1 if file.tell() > 15 else 2**31 - 1\n"
    )
    steps = [{"load": "faults"}, {"python": in_turn}, {"call": "crash_by_chance", "args": ["$one_in"]}]
    mixed = {"repeat": 20, "steps": [*steps, {"call": "plain_abort"}], "expect": {"signal": "SIGABRT"}}
    faulty.scenarios(mixed=json.dumps(mixed), one=calls("read_null_field"), other=calls("read_null_field", repeat=2))
    assert_snapshot("run-bugs", faulty.harness("run", code=1).out)


def test_a_missing_shard(project):
    project.scenarios(**{f"s{number}": PASSES for number in range(6)})
    project.harness("run", "--shard", "1/2", "--out", "first")
    assert_snapshot("report-missing-shard", project.harness("report", "first", code=3).out)
    assert_snapshot("gate-missing-shard", project.harness("gate", "first", code=3).out)


def test_a_wide_matrix_splits(faulty):
    environments = {f"environment-number-{number}": {} for number in range(4)}
    environments["a-name-that-is-too-long-for-a-heading"] = {"only": ["fine"]}
    set_environments(faulty, environments)
    faulty.scenarios(fine=PASSES, known=calls("read_null", expect={"outcome": "crash"}))
    assert_snapshot("run-wide", faulty.harness("run").out)


def test_colour_on_a_terminal(every_verdict):
    assert_snapshot("run-colour", run_on_a_terminal(every_verdict))
    assert_snapshot("run-no-colour", run_on_a_terminal(every_verdict, NO_COLOR="1"))


def test_under_strict_a_fixed_cell_is_red(every_verdict):
    assert "\\e[1;31mFIXED\\e[0m" in run_on_a_terminal(every_verdict, "--strict")


def test_list_and_check(every_verdict):
    set_environments(every_verdict, {"all": {}, "some": {"only": ["f*", "misspelt"]}})
    assert_snapshot("list", every_verdict.harness("list").out)
    assert_snapshot("check", every_verdict.harness("check").out)


def test_triage(faulty):
    log, _ = LOGS["macOS report"]
    assert_snapshot("triage", faulty.harness("triage", "-", stdin=log).out)
    assert_snapshot("triage-nothing", faulty.harness("triage", "-", stdin="all is well\n").out)
    faulty.run_one(calls("read_null"), code=1)
    log = "OMP: Error #15: Initializing libomp.so, but found libiomp5.so already initialized.\nAborted (core dumped)\n"
    assert_snapshot("triage-against", faulty.harness("triage", "-", "--against", "reports/latest", stdin=log).out)
