"""Turns written parameters into slots, whose types are the names that samples and results have."""

import ast
import keyword
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from crash_harness.model.api import Passing, Sample, Slot
from crash_harness.runtimes.hunting.names import suggests_a_path, words_in
from crash_harness.runtimes.hunting.scope import is_address
from crash_harness.runtimes.python.hunting.descriptions import WrittenParameter
from crash_harness.runtimes.python.hunting.samples import text_sample

_PASSING = {"positional_or_keyword": Passing.EITHER, "keyword_only": Passing.BY_NAME}
_MOST_SUGGESTIONS = 12
_SPELLINGS = {
    "int": r"int(eger)?s?|long|short|unsigned|u?int\d*_t|s?size_t|py_ssize_t|supports(index|int)|number",
    "float": r"floats?|double|real|supportsfloat",
    "bool": r"bool(ean)?|bint",
    "str": r"str(ing)?s?|unicode|anystr|text|literal|literalstring",
    "bytes": r"bytes|bytearray|bytestring|memoryview|\w*buffer|bytes_?like",
    "list": r"list|iterable|sequence|collection|array_?like|iterator|generator",
    "tuple": r"tuple",
    "set": r"(frozen|abstract)?set",
    "dict": r"dict(ionary)?|(mutable)?mapping",
    "function": r"callable|function|callback",
    "path": r"path(like)?|strpath|strorbytespath",
    "file": r"(binary|text|bytes|string)?io|file(like)?|stream|supports(read|write)",
    "type": r"type",
    "ndarray": r"ndarray|array",
    "None": r"none(type)?|optional",
    **{name: name for name in ("slice", "datetime", "date", "time", "timedelta", "complex")},
}
_PLAIN_TYPES = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _SPELLINGS.items()), re.IGNORECASE)
_GUESSES = {
    "int": r"[ijknxy]|index|idx|pos(ition)?|offset|size|length|len|count|num|number|width|height|level|start|stop|end"
    r"|axis|depth|limit|capacity|flags?|bits|n \w+|num \w+|max \w+|min \w+",
    "str": r"name|key|text|string|s|encoding|mode|format|pattern|query|sql|prefix|sep(arator)?",
    "bytes": r"data|buf(fer)?|bytes|b|payload",
    "function": r"callback|func(tion)?|fn|hook|handler|default|predicate",
    "file": r"file|fp|fh|fileobj|stream|reader|writer|sink|source",
    "list": r"items|values|iterable|seq(uence)?|names|keys|indices|columns|shape",
}
_GUESS = re.compile(rf"(?:.* )??(?:{'|'.join(f'(?P<{name}>{pattern})' for name, pattern in _GUESSES.items())})\d*")
_QUOTED_WORD = re.compile(r"""['"](\w[\w+-]{0,19})['"]""")
_RAW_MEMORY = re.compile(r"uintptr_t|intptr_t|c_void_p|void ?\*|\bctypes\b|\bcdata\b", re.IGNORECASE)


def types_in(text: str, own_types: Mapping[str, str]) -> tuple[str, ...]:
    """Returns the types that an annotation or a docstring names. `own_types` has the package's, by short name."""
    found = []
    for word in re.findall(r"[A-Za-z_]\w*(?![\w.])", text.partition("default")[0].replace("-like", "like")):
        if word in own_types:
            found.append(own_types[word])
        elif plain := _PLAIN_TYPES.fullmatch(word):
            found.append(str(plain.lastgroup))
    return tuple(sorted(dict.fromkeys(found), key=lambda name: name == "None"))


def slots_of(parameter: WrittenParameter, own_types: Mapping[str, str]) -> Iterator[Slot]:
    """Yields the parameter's slot. `*args` has two, and `**kwargs` has none."""
    # pybind11 makes up names such as arg0, and takes no keywords for those.
    name = parameter.name
    is_nameless = not name.isidentifier() or keyword.iskeyword(name) or bool(re.fullmatch(r"arg\d+", name))
    if parameter.kind == "var_keyword" or (parameter.kind == "keyword_only" and is_nameless):
        return
    default = _default_of(parameter)
    declared = types_in(parameter.annotation, own_types)
    is_declared = bool(set(declared) - {"None"}) and not re.search(r"\b(Any|object)\b", parameter.annotation)
    types = [
        *declared,
        *(default.types if default else ()),
        *(() if is_declared else _guess(parameter.name, own_types)),
    ]
    if suggests_a_path(parameter.name) or "path" in types:
        types.insert(0, "path")
    words = _QUOTED_WORD.findall(parameter.annotation)
    choices = [text_sample(word) for word in words if word not in own_types][:_MOST_SUGGESTIONS]
    is_variadic = parameter.kind == "var_positional"
    for _ in range(2 if is_variadic else 1):
        yield Slot(
            "" if is_nameless else parameter.name,
            tuple(dict.fromkeys(types)),
            is_declared,
            is_optional=bool(parameter.default) or is_variadic,
            passing=Passing.BY_POSITION if is_nameless else _PASSING.get(parameter.kind, Passing.BY_POSITION),
            suggestions=(*choices, *([default] if choices and default else ())),
        )


def takes_an_address(parameter: WrittenParameter, own_types: Mapping[str, str]) -> bool:
    if _RAW_MEMORY.search(parameter.annotation):
        return True
    types = set(types_in(parameter.annotation, own_types)) - {"None"}
    return is_address(parameter.name) and ("int" in types or not types)


def _default_of(parameter: WrittenParameter) -> Sample | None:
    with suppress(ValueError, SyntaxError, TypeError):
        value = ast.literal_eval(parameter.default)
        if value is not ...:
            return Sample(parameter.default, ("None" if value is None else type(value).__name__,))
    return None


def _guess(name: str, own_types: Mapping[str, str]) -> Iterator[str]:
    words = words_in(name)
    if (class_name := words.title().replace(" ", "")) in own_types:
        yield own_types[class_name]
    if guess := _GUESS.fullmatch(words):
        yield str(guess.lastgroup)
