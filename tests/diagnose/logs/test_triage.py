"""triage on logs that real tools write here, as they are and as people paste them."""

import html
import json
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from crash_harness.diagnose.logs import read_log
from crash_harness.investigate.triage import triage
from tests.support import Project, need, x86_linux_only

pytestmark = x86_linux_only

NULL = ("SIGSEGV", "null-dereference", "field_of")
# What a tool is run on, and the signal, cause and symbol that its log can establish.
TOOLS = {
    "hs_err file": ("{java} {faults} read_null_field >/dev/null; cat hs_err_pid*.log", NULL),
    "jvm console": ("{java} {faults} trap; echo Process finished with exit code $?", ("SIGILL", "unknown", "trap")),
    "gdb": ("{gdb} -ex 'p $_siginfo._sifields._sigfault.si_addr' --args {program} {faults} read_null_field", NULL),
    "gdb, no address": ("{gdb} --args {program} {faults} read_wild", ("SIGSEGV", "unknown", "read_wild")),
    "gdb, jump to NULL": ("{gdb} --args {program} {faults} call_null", ("SIGSEGV", "null-dereference", "call_null")),
    "gdb, thread": ("{gdb} --args {program} {faults} crash_in_thread", ("SIGSEGV", "unknown", "read_null")),
    "gdb, assert": ("{gdb} --args {program} {faults} fail_assertion", ("SIGABRT", "check-failure", "fail_assertion")),
    "gdb, free": ("{gdb} --args {program} {faults} free_twice", ("SIGABRT", "heap-corruption", "free_twice")),
    "gdb, throw": ("{gdb} --args {program} {cxx} throw_uncaught", ("SIGABRT", "uncaught-exception", "specimen::parse")),
    "gdb, ud2": ("{gdb} -ex 'x/i $pc' --args {program} {faults} trap", ("SIGILL", "trap", "trap")),
    "lldb": ("lldb -b -o run -k bt -k kill -k quit -- {program} {faults} read_null_field", NULL),
    "asan": ("cc -fsanitize=address -g {source}/program.c -o asan && ./asan {faults} read_null_field", NULL),
    "asan, free": (
        "cc -fsanitize=address -g {source}/program.c -o asan && ./asan {faults} free_twice",
        (None, "heap-corruption", "free_twice"),
    ),
    "faulthandler": ("{python} -X faulthandler -c 'import ctypes; ctypes.string_at(0)'", ("SIGSEGV", "unknown", None)),
    "subprocess": (
        """{python} -c 'import subprocess; subprocess.check_call(["{program}", "{faults}", "divide_by_zero"])'""",
        ("SIGFPE", "arithmetic", None),
    ),
    "make": ("printf 'all:\\n\\t@{program} {faults} read_past_file' | make -f -", ("SIGBUS", "bus-error", None)),
    "bash, smash": ("{program} {faults} smash_stack; true", ("SIGABRT", "stack-corruption", None)),
    "bash, bad_alloc": ("{program} {cxx} allocate_too_much; true", ("SIGABRT", "out-of-memory", None)),
    "loader, library": ("{program} {build}/libneeds-library.so f", (None, "missing-library", None)),
    "loader, symbol": ("{program} {build}/libneeds-symbol.so f", (None, "missing-symbol", "absent_function")),
    "loader, tls": ("{program} {build}/libbig-tls.so f", (None, "static-tls", None)),
}


def each_line(change):
    return lambda log: "\n".join(map(change, log.split("\n")))


PASTES = {
    "as it is": lambda log: log,
    "in prose": lambda log: f"Hi! It broke after we upgraded:\n\n```text\n{log}\n```\nAny idea? Thanks.",
    "quoted": each_line(lambda line: f"> > {line}"),
    "from CI": each_line(lambda line: f"2026-03-04T05:06:07.1234567Z {line}\r"),
    "from Maven": each_line(lambda line: f"\x1b[1;31m[ERROR]\x1b[m {line}"),
    "without hashes": each_line(lambda line: re.sub("^#+ ?", "", line)),
    "indented": each_line(lambda line: f"    {line}"),
    "commented out": each_line(lambda line: f"// {line}"),
    "escaped for Markdown": lambda log: re.sub(r"[#_*\[\]]", r"\\\g<0>", log),
    "escaped": lambda log: html.escape(log, quote=False),
    "with stray bytes": lambda log: f"\ufffd\0{log}\0\ufffd",
}


