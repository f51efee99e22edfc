"""The source of Python packages, which come from an index, a URL or this machine."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from crash_harness.model.errors import BadInput, LoginRefused, Trouble
from crash_harness.model.plan import Environment
from crash_harness.model.setup import Installed
from crash_harness.sources.local_packages import matches_of
from crash_harness.sources.pypi.companions import with_companions
from crash_harness.sources.pypi.environments import applicable
from crash_harness.sources.pypi.foreign_wheels import install_with_any_wheel
from crash_harness.sources.pypi.origins_hook import add_origins_hook
from crash_harness.sources.pypi.precedence import joined
from crash_harness.sources.pypi.uv import ONLY_WHEELS, NoSuchRelease, Uv
from crash_harness.sources.pypi.wanted import ARCHIVES, is_path, split_extras
from crash_harness.sources.source import Context, Source

_NAME = re.compile(r"[\w.-]+?(?=-\d|[^\w.-]|$)")
_PINNED_VERSION = re.compile(r"==(\d[\w.!+]*\w|\d)")


class PyPI(Source):
    """Installs a column's `packages` in a cached virtual environment, with uv."""

    name = "pypi"
    runtime = "python"
    file_suffixes = ARCHIVES
    needs_a_column = False

    def claims(self, package: str) -> bool:
        return True

    def requirement(self, text: str, base: Path) -> str:
        if re.match(r"[\w+]+://", text):
            return text
        if is_path(text):
            return str(base / Path(text).expanduser())
        if re.fullmatch(r"[^/]+@[\^~]?\d[^/]*", text):  # npm's name@version would parse as a URL.
            raise ValueError(text)
        Requirement(text)
        return text

    def added(self, requirement: str, environment: Environment) -> Environment:
        return replace(environment, packages=(*environment.packages, requirement))

    def instead(self, requirement: str, environment: Environment) -> Environment:
        name = _NAME.match(requirement.rpartition("/")[2])
        others = [text for text in environment.packages if not (name and _requires(text, name[0]))]
        return replace(environment, packages=(*others, requirement))

    def listed_in(self, environment: Environment) -> Sequence[str]:
        return environment.packages

    def install(self, environment: Environment, context: Context) -> Installed:
        own = joined(applicable(environment.packages, context.python_version), context)
        requirements = own.requirements
        context = replace(context, constraints=own.options + own.constraints)
        if environment.companions:
            companions = joined(applicable(environment.companions, context.python_version), context)
            # The column's constraints were chosen for today's release, so a proof keeps only its indexes.
            context = replace(context, constraints=context.constraints + companions.options)
            requirements = with_companions(requirements, companions.requirements, context)
        installed = install_with_any_wheel(requirements, context)
        if installed.python:
            add_origins_hook(installed.python)
        return installed

    def ordered(self, package: str, versions: Sequence[str]) -> list[str]:
        try:
            Requirement(f"{package}==1")
            distinct = {Version(text): text for text in versions}
        except ValueError as error:
            raise BadInput(f"--package takes a name, and each release is a version: {error}") from None
        return [distinct[version] for version in sorted(distinct)]

    def releases(self, package: str, first: str, last: str, context: Context) -> list[str]:
        found = _releases_newest_first(package, first, last, context, *ONLY_WHEELS)
        if not found:  # Source releases come second, since one may need a build just to be listed.
            found = _releases_newest_first(package, first, last, context)
        listed = self.ordered(package, [last, *found, first])
        return self.ordered(package, [*listed, *_yanked_among(package, listed, context)])

    def is_in(self, package: str, environment: Environment) -> bool:
        return any(_requires(text, package) for text in environment.packages)

    def pinned(self, package: str, version: str, environment: Environment) -> Environment:
        pin = f"{package}=={version}"
        others = [text for text in environment.packages if not _requires(text, package)]
        return replace(environment, name=pin, packages=(*others, pin))


def _requires(requirement: str, package: str) -> bool:
    """Returns whether a requirement names the package. A wheel's path does so by the start of its file name."""
    texts = [requirement]
    if requirement.startswith("/"):
        pattern, _ = split_extras(requirement)
        texts = [path.name for path in matches_of(pattern) or [Path(pattern)]]
    names = filter(None, map(_NAME.match, texts))
    return any(canonicalize_name(name[0]) == canonicalize_name(package) for name in names)


def _releases_newest_first(package: str, first: str, last: str, context: Context, *options: str) -> list[str]:
    """Lists releases by asking uv again and again for the newest that is left, so that uv's index settings apply."""
    uv = Uv(context.root, context.tell)
    found: list[str] = []
    newest = last
    while Version(newest) > Version(first):
        try:
            answer = uv.resolve(context.python, [f"{package}>={first},<{newest}"], "--no-deps", *options)[0]
        except NoSuchRelease as none:
            if none.is_package_unknown:
                raise Trouble(f"the package index has no package named {package}; check the name") from None
            break
        except LoginRefused:
            raise
        except Trouble as trouble:
            answer = str(trouble)  # uv names a release that it cannot read, which is a release all the same.
        version = _PINNED_VERSION.search(answer)
        if version is None or Version(version[1]) >= Version(newest):
            raise Trouble(f"cannot list the releases of {package}: {answer}")
        newest = version[1]
        found.append(newest)
    return found


def _yanked_among(package: str, listed: list[str], context: Context) -> list[str]:
    """Returns the yanked releases in the range. A crash often gets one yanked, and uv offers it only when pinned."""
    uv = Uv(context.root, context.tell)
    known = set(map(Version, listed))
    yanked = []
    while named := _passed_over(package, known, uv, context.python):
        known |= named
        for version in named:
            with suppress(NoSuchRelease):
                uv.resolve(context.python, [f"{package}=={version}"], "--no-deps", *ONLY_WHEELS)
                yanked.append(str(version))
    return yanked


def _passed_over(package: str, known: set[Version], uv: Uv, python: str) -> set[Version]:
    """Returns the releases that uv says it skipped when no other is left. Of several in a row, uv names the ends."""
    first, last = min(known), max(known)
    rest = f"{package}>={first},<={last}" + "".join(f",!={version}" for version in sorted(known))
    try:
        uv.resolve(python, [rest], "--no-deps", *ONLY_WHEELS)
    except NoSuchRelease as none:
        return {version for version in map(Version, none.passed_over) if first < version < last} - known
    return set()
