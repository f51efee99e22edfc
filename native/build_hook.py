"""Builds the crash recorder into the wheel, and adds the scenarios that `init --tensorflow` copies."""

import os
import platform
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

RECORDER = "harness/execute/libcrash_recorder.so"


class RecorderHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        compiler = shlex.split(os.environ.get("CC", "cc"))
        flags = ["-std=gnu11", "-O2", "-Wall", "-Wextra", "-fPIC", "-shared", "-fvisibility=hidden"]
        if sys.platform == "darwin":
            # Both slices: dyld stops a program when an inserted library lacks its architecture.
            link = ["-arch", "x86_64", "-arch", "arm64", "-mmacosx-version-min=11.0"]
            tag = "macosx_11_0_universal2"
        else:
            # -z now: lazy binding would enter the loader from inside the signal handler.
            link = ["-pthread", "-ldl", "-Wl,-z,now"]
            tag = f"linux_{platform.machine()}"
        sources = sorted(map(str, root.glob("native/recorder/*.c")))
        subprocess.run([*compiler, *flags, *sources, "-o", str(root / RECORDER), *link], check=True)

        build_data.update(pure_python=False, tag=f"py3-none-{tag}")
        if version != "editable":
            build_data["artifacts"].append(RECORDER)
            for name in ("scenarios", "crash-harness.yaml"):
                build_data["force_include"][str(root / name)] = f"harness/cli/starters/tensorflow/{name}"
