"""The source of Node packages, which come from a registry or from this machine."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from crash_harness.documents.column_lists import ColumnList
from crash_harness.documents.document import Node
from crash_harness.documents.shapes import scalar
from crash_harness.model.errors import BadInput
from crash_harness.model.plan import Environment
from crash_harness.model.setup import Installed, Setup
from crash_harness.sources.source import Context, PackageManager, Source

PREFIX = "npm:"
ORIGINS = Path(__file__).resolve().with_name("origins.cjs")
_PRELOAD = f"--require {json.dumps(str(ORIGINS.with_name('first.cjs')), ensure_ascii=False)}"
_NAME = r"(?:@[\w.~-]+/)?\w[\w.~-]*"
_SPEC = re.compile(rf"(?P<name>{_NAME})(?:@(?P<range>[^\n]+))?", re.ASCII)
_VERSION = re.compile(r"(?P<numbers>\d{1,20}\.\d{1,20}\.\d{1,20})(?:-(?P<label>[\w.-]{1,99}))?(?:\+[\w.-]+)?", re.ASCII)
_REMOTE = re.compile(r"[\w+]+:\S+")


def _read_package(node: Node, root: Path) -> str:
    wanted = "a package such as better-sqlite3@12, or the path of a directory or tarball"
    shape = scalar(wanted, {}, lambda text: npm_spec(text.removeprefix(PREFIX).replace("${here}", "."), root))
    return str(shape.read(node, "npm"))


_PACKAGES = ColumnList(
    "npm",
    _read_package,
    "npm installs these packages, with your `.npmrc` and the project's. An entry is `name@range`, a URL, or a local "
    "directory or tarball.",
)


@dataclass(frozen=True)
class InstalledModules(Installed):
    """A column's Node packages."""

    directory: str = ""  # This is the column's node_modules.
    specs: tuple[str, ...] = ()  # These packages were asked for, and each has the version that it led to.


class Npm(Source):
    """Installs a column's `npm` in a cached directory, with the npm of the column's Node."""

    name = "npm"
    runtime = "node"
    requirement_form = "npm:NAME@VERSION"
    column_lists = (_PACKAGES,)
    file_suffixes = (".tgz",)
    package_manager = PackageManager("npm", "npm", "npm", "node")
    helper_variables = (r"(?i:npm_config_\w+)",)
    cache_directories = ("npm",)

    def claims(self, package: str) -> bool:
        return package.startswith(PREFIX) or (package.endswith(".tgz") and "://" not in package)

    def requirement(self, text: str, base: Path) -> str:
        return PREFIX + npm_spec(text.removeprefix(PREFIX), base)

    def added(self, requirement: str, environment: Environment) -> Environment:
        return _PACKAGES.extended(environment, requirement.removeprefix(PREFIX))

    def instead(self, requirement: str, environment: Environment) -> Environment:
        """Also leaves out any local package, since that is most likely what the release stands in for."""
        spec = requirement.removeprefix(PREFIX)
        others = [other for other in _PACKAGES.of(environment) if name_in(other) not in (None, name_in(spec))]
        return _PACKAGES.replaced(environment, [*others, spec])

    def install(self, environment: Environment, context: Context) -> Installed:
        from crash_harness.sources.npm.installs import install

        return install(_PACKAGES.of(environment), context)

    def with_own_variables(self, variables: dict[str, str]) -> dict[str, str]:
        return _with_binaries(with_preload(variables))

    def ordered(self, package: str, versions: Sequence[str]) -> list[str]:
        if not re.fullmatch(_NAME, package.removeprefix(PREFIX)):
            raise BadInput(f"--package takes a name, and {package!r} is not npm:NAME")
        for version in versions:
            if not is_version(version):
                raise BadInput(f"each release is a whole version such as 12.0.1, not {version!r}")
        return sorted(set(versions), key=_version_key)

    def releases(self, package: str, first: str, last: str, context: Context) -> list[str]:
        from crash_harness.sources.npm.installs import published_versions

        between = []
        for version in filter(is_version, published_versions(package.removeprefix(PREFIX), context)):
            if "-" not in version and _version_key(first) < _version_key(version) < _version_key(last):
                between.append(version)
        return self.ordered(package, [first, *between, last])

    def is_in(self, package: str, environment: Environment) -> bool:
        return package.removeprefix(PREFIX) in map(name_in, _PACKAGES.of(environment))

    def pinned(self, package: str, version: str, environment: Environment) -> Environment:
        name = package.removeprefix(PREFIX)
        others = [spec for spec in _PACKAGES.of(environment) if name_in(spec) != name]
        return _PACKAGES.replaced(replace(environment, name=f"{package}@{version}"), [*others, f"{name}@{version}"])


def modules_of(setup: Setup) -> InstalledModules:
    installed = setup.installed.get(Npm.name)
    return installed if isinstance(installed, InstalledModules) else InstalledModules()


def with_preload(variables: dict[str, str]) -> dict[str, str]:
    """Makes Node load first.cjs before any other code in a column with npm packages, whatever NODE_OPTIONS holds."""
    options = variables.get("NODE_OPTIONS", "")
    if "CRASH_HARNESS_MODULES" not in variables or options.startswith(_PRELOAD):
        return variables
    return variables | {"NODE_OPTIONS": f"{_PRELOAD} {options}".strip()}


def _with_binaries(variables: dict[str, str]) -> dict[str, str]:
    """Puts the programs of a column's packages first on PATH, as `npm run` does."""
    if "CRASH_HARNESS_MODULES" not in variables:
        return variables
    binaries = os.path.join(variables["CRASH_HARNESS_MODULES"], ".bin")
    folders = os.get_exec_path(variables)
    return variables if binaries in folders else variables | {"PATH": os.pathsep.join([binaries, *folders])}


def npm_spec(text: str, base: Path) -> str:
    """Returns a name with or without a range, a URL, or a local path made absolute. Raises ValueError otherwise."""
    text = text.strip().removeprefix("file:")
    is_archive = text.endswith((".tgz", ".tar.gz"))
    if _REMOTE.fullmatch(text) or (_SPEC.fullmatch(text) and not is_archive):
        return text
    if "\n" not in text and (is_archive or "/" in text or text in (".", "..")):
        return str(base / Path(text).expanduser())
    raise ValueError(text)


def is_version(text: str) -> bool:
    return bool(_VERSION.fullmatch(text))


def is_pinned(spec: str) -> bool:
    match = _SPEC.fullmatch(spec)
    return match is not None and is_version(match["range"] or "")


def name_in(spec: str) -> str | None:
    match = _SPEC.fullmatch(spec)
    return match["name"] if match else None


def _version_key(version: str) -> tuple[list[int], bool, list[tuple[bool, int, str]]]:
    """Returns a sort key for semantic versions, under which 1.0.0-rc.2 < 1.0.0-rc.10 < 1.0.0."""
    match = _VERSION.fullmatch(version)
    assert match
    label = match["label"].split(".") if match["label"] else []
    parts = [(False, int(part), "") if part.isdigit() else (True, 0, part) for part in label]
    return [int(number) for number in match["numbers"].split(".")], not label, parts
