"""Imports a package's public modules, and writes down what they export."""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import json
import os
import types
import warnings
from typing import Any

from .describing import describe_callable, describe_with_bases
from .ownership import Ownership

_RAW_C = (ctypes.CDLL, ctypes._CFuncPtr)  # type: ignore[attr-defined]


def main(request_file: str, progress_file: str, survey_file: str) -> None:
    """Each module's name is written down before it is imported, so that the harness can tell which one was fatal."""
    warnings.simplefilter("ignore")
    with open(request_file, encoding="utf-8") as file:
        request = json.load(file)
    survey = _Survey(Ownership(request["own_modules"]))
    for name in request["public_modules"]:
        if any(name.startswith(f"{each}.") for each in survey.failed):
            continue  # Such a module may seem to import, from what its package's failure has left behind.
        with open(progress_file, "w", encoding="utf-8") as file:
            file.write(name)
        try:
            module = importlib.import_module(name)
        except BaseException as error:
            survey.failed[name] = f"{type(error).__name__}: {error}"
        else:
            survey.add_module(module, name, name)
    with open(survey_file, "w", encoding="utf-8") as file:
        json.dump(survey.as_json(), file)
    os._exit(0)  # What the package does at exit is for the hunt to find.


class _Survey:
    """All that the modules have exported so far."""

    def __init__(self, ownership: Ownership) -> None:
        self.failed: dict[str, str] = {}
        self._ownership = ownership
        self._exports: dict[int, dict[str, Any]] = {}  # One object may be exported under many paths.
        self._objects: list[Any] = []  # Keeping the objects alive keeps their ids apart.
        self._classes: list[dict[str, Any]] = []
        self._known: set[str] = set()
        self._modules: set[int] = set()

    def as_json(self) -> dict[str, Any]:
        return {
            "exports": list(self._exports.values()),
            "classes": self._classes,
            "failed": self.failed,
            "has_numpy": importlib.util.find_spec("numpy") is not None,
        }

    def add_module(self, module: types.ModuleType, path: str, imported: str) -> None:
        self._modules.add(id(module))
        listed = getattr(module, "__all__", None)
        for name in sorted(map(str, listed or dir(module))):
            if name.isidentifier() and not name.startswith("_"):
                self._add_attribute(module, name, path, imported)

    def _add_attribute(self, holder: Any, name: str, path: str, imported: str) -> None:
        try:
            self._add(getattr(holder, name), f"{path}.{name}", imported)
        except Exception:
            pass  # A lazy attribute may need a package that is not installed.

    def _add(self, thing: Any, path: str, imported: str) -> None:
        if isinstance(thing, types.ModuleType):
            # An extension's submodule has no file, and so is in no list of the package's modules.
            is_made_by_an_extension = not hasattr(thing, "__file__") and getattr(thing, "__spec__", None) is None
            if is_made_by_an_extension and id(thing) not in self._modules and not _is_raw_c(thing):
                self.add_module(thing, path, imported)
            return
        is_new = id(thing) not in self._exports
        if is_new and (export := self._export_of(thing, path.rpartition(".")[2])):
            self._exports[id(thing)] = {**export, "paths": []}
            self._objects.append(thing)
        if id(thing) in self._exports:
            self._exports[id(thing)]["paths"].append([path, imported])
            if is_new and isinstance(thing, type):
                self._add_class_attributes(thing, path, imported)

    def _add_class_attributes(self, kind: type, path: str, imported: str) -> None:
        """Adds the nested classes, and constants such as the members of an enum."""
        for name in dict.fromkeys([*vars(kind), *getattr(kind, "__members__", ())]):
            member = vars(kind).get(name)
            is_a_value = isinstance(member, (type, kind)) or name.isupper() or name in getattr(kind, "__members__", ())
            if is_a_value and not name.startswith("_"):
                self._add_attribute(kind, name, path, imported)

    def _export_of(self, thing: Any, name: str) -> dict[str, Any] | None:
        if _is_raw_c(thing):
            return {"kind": "raw"}
        if isinstance(thing, type):
            return {"kind": "class", "type": self._add_class(thing)} if self._ownership.has(thing) else None
        if callable(thing):
            is_own = self._ownership.has(thing)
            return {"kind": "function", "callable": describe_callable(name, thing, "function")} if is_own else None
        if self._ownership.has(type(thing)):
            return {"kind": "constant", "type": self._add_class(type(thing))}
        return {"kind": "constant", "type": type(thing).__name__} if type(thing) is int and name.isupper() else None

    def _add_class(self, kind: type) -> str:
        self._classes += describe_with_bases(kind, self._ownership, self._known)
        return self._ownership.name_of(kind)


def _is_raw_c(thing: Any) -> bool:
    """Says whether the thing is a library, a function or a type of ctypes or cffi, which check nothing by design."""
    kinds = [*type(thing).__mro__, type(getattr(thing, "__self__", None)), *getattr(thing, "__mro__", ())]
    return isinstance(thing, _RAW_C) or any(
        kind.__module__ in ("_cffi_backend", "_ctypes", "cffi.api") for kind in kinds
    )
