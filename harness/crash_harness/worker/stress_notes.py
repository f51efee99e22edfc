"""The file in which a run's processes confirm that its stress was on.

Whatever applies the stress to one runtime's steps appends that runtime's name as a line, once it has seen the stress
take effect. A driver or a native library finds the file's path in the variable.
"""

from __future__ import annotations

import os

FILE = "notes/stressed"
VARIABLE = "CRASH_HARNESS_STRESSED"
IN_ONE_THREAD = "ran in one thread"  # An excuse has these words if `stress: threads` could not share some code.


def confirm(runtime: str) -> None:
    with open(os.environ[VARIABLE], "a") as file:
        file.write(runtime + "\n")
