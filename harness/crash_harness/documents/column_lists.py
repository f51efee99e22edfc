"""The lists in a column that belong to one runtime or one source, such as `jvm` and `npm`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from crash_harness.documents.document import Node
from crash_harness.model.plan import Environment


@dataclass(frozen=True)
class ColumnList:
    """A column's key whose value is a list of text. A `matrix` adds its items to those that its columns share.

    `read_item` gets one item and the project's directory. It returns the item with any path made absolute, or raises
    the item's `error`.
    """

    key: str
    read_item: Callable[[Node, Path], str]
    description: str = ""  # Editors and the manual show this for the key.

    def of(self, environment: Environment) -> tuple[str, ...]:
        return environment.lists.get(self.key, ())

    def replaced(self, environment: Environment, items: Iterable[str]) -> Environment:
        """Returns the environment with these items. An empty list is left out, so that equal columns compare equal."""
        lists = environment.lists | {self.key: tuple(items)}
        return replace(environment, lists={key: values for key, values in lists.items() if values})

    def extended(self, environment: Environment, item: str) -> Environment:
        return self.replaced(environment, [*self.of(environment), item])
