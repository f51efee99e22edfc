"""The tables of the fields of records, and of the words of enums."""

from enum import Enum
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from crash_harness.diagnose.witnesses.core.binaries import CoreBinary
from crash_harness.doctor.crashes import Result
from crash_harness.doctor.features import Feature
from crash_harness.investigate.bisect.search import Boundary
from crash_harness.investigate.explore import Exploration
from crash_harness.investigate.reproduce.search import TriedWay, UntriedWay
from crash_harness.model.descriptions import descriptions_in, kinds_under, summary_of
from crash_harness.model.results import Results
from crash_harness.model.vocabulary import Cause, Outcome, Verdict
from tools.reference.markdown import table, wrapped

# Each command's JSON is made of these records, and of those under them.
_ROOTS: dict[str, tuple[type, ...]] = {
    "run": (Results,),
    "triage": (CoreBinary,),
    "explore": (Exploration, TriedWay, UntriedWay),
    "bisect": (Boundary,),
    "doctor": (Result, Feature),
}
_ON_THE_CAUSES_PAGE: dict[str, type] = {"causes": Cause, "outcomes": Outcome, "verdicts": Verdict}
_TYPE_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}


def words(section: str) -> str:
    """Returns the table for a section of the page of causes."""
    kind = _ON_THE_CAUSES_PAGE[section]
    return _words_table(kind, kind.__name__)


def sections(command: str) -> str:
    """Returns a section for each record in a command's JSON, and then one for each enum."""
    kinds = [kind for kind in kinds_under(*_ROOTS[command]) if kind not in _ON_THE_CAUSES_PAGE.values()]
    kinds.sort(key=lambda kind: issubclass(kind, Enum))
    return "\n\n".join(map(_section, kinds))


def _section(kind: type) -> str:
    body = _words_table(kind, "Value") if issubclass(kind, Enum) else _fields_table(kind)
    return f"### {kind.__name__}\n\n{wrapped(summary_of(kind))}\n\n{body}"


def _words_table(kind: type, heading: str) -> str:
    return table([heading, "Meaning"], [(f"`{word}`", text) for word, text in descriptions_in(kind).items()])


def _fields_table(kind: type) -> str:
    hints = get_type_hints(kind)
    rows = [(f"`{name}`", _type_of(hints[name]), text) for name, text in descriptions_in(kind).items()]
    return table(["Field", "Type", "Meaning"], rows)


def _type_of(hint: Any) -> str:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return " or ".join(map(_type_of, arguments))
    if origin in (tuple, list):
        return f"list of {_type_of(arguments[0])}"
    if origin is dict:
        return f"map of {_type_of(arguments[1])}"
    if hint in _TYPE_NAMES:
        return _TYPE_NAMES[hint]
    elsewhere = {kind: f"causes.md#{section}" for section, kind in _ON_THE_CAUSES_PAGE.items()}
    return f"[{hint.__name__}]({elsewhere.get(hint, '#' + hint.__name__.lower())})"
