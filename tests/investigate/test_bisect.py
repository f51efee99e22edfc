"""`bisect` over releases, files and commits of specimens."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support import wheel

ABORTS = "import os\ndef work(): os.abort()"
WORKS = "def work(): ..."
RAISES = "def work(): raise RecursionError('too deep')"
RELEASES = ["bisect", "repro.py", "--package", "specimen", "--repeat", 2]


def test_bisect_steps_over_releases_that_do_not_install_or_fail_otherwise(project, index):
    wheel(index, "1.0", ""), wheel(index, "1.1", ""), wheel(index, "1.2", "", requires="nowhere")
    wheel(index, "1.3", "raise ValueError")
    for version in ("1.10", "2.0", "3.0"):
        wheel(index, version, "import os; os.abort()")
    project.write("repro.py", "import specimen")
    command = ["bisect", "repro.py", "--package", "specimen", "--repeat", 2]
    answer = project.harness(*command, "--from", "1.0", "--to", "2.0", "--json").json
    assert [answer[key] for key in ("before", "after", "change", "skipped")] == ["1.1", "1.10", "broke", ["1.2", "1.3"]]
    assert "No change was found" in project.harness(*command, "--versions", "1.0,1.1", code=3).out
    printed = project.harness(*command, "--versions", "1.10,2.0,3.0", code=3).out
    assert "No change was found: 1.10 and 3.0 both fail, so the 1 between them went untried" in printed
    assert "none of them could be judged" in project.harness(*command, "--versions", "1.2,1.4", code=3).out


@pytest.mark.parametrize("oldest", ["raise TypeError('not yet')", RAISES])
def test_an_old_releases_exception_is_not_taken_for_the_bug(project, index, oldest):
    for version, code in {"1": oldest, "2": ABORTS, "3": ABORTS, "4": WORKS, "5": WORKS}.items():
        wheel(index, version, code)
    project.write("repro.py", "import specimen\nspecimen.work()")
    answer = project.harness(*RELEASES, "--versions", "1,2,3,4,5", "--json").json
    assert (answer["before"], answer["after"], answer["change"]) == ("3", "4", "fixed")


def test_yanked_releases_are_searched(project, index):
    links = []
    for version, code in {"1": WORKS, "2": WORKS, "3": ABORTS, "4": ABORTS, "5": ABORTS}.items():
        mark = "data-yanked='it crashes'" if version in "234" else ""
        name = wheel(index / "specimen", version, code).name
        links.append(f"<a href='{name}' {mark}>{name}</a>")
        links.append(f"<a href='specimen-{version}.tar.gz' {mark}>specimen-{version}.tar.gz</a>")
    (index / "specimen/index.html").write_text("\n".join(links))
    project.write("../uv.toml", f"[[index]]\nurl = '{index.as_uri()}'\ndefault = true")
    project.write("repro.py", "import specimen\nspecimen.work()")
    printed = project.harness(*RELEASES, "--from", "1", "--to", "5").text
    assert "5 releases: 1, 2, 3, 4, 5" in printed
    assert "It broke between specimen 2 and 3." in printed


@pytest.mark.parametrize(
    ("codes", "after"),
    [
        ([ABORTS, ABORTS, RAISES, RAISES], "3.0"),
        ([ABORTS, ABORTS, RAISES, WORKS], "3.0"),
        ([ABORTS, "raise ValueError"], None),
        ([ABORTS, "work = None; del work"], None),
    ],
    ids=["exception", "exception-then-pass", "fails-sooner", "function-removed"],
)
def test_a_crash_is_gone_only_if_the_scenario_gets_as_far(project, index, codes, after):
    versions = [f"{number}.0" for number in range(1, len(codes) + 1)]
    for version, code in zip(versions, codes, strict=True):
        wheel(index, version, code)
    project.write("repro.py", "import specimen\nspecimen.work()")
    answer = project.harness(*RELEASES, "--versions", ",".join(versions), "--json", code=0 if after else 3).json
    assert (answer["after"], answer["other_ending"]) == (after, after and "RecursionError: too deep")
    assert answer["change"] == (after and "replaced")


def test_a_bug_report_does_not_call_an_exception_a_fix(project, index):
    wheel(index, "1.0", ABORTS)
    wheel(index, "2.0", RAISES)
    project.write("repro.py", "import specimen\nspecimen.work()")
    printed = project.harness(*RELEASES, "--versions", "1.0,2.0").out
    assert "Another failure took the crash's place between specimen 1.0 and 2.0." in printed
    project.harness("export", "repro.py", "--with", "specimen==1.0", "--lang", "markdown", "--out", "bug.md")
    report = project.read("bug.md")
    assert "- Replaced by another failure in: specimen 2.0; 1.0 has the crash" in report
    assert "- Fails there with: RecursionError: too deep" in report
    assert "Fixed" not in report


def test_one_bug_with_two_signals(project, index):
    by_turns = """
