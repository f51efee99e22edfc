"""Groups clues into crashes. One death is often told several times, and the first fault is its true account."""

from dataclasses import fields, replace

from harness.diagnose.logs.clues import Clue, Role
from harness.diagnose.machinery import library_frames
from harness.model.evidence import Evidence
from harness.model.vocabulary import Outcome, signal_name

_KINDRED = {"SIGBUS": "SIGSEGV"}  # a Mach exception does not say which of the two it becomes
_NOTHING = Evidence()


def assemble(clues: list[Clue], system: str | None, arch: str | None) -> list[Evidence]:
    crashes: list[_Crash] = []
    for clue in sorted(clues, key=lambda clue: clue.at):
        if clue.number:
            clue = replace(clue, evidence=replace(clue.evidence, signal=signal_name(clue.number, system)))
        if not crashes or not crashes[-1].takes(clue):
            crashes.append(_Crash())
        crashes[-1].add(clue)
    told = [crash for crash in crashes if crash.is_proven()]
    # A bare "it exits with 134" adds nothing to a full account elsewhere in the report.
    detailed = [crash for crash in told if not crash.is_bare()]
    told = [crash for crash in told if not (crash.is_bare() and any(full.explains(crash) for full in detailed))]
    return [replace(each.evidence, os=each.evidence.os or system, arch=each.evidence.arch or arch) for each in told]


class _Crash:
    def __init__(self) -> None:
        self.evidence = _NOTHING
        self._sources: dict[Role, set[str]] = {role: set() for role in Role}

    def is_proven(self) -> bool:
        """A stack alone may be an exception's, and a panic alone may have been caught."""
        return bool(self._sources[Role.FAULT] or self._sources[Role.ENDING] or self._sources[Role.MESSAGE] - {"aside"})

    def is_bare(self) -> bool:
        return not (self._sources[Role.FAULT] or self._sources[Role.MESSAGE] or self.evidence.frames)

    def explains(self, bare: "_Crash") -> bool:
        aborts_afterwards = "hotspot" in self._sources[Role.FAULT] or self._sources[Role.MESSAGE]
        return bare.evidence.signal == self.evidence.signal or bool(
            bare.evidence.signal == "SIGABRT" and aborts_afterwards
        )

    def takes(self, clue: Clue) -> bool:
        mine, new = self.evidence, clue.evidence
        ended = bool(self._sources[Role.ENDING])
        if Outcome.LOAD_ERROR in (mine.outcome, new.outcome):
            if new.outcome is Outcome.LOAD_ERROR:  # dyld's abort is reported before its reason
                return not self._sources[Role.MESSAGE] and mine.signal == "SIGABRT" and not ended
            return new.signal in ("SIGABRT", "SIGTRAP") and not new.last_words and mine.os == "macos"
        if clue.role is Role.STACK:
            return True
        if clue.role is Role.MESSAGE:
            if self._sources[Role.MESSAGE]:
                return not ended and clue.source not in self._sources[Role.MESSAGE]
            return mine.signal in (None, "SIGABRT") or not ended
        same = (
            None in (mine.signal, new.signal) or len({_KINDRED.get(s or "", s) for s in (mine.signal, new.signal)}) == 1
        )
        if clue.role is Role.ENDING:
            return same or (not ended and (new.signal == "SIGABRT" or "faulthandler" in self._sources[Role.FAULT]))
        if clue.source in self._sources[Role.FAULT]:
            return False
        if not same:
            return new.signal == "SIGABRT" and not ended and "hotspot" in self._sources[Role.FAULT]
        if mine.signal is None and mine.last_words and new.signal in ("SIGSEGV", "SIGBUS") and new.frames:
            return False  # last words lead to an abort, so a fault with a stack of its own is another crash
        return not _contradict(mine, new)

    def add(self, clue: Clue) -> None:
        mine, new = self.evidence, clue.evidence
        if clue.role is Role.FAULT and not self._sources[Role.FAULT] and new.signal:
            mine = replace(mine, signal=new.signal)
        self._sources[clue.role].add(clue.source)
        if mine.signal and new.signal == "SIGABRT" != mine.signal:
            return  # the abort that followed the fault
        if clue.role is Role.MESSAGE and mine.signal in ("SIGSEGV", "SIGBUS", "SIGFPE") and not mine.last_words:
            return  # the same, in words
        gaps = {f.name: getattr(new, f.name) for f in fields(new) if getattr(mine, f.name) == getattr(_NOTHING, f.name)}
        gaps |= {
            "marks": mine.marks | new.marks,
            "last_words": "\n".join(filter(None, [mine.last_words, new.last_words])),
        }
        if len(new.frames) > len(mine.frames) == 1 and clue.role is Role.FAULT:
            gaps["frames"] = new.frames
        self.evidence = replace(mine, **gaps)


def _contradict(one: Evidence, other: Evidence) -> bool:
    def differ(first: object, second: object) -> bool:
        return None not in (first, second) and first != second

    tops = [library_frames(evidence.frames)[:1] for evidence in (one, other)]
    if all(tops) and (differ(tops[0][0].symbol, tops[1][0].symbol) or differ(tops[0][0].module, tops[1][0].module)):
        return True
    return differ(one.os, other.os)
