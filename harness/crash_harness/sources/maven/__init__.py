"""The source of jars, which come from Maven's repositories or from this machine."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from crash_harness.documents.column_lists import ColumnList
from crash_harness.documents.paths import column_path
from crash_harness.documents.shapes import scalar
from crash_harness.model.errors import BadInput, Trouble
from crash_harness.model.events import Listener
from crash_harness.model.plan import Environment
from crash_harness.model.setup import Installed, Setup
from crash_harness.sources.maven.coordinates import Coordinate, coordinate, is_package, is_prerelease, version_key
from crash_harness.sources.maven.jars import InstalledJars, Jar
from crash_harness.sources.source import Context, PackageManager, Source
from crash_harness.system.digests import sha256_of

PREFIX = "maven:"
_COORDINATE = scalar(
    "group:artifact:version, with or without :classifier", {}, lambda text: str(coordinate(text.removeprefix(PREFIX)))
)
_ARTIFACTS = ColumnList(
    "maven",
    lambda node, root: _COORDINATE.read(node, "maven"),
    "Maven resolves these artifacts for the classpath, with `~/.m2/settings.xml` and the project's `.mvn`. An entry "
    "is `group:artifact:version[:classifier]`, for a jar or for an artifact of type `pom`. This needs `mvn` on PATH, "
    "or the project's `mvnw`.",
)
_CLASSPATH = ColumnList(
    "classpath",
    lambda node, root: column_path(str(node.value), root),
    "These jars, patterns such as `dist/*.jar`, and directories of classes go on the classpath, ahead of Maven's "
    "artifacts.",
)


class Maven(Source):
    """Makes a classpath of a column's `classpath` and then its `maven`, so that a local build comes first."""

    name = "maven"
    runtime = "java"
    requirement_form = "maven:GROUP:ARTIFACT:VERSION"
    column_lists = (_ARTIFACTS, _CLASSPATH)
    file_suffixes = (".jar",)
    package_manager = PackageManager("Maven", "mvn", "maven", "maven")
    helper_variables = (r"MAVEN_\w+",)
    cache_directories = ("maven",)
    advice_on_separate_code = (
        "if that is in a jar with a classifier, such as native or linux-x86_64, probe"
        " maven:GROUP:ARTIFACT:VERSION:CLASSIFIER, and if it is in another artifact, probe that one"
    )

    def claims(self, package: str) -> bool:
        return package.startswith(PREFIX) or (package.lower().endswith(".jar") and "://" not in package)

    def requirement(self, text: str, base: Path) -> str:
        if text.startswith(PREFIX):
            return f"{PREFIX}{coordinate(text.removeprefix(PREFIX))}"
        return str(base / Path(text).expanduser())

    def added(self, requirement: str, environment: Environment) -> Environment:
        if requirement.startswith(PREFIX):
            return _ARTIFACTS.extended(environment, requirement.removeprefix(PREFIX))
        return _CLASSPATH.extended(environment, requirement)

    def instead(self, requirement: str, environment: Environment) -> Environment:
        if not requirement.startswith(PREFIX):
            return _CLASSPATH.replaced(environment, [requirement, *_CLASSPATH.of(environment)])
        wanted = coordinate(requirement.removeprefix(PREFIX))
        if self.is_in(wanted.package, environment):
            environment = self.pinned(wanted.package, wanted.version, environment)
        # A local build of the same artifact would come first, and hide the release.
        others = [path for path in _CLASSPATH.of(environment) if not Path(path).name.startswith(wanted.artifact + "-")]
        environment = _CLASSPATH.replaced(environment, others)
        return _ARTIFACTS.replaced(environment, dict.fromkeys([*_ARTIFACTS.of(environment), str(wanted)]))

    def install(self, environment: Environment, context: Context) -> Installed:
        from crash_harness.sources.maven.classpath import local_jars

        jars = local_jars(_CLASSPATH.of(environment))
        wanted = _coordinates_in(environment)
        resolved = _resolved(wanted, context) if wanted else {}
        _require_one_version_each(wanted)
        jars += _jars_among(resolved)
        packages: dict[str, str] = {}
        for jar in jars:
            if jar.package:
                packages.setdefault(jar.package, jar.version)
        for name in resolved.values():  # An artifact of type pom has a version, though it has no jar.
            packages.setdefault(name.package, name.version)
        return InstalledJars(
            variables={"CLASSPATH": ":".join(jar.path for jar in jars)},
            archive_digests={jar.coordinate or os.path.relpath(jar.path, context.root): jar.sha256 for jar in jars},
            packages=packages,
            jars=tuple(jars),
            requested=tuple(wanted),
        )

    def name_in_results(self, package: str) -> str:
        return package.removeprefix(PREFIX)

    def ordered(self, package: str, versions: Sequence[str]) -> list[str]:
        name = package.removeprefix(PREFIX)
        try:
            if not is_package(name):
                raise ValueError(f"{package!r} is not maven:GROUP:ARTIFACT")
            distinct = {version_key(coordinate(f"{name}:{text}").version): text for text in versions}
        except ValueError as error:
            raise BadInput(f"--package takes a name, and each release is a version: {error}") from None
        return [distinct[key] for key in sorted(distinct)]

    def releases(self, package: str, first: str, last: str, context: Context) -> list[str]:
        from crash_harness.sources.maven.mvn import Mvn

        between = []
        for version in Mvn(context).versions(package.removeprefix(PREFIX), first):
            if version_key(first) < version_key(version) < version_key(last) and not is_prerelease(version):
                between.append(version)
        return self.ordered(package, [first, *between, last])

    def is_in(self, package: str, environment: Environment) -> bool:
        return any(each.package == package.removeprefix(PREFIX) for each in _coordinates_in(environment))

    def pinned(self, package: str, version: str, environment: Environment) -> Environment:
        """Also pins the artifacts of the same group and version, since an API and its native code must match."""
        pin = coordinate(f"{package.removeprefix(PREFIX)}:{version}")
        listed = _coordinates_in(environment)
        former = {each.version for each in listed if each.package == pin.package}
        moved = [] if former else [pin]
        for each in listed:
            moved.append(each._replace(version=version) if each.group == pin.group and each.version in former else each)
        return _ARTIFACTS.replaced(replace(environment, name=f"{PREFIX}{pin}"), map(str, moved))


