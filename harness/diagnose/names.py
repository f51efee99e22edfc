"""Symbols, modules and messages, brought to forms that do not vary with platform, build or run."""

import ctypes
import re
from collections.abc import Callable
from functools import cache, lru_cache

_LONGEST_MANGLED, _LONGEST_SHOWN = 1000, 200
_COMPILER_SUFFIX = re.compile(r"(?:\.(?:cold|isra|part|constprop|llvm|lto_priv|localalias|__uniq)\b|@)[\w.@]*")
_NOISE = re.compile(r" ?\[(?:abi:|clone )[^\]\[]*\]|::h[0-9a-f]{16}$| \(\.\w+[\w.]*\)$|^(?:non-)?virtual thunk to ")
_RUST_ESCAPES = {"$LT$": "<", "$GT$": ">", "$u20$": " ", "$RF$": "&", "$C$": ",", "$u7b$": "{", "$u7d$": "}"}
_TOKEN = re.compile(r"\(anonymous namespace\)|operator ?(?:\(\)|[<>=!+*/%&|^~,-]+|\[\]|new|delete|(?<= )\w+)|.")
_OPENERS, _CLOSERS = ("(", "<", "{", "["), (")", ">", "}", "]")
_QUALIFIERS = re.compile(r"\) ?(?:const\b ?|volatile\b ?|&)+")


@cache
def _demangler() -> Callable[[bytes], bytes]:
    for name in ("libstdc++.so.6", "libc++abi.dylib", "libc++abi.so.1"):
        try:
            runtime = ctypes.CDLL(name)
        except OSError:
            continue
        function = runtime["__cxa_demangle"]
        function.restype = ctypes.POINTER(ctypes.c_char)

        def call(mangled: bytes, function: Callable[..., ctypes.c_void_p] = function) -> bytes:
            result = function(mangled, None, None, None)
            text = ctypes.string_at(result) if result else mangled
            ctypes.CDLL(None).free(result)
            return text

        return call
    return lambda mangled: mangled


def _demangle_rust(symbol: str) -> str:
    """Rust's v0 scheme. Its older one is a kind of C++ name."""
    import pycxxfilt

    try:
        return pycxxfilt.demangle(symbol[symbol.index("_R") :]) or symbol
    except ValueError:
        return symbol


def demangle(symbol: str) -> str:
    """Unchanged if it is not a mangled C++ or Rust name. Mach-O adds a second underscore."""
    if re.fullmatch(r"__?R[A-Z]\w+", symbol, re.ASCII):
        return _demangle_rust(symbol)
    if len(symbol) > _LONGEST_MANGLED or not re.fullmatch(r"__?Z[\w$.]+", symbol, re.ASCII):
        return symbol
    mangled = symbol[symbol.index("_Z") :].encode()
    text = _demangler()(mangled)
    return symbol if text == mangled else text.decode(errors="replace")


@lru_cache(maxsize=4096)
def readable_symbol(symbol: str) -> str:
    """A function's qualified name, without its return type, its parameters or the compiler's suffixes."""
    text = _NOISE.sub("", demangle(_COMPILER_SUFFIX.sub("", symbol.strip()[:4000])))
    if text.startswith(("-[", "+[")):
        return text
    if "$" in text:
        for escape, character in _RUST_ESCAPES.items():
            text = text.replace(escape, character)
        text = text.replace("..", "::").replace("::_<", "::<").removeprefix("_")
    name: list[str] = []
    depth, in_parameters = 0, False
    for token in _TOKEN.findall(_QUALIFIERS.sub(")", text)):
        in_parameters = in_parameters or (depth == 0 and token == "(")
        depth = max(0, depth + (token in _OPENERS) - (token in _CLOSERS))
        if in_parameters:
            in_parameters = depth > 0
        elif token == " " and depth == 0:
            name.append("\0")
        else:
            name.append(token)
    words = [word for word in "".join(name).split("\0") if word]
    text = words[-1].lstrip("*&") if words else text
    return text if len(text) <= _LONGEST_SHOWN else _without_templates(text, "<...>")


def _without_templates(symbol: str, mark: str) -> str:
    kept: list[str] = []
    depth = 0
    for token in _TOKEN.findall(symbol):
        opens = token == "<" and bool(kept)  # a Rust name may start with one, and then it is the type
        if not depth:
            kept.append(mark if opens else token)
        depth += opens - (token == ">" and depth > 0)
    return "".join(kept)


@lru_cache(maxsize=4096)
def stable_symbol(symbol: str) -> str:
    """Without template arguments, inline namespaces and lambda numbers, which differ between compilers."""
    text = re.sub(r"\{lambda[^{}]*\}|\$_\d+|'lambda\d*'", "lambda", _without_templates(symbol, ""))
    text = re.sub(r"_?\{\{closure\}\}|\{closure#\d+\}", "{closure}", text).replace("::::", "::").removesuffix("::")
    if text.startswith("__pyx_"):
        text = re.sub(r"(?<=_)\d+|\d+$", "", text)  # Cython numbers a module's functions
    return re.sub(r"\b(?:__1|__cxx11|__ndk1|lts_\d+)::", "", text)


def file_name(path: str) -> str:
    return re.split(r"[/\\]", path.strip("'\"` "))[-1]


@lru_cache(maxsize=4096)
def stable_module(module: str) -> str:
    """libarrow.so.1601, libarrow.16.dylib and libarrow-1a2b3c4d.so.16 are all `libarrow`."""
    stem = re.sub(r"\.(?:so|dylib|dll|pyd|tmp$|jnilib|node|exe|abi3|cpython-|cp3|pypy|\d).*", "", module.lower()[:255])
    stem = re.sub(r"[-_]?\d{8,}$|-(?:[0-9a-f]{8}|[rv]?\d).*", "", stem)
    return stem or module


def same_module(one: str | None, other: str | None) -> bool:
    """Windows has no `lib` prefix."""
    return len({stable_module(module or "").removeprefix("lib") for module in (one, other)}) == 1
