"""The records in which the programs in agent/ describe a package."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class WrittenParameter:
    """A parameter as a signature, a stub or a docstring states it."""

    name: str
    kind: str = "positional_or_keyword"  # This is the name of one of inspect.Parameter's kinds, in lower case.
    annotation: str = ""
    default: str = ""  # This is the default's code. It is `...` if that is not known, and empty if there is none.


@dataclass(frozen=True)
class DescribedCallable:
    """A function, a constructor or a member of a class."""

    name: str
    kind: Literal["function", "method", "static", "property", "settable"]
    doc: str
    is_native: bool
    parameters: tuple[WrittenParameter, ...] | None = None  # This is None if Python knows no signature.
    returns: str = ""


@dataclass(frozen=True)
class DescribedClass:
    """One of the package's classes, with the members that it defines itself."""

    name: str
    bases: tuple[str, ...]  # These are the package's own, in the order in which members are looked up.
    plain_bases: tuple[str, ...]
    members: tuple[DescribedCallable, ...]
    is_native: bool
    is_subclassable: bool
    constructor: DescribedCallable | None = None


@dataclass(frozen=True)
class Export:
    """Something that public modules export. The kind `raw` is a library, a function or a type of ctypes or cffi."""

    kind: Literal["function", "class", "constant", "raw"]
    paths: tuple[tuple[str, str], ...]  # Each is a full name, with the module that must be imported to reach it.
    type: str = ""
    callable: DescribedCallable | None = None

    @property
    def ranked_paths(self) -> list[tuple[str, str]]:
        """The paths with the shortest first, which is the one that users would write."""
        return sorted(self.paths, key=lambda path: path[0].count("."))


@dataclass(frozen=True)
class PythonSurvey:
    """All that the survey has seen."""

    exports: tuple[Export, ...]
    classes: tuple[DescribedClass, ...]
    failed: dict[str, str]  # This has the error of each module that could not be imported.
    has_numpy: bool
