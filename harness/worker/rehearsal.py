"""Takes a server through the code that its children will run, with steps that touch only the C library.

Python rewrites a function and fills caches during its first calls. Each child would do that anew, on copied pages.
"""

from __future__ import annotations

import os

from .actions import Call, Instruction, Load
from .journal import Journal
from .native import load_declarations
from .operands import Constant, Unquoted
from .protocol import Declarations, Job
from .scenario import Child
from .strays import StrayErrors
from .workdir import Workdir

_ROUNDS = 12  # Python 3.11 begins to specialise a function at its eighth call
_SPARE_VARIABLE = "CRASH_HARNESS_REHEARSAL"


def rehearse(workdir: Workdir, job: Job) -> None:
    """It has a journal and names of its own, and leaves the server's directory and variables as they are."""
    if job.cold_command or job.checking or not job.starts_with_c:
        return
    load_declarations(job)  # if that fails, the server breaks down and says why
    assert job.declarations
    load = Load("recorder", Constant(workdir.recorder), False)  # which is loaded already
    call = Call("abs", "recorder", [Constant(-1)], ["int"])
    practice = job.changed(
        steps=[Instruction(load), Instruction(call, returns=Unquoted(1, "1"))],
        declarations=Declarations(job.declarations.module, {"abs": "int(*)(int)"}, {}, {}),
        own_tmpdir=False,
    )
    directory = workdir.directory + "/rehearsal"
    os.mkdir(directory)
    open(directory + "/output", "wb").close()
    journal = Journal(directory)
    os.putenv(_SPARE_VARIABLE, "")  # the loader finds setenv at its first call, and each child sets TMPDIR
    os.unsetenv(_SPARE_VARIABLE)
    for _ in range(_ROUNDS):
        child = Child(directory, journal, StrayErrors(), practice)
        child.enter(os.curdir)
        child.run_to_the_end()
