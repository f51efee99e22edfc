"""Reads Windows's event log and problem reports, and the exceptions at which Visual Studio stops."""

import re
from collections.abc import Iterator
from dataclasses import replace

from crash_harness.diagnose.logs.findings import FindingRole, LogFinding
from crash_harness.diagnose.logs.frames import make_frame
from crash_harness.diagnose.logs.scanning import ADDRESS, HEX, find_hex, find_text
from crash_harness.diagnose.logs.signals import WINDOWS_FAULTS
from crash_harness.model.evidence import Evidence
from crash_harness.model.frame import Frame

_CODE = re.compile(
    r"(?:Exception ?[Cc]ode|异常代码|例外コード|Ausnahmecode|Code d.exception|Código de excepción|Код исключения)"
    r"[ :\uff1a]{1,3}\s{0,30}(?:0x)?(?P<code>[48ceCE][0-9a-fA-F]{7})\b"
)
_MODULE = (
    r"(?:Fault(?:ing)? [Mm]odule(?: [Nn]ame)?|[错故][误障]模块名称|モジュール名|fehlerhaften Moduls|module défaillant"
    r"|módulo con errores|сбойного модуля)[ :\uff1a]{1,3}\s{0,30}([\w.+-]{1,200}\.\w{1,8})"
)
_OFFSET = rf"(?:Fault|Exception) [Oo]ffset:\s{{1,30}}({HEX})"
_DEBUGGER = re.compile(
    rf"xception (?:thrown )?at {ADDRESS} (?:\((?P<module>[^()\n]{{1,200}})\) )?in [^\n]{{1,200}}?: 0x(?P<code>\w{{8}})"
    rf"(?:: Access violation (?P<access>read|writ|execut)ing location (?P<address>{ADDRESS}))?"
)
_ACCESSES = {"read": "read", "writ": "write", "execut": "execute"}
_UNHANDLED_IN_DOTNET = "e0434352"  # This code is an ordinary managed exception, and no native crash.


def read(text: str) -> Iterator[LogFinding]:
    previous_end = 0
    for entry in _CODE.finditer(text):
        before = text[max(previous_end, entry.start() - 800) : entry.start()]
        previous_end = entry.end()
        code = entry["code"].lower()
        if code == _UNHANDLED_IN_DOTNET:
            continue
        offset = find_hex(_OFFSET, text[entry.end() : entry.end() + 80])
        fault = WINDOWS_FAULTS.get(code, Evidence(os="windows"))
        frames = _frames(find_text(_MODULE, before), offset)
        yield LogFinding(entry.start(), "event-log", FindingRole.FAULT, replace(fault, frames=frames))
    for stop in _DEBUGGER.finditer(text):
        if stop["code"].lower() in WINDOWS_FAULTS:
            yield LogFinding(stop.start(), "visual-studio", FindingRole.FAULT, _stop(stop))


def _stop(stop: re.Match[str]) -> Evidence:
    evidence = replace(WINDOWS_FAULTS[stop["code"].lower()], frames=_frames(stop["module"], None))
    if stop["address"]:
        return replace(evidence, address=int(stop["address"], 16), access=_ACCESSES[stop["access"]])
    return evidence


def _frames(module: str | None, offset: int | None) -> tuple[Frame, ...]:
    if module is None:
        return ()
    return (make_frame(module.removesuffix("_unloaded"), None, offset),)