def jars_of(setup: Setup) -> tuple[Jar, ...]:
    installed = setup.installed.get(Maven.name)
    return installed.jars if isinstance(installed, InstalledJars) else ()


def requested_in(setup: Setup) -> tuple[Coordinate, ...]:
    installed = setup.installed.get(Maven.name)
    return installed.requested if isinstance(installed, InstalledJars) else ()


def _coordinates_in(environment: Environment) -> list[Coordinate]:
    return [coordinate(text) for text in _ARTIFACTS.of(environment)]


def _require_one_version_each(wanted: Sequence[Coordinate]) -> None:
    """Raises Trouble if an artifact is named in two versions, of which Maven would quietly keep the last."""
    versions: dict[tuple[str, str], str] = {}
    for each in wanted:
        other = versions.setdefault((each.package, each.classifier), each.version)
        if other != each.version:
            advice = "one JVM can load only one, so give each version a column of its own"
            raise Trouble(f"the column names {each.package} as both {other} and {each.version}; {advice}")


def fetch(wanted: Sequence[Coordinate], setup: Setup, tell: Listener, for_every_platform: bool = False) -> list[Jar]:
    """Fetches artifacts that the harness itself needs in a column, with all that they depend on."""
    context = Context(
        setup.root,
        setup.python,
        "",
        tell,
        toolchains=setup.toolchains,
        variables=setup.helper_variables,
        users_variables=setup.users_variables,
    )
    return _jars_among(_resolved(wanted, context, for_every_platform))


def _resolved(
    wanted: Sequence[Coordinate], context: Context, for_every_platform: bool = False
) -> dict[Path, Coordinate]:
    from crash_harness.sources.maven.mvn import Mvn

    return Mvn(context, for_every_platform).resolve(wanted)


def _jars_among(files: dict[Path, Coordinate]) -> list[Jar]:
    jars = []
    for path, name in files.items():
        if path.suffix != ".pom":
            jars.append(Jar(str(path), sha256_of(path), name.package, name.version, str(name)))
    return jars
