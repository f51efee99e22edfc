"""Sources are where a column's packages come from. To add one, write a folder and list it here, before PyPI."""

from harness.sources.pypi import PyPI
from harness.sources.source import Source

SOURCES: tuple[Source, ...] = (PyPI(),)


def source_of(package: str) -> Source:
    """For a package as --package names it."""
    return next(source for source in SOURCES if source.claims(package))
