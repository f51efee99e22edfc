"""Finds the native code in a wheel, a jar or a shared library, without loading any of it."""

import re
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name

from crash_harness.diagnose.objects import open_object
from crash_harness.diagnose.objects.elf import Elf
from crash_harness.model.setup import Setup
from crash_harness.runtimes import RUNTIMES
from crash_harness.runtimes.runtime import ArchiveLoader
from crash_harness.sources import source_of
from crash_harness.sources.pypi.distributions import distribution_in, site_of
from crash_harness.system.host import ARCH, OS

_LIBRARY = re.compile(r".*\.(so(\.\d[\d.]*)?|dylib|jnilib)")
_MODULE = re.compile(r"(?P<stem>\w+)(?P<tag>\.abi3|\.cpython-(?P<version>\d+)[\w-]*)?\.so")
_OTHER_SYSTEM = re.compile(r"(?i)android|musl|alpine|bsd|dragonfly|sunos|solaris|aix")
_VENDORED = re.compile(r"[^/]*\.libs/|.*\.dylibs/")  # auditwheel and delocate put other projects' libraries here.


class ArtifactKind(Enum):
    """The kind of thing that the user asked to probe."""

    PACKAGE = "package"
    ARCHIVE = "archive"  # This is a zip file from which a runtime loads libraries, such as a jar.
    LIBRARY = "library"


@dataclass(frozen=True)
class NativeFile:
    """A library or an extension module. `path` is relative to site-packages or to the archive, or else absolute."""

    path: str
    needs: tuple[str, ...] = ()  # These are the libraries that the file is linked to.
    versions: tuple[str, ...] = ()  # The file needs these symbol versions, such as GLIBC_2.28.
    module: str | None = None  # Python imports the file under this name.

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name


@dataclass(frozen=True)
class Artifact:
    """The thing being probed. `packages` are the top-level Python packages through which its users import it."""

    kind: ArtifactKind
    name: str
    files: tuple[NativeFile, ...]
    packages: tuple[str, ...] = ()
    archive_loader: ArchiveLoader | None = None  # Only an archive has a loader.

    @property
    def modules(self) -> list[str]:
        return [file.module for file in self.files if file.module]

    @property
    def libraries(self) -> list[NativeFile]:
        return [file for file in self.files if not file.module and not _VENDORED.match(file.path)]

    @property
    def roots(self) -> list[NativeFile]:
        """The libraries that no other file of the artifact is linked to."""
        needed = {_stem(name) for file in self.files for name in file.needs if _stem(name) != _stem(file.name)}
        return _once_each([file for file in self.libraries if _stem(file.name) not in needed])

    @property
    def outermost(self) -> list[NativeFile]:
        """The roots, and the libraries that a module is linked to."""
        needed = {PurePosixPath(name).name for file in self.files if file.module for name in file.needs}
        return _once_each([*self.roots, *(file for file in self.libraries if file.name in needed)])

    @property
    def expected_from_outside(self) -> list[str]:
        own = {_stem(file.name) for file in self.files}
        return sorted({name for file in self.files for name in file.needs if _stem(name) not in own})

    def with_dependencies(self, wanted: Sequence[NativeFile]) -> list[NativeFile]:
        """Returns the wanted files in loading order, each after the files in its directory that it is linked to."""
        ordered: list[NativeFile] = []
        seen = set()

        def add(file: NativeFile) -> None:
            if file not in seen:
                seen.add(file)
                for other in self.files:
                    is_beside = PurePosixPath(other.path).parent == PurePosixPath(file.path).parent
                    if is_beside and _stem(other.name) in map(_stem, file.needs):
                        add(other)
                ordered.append(file)

        for file in wanted:
            add(file)
        return ordered


def kind_of(requirement: str) -> ArtifactKind:
    if _archive_loader(requirement):
        return ArtifactKind.ARCHIVE
    is_library = requirement.startswith("/") and _LIBRARY.fullmatch(requirement)
    return ArtifactKind.LIBRARY if is_library else ArtifactKind.PACKAGE


