"""`python -m benchmarks.hunt_score [NAME...]`: counts the publicly reported crashes that `hunt` finds unaided."""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from itertools import product, starmap
from pathlib import Path

import yaml

from benchmarks.same_crash import is_same_crash, is_telling
from crash_harness.model.results import Cell, Failure
from crash_harness.report.ownership import RESULTS_FILE
from crash_harness.report.storage import load_results

SCENARIOS = Path(__file__).parent / "reported_crashes/scenarios"
HARNESS = Path(sys.executable).parent / "crash-harness"
REPEAT = 3  # One bug can end in several ways, by the luck of the heap and of threads.


@dataclass(frozen=True)
class ReportedCrash:
    """One scenario of the set. The first of its packages is the one to hunt in."""

    file: Path
    title: str
    issue: str
    packages: list[str]
    needs_guard: bool


@dataclass(frozen=True)
class HuntScore:
    """What one hunt found."""

    matches: list[str]  # These cells of the hunt show the reported crash.
    bugs: int
    duration: str


class UnscoredError(Exception):
    """A case is neither found nor missed, because its reproducer or its hunt did not work."""


def read_case(file: Path) -> ReportedCrash:
    keys = yaml.safe_load(file.read_text())
    return ReportedCrash(file, keys["title"], keys["issue"], keys["crashed_with"], "guard" in keys.get("tags", ()))


def run_harness(words: list[str], out: Path) -> tuple[Cell, ...]:
    """Returns a command's cells. Its output goes to a log beside `out`."""
    out.parent.mkdir(parents=True, exist_ok=True)
    (out / RESULTS_FILE).unlink(missing_ok=True)  # An earlier command's results must not count for this one.
    log = out.with_suffix(".log")
    with log.open("w") as output:
        streams = {"stdout": output, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
        code = subprocess.run([HARNESS, *words, "--out", out], cwd=out.parent, check=False, **streams).returncode
    if not (out / RESULTS_FILE).exists():
        raise UnscoredError(f"`{words[0]}` exited with {code} and wrote no results; see {log}")
    return load_results(out).cells


def reported_failures(case: ReportedCrash, directory: Path) -> list[Failure]:
    """Runs the reproducer with and without `guard`, since a hunt may meet the crash in either way."""
    words = ["run", str(case.file), "--with", " ".join(case.packages), "--repeat", str(REPEAT)]
    cells = run_harness([*words, "--checker", "guard"], directory / "reported-guard")
    if not case.needs_guard:
        cells += run_harness(words, directory / "reported-plain")
    failures = [failure for cell in cells for failure in cell.failures if is_telling(failure)]
    if not failures:
        raise UnscoredError(f"the reproducer did not crash in the library; see {directory}")
    return failures


def score(case: ReportedCrash, durations: list[str], directory: Path) -> HuntScore:
    """Hunts for each of the durations in turn, until a hunt finds the crash."""
    reported = reported_failures(case, directory)
    artifact, *pins = case.packages
    words = ["hunt", artifact, *(word for pin in pins for word in ("--with", pin)), "--seed", "1"]
    for duration in durations:
        cells = run_harness([*words, "--for", duration], directory / "hunt")
        bugs = [cell for cell in cells if cell.findings]
        matches = [bug.scenario for bug in bugs if any(starmap(is_same_crash, product(bug.findings, reported)))]
        if matches:
            break
    return HuntScore(matches, len(bugs), duration)


def print_row(case: ReportedCrash, found: str, bugs: str) -> None:
    owner, project, _, number = case.issue.split("/")[-4:]
    link = f"[{owner}/{project}#{number}]({case.issue})"
    print(f"| `{case.packages[0]}` | {link} | {case.title} | {found} | {bugs} |", flush=True)


def main() -> int:
    files = {file.stem: file for file in sorted(SCENARIOS.resolve().glob("*.yaml"))}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hunt_score")
    parser.add_argument("names", nargs="*", metavar="NAME", help="scenarios of the set (default: all)")
    parser.add_argument("--for", dest="durations", default="15s,120s", help="the hunts to try (default: 15s,120s)")
    parser.add_argument("--out", type=Path, help="where to keep the reports (default: a new temporary directory)")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in files]:
        parser.error(f"the set has no {', '.join(unknown)}; it has {', '.join(files)}")
    directory = (options.out or Path(tempfile.mkdtemp(prefix="hunt-score-"))).resolve()
    names = options.names or list(files)

    print("| Release | Report | The crash | Found | Bugs in all |\n|---|---|---|---|---|", flush=True)
    scores = []
    for name in names:
        case = read_case(files[name])
        try:
            result = score(case, options.durations.split(","), directory / name)
        except UnscoredError as error:
            print_row(case, f"not scored: {error}", "")
            continue
        scores.append(result)
        print_row(case, f"{'yes' if result.matches else '**no**'}, in {result.duration}", str(result.bugs))
        (directory / name / "matches.txt").write_text("".join(f"{match}\n" for match in result.matches))
    found = sum(bool(result.matches) for result in scores)
    print(f"\nThe hunts found {found} of {len(names)} reported crashes. Their reports are in {directory}.")
    return 0 if len(scores) == len(names) else 1


if __name__ == "__main__":
    sys.exit(main())
