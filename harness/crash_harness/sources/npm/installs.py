"""Builds directories of Node packages with npm, and caches each by what is in it."""

import atexit
import json
import os
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from crash_harness.model.errors import Trouble
from crash_harness.model.events import InstallAwaited, InstallFinished, InstallReused, InstallStarted
from crash_harness.sources.local_packages import LocalPackage, local_package
from crash_harness.sources.npm import PREFIX, InstalledModules, is_pinned, name_in, with_preload
from crash_harness.sources.npm.building import INSTALL, build
from crash_harness.sources.npm.command import ask_npm, build_variables, empty_project, run_npm
from crash_harness.sources.npm.tree import packages_in, read_manifest
from crash_harness.sources.source import Context
from crash_harness.system import host
from crash_harness.system.cache import cached, is_cached, locked, place_of

# These variables of the user's decide where npm gets packages from, and how it builds them.
_SETTINGS = re.compile(r"(?i:npm_config_\w+)|CC|CXX|(C|CXX|CPP|LD|RUST)FLAGS|GYP_DEFINES|PKG_CONFIG_PATH")
_MANIFEST = "package.json"

_builders: dict[Path, str] = {}  # This maps each directory that this process has built to the id of the run that did.


def install(specs: Sequence[str], context: Context) -> InstalledModules:
    local = list(filter(None, map(local_package, specs)))
    remote = [spec for spec in specs if not spec.startswith("/")]
    wanted = [*remote, *(str(package.path) for package in local)]
    node = context.toolchains["node"]
    identity = [node.program, node.version, *remote]
    identity += [fact for package in local for fact in (os.path.realpath(package.path), package.digest)]
    identity += [*_settings(context), _newest(remote, context)]
    if is_cached("npm", identity) and _may_be_stale(place_of("npm", identity), context):
        # Another run may be using the cached directory, so this run builds one of its own.
        identity.append(context.run_id)
        atexit.register(_remove, place_of("npm", identity))
    names = (*(PREFIX + name for name in remote), *(_title_of(package) for package in local))
    modules = _built(wanted, identity, names, context).resolve() / "node_modules"
    variables = {"NODE_OPTIONS": context.variables.get("NODE_OPTIONS", ""), "CRASH_HARNESS_MODULES": str(modules)}
    versions = _versions_in(modules)
    return InstalledModules(
        variables=with_preload(variables),
        digests={package.path.name: package.digest for package in local},
        directories={
            package.path.name: package.as_directory(_MANIFEST, package.files, context.scenario_directories)
            for package in local
            if package.path.is_dir()
        },
        packages=versions,
        specs=tuple(_as_installed(spec, versions) for spec in wanted),
        directory=str(modules),
    )


def published_versions(name: str, context: Context) -> list[str]:
    answer = json.loads(ask_npm(context, "view", "--json", "--", name, "versions"))
    return [answer] if isinstance(answer, str) else list(answer)


def _title_of(package: LocalPackage) -> str:
    return package.title(_MANIFEST) if package.path.is_dir() else PREFIX + package.path.name


def _built(specs: Sequence[str], identity: Sequence[str], names: tuple[str, ...], context: Context) -> Path:
    def on_wait() -> None:
        context.tell(InstallAwaited())

    with cached("npm", identity, on_wait) as (directory, ready):
        if ready:
            context.tell(InstallReused(names, str(directory)))
            return directory
        started = time.monotonic()
        context.tell(InstallStarted(names))
        directory.mkdir()
        # A `prepare` script builds in the user's own directory, where two columns would mix their files.
        has_directory = any(os.path.isdir(spec) for spec in specs if spec.startswith("/"))
        with locked(host.cache_directory("npm") / "directories", on_wait) if has_directory else nullcontext():
            build(specs, directory, context)
        _require_redirection(directory, context)
        _builders[directory] = context.run_id
        context.tell(InstallFinished(names, time.monotonic() - started))
    return directory


def _may_be_stale(directory: Path, context: Context) -> bool:
    """Returns whether an earlier run's build may have read a file of the user's that the cache's key does not cover."""
    if _builders.get(directory) == context.run_id:
        return False
    # A variable can lead a published package's build to the project's files, as `CFLAGS: -I${here}/include` does.
    names_the_project = any(str(context.root) in value for value in build_variables(context).values())
    for package in packages_in(directory):
        if package.has_scripts and (package.is_local or names_the_project):
            return True
        if package.is_local and not package.is_own:  # One of the column's packages has a `file:` dependency.
            return True
    return False


def _remove(directory: Path) -> None:
    (directory / ".complete").unlink(missing_ok=True)
    shutil.rmtree(directory, ignore_errors=True)
    Path(f"{directory}.lock").unlink(missing_ok=True)


def _require_redirection(directory: Path, context: Context) -> None:
    """Raises Trouble if first.cjs cannot start in this Node, which in a run would look like the package's failure."""
    node = context.toolchains["node"]
    variables = {"NODE_OPTIONS": "", "CRASH_HARNESS_MODULES": str(directory / "node_modules")}
    result = host.run_helper([node.program, "-e", ""], with_preload(context.variables | variables))
    if result.returncode:
        error = re.search(r"^\w*Error.*", result.stderr, re.MULTILINE)
        problem = f"Node {node.version} would import the packages beside a script, and not the column's"
        raise Trouble(f"{problem}; use Node 22.15 or later ({error[0] if error else 'it printed no error'})")


def _as_installed(spec: str, versions: dict[str, str]) -> str:
    name = name_in(spec)
    return f"{name}@{versions[PREFIX + name]}" if name and PREFIX + name in versions else spec


def _newest(specs: list[str], context: Context) -> str:
    """Returns a fresh lockfile unless every package is pinned, so that a nightly run sees new releases."""
    if all(map(is_pinned, specs)):
        return ""
    with empty_project(context) as directory:
        run_npm(directory, context, *INSTALL, "--package-lock-only", "--package-lock", "--", *specs)
        return (directory / "package-lock.json").read_text("utf-8")


def _settings(context: Context) -> list[str]:
    """Returns the settings that decide where npm gets packages from and how it builds them, as part of a cache key."""
    variables = {name: value for name, value in context.variables.items() if _SETTINGS.fullmatch(name)}
    facts = [f"{name}={value}" for name, value in (variables | build_variables(context)).items()]
    for file in (context.root / ".npmrc", Path.home() / ".npmrc"):
        with suppress(OSError):
            facts.append(repr(file.read_bytes()))
    facts.append(f"npm {ask_npm(context, '--version').strip()}")
    return sorted(facts)


def _versions_in(modules: Path) -> dict[str, str]:
    versions = {}
    for file in sorted([*modules.glob("*/package.json"), *modules.glob("@*/*/package.json")]):
        with suppress(KeyError):
            versions[f"{PREFIX}{file.parent.relative_to(modules)}"] = str(read_manifest(file)["version"])
    return versions
