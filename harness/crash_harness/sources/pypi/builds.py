"""Makes the virtual environments that have a package that is built from its sources.

Nothing can tell which files a build reads, so each run makes such an environment anew. It does so in a place that no
other run is using, since a run that is under way must keep the build that it started with.
"""

import fcntl
import itertools
import os
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from crash_harness.model.events import BuildStarted, InstallFinished, InstallReused, InstallStarted
from crash_harness.model.setup import Installed
from crash_harness.sources.local_packages import LocalPackage, digest_of
from crash_harness.sources.pypi.build_variables import for_builds
from crash_harness.sources.pypi.builder import builder_for
from crash_harness.sources.pypi.source_digests import SourceFiles
from crash_harness.sources.pypi.uv import Uv
from crash_harness.sources.source import Context
from crash_harness.system.cache import place_of

_MANIFEST = "pyproject.toml"

_built: dict[tuple[str, str], Installed] = {}  # The key is the run's id and the build's identity.


def built_environment(remote: Sequence[str], local: Sequence[LocalPackage], context: Context) -> Installed:
    """Builds an environment, which this run's columns with the same Python, packages and build variables share."""
    wanted = [*remote, *(package.requirement for package in local)]
    names = (*remote, *(package.title(_MANIFEST) for package in local))
    flags = sorted(for_builds(context.build_variables).items())
    identity = ascii([os.path.realpath(context.python), str(context.root), sorted(wanted), flags, context.constraints])
    with builder_for(context) as builder:
        if installed := _built.get((context.run_id, identity)):
            context.tell(InstallReused(names, os.path.dirname(os.path.dirname(installed.python or ""))))
            return installed
        started = time.monotonic()
        directory = _free_place(identity)
        context.tell(BuildStarted(names) if directory.exists() else InstallStarted(names))
        sources = {package: SourceFiles(package) for package in local}
        shutil.rmtree(directory, ignore_errors=True)
        python = Uv(context.root, context.tell).make_environment(context.python, directory)
        builder.install(python, wanted)
        installed = _installed(python, sources, context)
        _built[context.run_id, identity] = installed
        context.tell(InstallFinished(names, time.monotonic() - started))
        return installed


def _installed(python: str, sources: dict[LocalPackage, SourceFiles], context: Context) -> Installed:
    digests, directories = {}, {}
    for package, source_files in sources.items():
        files = source_files.after_build()
        digests[package.path.name] = digest_of(files)
        if package.path.is_dir():
            directories[package.path.name] = package.as_directory(_MANIFEST, files, context.scenario_directories)
    return Installed(python, digests=digests, directories=directories)


def _free_place(identity: str) -> Path:
    """Claims a directory until this process ends. The next run then reuses it, so that builds do not pile up."""
    places = (place_of("environments", ["built", identity, number]) for number in itertools.count())
    return next(filter(_claim, places))


def _claim(place: Path) -> bool:
    lock = os.open(f"{place}.lock", os.O_WRONLY | os.O_CREAT, 0o666)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        return False
    return True  # The descriptor stays open, and holds the lock.
