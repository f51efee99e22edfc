"""The values in a step, some of which are known only once it runs."""

from __future__ import annotations

from .message import Message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Union

    Operand = Union["Constant", "Name", "Text", "Items", "Fields", "CString", "Unquoted", "Not"]
else:
    Operand = Message


class Constant(Message):
    """A value as it stands. None is NULL to C."""

    value: bool | int | float | str | bytes | None


class Name(Message):
    """What an earlier step called this."""

    name: str


class Placeholder(Message):
    """`${scratch}`, `${python}` or `${library:NAME}`."""

    name: str
    library: str | None = None


class Text(Message):
    """Text with placeholders in it."""

    parts: list[str | Placeholder]


class Items(Message):
    """A list, or a C array."""

    items: list[Operand]


class Fields(Message):
    """A mapping, or a C struct."""

    fields: dict[str, Operand]


class CString(Message):
    """Text for a pointer inside an array or a struct, which needs memory of its own."""

    text: Operand


class Unquoted(Message):
    """In `returns`: a scalar such as 3.10, which is a number or text, whichever the result is."""

    value: bool | int | float
    text: str


class Not(Message):
    """In `returns`: anything else."""

    operand: Operand


class UnknownName(Exception):
    """A $name that an earlier Python step was expected to set."""


class Values:
    """Gives operands their values in a run. What C needs on top of that is in native.py."""

    def __init__(self, names: dict[str, Any]) -> None:
        self.names = names
        self.places: dict[str, str] = {}
        self.libraries: dict[str, str] = {}

    def of(self, operand: Operand) -> Any:
        if isinstance(operand, (Constant, Unquoted)):
            return operand.value
        if isinstance(operand, Name):
            if operand.name not in self.names:
                raise UnknownName(f"no earlier step has set ${operand.name}")
            return self.names[operand.name]
        if isinstance(operand, Text):
            return "".join(map(self._part, operand.parts))
        if isinstance(operand, Items):
            return [self.of(item) for item in operand.items]
        if isinstance(operand, Fields):
            return {key: self.of(item) for key, item in operand.fields.items()}
        if isinstance(operand, CString):
            return CString(Constant(self.of(operand.text)))
        raise TypeError("`not` is only for `returns`")

    def _part(self, part: str | Placeholder) -> str:
        if isinstance(part, str):
            return part
        return self.places[part.name] if part.library is None else self.libraries[part.library]
