"""A JVM handles faults itself and then aborts or exits. Its own crash log has the true signal and frames."""

import glob
import os
import re
from contextlib import suppress
from dataclasses import replace

from harness.diagnose.logs import hotspot
from harness.diagnose.machinery import JAVA
from harness.diagnose.objects import symbolise
from harness.diagnose.record import Record
from harness.model.evidence import Evidence, Frame, Remains

_LONGEST_READ, _LONGEST_KEPT = 4 << 20, 128 << 10
_CLOCK_SLACK = 0.05  # file times come from a coarser clock
_NAMED_LOG = re.compile(r"^# (?:An error report file with more information is saved as:\s+# )(.+)", re.MULTILINE)
# Reports are shared, and these parts hold the CI job's variables, or raw memory that may.
_PRIVATE = re.compile(
    r"^(?:Environment Variables|Register to memory mapping|Stack slot to memory mapping|Top of Stack):.*\n\n?(?:.+\n)*"
    r"|^(?:Command Line|jvm_args|java_class_path \(initial\)):.*\n",
    re.MULTILINE,
)
_ECHOED_OPTIONS = re.compile(r"(Picked up \w{1,30}_OPTIONS:).*")


def without_echoed_options(output: str) -> str:
    """A JVM prints the value of JAVA_TOOL_OPTIONS, where proxy passwords are often kept."""
    return _ECHOED_OPTIONS.sub(r"\1 (left out)", output)


def with_jvm_log(evidence: Evidence, remains: Remains, records: list[Record], failed: bool) -> Evidence | None:
    """A log counts only if a JVM of this run wrote it: text that looks like one proves nothing."""
    jvms = {record.pid: record.texts["jvm"] for record in records if "jvm" in record.texts}
    if not jvms and not failed:
        return None
    paths = [os.path.join(remains.scratch, path) for path in _NAMED_LOG.findall(remains.output)]
    paths += [f"{folder}/hs_err_pid{pid}.log" for pid, directory in jvms.items() for folder in (directory, "/tmp")]
    paths += glob.glob(glob.escape(remains.scratch) + "/hs_err_pid*.log")
    texts = [(text, failed and not jvms) for path in paths if (text := _read_if_fresh(path, remains.started))]
    for text, trusted in [*texts, (remains.output, False)]:
        pid = re.search(r"\bpid=(\d{1,9})", text)
        clue = next(hotspot.read(text), None)
        if clue and pid and (trusted or int(pid[1]) in jvms):
            return replace(
                clue.evidence,
                os=evidence.os,
                arch=evidence.arch,
                phase=evidence.phase,
                step=evidence.step,
                activity=evidence.activity,
                output=evidence.output,
                signal=clue.evidence.signal or evidence.signal,
                last_words="" if clue.evidence.signal else text[:2000],
                frames=_with_own_symbols(clue.evidence, text),
                crash_log=_PRIVATE.sub("", text)[:_LONGEST_KEPT],
            )
    return None


def _read_if_fresh(path: str, started: float) -> str:
    with suppress(OSError, ValueError):
        if os.path.isfile(path) and os.path.getmtime(path) >= started - _CLOCK_SLACK:
            with open(path, encoding="utf-8", errors="replace") as file:
                return file.read(_LONGEST_READ)
    return ""


def _with_own_symbols(logged: Evidence, text: str) -> tuple[Frame, ...]:
    """The JVM may name the nearest export, so names are looked up again in the files that the log lists."""
    listed = re.findall(r"^(?:[0-9a-f]+-[0-9a-f]+ \S+ \S+ \S+ \d+|0x[0-9a-f]+)\s+(/.+)", text, re.MULTILINE)
    files = {os.path.basename(path): path for path in listed if os.path.isfile(path)}
    places = [(files.get(frame.module or JAVA), frame.offset or 0) for frame in logged.frames]
    ours = symbolise(places, logged.arch)
    return tuple(own if own.module else frame for own, frame in zip(ours, logged.frames, strict=True))
