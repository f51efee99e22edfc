"""Decides what threads may do at once, and which objects they may share, without the harness inventing a crash."""

from __future__ import annotations

import ctypes
import dis
import os
import re
import sys
from types import CodeType, FunctionType, ModuleType

from .. import system

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterable

# These act on the whole process, so they would hit the other threads in the middle of their work.
_FOR_THE_PROCESS = re.compile(
    r"v?fork|forkpty|multiprocessing|ProcessPoolExecutor|exec[lv]p?e?|_exit|_?dlclose|(put|set|unset)env|setrlimit"
    r"|kill|killpg|pthread_kill|raise|raise_signal|alarm|setitimer|closerange|dup2"
)
# These toolkits may be used only in the main thread.
_TOOLKITS = re.compile(r"_?tkinter|PyQt\d|PySide\d|wx|gi|AppKit|Cocoa|pygame|glfw|sdl2")
_VARIABLE_USES = ("LOAD_NAME", "LOAD_GLOBAL", "STORE_NAME", "STORE_GLOBAL", "DELETE_NAME")
_SETS_UP = re.compile(r"init|setup|startup", re.IGNORECASE)
_TEARS_DOWN = re.compile(r"free|destroy|delete|release|close|clean|shutdown|fini|deinit|uninit|term|exit|quit", re.I)
# An object of these modules is raw memory, or can leave a second user waiting for ever.
_UNSHAREABLE_MODULES = re.compile(r"_?(ctypes|cffi_backend|thread|queue|socket|subprocess|asyncio|multiprocessing)")
_LIBRARY_TYPES = ("CDLL", "CFuncPtr", "PyCFuncPtr", "FFI", "Lib", "FFILibrary")
_POINTER_TYPES = ("SwigPyObject", "PyCapsule")
_ADDRESSES = range(1 << 24, 1 << 48, 16)
_DEPTH = 3
_MOST_PARTS = 50
_HEAP_TYPE = 1 << 9
_TP_DEALLOC = 52


def names_in(code: CodeType) -> list[str]:
    """Returns the attributes, imports and outer names that the code uses. A variable of its own may have any name."""
    uses = [each for each in dis.get_instructions(code) if each.opcode in dis.hasname]
    own = {each.argval for each in uses if each.opname in ("STORE_NAME", "STORE_GLOBAL")}
    inner = [name for each in code.co_consts if isinstance(each, CodeType) for name in names_in(each)]
    return [each.argval for each in uses if not (each.opname in _VARIABLE_USES and each.argval in own)] + inner


def name_for_one_thread(names: Iterable[str]) -> str | None:
    """Returns a name that keeps code in one thread: one that the code uses, or that of a toolkit which is loaded."""
    for name in names:
        if _FOR_THE_PROCESS.fullmatch(name.partition(".")[0]) or _TOOLKITS.fullmatch(name.partition(".")[0]):
            return name
    return next(filter(_TOOLKITS.fullmatch, list(sys.modules)), None)


def sets_up(function: str) -> bool:
    return bool(_SETS_UP.search(function)) and not tears_down(function)


def tears_down(function: str) -> bool:
    return bool(_TEARS_DOWN.search(function))


def is_unshareable(value: object, depth: int = _DEPTH) -> bool:
    """Returns whether the value is or holds a pointer, a number that looks like one, a lock or a connection."""
    kinds = type(value).__mro__
    if issubclass(kinds[0], (type, ModuleType, FunctionType)) or any(each.__name__ in _LIBRARY_TYPES for each in kinds):
        return False
    if type(value) is int:
        return value in _ADDRESSES
    for kind in kinds:
        if kind.__name__ in _POINTER_TYPES or _UNSHAREABLE_MODULES.fullmatch(str(kind.__module__).partition(".")[0]):
            return True
    return depth > 0 and any(is_unshareable(part, depth - 1) for part in _parts_of(value)[:_MOST_PARTS])


def _parts_of(value: object) -> list[object]:
    if type(value) in (list, tuple, set):
        return list(value)  # type: ignore[call-overload,no-any-return]
    try:
        return list((value if type(value) is dict else object.__getattribute__(value, "__dict__")).values())
    except AttributeError:
        return []


def is_extension_object(value: object) -> bool:
    """Returns whether an extension module owns the value's memory. No use from Python may crash such an object."""
    if isinstance(value, type) or is_unshareable(value, depth=0):
        return False
    interpreter = _file_at(id(object))
    for kind in type(value).__mro__:
        file = _file_at(_deallocator_of(kind) if kind.__flags__ & _HEAP_TYPE else id(kind))
        is_pythons_own = file in (b"", interpreter) or b"/lib-dynload/" in file
        if not is_pythons_own and not os.path.basename(file).startswith(b"_cffi_backend"):
            return True
    return False


def _deallocator_of(kind: type) -> int:
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)
    return prototype(("PyType_GetSlot", ctypes.pythonapi))(kind, _TP_DEALLOC) or 0


def _file_at(address: int) -> bytes:
    found = (ctypes.c_char_p * 4)()  # This is a Dl_info, which starts with the file's name.
    return (found[0] or b"") if system.libc.dladdr(ctypes.c_void_p(address), found) else b""
