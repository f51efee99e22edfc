"""The special methods that a hunt calls, each in the way that a program would, and what else any object can undergo."""

from typing import NamedTuple

from crash_harness.model.api import Role


class Form(NamedTuple):
    """How to write an operation on the object {0}. `types` has the likely types of each further argument."""

    template: str
    types: tuple[str, ...] = ()
    statement: str = ""
    role: Role = Role.PLAIN
    weight: float = 0.6


_BUILT_IN = ("len", "repr", "str", "hash", "bool", "int", "float", "bytes", "reversed", "abs", "dir")
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_ARITHMETIC = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "matmul": "@",
    "and": "&",
    "or": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
}
_KEY = "int str slice"
SELF = "self"  # Among the types, this stands for the object's own.

FORMS = {
    **{f"__{name}__": Form(f"{name}({{0}})") for name in _BUILT_IN},
    **{f"__{name}__": Form(f"{{0}} {sign} {{1}}", (SELF,), weight=0.3) for name, sign in _COMPARISONS.items()},
    **{f"__{name}__": Form(f"{{0}} {sign} {{1}}", (f"{SELF} int",)) for name, sign in _ARITHMETIC.items()},
    **{f"__r{name}__": Form(f"{{1}} {sign} {{0}}", ("int",), weight=0.2) for name, sign in _ARITHMETIC.items()},
    **{f"__i{name}__": Form(f"{{0}}.__i{name}__({{1}})", (f"{SELF} int",)) for name in _ARITHMETIC},
    **{f"__{name}__": Form(f"{{0}}.__{name}__()", weight=0.3) for name in ("sizeof", "length_hint", "index", "array")},
    "__neg__": Form("-{0}"),
    "__invert__": Form("~{0}"),
    "__iter__": Form("iter({0})", weight=2),
    "__next__": Form("next({0})", weight=4),
    "__getitem__": Form("{0}[{1}]", (_KEY,), weight=2),
    "__setitem__": Form("{0}.__setitem__({1}, {2})", (_KEY, ""), "{0}[{1}] = {2}", weight=2),
    "__delitem__": Form("{0}.__delitem__({1})", (_KEY,), "del {0}[{1}]", weight=1),
    "__contains__": Form("{1} in {0}", (_KEY,)),
    "__enter__": Form("{0}.__enter__()"),
    "__exit__": Form("{0}.__exit__(None, None, None)", role=Role.CLOSES, weight=0.3),
    "__setstate__": Form("{0}.__setstate__({1})", ("tuple dict bytes",), role=Role.UNINITIALISES, weight=0.3),
}
# These need no method of the class's own.
EXTRAS = {
    "copy": Form("copy.copy({0})", weight=0.4),
    "deepcopy": Form("copy.deepcopy({0})", weight=0.4),
    "pickle": Form("pickle.loads(pickle.dumps({0}))", weight=0.4),
    "memoryview": Form("memoryview({0})", weight=0.2),
}
DRAIN = Form("list(itertools.islice({0}, 1000))", weight=2)
# The package's calls return these types of Python's own, which may still lead into its memory.
FOREIGN_TYPES = {
    "iterator": {"next": FORMS["__next__"], "list": DRAIN},
    "memoryview": {"bytes": FORMS["__bytes__"]},
}
