"""Packages that are built from their sources: with the column's variables, and never from a stale build."""

import shutil
import tarfile

import pytest

from tests.support import PASSES, need, python_scenario, wait_until, wheel

# Its wheel tells what the build saw. Like a real build, it is not reproducible and it leaves a file behind.
BACKEND = """
    import os, pathlib, time, zipfile
    def build_wheel(directory, *_, **__):
        assert "LD_PRELOAD" not in os.environ
        outside = pathlib.Path(os.environ["OUTSIDE"]).read_text()
        pathlib.Path("stamp").write_text(str(time.time()))
        name, requires = pathlib.Path("NAME").read_text().split("|")
        code = f"flags = {os.environ.get('MY_FLAGS')!r}; outside = {outside!r}; built = {time.time()}"
        metadata = f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1\\n{requires}"
        with zipfile.ZipFile(f"{directory}/{name}-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", code)
            wheel.writestr(f"{name}-1.dist-info/METADATA", metadata)
            wheel.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
            wheel.writestr(f"{name}-1.dist-info/RECORD", "")
        return f"{name}-1-py3-none-any.whl"
    """
BUILD_SYSTEM = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"
SEES_ITS_FLAGS = "import os, specimen; assert specimen.flags == os.environ.get('MY_FLAGS'), specimen.flags"
SEES_OUTSIDE = "import os, specimen; assert specimen.outside == open(os.environ['OUTSIDE']).read()"


def source_package(project, folder="my pkg", name="specimen", requires=""):
    project.env["OUTSIDE"] = str(project.write("outside.txt", "first"))
    project.write(f"{folder}/pyproject.toml", BUILD_SYSTEM)
    project.write(f"{folder}/backend.py", BACKEND)
    project.write(f"{folder}/NAME", f"{name}|" + f"Requires-Dist: {requires}\n" * bool(requires))
    return project.path / folder


def requirement_for(kind, project, index):
    directory = source_package(project)
    if kind == "directory":
        return directory
    if kind == "dependency":
        return source_package(project, "outer", "outer", f"specimen @ {directory.as_uri()}")
    if kind == "editable":
        outer = source_package(project, "deep/outer", "outer", "specimen")
        table = "[project]\nname = 'outer'\nversion = '1'\ndependencies = ['specimen']\n"
        source = "[tool.uv.sources]\nspecimen = {path = '../../my pkg', editable = true}"
        project.write("deep/outer/pyproject.toml", BUILD_SYSTEM + table + source)
        project.write("my pkg/pyproject.toml", BUILD_SYSTEM + "[project]\nname = 'specimen'\nversion = '1'")
        return outer
    if kind == "git":
        need("git")
        commit = "git init -q && git add . && git -c user.name=t -c user.email=t@example.org commit -qm first"
        project.shell("sh", "-c", commit, cwd=directory, code=0)
        return f"specimen @ git+{directory.as_uri()}"
    file = (project.path if kind == "sdist" else index) / "specimen-1.tar.gz"
    with tarfile.open(file, "w:gz") as archive:
        archive.add(directory, "specimen-1")
    return file if kind == "sdist" else "specimen==1"


@pytest.mark.parametrize("kind", ["directory", "dependency", "sdist", "index", "git"])
def test_each_set_of_flags_gets_its_own_build(project, index, kind):
    project.compile("libempty.so", "int unused;")
    packages = [requirement_for(kind, project, index)]
    variables = {"plain": {}, "one": {"MY_FLAGS": "-1"}, "two": {"MY_FLAGS": "-2", "LD_PRELOAD": "${here}/libempty.so"}}
    project.config(environments={name: {"packages": packages, "env": env} for name, env in variables.items()})
    project.scenarios(one=python_scenario(SEES_ITS_FLAGS))
    assert "3 ok" in project.harness("run").out
    project.env["MY_FLAGS"] = "-inherited"
    assert "3 ok" in project.harness("run").out


@pytest.mark.parametrize("offline", ["0", "1"])
@pytest.mark.parametrize("kind", ["directory", "dependency", "editable", "sdist"])
def test_a_change_outside_a_local_package_is_built(project, index, kind, offline):
    project.env["UV_OFFLINE"] = offline
    project.config(environments={"built": {"packages": [requirement_for(kind, project, index)]}})
    project.run_one(python_scenario(SEES_OUTSIDE), code=0)
    project.write("outside.txt", "second")
    project.harness("run")
    assert len(list(index.parent.glob("cache/environments/*/lib/*/*/specimen.py"))) == 1


def test_an_sdist_from_an_index_is_built_once(project, index):
    project.config(environments={"built": {"packages": requirement_for("index", project, index)}})
    project.run_one(python_scenario("import specimen; print(specimen.built, file=open(here + '/times', 'a'))"), code=0)
    project.harness("run")
    first, second = project.read("scenarios/times").split()
    assert first == second


def test_a_release_that_has_a_wheel_is_built_if_uv_is_told_to(project, index):
    packages = requirement_for("index", project, index)
    wheel(index, "1", "flags = None")
    settings = index.parent / "uv.toml"
    settings.write_text(settings.read_text() + "\npip.no-binary = ['specimen']")
    project.config(environments={"built": {"packages": packages, "env": {"MY_FLAGS": "-1"}}})
    project.run_one(python_scenario(SEES_ITS_FLAGS), code=0)


def test_columns_of_wheels_share_an_environment_whatever_their_variables(project, index):
    wheel(index, "1.0", "")
    project.config(
        environments={"grid": {"packages": "specimen==1.0", "matrix": {"env": [{"CFLAGS": 1}, {"CFLAGS": 2}]}}}
    )
    project.scenarios(one=PASSES)
    assert project.harness("run").err.count("installing") == 1


