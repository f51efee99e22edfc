"""The one line with which a shell, IDE, build tool or CI service says that a process died."""

import re
from collections.abc import Iterator
from itertools import islice

from harness.diagnose.logs.clues import DESCRIBED_SIGNALS, FATAL, WINDOWS_FAULTS, Clue, Role
from harness.model.evidence import Evidence

# glibc's translations, as shells print them.
_TRANSLATED = {
    "SIGSEGV": "段错误|段錯誤|程式記憶體區段錯誤|Speicherzugriffsfehler|Erreur de segmentation|Violación de segmento"
    "|Falha de segmentação|Errore di segmentazione|Ошибка сегментирования|セグメンテーション違反|세그멘테이션 오류"
    "|Naruszenie ochrony pamięci|Segmentatiefout",
    "SIGILL": "非法指令|不合法的命令|Ungültiger Maschinenbefehl|Instruction non permise|Instrucción ilegal"
    "|Instrução ilegal|Istruzione non consentita|Недопустимая инструкция|잘못된 명령어|Błędna instrukcja",
    "SIGABRT": r"已放弃|已中止|Аварийный останов|중지됨|(?:Abgebrochen|Abandon|Abortado|Annullato|中止)(?= ?\()",
    "SIGBUS": "总线错误|Bus-Zugriffsfehler|Erreur du bus",
    "SIGFPE": "浮点数例外|Gleitkomma-Ausnahme|Exception en point flottant",
    "SIGKILL": "已杀死|Getötet|Processus arrêté",
}
_ANY = f"(?P<words>(?i:{'|'.join(DESCRIBED_SIGNALS)}))"
_PLAIN = (
    "(?P<words>Segmentation [Ff]ault|Illegal [Ii]nstruction|Bus error|Floating point exception|Trace/breakpoint trap)"
)
_FATAL_NUMBER = r"(?P<number>[4-9]|1[01])\b"
_CODE = r"(?i:exit(?:ed)?(?:[ _]with)?(?: non-zero)?[ _-]?(?:code|status|value)?|return ?code|status|error|code)"
_PATTERNS = (
    rf"{_ANY} *\((?:core dumped|Address boundary error)\)",
    rf"{_ANY}: \d{{1,2}}\b(?![.:]\d| [a-z]+ed\b)",
    rf"(?:^zsh: |line \d{{1,6}}: +\d{{1,9}} |^ {{0,9}}(?:\[\d{{1,3}}\][ +-]+)?\d{{3,9}} "
    rf"|\*\*\* \[[^\]\n]{{1,200}}\] ){_ANY}(?: |$)",
    rf"(?:^ {{0,9}}|: |[`'\"]){_PLAIN}(?:\.?$|[`'\"]| \(|  )",
    r"^(?P<words>Aborted|Killed)$",
    rf"(?i:signal)[:=]? ?(?:\d{{1,2}}[:,]? ?)?\(?[`'\"]?(?P<signal>{FATAL})(?! handler)",
    rf"(?:died with <Signals\.|(?i:terminated|killed|crashed|failed|aborted|exited) (?:by|with|due to) "
    rf"|was sent )(?P<signal>{FATAL})",
    rf"(?P<signal>{FATAL})(?:\(-\d| \((?:core dumped|Address boundary|Segmentation|Illegal|Abort))",
    rf"(?i:(?:with|by|on|from|to|got|caught|received|fatal|uncaught target) signal:?|Signal:) {_FATAL_NUMBER}",
    rf"signal: {_ANY}",
    rf"code=(?:killed|dumped), status={_FATAL_NUMBER}",
    r"\*\*\*Exception: (?P<ctest>SegFault|Illegal|Numerical|Child aborted)",
    rf"{_CODE}(?: is| was)?\W{{1,4}}(?<!-)(?P<status>13[2-9])\b(?![.,]\d| ?ms)",
    rf"(?:(?i:exit|return) ?(?:ed with )?(?i:code|status)|Process returned)\W{{0,3}}-{_FATAL_NUMBER}",
    rf"{_CODE}\W{{1,4}}(?P<windows>0[xX][cC]0000\w{{3}}|107374\d{{4}}|322122\d{{4}})\b",
    r"[Aa]ccess violation (?:reading|writing) (?:location )?(?P<violation>0x[0-9A-Fa-f]{1,16})",
)
_CTEST = {"SegFault": "SIGSEGV", "Illegal": "SIGILL", "Numerical": "SIGFPE", "Child aborted": "SIGABRT"}
_MOST_MATCHES = 25


def read(text: str) -> Iterator[Clue]:
    for pattern in _PATTERNS:
        for match in islice(re.finditer(pattern, text, re.MULTILINE), _MOST_MATCHES):
            fields = match.groupdict()
            number = int(fields.get("number", 0)) or int(fields.get("status", 128)) - 128
            evidence = _evidence(fields)
            if number or evidence != Evidence():
                yield Clue(match.end(), "ending", Role.ENDING, evidence, number)
    for signal, words in _TRANSLATED.items():
        if found := re.search(words, text):
            yield Clue(found.end(), "ending", Role.ENDING, Evidence(signal=signal))


def _evidence(fields: dict[str, str]) -> Evidence:
    if "violation" in fields:
        return Evidence(signal="SIGSEGV", os="windows", address=int(fields["violation"], 16))
    if code := fields.get("windows"):
        # As an exit code, the same status is written in hex, unsigned, or signed.
        status = code[2:].lower() if code[1] in "xX" else f"{int(code) if code[0] == '3' else 2**32 - int(code):x}"
        return WINDOWS_FAULTS.get(status, Evidence())
    described = DESCRIBED_SIGNALS.get(fields.get("words", "").lower()) or _CTEST.get(fields.get("ctest", ""))
    return Evidence(signal=fields.get("signal") or described)
