"""Runs Maven or Gradle on a project, through the project's wrapper if that works."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from crash_harness.documents.document import shown
from crash_harness.model.errors import Trouble
from crash_harness.model.events import HelperStarted, Listener
from crash_harness.sources.build_output import why_it_failed, without_colour
from crash_harness.system.host import run_helper

_TIMEOUT = 4 * 3600  # The build may compile a large native library.
_LONGEST_COMPLAINT = 1500
# This matches Maven's progress, but not a line such as `[INFO] [exec] ...`, which a program of the build printed.
_PROGRESS = re.compile(r"^\[(INFO|WARNING)\](?! +\[\w+\])( Dependencies classpath:\n)?.*", re.MULTILINE)
_LEVEL = re.compile(r"\[(ERROR|WARNING|INFO)\]")
_GENERAL_ADVICE = re.compile(r"-> \[Help|^\* Try:", re.MULTILINE)


class BuildTool(NamedTuple):
    """A build tool's name, its command, and the name of the wrapper script that a project may have for it."""

    title: str
    command: str
    wrapper: str

    def run(self, file: Path, arguments: Sequence[str], variables: Mapping[str, str], tell: Listener) -> None:
        """Runs the tool in the build file's directory. Raises Trouble, with the tool's own words, if it fails."""

        def complaint_of(*command: str) -> str | None:
            tell(HelperStarted(command))
            result = run_helper(command, variables, timeout=_TIMEOUT, directory=file.parent)
            if result.returncode == 0:
                return None
            return _essence(result.stdout + result.stderr) or f"it exited with {result.returncode}"

        wrapper = self._wrapper_of(file)
        program = shutil.which(self.command, path=variables.get("PATH"))
        if wrapper:
            complaint = complaint_of(*wrapper, *arguments)
            # Only a failure makes it worth a second JVM to tell a broken wrapper from a broken build.
            if complaint and program and complaint_of(*wrapper, "--version"):
                complaint = complaint_of(program, *arguments)
        elif program:
            complaint = complaint_of(program, *arguments)
        else:
            lack = f"{self.command} is not on PATH, and {shown(file)} has no {self.wrapper}"
            raise Trouble(f"{lack}; install {self.title}")
        if complaint:
            raise Trouble(f"{self.title} could not build {shown(file)}: {complaint}")

    def _wrapper_of(self, file: Path) -> list[str]:
        """Returns the wrapper's command. A wrapper from a zip archive has lost its permission to be executed."""
        script = file.with_name(self.wrapper)
        if not script.is_file():
            return []
        return [str(script)] if os.access(script, os.X_OK) else ["/bin/sh", str(script)]


def _essence(printed: str) -> str:
    """Returns why a build failed, without its progress and the advice that follows every failure."""
    report = _GENERAL_ADVICE.split(without_colour(printed))[0]
    return why_it_failed(printed, _LEVEL.sub("", _PROGRESS.sub("", report)), _LONGEST_COMPLAINT)
