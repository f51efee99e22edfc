"""A library that one process has loaded from several files, and the words in which reports say so."""

from dataclasses import dataclass

_LOADED_TWICE = " loaded twice"
_MOST_PATHS = 4


@dataclass(frozen=True)
class LibraryCopies:
    """The files from which one library was loaded."""

    name: str  #: This is the library's name.
    paths: tuple[str, ...]  #: These are the files.
    #: This says what the files have in common: `soname`, `install name`, `build id`, `UUID`, `code`, `name and size` or
    #: `name`.
    shared: str

    @property
    def claim(self) -> str:
        verb = "may have been" if self.shared == "name" else "was"  # Unrelated libraries can have one file name.
        return f"{self.name} {verb}{_LOADED_TWICE}"

    @property
    def sentence(self) -> str:
        *others, last = self.paths[:_MOST_PATHS]
        if len(self.paths) > _MOST_PATHS:
            others, last = [*others, last], f"{len(self.paths) - _MOST_PATHS} more"
        return f"{self.claim}, from files with the same {self.shared}: {', '.join(others)} and {last}"


def gist_of(remark: str) -> str:
    """Returns what makes two remarks one. A copy's path is left out, since it is often new in each run."""
    name, claim, _ = remark.partition(_LOADED_TWICE)
    return name + claim