import ctypes, os, pathlib
turn = pathlib.Path(os.environ["TURN"])
turn.write_text(turn.read_text() + ".")
ctypes.string_at(8) if len(turn.read_text()) % 2 else os.abort()
"""
    project.env["TURN"] = str(project.write("turn", ""))
    for version, code in {"1": "", "2": "import ctypes; ctypes.string_at(8)", "3": "import os; os.abort()"}.items():
        wheel(index, version, code)
    wheel(index, "4", by_turns)
    project.write("repro.py", "import specimen")
    answer = project.harness(*RELEASES, "--versions", "1,2,3,4", "--json").json
    assert (answer["before"], answer["after"], answer["skipped"]) == ("1", "2", [])


def test_local_wheels_go_by_their_versions(project):
    for version, code in {"1.8": WORKS, "1.9": WORKS, "1.10": ABORTS, "1.11": ABORTS}.items():
        wheel(project.path / "dist", version, code)
    project.write("repro.py", "import specimen\nspecimen.work()")
    files = sorted(f"dist/{file.name}" for file in project.path.glob("dist/*"))
    for words in (files, ["--versions", ",".join(files)]):
        printed = project.harness("bisect", "repro.py", *words, "--repeat", 2).out
        assert "broke between dist/specimen-1.9-py3-none-any.whl and dist/specimen-1.10-py3" in printed
    assert "no wheel" in project.harness("bisect", "repro.py", files[0], "absent.whl", code=2).text


@pytest.mark.parametrize("releases", [["--from", "1.0", "--to", "2.0"], ["--versions", "1.0,2.0"]])
@pytest.mark.parametrize("status", [401, 403])
def test_an_index_that_refuses_the_login_is_an_error(project, index, status, releases):
    class Refuses(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Refuses) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        project.write("../uv.toml", f"[[index]]\nurl = 'http://127.0.0.1:{server.server_port}/simple'\ndefault = true")
        project.env["NO_PROXY"] = "127.0.0.1"
        project.write("repro.py", "import specimen")
        printed = project.harness(*RELEASES, *releases, code=3).text
        server.shutdown()
    assert f"refused the login ({status}" in printed
    assert "2 releases" not in printed
    assert "skipped" not in printed


class Repository:
    """The project, as a specimen C library with a history."""

    def __init__(self, project):
        self.project = project
        self.count = 0
        self.git("init", "-q", "-b", "main")

    def git(self, *words):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        return self.project.shell("git", *who, *words, code=0).out.strip()

    def commit(self, body=None):
        self.count += 1
        self.project.write(f"note{self.count}", "")
        if body:
            self.project.write("work.c", f"#include <stdlib.h>\nint work(void) {{ {body}; }}\n")
        self.git("add", "-A")
        self.git("commit", "-qm", f"Change {self.count}")
        return self.git("rev-parse", "HEAD")

    def bisect(self, commits, *more, code=0, source="."):
        self.project.config(libraries={"work": {"path": "./libwork.so", "declare": "int work(void);"}})
        self.project.scenarios(one="steps: [{load: work}, {call: work}]")
        build = f"cc -shared -fPIC {source}/work.c -o {source}/libwork.so"
        return self.project.harness(
            "bisect", "one", "--git", commits, "--build", build, "--repeat", 2, *more, code=code
        )


SOUND, BROKEN = "return 0", "return *(volatile int *)8"


def test_commits_that_do_not_build_or_crash_otherwise_are_stepped_over(project):
    repository = Repository(project)
    commits = [repository.commit(body) for body in (SOUND, None, BROKEN, "abort()", "nonsense", BROKEN, None, None)]
    project.write("work.c", "work in progress")
    answer = repository.bisect(f"{commits[0]}..HEAD", "--json").json
    assert (answer["before"], answer["after"], answer["change"]) == (commits[1], commits[2], "broke")
    assert answer["skipped"] == commits[3:5]
    assert project.read("work.c") == "work in progress"
    assert not (project.path / "libwork.so").exists()
    assert repository.git("worktree", "list").count("\n") == 0
    project.assert_nothing_is_left()
    assert "older commit first" in repository.bisect(f"HEAD..{commits[0]}", code=2).text
    assert "has no commit 'v9'" in repository.bisect("v9..HEAD", code=2).text


def test_a_path_through_a_link_to_the_checkout_leads_into_the_clone(project):
    repository = Repository(project)
    commits = [repository.commit(body) for body in (SOUND, BROKEN)]
    link = project.path.parent / "link"
    link.symlink_to(project.path)
    project.env["PWD"] = str(link)
    assert repository.bisect(f"{commits[0]}..", "--json", source=link).json["after"] == commits[1]
    assert not (project.path / "libwork.so").exists()


def test_the_search_goes_into_a_merged_branch(project):
    repository = Repository(project)
    first = repository.commit(SOUND)
    repository.git("checkout", "-qb", "side")
    _, culprit, _ = (repository.commit(body) for body in (None, BROKEN, None))
    repository.git("checkout", "-q", "main")
    repository.commit()
    repository.git("merge", "-q", "--no-ff", "side", "-m", "Merge")
    repository.commit()
    assert f"It broke in commit {culprit[:12]}: Change 3" in repository.bisect(f"{first}..main").out


def test_a_script_runs_beside_each_commits_own_module(project):
    repository = Repository(project)
    commits = []
    for code in (ABORTS, ABORTS, RAISES, RAISES):
        project.write("specimen.py", code)
        commits.append(repository.commit())
    project.write("repro.py", "import specimen\nspecimen.work()")
    printed = project.harness("bisect", "repro.py", "--git", f"{commits[0]}..", "--repeat", 2).out
    assert f"Another failure took the crash's place in commit {commits[2][:12]}" in printed
    assert "fixed" not in printed
    assert "ends with: RecursionError: too deep" in printed


@pytest.mark.parametrize("is_built", [False, True])
def test_a_bare_name_means_each_commits_own_build(project, is_built):
    repository = Repository(project)
    commits = [repository.commit(body) for body in (SOUND, SOUND, "return 1 /* unbuilt */", BROKEN)]
    project.config(libraries={"work": {"path": "libwork.so", "declare": "int work(void);"}})
    project.scenarios(one="steps: [{load: work}, {call: work}]")
    build = "grep -q unbuilt work.c || cc -shared -fPIC work.c -o libwork.so"
    if is_built:
        project.shell("sh", "-c", build, code=0)
    answer = project.harness(
        "bisect", "one", "--git", f"{commits[0]}..", "--build", build, "--repeat", 2, "--json"
    ).json
    assert (answer["before"], answer["after"], answer["skipped"]) == (commits[1], commits[3], [commits[2]])


def test_a_package_that_does_not_exist_has_no_releases_and_no_answer(project, index):
    project.write("repro.py", "import specimen")
    said = project.harness(*RELEASES, "--from", "1.0", "--to", "2.0", code=3).text
    assert said == "crash-harness: the package index has no package named specimen; check the name"
    said = project.harness(*RELEASES, "--versions", "1.0,2.0", code=3).text
    assert "specimen was not found" in said
    assert "none of them could be judged, so there may still be one" in said