def test_the_users_own_uv_cache_gets_the_wheels_and_no_build(project, index):
    wheel(index, "1.0", "", name="helper")
    project.config(environments={"built": {"packages": source_package(project, requires="helper")}})
    project.run_one(python_scenario("import helper, specimen"), code=0)
    assert list(index.parent.glob("uv/**/helper.py"))
    assert not list(index.parent.glob("uv/**/specimen.py"))


def test_a_run_keeps_its_build_while_another_builds_the_same_directory(project, index):
    project.config(environments={"built": {"packages": source_package(project)}})
    waits = """
        import os, time
        open(f"{here}/started", "w").close()
        while not os.path.exists(f"{here}/go"):
            time.sleep(0.02)
        import specimen
        assert specimen.outside == "first"
        """
    project.scenarios(waits=python_scenario(waits), quick=python_scenario(SEES_OUTSIDE))
    with project.start("crash-harness", "run", "waits", "--out", "slow") as slow:
        try:
            wait_until((project.path / "scenarios/started").exists)
            project.write("outside.txt", "second")
            project.harness("run", "quick")
        finally:
            project.write("scenarios/go", "")
        assert slow.wait() == 0


def test_the_history_takes_no_edit_of_a_scenario_for_a_change_of_the_package_around_it(project, index):
    source_package(project, ".")
    project.write("pyproject.toml", BUILD_SYSTEM + "[project]\nname = 'specimen'\nversion = '1'\n")
    project.config(environments={"built": {"packages": "."}})
    project.scenarios(one=PASSES)
    nights = [project.path.parent / "nights" / name for name in "123"]
    history = ("history", nights[0].parent, "--out", project.path.parent / "history")
    assert (
        f"installing specimen from the directory {project.path.name}" in project.harness("run", "--out", nights[0]).err
    )
    project.scenarios(one=PASSES + "title: edited\n")
    project.harness("run", "--out", nights[1])
    assert "changed in built" not in project.harness(*history).text
    assert "different contents of" in project.harness("gate", *nights[:2], code=3).text
    project.write("scenarios/helper.c", "")
    project.harness("run", "--out", nights[2])
    assert "changed in built: the files in specimen's directory" in project.harness(*history).text


def test_shards_merge_if_their_sources_are_equal_though_their_builds_differ(project, index):
    project.config(environments={"built": {"packages": source_package(project)}})
    project.scenarios(**dict.fromkeys("abcdef", PASSES))
    project.harness("run", "--shard", "1/2", "--out", "1")
    shutil.rmtree(index.parent / "cache")
    project.harness("run", "--shard", "2/2", "--out", "2")
    project.harness("gate", "1", "2")
    project.write("my pkg/new.c", "")
    project.harness("run", "--shard", "2/2", "--out", "2")
    assert "different contents of my pkg" in project.harness("gate", "1", "2", code=3).text


SETUPTOOLS = {"setup.py": "import setuptools as s\ns.setup(name='ext', ext_modules=[s.Extension('ext', ['ext.c'])])"}
CMAKE = {
    "pyproject.toml": """
        build-system = {requires = ["scikit-build-core"], build-backend = "scikit_build_core.build"}
        project = {name = "ext", version = "1"}
        tool.scikit-build.build-dir = "build"
        """,
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.15)
        project(ext C)
        add_library(ext MODULE ext.c)
        set_target_properties(ext PROPERTIES PREFIX "" SUFFIX .so)
        install(TARGETS ext DESTINATION .)
        """,
}


@pytest.mark.parametrize("files", [SETUPTOOLS, CMAKE], ids=["setuptools", "cmake"])
def test_a_real_build_system_does_not_keep_another_columns_flags(project, files):
    project.env["CRASH_HARNESS_CACHE"] = str(project.path.parent / "cache")
    project.env.pop("CFLAGS", None)
    for name, text in (files | {"ext.c": "int level(void) { return LEVEL; }"}).items():
        project.write(f"pkg/{name}", text)
    variables = [{"CFLAGS": f"$CFLAGS -DLEVEL={level}", "LEVEL": level} for level in (1, 2)]
    project.config(environments={"grid": {"packages": "./pkg", "matrix": {"env": variables}}})
    code = """
        import ctypes, importlib.util, os
        assert ctypes.CDLL(importlib.util.find_spec("ext").origin).level() == int(os.environ["LEVEL"])
        """
    project.scenarios(one=python_scenario(code))
    assert "2 ok" in project.harness("run").out
    assert not list(project.path.glob("pkg/.crash-harness*"))


def test_a_proof_leaves_out_the_columns_own_build_of_the_package(project, index):
    wheel(index, "1", "import helper, os; os.abort()"), wheel(index, "1.0", "", name="helper")
    project.config(environments={"built": {"packages": [source_package(project), "helper", "dist/*.whl"]}})
    project.run_one(python_scenario("import specimen", crashed_with="specimen==1"), "--prove", code=0)


def test_the_sanitizer_in_cflags_reaches_a_packages_cxx_too(project, index):
    directory = source_package(project)
    project.write(f"{directory.name}/backend.py", BACKEND.replace("MY_FLAGS", "CXXFLAGS"))
    flags = {"CFLAGS": "-std=c99 -fsanitize=address", "CXXFLAGS": "-O1"}
    project.config(environments={"asan": {"packages": [directory], "env": flags}})
    project.run_one(python_scenario("import specimen; assert specimen.flags == '-O1 -fsanitize=address'"), code=0)
