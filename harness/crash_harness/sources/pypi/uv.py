"""Runs uv from the project's directory, so that the project's own settings for uv apply."""

import os
import re
import subprocess
import sysconfig
import tempfile
import time
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from crash_harness.model.decoding import to_text
from crash_harness.model.errors import LoginRefused, Trouble
from crash_harness.model.events import HelperStarted, Listener
from crash_harness.model.text import without_credentials
from crash_harness.sources.build_output import why_it_failed
from crash_harness.sources.pypi.wanted import split_extras
from crash_harness.system.cache import place_of
from crash_harness.system.host import run_helper

ONLY_WHEELS = ("--only-binary", ":all:")
_TIMEOUT = 3600
_REFUSAL = re.compile(r"401 Unauthorized|403 Forbidden|Missing credentials")
_FAILED_BUILD = re.compile(r"Failed to (download and )?build")
_GENERAL_HINT = re.compile(r"hint: (This|Build failures) usually indicates? a problem with [^.]*\.?")
_PASSED_OVER = re.compile(r"(\S+) (?:(?:was|were) yanked|ha(?:s|ve) no usable wheels)")
_UNKNOWN_PACKAGE = re.compile(r"was not found in the (package registry|provided package locations)")
_VERSION = re.compile(r"[<>=]=(\d[\w.!+]*)")
_WHEEL = re.compile(r"[^\W_]([\w.]*[^\W_])?-.*\.whl", re.ASCII)
_LOCAL_LINKS = re.compile(r"--find-links file://(localhost)?(?P<path>/.*)")
# These variables change which files a requirement leads to.
_SOURCE_VARIABLE = re.compile(
    r"UV_(\w*INDEX(_URL|_STRATEGY)?|FIND_LINKS|NO_CONFIG|EXCLUDE_NEWER|\w*CONSTRAINT|OVERRIDE)"
)

# On Python 3.11, sysconfig is empty for one thread while another fills it. Columns are set up side by side, and each
# reads it to find uv and to describe its Python, so it is filled here first.
sysconfig.get_config_vars()


class NoSuchRelease(Trouble):
    """The index answered, and has nothing that meets the requirement."""

    def __init__(self, message: str, reasons: str) -> None:
        super().__init__(message)
        self.passed_over = _VERSION.findall(" ".join(_PASSED_OVER.findall(reasons)))
        self.is_package_unknown = bool(_UNKNOWN_PACKAGE.search(reasons))


class BuildFailed(Trouble):
    """uv could not build a package from its sources, or could not learn its metadata from them."""


class Uv:
    """The `uv` command, by default with the user's cache and variables. A failure raises Trouble in uv's words."""

    def __init__(
        self,
        root: Path,
        tell: Listener,
        constraints: Sequence[str] = (),
        cache: Path | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self.root = root
        self._tell = tell
        self._constraints = constraints
        self._cache = cache
        self._variables = variables

    def run(self, *arguments: str) -> str:
        return self._completed(arguments).stdout

    def make_environment(self, base_python: str, directory: Path) -> str:
        """Makes an empty virtual environment, and returns the path of its Python."""
        self.run("venv", "--no-project", "--python", base_python, str(directory))
        return str(directory / "bin/python")

    def install(self, python: str, *arguments: str) -> None:
        # uv would reuse its copy of a folder's wheel that was rebuilt under the same version. Unlike --refresh-package,
        # this option also works offline.
        wheels = [file.name for file in _linked_files(self.root, self._constraints) if _WHEEL.fullmatch(file.name)]
        read_again = sorted({f"--reinstall-package={name.partition('-')[0]}" for name in wheels})
        self._pip("install", ("--python", python, *read_again, *arguments))

    def planned_install(self, python: str, requirements: Sequence[str]) -> str:
        """Returns uv's account of what it would install in an empty environment."""
        with tempfile.TemporaryDirectory(prefix="crash-harness-") as empty:
            options = ("--dry-run", "--python", python, "--target", empty)
            return self._pip("install", (*options, "--", *requirements)).stderr

    def _pip(self, command: str, arguments: Sequence[str], text: str = "") -> subprocess.CompletedProcess[str]:
        with _options_for(self._constraints) as options:
            return self._completed(("pip", command, *options, *arguments), text)

    def _completed(self, arguments: Sequence[str], text: str = "") -> subprocess.CompletedProcess[str]:
        self._tell(HelperStarted(("uv", *arguments)))
        cache = ["--cache-dir", str(self._cache)] if self._cache else _cache_options(self.root)
        command = [_program(), "--color", "never", "--no-progress", *cache, *arguments]
        # uv would wrap its errors to $COLUMNS, which cuts a compiler's line, and a secret that is still to be hidden.
        variables = {**(os.environ if self._variables is None else self._variables), "UV_NO_WRAP": "1"}
        result = run_helper(command, variables, timeout=_TIMEOUT, text=text, directory=self.root)
        if result.returncode == 0:
            return result
        said = " ".join(re.sub(r"[^\x00-\x7f]", "", without_credentials(result.stderr)).split())
        reason = why_it_failed(result.stderr, _GENERAL_HINT.sub("", said), 700) or f"exit code {result.returncode}"
        if refusal := _REFUSAL.search(said):  # uv treats an index that refuses the login as an empty one.
            raise LoginRefused(f"the package index refused the login ({refusal[0]}); check its credentials: {reason}")
        message = f"uv {' '.join(arguments[:2])} failed: {reason}"
        if "No solution found" in said:
            raise NoSuchRelease(message, said)
        if _FAILED_BUILD.search(said):
            raise BuildFailed(message)
        raise Trouble(message)

    def resolve(self, python: str, requirements: Sequence[str], *options: str) -> list[str]:
        options += ("--quiet", "--no-header", "--no-annotate", "--python", python)
        return self._pip("compile", ("-", *options), "\n".join(map(_as_line, requirements))).stdout.splitlines()


@contextmanager
def _options_for(constraints: Sequence[str]) -> Iterator[list[str]]:
    """Yields the options that give uv these lines of a constraints file."""
    if not constraints:
        yield []
        return
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="crash-harness-", suffix=".txt") as file:
        file.write("\n".join(line for line in constraints if line != "--pre"))
        file.flush()
        files = [file.name, *os.environ.get("UV_CONSTRAINT", "").split()]  # The option switches that variable off.
        prereleases = ["--prerelease=allow"] if "--pre" in constraints else []  # uv ignores --pre in a file.
        yield [*(f"--constraint={name}" for name in files), *prereleases]


