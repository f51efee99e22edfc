"""The facts that `probe` prints above its matrix: what the files need, the oldest CPU, and what does not block."""

from collections.abc import Iterator

from crash_harness.launchers.qemu import CPUS
from crash_harness.model.results import Cell, Results
from crash_harness.model.text import one_line, plural
from crash_harness.model.vocabulary import Outcome, Verdict
from crash_harness.probe.binary_rows import ArtifactReading
from crash_harness.probe.contents import Artifact
from crash_harness.probe.project import HOST, Probe
from crash_harness.probe.rows import EVERYTHING
from crash_harness.system.host import PLATFORM

_RUNTIMES = {"GLIBC": "glibc {}", "GLIBCXX": "libstdc++ with GLIBCXX_{}", "CXXABI": "CXXABI_{}"}
_MOST_REPORTED = 15
_NOTHING_LOADED = (
    f"nothing was loaded or run: no library of it can be loaded on {PLATFORM}, so its files were only read"
)


def probe_facts(probe: Probe, results: Results) -> list[tuple[str, str]]:
    loading = _facts_of_loading(probe, results) if probe.rows else [("loaded", _NOTHING_LOADED)]
    return [(label, one_line(text, 2000)) for label, text in [*loading, *_facts_of_reading(probe.reading)]]


def _facts_of_reading(reading: ArtifactReading) -> Iterator[tuple[str, str]]:
    platforms = sorted({platform for file in reading.files.values() for platform in file.platforms})
    yield "read", ", for ".join(filter(None, [plural(len(reading.files), "file"), ", ".join(platforms)]))
    notes = [f"{name}: {note}" for name, file in reading.files.items() for note in file.notes]
    for note in notes[:_MOST_REPORTED]:
        yield "note", f"{note}. This does not block"
    if len(notes) > _MOST_REPORTED:
        yield "note", f"the page has {len(notes) - _MOST_REPORTED} more about files that were read"


def _facts_of_loading(probe: Probe, results: Results) -> list[tuple[str, str]]:
    artifact = probe.artifact
    others = len(artifact.files) - len(artifact.modules)
    parts = [plural(len(artifact.modules), "extension module")] if artifact.modules else []
    if others:
        parts.append(f"{others} shared {'library' if others == 1 else 'libraries'}")
    facts = [("holds", " and ".join(parts))]
    facts += [("needs", need) for need in _needs(artifact)]
    facts.append(("system", ", ".join(artifact.expected_from_outside) or "no library"))
    cells = {cell.environment: cell for cell in results.cells if cell.scenario == EVERYTHING}
    # A plugin is loaded only in its own row, which may then be what the baseline cannot run.
    for cell in results.cells:
        if cell.environment == probe.baseline and cell.verdict.is_regression:
            cells[cell.environment] = cell
    facts += [("cpu", line) for line in _cpu_lines(probe, cells)]
    known = [cell for cell in results.cells if cell.verdict is Verdict.KNOWN]
    reported = [cell for cell in known if cell.scenario != EVERYTHING and not _repeats_the_host(cell, known)]
    for cell in reported[:_MOST_REPORTED]:
        row = cell.scenario if cell.environment == HOST else f"{cell.scenario} on {cell.environment}"
        facts.append(("note", f"{row}: {_ending(cell)}. This does not block, since {cell.reason}"))
    if len(reported) > _MOST_REPORTED:
        facts.append(("note", f"the page has {len(reported) - _MOST_REPORTED} more that do not block"))
    return facts


def _repeats_the_host(cell: Cell, known: list[Cell]) -> bool:
    on_the_host = [other.scenario for other in known if other.environment == HOST]
    return cell.environment != HOST and cell.scenario in on_the_host


def _needs(artifact: Artifact) -> Iterator[str]:
    """Yields the newest symbol version that is needed of each C or C++ runtime, and a file that needs it."""
    for family, words in _RUNTIMES.items():
        asked = []
        for file in artifact.files:
            for name, _, number in (version.partition("_") for version in file.versions):
                if name == family and number.replace(".", "").isdecimal():
                    asked.append((tuple(map(int, number.split("."))), number, file.name))
        if asked:
            _, number, name = max(asked)
            yield f"{words.format(number)}, for {name}"


def _cpu_lines(probe: Probe, cells: dict[str, Cell]) -> Iterator[str]:
    tried = [cpu for cpu in probe.cpus if cpu in cells and cells[cpu].runs and cells[cpu].outcome is not Outcome.ERROR]
    if not tried:
        reasons = [cell.note for name, cell in cells.items() if name in probe.cpus and cell.note]
        yield f"older CPUs were not tried: {reasons[0] if reasons else 'that takes QEMU on Linux x86-64'}"
        return
    if HOST not in cells or cells[HOST].outcome is not Outcome.PASS:
        yield "it does not load even on this CPU, so the older ones tell nothing"
        return
    ladder = [cpu for cpu in tried if cpu in CPUS]
    failing = [cpu for cpu in ladder if cells[cpu].outcome is not Outcome.PASS]
    working = ladder[ladder.index(failing[-1]) + 1 :] if failing else ladder
    if working and failing:
        yield f"the oldest that works is {working[0]}"
    elif working:
        yield f"it works on each one that was tried, back to {working[0]}"
    elif ladder:
        yield f"it needs a newer one than {ladder[-1]}"
    for cpu in (*failing[-1:], *(cpu for cpu in tried if cpu not in CPUS)):
        yield f"on {cpu}: {_ending(cells[cpu])}"
    if probe.baseline and cells[probe.baseline].verdict.is_regression:
        yield f"the baseline is {probe.baseline}; --cpu states another"


def _ending(cell: Cell) -> str:
    if not cell.failures:
        return "it works"
    failure = cell.failures[0]
    where = f", in {failure.module}" if failure.module and failure.outcome is Outcome.CRASH else ""
    return " ".join(filter(None, [failure.signal and f"{failure.signal},", one_line(failure.explanation, 300)])) + where
