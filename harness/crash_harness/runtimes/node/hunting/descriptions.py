"""The records in which the programs in agent/ describe a package."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class JsFunction:
    """What a function shows of itself without being called."""

    parameters: str | None  # This is their source, and None for a function that is native or uses only `arguments`.
    length: int
    is_native: bool
    is_async: bool


@dataclass(frozen=True)
class JsMember:
    """A method or a property of a prototype. The name of one such as `Symbol.iterator` is `@iterator`."""

    name: str
    method: JsFunction | None = None
    is_settable: bool = False
    has_javascript_getter: bool = False


@dataclass(frozen=True)
class JsClass:
    """A type of the package's, with the members that it defines itself."""

    name: str
    bases: tuple[str, ...]  # These are in the order in which members are looked up, and Node's own are among them.
    members: tuple[JsMember, ...]


@dataclass(frozen=True)
class ExportPath:
    """One way to reach an export: a module, and the properties to follow from it."""

    name: str
    module: str
    keys: tuple[str, ...]


@dataclass(frozen=True)
class JsExport:
    """Something that the modules export, at any depth. The first path is the shortest."""

    kind: Literal["function", "class", "getter", "constant"]
    paths: tuple[ExportPath, ...]
    type: str = ""
    callable: JsFunction | None = None


@dataclass(frozen=True)
class JsModule:
    """A module that has loaded."""

    specifier: str
    is_es_module: bool


@dataclass(frozen=True)
class NpmSurvey:
    """All that the survey has seen. Each class comes after its bases."""

    modules: tuple[JsModule, ...]
    failed: dict[str, str]  # This has the error of each module that could not be loaded.
    exports: tuple[JsExport, ...]
    classes: tuple[JsClass, ...]
    internals: tuple[str, ...]  # These exports are named like a raw addon, and the declarations do not have them.


@dataclass(frozen=True)
class AgentNews:
    """What an agent writes after a `?`."""

    classes: tuple[JsClass, ...] = ()
    awaited: str = ""  # The operation of this name has returned a promise.
    lingers: bool = False  # A call has left something behind that keeps the process alive.