@pytest.fixture(scope="module")
def log_of(tmp_path_factory, specimens, java):
    need("gdb", "lldb", "c++")
    build = specimens / "build"
    words = {
        "java": " ".join(java),
        "python": sys.executable,
        "gdb": "gdb -nx -batch -iex 'set debuginfod enabled off' -ex run -ex bt",
        "source": specimens,
        "build": build,
        "program": build / "program",
        "faults": build / "libfaults.so",
        "cxx": build / "libcxx.so",
    }

    def run(tool):
        project = Project(tmp_path_factory.mktemp("tool"))
        return project.shell("bash", "-c", "ulimit -c 0; exec 2>&1; " + TOOLS[tool][0].format(**words)).out

    return run


@pytest.mark.parametrize("tool", TOOLS)
def test_a_real_tools_log_however_it_is_pasted(log_of, tool):
    log = log_of(tool)
    _, expected = TOOLS[tool]
    answers = {}
    for name, paste in PASTES.items():
        failures = [finding.failure for finding in triage(read_log(paste(log)), None)]
        answers[name] = [(failure.signal, failure.cause, failure.symbol) for failure in failures]
    assert answers == {name: [expected] for name in PASTES}, log


def test_several_crashes_come_in_order(project, log_of):
    log = "\nAnd later:\n".join(map(log_of, ["gdb, free", "jvm console", "loader, tls"]))
    crashes = project.harness("triage", "-", "--json", stdin=log).json["crashes"]
    assert [(crash["signal"], crash["cause"], crash["symbol"], crash["os"]) for crash in crashes] == [
        ("SIGABRT", "heap-corruption", "free_twice", "linux"),
        ("SIGILL", "unknown", "trap", "linux"),
        (None, "static-tls", None, "linux"),
    ]


def test_a_log_and_a_live_run_have_one_signature(project, specimens, log_of):
    def scenario_calling(function):
        command = [str(specimens / "build/program"), str(specimens / "build/libfaults.so"), function]
        return json.dumps({"steps": [{"run": command}]})

    project.scenarios(same=scenario_calling("read_null_field"), other=scenario_calling("read_null"))
    project.harness("run", code=1)
    (live,) = project.cells()["same"]["failures"]
    report = project.harness("triage", "-", "--json", "--against", "reports/latest", stdin=log_of("gdb"))
    (pasted,) = report.json["crashes"]
    assert live["signature"] == "null-dereference in field_of < read_null_field < main"
    assert pasted["signature"] == "null-dereference in field_of < read_null_field < main"
    assert pasted["matches"] == ["same"]


def test_a_programs_log_matches_a_direct_call_of_the_same_function(faulty, log_of):
    faulty.scenarios(
        same="steps: [{load: faults}, {call: read_null_field}]",
        other="steps: [{load: faults}, {call: read_null}]",
    )
    faulty.harness("run", code=1)
    (live,) = faulty.cells()["same"]["failures"]
    report = faulty.harness("triage", "-", "--json", "--against", "reports/latest", stdin=log_of("gdb"))
    (pasted,) = report.json["crashes"]
    assert live["signature"] == "null-dereference in field_of < read_null_field"
    assert pasted["matches"] == ["same"]


def test_a_mangled_name_from_another_system_matches(project, specimens):
    need("c++")
    project.harness("run", "--config", specimens / "crash-harness.yaml", "-k", "null")
    log = (
        "#  SIGSEGV (0xb) at pc=0x0000000112345678, pid=7, tid=9\n# Java VM: OpenJDK (mixed mode, bsd-aarch64)\n"
        "# Problematic frame:\n# C  [libcxx.3.dylib+0x1a2c]  _ZNK8specimen5TableIiE5firstEv+0x10\n"
    )
    (crash,) = project.harness("triage", "-", "--json", "--against", "reports/latest", stdin=log).json["crashes"]
    assert (crash["os"], crash["matches"]) == ("macos", ["faults/null-in-destructor", "faults/null-method"])


def test_a_scaffold_is_valid_cannot_pass_and_suggests_an_old_cpu(faulty):
    log = (
        "traps: app[71] trap invalid opcode ip:7f01a2b3c4d5 sp:7ffc01020304 error:0 in libfaults.so[7f01a2b00000+9000]"
    )
    faulty.write("report.txt", b"\xff\x1b[0m" + log.encode())
    assert "lscpu" in faulty.harness("triage", "report.txt", "--scaffold", "scenarios/new.yaml").out
    scaffold = faulty.read("scenarios/new.yaml")
    scenario = yaml.safe_load(scaffold)
    (expected,) = scenario["expect"]
    assert (expected["outcome"], expected["signal"], expected["module"]) == ("crash", "SIGILL", "libfaults")
    assert scenario["steps"][0] == {"load": "faults"}
    assert "cpu: Nehalem" in scaffold
    faulty.harness("check")
    assert "NotImplementedError" in faulty.harness("run", code=1).out
    faulty.write("scenarios/new.yaml", "# filled in")
    assert "already exists" in faulty.harness("triage", "report.txt", "--scaffold", "scenarios/new.yaml", code=2).err
    assert faulty.read("scenarios/new.yaml") == "# filled in"


