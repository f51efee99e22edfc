"""The `doctor` command, which prints whether the harness reads real crashes correctly on this machine."""

import json
import platform
import re
from dataclasses import asdict
from pathlib import Path

from crash_harness import __version__
from crash_harness.cli.options.setting_up import DoctorOptions
from crash_harness.doctor.crashes import CheckStatus, Result, examine
from crash_harness.doctor.features import Feature, features_of
from crash_harness.model.text import one_line, plural
from crash_harness.model.vocabulary import ExitCode
from crash_harness.report.lines import wrapped_keeping_commands
from crash_harness.report.narration import Narrator
from crash_harness.report.progress import Progress
from crash_harness.system import host

_WRONG = (CheckStatus.LOST, CheckStatus.MISREAD, CheckStatus.INVENTED)
_WIDTH = 79
_NAME_WIDTH = 30
_INDENT_BELOW = " " * 6


def doctor_command(options: DoctorOptions) -> int:
    examination = examine(Narrator(Progress(), options.verbose))
    features = list(features_of(examination))
    code, verdict = _verdict(examination.results)
    if options.json:
        report = {
            "ok": code is ExitCode.OK,
            "machine": _machine(),
            "checks": list(map(asdict, examination.results)),
            "features": list(map(asdict, features)),
        }
        print(_without_home(json.dumps(report, indent=2)))
    else:
        print("\n".join([*_lines(examination.results, features), "", *wrapped_keeping_commands(verdict, _WIDTH)]))
    return code


def _verdict(results: list[Result]) -> tuple[ExitCode, str]:
    if wrong := sum(result.finding in _WRONG for result in results):
        return ExitCode.REGRESSION, f"FAILED: {plural(wrong, 'check')} went wrong; please report that, with this output"
    if errors := sum(result.finding is CheckStatus.ERROR for result in results):
        return ExitCode.INCOMPLETE, f"INCOMPLETE: {plural(errors, 'check')} could not be run"
    verdict = f"PASSED: {plural(sum(result.finding is CheckStatus.OK for result in results), 'check')}"
    if unseen := [result.name for result in results if result.finding is CheckStatus.UNSEEN]:
        verdict += f"; this system does not see {' or '.join(unseen)}"
    return ExitCode.OK, verdict


def _machine() -> dict[str, str]:
    system = platform.mac_ver()[0] if host.OS == "macos" else " ".join([platform.release(), *platform.libc_ver()])
    return {
        "crash-harness": __version__,
        "platform": host.PLATFORM,
        "system": system.strip(),
        "python": platform.python_version(),
        "cpu": host.cpu_name(),
    }


def _lines(results: list[Result], features: list[Feature]) -> list[str]:
    lines = [f"{name:<15}{one_line(value)}" for name, value in _machine().items()]
    lines += ["", "Crashes of a specimen library"]
    for result in results:
        if result.finding is CheckStatus.OK:
            lines += _row(result.name, result.finding, result.seen)
        elif result.finding is CheckStatus.UNSEEN:
            lines += _row(result.name, result.finding.upper(), "the recorder misses it, so such a run is incomplete")
        else:
            lines += _row(result.name, result.finding.upper(), f"expected {result.expected}, and saw: {result.seen}")
    lines += ["", "What works here"]
    for feature in features:
        lines += _row(feature.name, "yes" if feature.works else "no", feature.detail)
    return lines


def _row(name: str, state: str, detail: str) -> list[str]:
    lead = f"  {name:<{_NAME_WIDTH}}{state:<9}"
    text = _without_home(one_line(detail, 600))
    if "`" in text and len(lead + text) > _WIDTH:  # The last column is too narrow for a command.
        return [lead.rstrip(), *wrapped_keeping_commands(text, _WIDTH, _INDENT_BELOW)]
    return wrapped_keeping_commands(text, _WIDTH, lead) or [lead.rstrip()]


def _without_home(text: str) -> str:
    """Replaces the home directory with `~`, because the output may be shared and the path holds the user's name."""
    return re.sub(rf"{re.escape(str(Path.home()))}(?=/\w)", "~", text)
