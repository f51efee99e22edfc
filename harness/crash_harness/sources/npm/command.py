"""Runs npm in a project of the harness's own, which has the settings of the user's project."""

import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from crash_harness.model.errors import LoginRefused, Missing, Trouble
from crash_harness.model.events import HelperStarted
from crash_harness.sources.build_output import why_it_failed
from crash_harness.sources.source import Context
from crash_harness.system import host

NO_BUILD = "there is no build for this platform"
_TIMEOUT = 3600
_ERROR_CODE = re.compile(r"^npm (?:error|ERR!) code (\S+)$", re.MULTILINE)
_NOT_DOWNLOADED = re.compile(r"E\d{3}|ETARGET|ENOTFOUND|EAI_\w+|ECONN\w+|ETIMEDOUT|E\w+UNREACH")
_PROGRESS = ("npm warn", "npm WARN", "npm info", "npm http")
# node-gyp ends every failure with its own stack and a description of the machine.
_GYP_BOILERPLATE = re.compile(r"gyp (info|ERR! (stack +at|System|command|cwd|node -v|node-gyp -v|\$npm_\w+|not ok))\b")
# These variables are meant for the runs. In npm, a compiler or node-gyp's Python they would only break the build.
_ONLY_FOR_RUNS = re.compile(
    r"LD_(PRELOAD|AUDIT|LIBRARY_PATH|DEBUG\w*|BIND_NOW)|DYLD_\w+|GLIBC_TUNABLES|MALLOC_\w+|Malloc\w+|\w+SAN_OPTIONS"
    r"|NODE_(OPTIONS|DEBUG\w*|V8_COVERAGE)|PYTHON[A-Z]\w+|_?JAVA_(TOOL_)?OPTIONS|QEMU_\w+"
)


def build_variables(context: Context) -> dict[str, str]:
    """Returns the part of the column's `env` that reaches the build of its packages."""
    return {name: value for name, value in context.build_variables.items() if not _ONLY_FOR_RUNS.fullmatch(name)}


def write_project(directory: Path, context: Context, fields: Mapping[str, object]) -> None:
    (directory / "package.json").write_text(json.dumps({"name": "column", "private": True, **fields}))
    if (context.root / ".npmrc").is_file():
        (directory / ".npmrc").symlink_to(context.root / ".npmrc")


@contextmanager
def empty_project(context: Context) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="crash-harness-") as directory:
        write_project(Path(directory), context, {})
        yield Path(directory)


def run_npm(directory: Path, context: Context, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Runs npm. Raises Missing if npm is absent or a package is for another platform, and else Trouble if npm fails."""
    program = shutil.which("npm", path=context.variables.get("PATH"))
    if program is None:
        raise Missing(f"npm is not on PATH; install it with `{host.install_command('npm', 'node')}`")
    variables = context.variables | build_variables(context)
    # These two already hold the column's values, with its Node and its JDK put first.
    variables |= {name: context.variables[name] for name in ("PATH", "JAVA_HOME") if name in context.variables}
    context.tell(HelperStarted(("npm", *arguments)))
    command = [program, "--no-update-notifier", *arguments]
    result = host.run_helper(command, variables, timeout=_TIMEOUT, directory=directory)
    if result.returncode:
        raise _failure(arguments[0], result.stderr)
    return result


def ask_npm(context: Context, *arguments: str) -> str:
    """Runs an npm command that needs no packages, and returns what it printed."""
    with empty_project(context) as directory:
        return run_npm(directory, context, *arguments).stdout


def _failure(verb: str, printed: str) -> Trouble:
    lines = [line for line in printed.splitlines() if not line.startswith(_PROGRESS)]
    lines = [line for line in lines if not _GYP_BOILERPLATE.search(line)]
    said = " ".join(lines).partition("A complete log")[0].replace("npm error", "").replace("npm ERR!", "")
    reason = why_it_failed(printed, said, 600)
    code = match[1] if (match := _ERROR_CODE.search(printed)) else ""
    if code == "EBADPLATFORM":
        return Missing(f"{NO_BUILD}: {reason}")
    if code == "E401":
        return LoginRefused(f"the npm registry refused the login (401); check .npmrc: {reason}")
    if _NOT_DOWNLOADED.fullmatch(code):
        return Trouble(f"npm {verb} failed; check the names, the network and .npmrc: {reason}")
    return Trouble(f"npm {verb} failed: {reason}")
