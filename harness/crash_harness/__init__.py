"""Crash-regression tests for native bindings.

`main` and `__version__` are the whole public Python surface; every submodule is private.
"""

from collections.abc import Sequence

__all__ = ["__version__", "main"]
__version__ = "0.3.0"


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `crash-harness` command with these arguments and return its exit code."""
    from crash_harness.cli import dispatch  # late: pytest imports this package in every project

    return dispatch(argv)