def _as_line(requirement: str) -> str:
    """Turns a path into a URL, since a path may hold characters that mean something else in a requirements file."""
    if not requirement.startswith("/"):
        return requirement
    path, extras = split_extras(requirement)
    return Path(path).as_uri() + extras


def _program() -> str:
    import uv as locator

    return locator.find_uv_bin()


def _cache_options(root: Path) -> list[str]:
    """Gives a user with no uv cache a new one each month, because uv keeps every download for ever."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "uv")
    is_set = any(name in os.environ for name in ("UV_CACHE_DIR", "UV_LINK_MODE"))
    is_set |= any(settings.keys() & {"cache-dir", "link-mode"} for _, settings in _settings(root))
    if is_set or usual.exists():
        return []
    return ["--cache-dir", str(place_of("downloads", [time.strftime("%Y-%m")]))]


def sources(root: Path, constraints: Sequence[str]) -> list[str]:
    """Returns the settings that decide where uv gets packages from, as part of an environment's cache key."""
    facts = [f"{name}={value}" for name, value in sorted(os.environ.items()) if _SOURCE_VARIABLE.fullmatch(name)]
    facts += constraints
    facts += [repr(settings) for _, settings in _settings(root)]
    # A wheel in a local folder is often rebuilt under the same version.
    for wheel in _linked_files(root, constraints):
        with suppress(OSError):
            facts.append(f"{wheel} {wheel.stat().st_size} {wheel.stat().st_mtime_ns}")
    return facts


def _linked_files(root: Path, constraints: Sequence[str]) -> Iterator[Path]:
    """Yields the files in each local folder that a `find-links` setting names."""
    folders = [root / link for link in re.split(r"[,\s]", os.environ.get("UV_FIND_LINKS", "")) if link]
    folders += [Path(unquote(links["path"])) for links in map(_LOCAL_LINKS.fullmatch, constraints) if links]
    for file, settings in _settings(root):
        for table in (settings, settings.get("pip", {})):
            folders += [file.parent / str(link) for link in table.get("find-links", ())]
    for folder in folders:
        with suppress(OSError):
            yield from sorted(folder.iterdir())


def _settings(root: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yields each file that uv may read, with its settings. A file too many costs only an extra install."""
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    files = [folder / name for folder in (root, *root.parents) for name in ("uv.toml", "pyproject.toml")]
    files += [user / "uv/uv.toml", Path("/etc/uv/uv.toml"), Path("/etc/xdg/uv/uv.toml")]
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        files.append(root / chosen)
    for file in files:
        try:
            settings = tomllib.loads(to_text(file.read_bytes()))
        except (OSError, ValueError):
            continue  # uv itself says what is wrong with a file.
        if file.name == "pyproject.toml":
            settings = settings.get("tool", {}).get("uv", {})
        if settings:
            yield file, settings