def test_no_crash_and_too_much_text(project):
    assert "No crash found" in project.harness("triage", shutil.__file__).out
    assert project.harness("triage", "-", "--json").json == {"crashes": []}
    assert "limit of 16 MiB" in project.harness("triage", "-", stdin="x" * (17 << 20), code=2).err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1", "cp1252"])
def test_a_log_keeps_its_letters_in_any_usual_encoding(project, encoding):
    log = "Fatal Python error: Segmentation fault\n\nCurrent thread 0x00007f01 (most recent call first):\n"
    project.write("log.txt", (log + '  File "/home/josé/café.py", line 3 in größe\n').encode(encoding))
    assert 'File "/home/josé/café.py", line 3 in größe' in project.harness("triage", "log.txt").out


@pytest.mark.parametrize(
    ("log", "answer"),
    [
        ("Segmentation fault (core dumped)", "cannot tell: the report has no function"),
        ("free(): double free detected in tcache 2\nAborted (core dumped)", "cannot tell: the report has no function"),
        (
            "Fatal Python error: Segmentation fault\n\nCurrent thread 0x00007f01 (most recent call first):\n"
            '  File "/srv/app.py", line 3 in load\n',
            "cannot tell: the report names no native function",
        ),
        (
            "app[71]: segfault at 0 ip 00007f01a2b01234 sp 00007ffc01020304 error 4 in libfaults.so[7f01a2b00000+9000]",
            "cannot tell: the report ",
        ),
        (
            "Program received signal SIGSEGV, Segmentation fault.\n#0  0x7f01a2b01234 in other () from libfaults.so",
            "no scenario failed in this way",
        ),
    ],
    ids=["signal", "allocator", "python", "kernel", "function"],
)
def test_only_a_report_with_enough_evidence_is_said_to_match_no_scenario(faulty, log, answer):
    faulty.scenarios(one="steps: [{load: faults}, {call: read_null}]")
    faulty.harness("run", code=1)
    command = ("triage", "-", "--against", "reports/latest")
    assert f"match {answer}" in faulty.harness(*command, stdin=log).text
    (crash,) = faulty.harness(*command, "--json", stdin=log).json["crashes"]
    assert (crash["matches"], bool(crash["cannot_tell"])) == ([], answer.startswith("cannot tell"))


def test_a_report_cannot_be_told_from_a_scenarios_crash_in_nameless_code(project):
    project.compile("libbare.so", "static int peek(int *p) { return *p; } int (*hook)(int *) = peek;", "-s")
    code = "import ctypes as c; c.CFUNCTYPE(c.c_int, c.c_void_p).in_dll(c.CDLL(f'{here}/../libbare.so'), 'hook')(None)"
    project.scenarios(bare=json.dumps({"steps": [{"python": code}]}))
    project.harness("run", code=1)
    log = (
        "==7==ERROR: AddressSanitizer: SEGV on unknown address 0x000000000000 (pc 0x7f01a2b01234 T0)\n"
        "    #0 0x7f01a2b01234 in peek (/opt/libbare.so+0x91234)\n"
    )
    said = project.harness("triage", "-", "--against", "reports/latest", stdin=log).text
    assert "cannot tell: nothing tells this crash from that of bare" in said


@pytest.mark.parametrize("body", ["return [peek(None) for _ in 'x']", "return (lambda: peek(None))()"])
def test_a_comprehension_or_a_lambda_does_not_match_every_other_in_its_file(project, body):
    project.compile("libpeek.so", "int peek(int *p) { return *p; }")
    code = f"import ctypes\npeek = ctypes.CDLL({str(project.path / 'libpeek.so')!r}).peek\n"
    project.write("binding.py", code + f"def first(): {body}\ndef second(): {body}\n")
    step = "import sys; sys.path.append(here + '/..'); import binding; binding.first()"
    project.scenarios(one=json.dumps({"steps": [{"python": step}]}))
    project.harness("run", code=1)
    for function, matches in (("first", ["one"]), ("second", [])):
        program = [sys.executable, "-X", "faulthandler", "-c", f"import binding; binding.{function}()"]
        log = subprocess.run(program, cwd=project.path, capture_output=True, text=True, check=False).stderr
        (crash,) = project.harness("triage", "-", "--against", "reports/latest", "--json", stdin=log).json["crashes"]
        assert crash["matches"] == matches
