"""The keys that each kind of Python or C step takes, and the part of a `Step` that all of those kinds share."""

from typing import Any

from crash_harness.documents.document import Node
from crash_harness.documents.shapes import ANY, BOOLEAN, TEXT, WORD, Shape, choice, later, many, record, scalar
from crash_harness.model.plan import Step
from crash_harness.runtimes.python import Python
from crash_harness.worker.actions import Action, Instruction
from crash_harness.worker.operands import Operand

StepValues = dict[str, Any]  # This holds a step's keys, each as its shape has read it.


def _identifier(text: str) -> str | None:
    return text if text.isidentifier() else None


def _arguments(node: Node, key: str) -> list[Node]:
    if isinstance(node.value, list):
        return node.value
    is_left_empty = not node.value and not node.style
    return [] if is_left_empty else [node]


_NAME = scalar("a name such as handle", {"type": "string"}, _identifier).described(
    "This names the step's result. A later step uses it as `$name`, and Python code uses it as `name`."
)
_CLASS = scalar("an exception's name", {"type": "string"}, lambda text: _identifier(text.split(".")[-1])).described(
    "The step must raise an exception of this class, or of a class that derives from it."
)
_RETURNS = ANY.described(
    "The step fails unless its result is this value. `{not: null}` accepts anything but NULL. For a struct, or a "
    "pointer to one, give a mapping of the fields to check."
)
_KEYS = {
    "load": {
        "load": later(WORD).described(
            "This step loads a library with `dlopen`. Give the name of one of the project's libraries, or a path."
        ),
        "mode": choice(["local", "global"]).described(
            "With `global`, the libraries that are loaded later can use this library's symbols, as under "
            "`RTLD_GLOBAL`. The default is `local`."
        ),
        "as": _NAME,
        "raises": _CLASS,
    },
    "unload": {
        "unload": later(WORD).described(
            "This step unloads a library with `dlclose`. Nothing else ever unloads a library."
        ),
    },
    "new": {
        "new": later(WORD).described(
            "This step allocates C memory of the given type, such as `long[]`. The memory is never freed."
        ),
        "value": ANY.described("The memory starts with this value. Without one, it is zeroed."),
        "guard": BOOLEAN.described(
            "If this is true, an inaccessible page lies right behind the memory, so that an access past its end "
            "crashes."
        ),
        "as": _NAME,
    },
    "call": {
        "call": later(WORD).described("This step calls a C function that a library or the scenario declares."),
        "args": Shape(_arguments, {}).described(
            "These are the function's arguments. `null` is NULL, text is a C string, a list is an array, and a "
            "mapping is a struct."
        ),
        "as": _NAME,
        "returns": _RETURNS,
    },
    "read": {
        "read": later(WORD).described(
            "This step reads what a pointer such as `$out` points to. It can also read a field or an item, as in "
            "`$stream.total_out` or `$items[2]`."
        ),
        "as": _NAME,
        "returns": _RETURNS,
    },
    "set": {
        "set": later(WORD).described("This step writes to a place that `read` could read, such as `$stream.avail_in`."),
        "value": ANY.described("The step writes this value."),
    },
    "python": {
        "python": later(TEXT).described(
            "This step runs Python code. All such steps share one namespace, which has the `as` names, the row's "
            "parameters, `here`, `scratch`, `libraries` and `ffi`."
        ),
        "raises": _CLASS,
    },
    "script": {
        "script": later(WORD).described(
            "This step runs a Python, Java, Scala or JavaScript file as a program. A Python file runs as `__main__`, "
            "and its globals live until the interpreter exits."
        ),
        "args": many(later(TEXT)).described("The program gets these command-line arguments."),
        "raises": _CLASS,
    },
    "pytest": {"pytest": many(later(WORD), at_least_one=True)},
}
BINDING_KEYS = {"as": _NAME, "returns": _RETURNS, "raises": _CLASS}
_BINDING_STEP = ANY.described(
    "This step calls a function of a library's binding. Its value is a mapping of the function's arguments, or just "
    "the first argument."
)
SHAPES = {kind: record(keys, required=(kind,)) for kind, keys in _KEYS.items()}
BINDING_SCHEMA = record(BINDING_KEYS).schema | {"patternProperties": {r"\.": _BINDING_STEP.schema}, "minProperties": 1}


def step_of(label: str, action: Action, values: StepValues, returns: Operand | None = None) -> Step:
    name = values.get("as")
    instruction = Instruction(action, name, returns, values.get("raises"))
    return Step(Python.name, label, instruction, defines=frozenset([name] if name else []))
