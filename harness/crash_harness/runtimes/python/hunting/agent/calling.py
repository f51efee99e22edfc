"""The agent, which runs a hunt's sequences. runtimes/hunting/hunter.py describes its protocol."""

from __future__ import annotations

import ctypes
import gc
import json
import os
import shutil
import signal
import sys
import warnings
from contextlib import suppress
from typing import Any

from .describing import describe_with_bases
from .ownership import SUBCLASSES, Ownership

_FIRST_DESCRIPTOR = 200  # A call that is given a small number may take it for a descriptor, and close it.
_LONGEST_MESSAGE = 200
_CONSTANTS = (None, True, False, NotImplemented)
_MANY_REFERENCES = 500


def main(settings_file: str, orders: str, journal: str, prompts: str, replies: str) -> None:
    warnings.simplefilter("ignore")
    opened = (int(prompts), int(replies), os.open(journal, os.O_WRONLY | os.O_APPEND))
    prompting, replying, journaling = (_moved(fd, _FIRST_DESCRIPTOR + index) for index, fd in enumerate(opened))
    with open(settings_file, encoding="utf-8") as file:
        settings = json.load(file)
    agent = _Agent(settings, journaling)
    gc.freeze()  # A collection then looks only at the sequences' objects, and copies no page of a fork's parent.
    while settings["forks"] and (child := os.fork()):
        status = os.waitpid(child, 0)[1]
        with suppress(OSError):
            os.killpg(child, signal.SIGKILL)  # A call may have left processes behind.
        os.write(replying, b"ended %d\n" % status)  # This raises once the harness has gone.
    os.setpgid(0, 0)
    os.write(replying, b"ready %d\n" % os.getpid())
    while os.read(prompting, 1):
        with open(orders, encoding="utf-8") as file:
            order = json.load(file)
        agent.carry_out(order)
        if order["exits"]:
            gc.unfreeze()
            return
        os.write(replying, b"done\n")
    os._exit(0)


def _moved(descriptor: int, number: int) -> int:
    os.dup2(descriptor, number, inheritable=False)
    os.close(descriptor)
    return number


class _Agent:
    """Has imported the package, and has called none of it."""

    def __init__(self, settings: dict[str, Any], journal: int) -> None:
        self._journal = journal
        self._ownership = Ownership(settings["own_modules"])
        self._known: set[str] = set(settings["known_types"])
        self._kinds: dict[type, list[str]] = {}
        self._scratch = os.getcwd()
        self._pid = 0
        libc = ctypes.CDLL(None)
        self._check_the_heap = getattr(libc, "crash_guard_between_steps", lambda: None)
        # The guard skips Python's objects during an import, and the agent's own work is passed off as one.
        self._pause_guard = getattr(libc, "crash_guard_note_import", lambda change: None)
        self._names: dict[str, Any] = {"__name__": SUBCLASSES}
        for code in settings["prelude"]:
            with suppress(Exception):  # The calls that need this then raise.
                exec(code, self._names)
        sys.meta_path.insert(0, self)

    def find_spec(self, *_: object) -> None:
        """Notes each import, so that a call that imports a large package is not taken for a slow one."""
        self._write("")

    def carry_out(self, order: dict[str, Any]) -> None:
        self._pid = os.getpid()
        self._known.update(order["known_types"])
        self._pause_guard(1)
        for code in order["needs"]:
            with suppress(Exception):  # The calls that need this then raise.
                exec(code, self._names)
        self._empty_the_scratch()
        self._check_the_heap()
        for statements in order["sequences"]:
            names = dict(self._names)
            for index, (code, receivers) in enumerate(statements):
                self._write(self._result_of(code, receivers, names, f"v{index}"))
            if order["exits"]:
                # As globals of the main module, the objects meet the same shutdown as a script's.
                vars(sys.modules["__main__"]).update({k: v for k, v in names.items() if k != "__name__"})
            else:
                names.clear()
                gc.collect()
                self._empty_the_scratch()
            self._check_the_heap()
            self._write(".")
        self._pause_guard(-1)

    def _result_of(self, code: str, receivers: list[list[str]], names: dict[str, Any], variable: str) -> str:
        # A result of an unexpected type may have a method of the same name, which the hunt must not call.
        if not all(name in names and owner in self._kinds_of(type(names[name])) for name, owner in receivers):
            return "!the receiver has another type"
        try:
            compiled = compile(code, "<sequence>", "exec")
            before = [sys.getrefcount(constant) for constant in _CONSTANTS]
            self._pause_guard(-1)
            try:
                exec(compiled, names)
            finally:
                self._pause_guard(1)
        except BaseException as error:
            return f"!{type(error).__name__}: {_message_of(error)}"
        if code.startswith("for ") and _has_lost_references(before):
            os.abort()  # The longer loop of a scenario would free the constant, and that aborts too.
        return "=" + self._kinds_of(type(names.get(variable)))[0]

    def _kinds_of(self, kind: type) -> list[str]:
        if kind not in self._kinds:
            self._kinds[kind] = [self._ownership.name_of(base) for base in kind.__mro__]
            if descriptions := describe_with_bases(kind, self._ownership, self._known):
                self._write("?" + json.dumps(descriptions))
        return self._kinds[kind]

    def _write(self, line: str) -> None:
        if os.getpid() != self._pid:
            os._exit(0)  # A call has forked this copy.
        os.write(self._journal, line.encode("utf-8", "replace") + b"\n")

    def _empty_the_scratch(self) -> None:
        os.makedirs(self._scratch, exist_ok=True)
        os.chdir(self._scratch)
        for entry in os.scandir():
            with suppress(OSError):
                shutil.rmtree(entry) if entry.is_dir(follow_symlinks=False) else os.unlink(entry)


def _has_lost_references(before: list[int]) -> bool:
    after = [sys.getrefcount(constant) for constant in _CONSTANTS]
    return any(earlier - later >= _MANY_REFERENCES for earlier, later in zip(before, after))


def _message_of(error: BaseException) -> str:
    try:
        return " ".join(str(error)[:_LONGEST_MESSAGE].split())
    except Exception:
        return ""