def artifact_in(setup: Setup, requirement: str) -> Artifact:
    """Describes the artifact that the requirement names, which must already be installed in `setup`."""
    kind = kind_of(requirement)
    if loader := _archive_loader(requirement):
        name, archives = loader.archives_of(requirement, setup)
        files = tuple(file for archive in archives for file in _in_archive(archive))
        return Artifact(kind, name, files, archive_loader=loader)
    if kind is ArtifactKind.LIBRARY:
        file = _read(Path(requirement), requirement) or NativeFile(requirement)
        return Artifact(kind, Path(requirement).name, (file,))
    return _package(setup, requirement)


def _archive_loader(requirement: str) -> ArchiveLoader | None:
    return RUNTIMES[source_of(requirement).runtime].archive_loader()


def _stem(name: str) -> str:
    """Returns a library's name without its version, since a link may name a shorter version than the file does."""
    return re.sub(r"(\.\d+)*\.(so|dylib)[\d.]*$", "", PurePosixPath(name).name)


def _once_each(files: Sequence[NativeFile]) -> list[NativeFile]:
    """Keeps the first copy of each library. A wheel cannot hold links, so it may have a copy under each name."""
    return list({(PurePosixPath(file.path).parent, _stem(file.name)): file for file in reversed(files)}.values())[::-1]


def _read(file: Path, path: str, module: str | None = None) -> NativeFile | None:
    """Describes a native file, or returns None if the file is not for this system and CPU."""
    binary = open_object(str(file), ARCH)
    if binary is None or binary.arch != ARCH or isinstance(binary, Elf) != (OS == "linux"):
        return None
    return NativeFile(path, tuple(binary.dependencies()[0]), tuple(binary.needed_versions()), module)


def _in_archive(path: str) -> Iterator[NativeFile]:
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory(prefix="crash-harness-") as directory:
        for entry in archive.namelist():
            if _LIBRARY.fullmatch(entry) and not _OTHER_SYSTEM.search(entry):
                file = Path(archive.extract(entry, directory))
                native = _read(file, entry)
                file.unlink()
                if native and not any(re.match(r"libc\.(?!so\.6$)", name) for name in native.needs):
                    yield native


def _package(setup: Setup, requirement: str) -> Artifact:
    site = site_of(setup)
    distribution = distribution_in(site, requirement)
    python = "".join((setup.column.interpreter or "").split(".")[:2])
    paths = sorted(str(path) for path in distribution.files or () if not str(path).startswith(".."))
    files = []
    for_other_pythons = set()
    for path in filter(_LIBRARY.fullmatch, paths):
        named = _MODULE.fullmatch(PurePosixPath(path).name)
        module = _module_at(site, path, named) if named else None
        if named and named["version"] not in (None, python):
            for_other_pythons.add(module)
            continue
        # A module whose file cannot be read is still listed, so that its import is tried.
        if native := _read(site / path, path, module) or (module and NativeFile(path, module=module)):
            files.append(native)
    # A module that is there only for another Python gets a row, which shows that it cannot be imported.
    for module in sorted(filter(None, for_other_pythons - {file.module for file in files})):
        files.append(NativeFile(module.replace(".", "/"), module=module))
    name = canonicalize_name(distribution.name)
    return Artifact(ArtifactKind.PACKAGE, name, tuple(files), _top_packages(name, paths, files))


def _top_packages(name: str, paths: Sequence[str], files: Sequence[NativeFile]) -> tuple[str, ...]:
    """Returns the top-level packages that hold native code or have the wheel's name, and not strays such as tests."""
    tops = {path.partition("/")[0].removesuffix(".py") for path in paths if path.endswith(".py")}
    importable = sorted(top for top in tops if top.isidentifier() and top not in ("test", "tests"))
    holders = {file.path.partition("/")[0] for file in files}
    own = [top for top in importable if top in holders or canonicalize_name(top) == name]
    return tuple(own if own or files else importable)


def _module_at(site: Path, path: str, named: re.Match[str]) -> str | None:
    parts = [*PurePosixPath(path).parent.parts, named["stem"]]
    if parts[-1] == "__init__":
        parts.pop()
    if not parts or not all(part.isidentifier() for part in parts):
        return None
    binary = open_object(str(site / path), ARCH)
    # A file that is named as a module is meant as one, even if its entry point is misspelt.
    own_name = "" if named["tag"] else f"{parts[-1]}\0"
    entries = [f"{prefix}_{own_name}" for prefix in ("PyInit", "PyModExport")]
    is_module = any(map(binary.mentions, entries)) if binary else bool(named["tag"])
    return ".".join(parts) if is_module else None
