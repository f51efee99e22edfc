"""Gives the classes in a piece of code their simple names, wherever that is unambiguous."""

import re

from crash_harness.runtimes.java.hunting.helpers import JDK_CLASSES, words_of

_MARKED = re.compile(r"`([^`]*)`")
# The class that holds a scenario's steps uses these.
_OF_THE_STEPS_CLASS = ("String", "Throwable", "CrashScenario")


def with_imports(code: str) -> str:
    """Returns the code without the backquotes around its classes, and after a paragraph of imports if it needs any."""
    meanings = {word: JDK_CLASSES.get(word, f"java.lang.{word}") for word in (*words_of(code), *_OF_THE_STEPS_CLASS)}

    def shortened(marked: re.Match[str]) -> str:
        simple = marked[1].rpartition(".")[2]
        return simple if meanings.setdefault(simple, marked[1]) == marked[1] else marked[1]

    code = _MARKED.sub(shortened, code)
    imported = sorted(name for name in meanings.values() if name.rpartition(".")[0] not in ("", "java.lang"))
    if not imported:
        return code
    return "".join(f"import {name};\n" for name in imported) + "\n" + code
