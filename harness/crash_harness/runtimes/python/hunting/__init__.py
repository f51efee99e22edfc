"""Python's part in `hunt`: it surveys an installed distribution by importing its public modules."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from pydantic import TypeAdapter

from crash_harness import worker
from crash_harness.model.errors import Trouble
from crash_harness.model.plan import Environment
from crash_harness.model.setup import Setup
from crash_harness.model.text import one_line
from crash_harness.runtimes.hunting.hunter import HuntedPackage, SurveyRequest
from crash_harness.runtimes.hunting.scope import HuntScope
from crash_harness.runtimes.python.hunting.descriptions import PythonSurvey
from crash_harness.runtimes.python.hunting.package import InstalledFiles, PythonPackage, program_command
from crash_harness.sources.pypi.distributions import distribution_in, site_of
from crash_harness.system.host import run_helper

_MODULE_FILE = re.compile(r"(?P<stem>\w+)(\.py|(\.[\w-]+)?\.so)")
_NATIVE_FILE = re.compile(r".*\.(so(\.\d[\d.]*)?|dylib)")
_NO_API = re.compile(r"_.*|tests?|test_.*|.*_tests?|testing|conftest|setup|examples?|benchmarks?|docs?|vendor(ed)?")
_COMPILING_SECONDS = 900


class PythonHunter:
    """Surveys a wheel or anything else that installs as one."""

    example_suffixes: tuple[str, ...] = (".py",)

    def column(self, environment: Environment) -> Environment:
        return environment

    def survey(self, request: SurveyRequest) -> HuntedPackage:
        files = _installed_files(request)
        _compile_bytecode(request.setup)
        modules = list(_public_modules(files.modules, request.scope))
        fatal: list[str] = []
        while isinstance(answer := _survey(request, files.modules, modules), str):
            fatal.append(answer)
            modules = [module for module in modules if not f"{module}.".startswith(f"{answer}.")]
        if answer.failed and not answer.exports and not fatal:
            module, error = next(iter(answer.failed.items()))
            raise Trouble(f"{module} cannot be imported ({one_line(error)}); add what it needs with --with")
        return PythonPackage(request, files, answer, fatal)


def _installed_files(request: SurveyRequest) -> InstalledFiles:
    site = site_of(request.setup)
    distribution = distribution_in(site, request.requirement)
    paths = sorted(PurePosixPath(str(path)) for path in distribution.files or () if not str(path).startswith(".."))
    modules = []
    for path in paths:
        named = _MODULE_FILE.fullmatch(path.name)
        is_a_plain_library = path.name.startswith("lib") and path.suffixes == [".so"]
        if named and not is_a_plain_library and all(part.isidentifier() for part in path.parent.parts):
            modules.append(".".join([*path.parent.parts, named["stem"]]).removesuffix(".__init__"))
    is_from_an_index = distribution.read_text("direct_url.json") is None
    extras = re.search(r"\[.*?\]", request.requirement)
    return InstalledFiles(
        f"{distribution.name} {distribution.version}",
        f"{distribution.name}{extras[0] if extras else ''}=={distribution.version}"
        if is_from_an_index
        else request.requirement,
        sorted(set(modules)),
        [site / path for path in paths if path.suffix == ".pyi"],
        any(_NATIVE_FILE.fullmatch(path.name) for path in paths),
    )


def _compile_bytecode(setup: Setup) -> None:
    """Compiles what a sealed process imports. That process cannot save bytecode, and so would compile it every time."""
    directories = [site_of(setup), Path(worker.__file__).parent, Path(__file__).with_name("agent")]
    command = [setup.python, "-I", "-S", "-m", "compileall", "-qq", "-x", r"/tests?/", *map(str, directories)]
    run_helper(command, setup.helper_variables, _COMPILING_SECONDS)


def _public_modules(modules: Sequence[str], scope: HuntScope) -> Iterator[str]:
    """Yields the modules to import. A private one is among them only if --module names it, or if there is no other."""
    public = [module for module in modules if not any(map(_NO_API.fullmatch, module.split(".")))]
    for module in modules:
        is_above = any(f"{wanted}.".startswith(f"{module}.") for wanted in scope.modules)
        is_below = not scope.modules or any(module.startswith(f"{wanted}.") for wanted in scope.modules)
        is_public = module in public if public else "." not in module
        if (is_above or (is_below and is_public)) and not scope.is_skipped([module]):
            yield module


def _survey(request: SurveyRequest, own_modules: Sequence[str], public_modules: Sequence[str]) -> PythonSurvey | str:
    """Returns the survey, or else the name of the module whose import ended the process."""
    files = [Path(request.directory, name) for name in ("request.json", "progress", "survey.json")]
    request_file, progress, survey = files
    request_file.write_text(json.dumps({"own_modules": own_modules, "public_modules": public_modules}), "utf-8")
    progress.write_text("")
    ended = request.run_sealed([*program_command(request.setup, "surveying"), *map(str, files)])
    if ended.returncode == 0 and survey.exists():
        return TypeAdapter(PythonSurvey).validate_python(json.loads(survey.read_bytes()))
    if (module := progress.read_text("utf-8")) and "_crash_agent" not in ended.stderr[-2000:]:
        return module
    raise Trouble(f"the survey of {request.requirement} failed: {one_line(ended.stderr[-400:], 400)}")
