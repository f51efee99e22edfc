"""The `bisect` command, which searches releases, package files or commits for where a failure began or ended."""

import json
import os
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from crash_harness.cli.case import Case, open_case, say, until_interrupted
from crash_harness.cli.options.investigating import BisectOptions
from crash_harness.engine.proofs import crashing_environment
from crash_harness.execute.libraries import by_loader_name
from crash_harness.execute.setup import context_of
from crash_harness.investigate.bisect.commits import Commits
from crash_harness.investigate.bisect.notes import BisectNote, remember
from crash_harness.investigate.bisect.search import Bisection, Boundary, Direction, State
from crash_harness.investigate.bisect.series import Files, Releases, files_in_order
from crash_harness.model.errors import BadInput
from crash_harness.model.plan import Environment, under
from crash_harness.model.text import plural
from crash_harness.model.vocabulary import ExitCode
from crash_harness.sources import SOURCES, package_file_suffixes, source_of
from crash_harness.sources.git import Repository
from crash_harness.spec.column_flags import columns_with
from crash_harness.worker.library_search import library_file

_SHORT_COMMIT = 12
_HEADLINES = {
    Direction.BROKE: "It broke",
    Direction.FIXED: "It was fixed",
    Direction.REPLACED: "Another failure took the crash's place",
}


@dataclass(frozen=True)
class _Search:
    """A finished search, with the words that name what it searched."""

    bisection: Bisection
    code: ExitCode
    subject: str
    name_of: Callable[[str], str] = str
    describe: Callable[[str], str] = str
    uses_the_commits: bool = False  # The column has a package or a library in the repository.


def bisect_command(options: BisectOptions) -> int:
    search_in = _kind_of_search(options)
    with open_case(options) as case:
        search = search_in(case, options)
    answer = search.bisection.answer()
    if answer.before and answer.after and not search.code:
        before, after, *undecided = (
            Path(search.name_of(each)).name for each in (answer.before, answer.after, *answer.undecided)
        )
        replaced_by = answer.other_ending if answer.change is Direction.REPLACED else None
        note = BisectNote(search.subject, before, after, answer.change is not Direction.BROKE, undecided, replaced_by)
        remember(note, [target.signature for target in search.bisection.targets], case.project.root)
    if options.json:
        print(json.dumps(asdict(answer), indent=2))
    else:
        _print_boundary(answer, search)
    return search.code or (ExitCode.OK if answer.change else ExitCode.INCOMPLETE)


def _kind_of_search(options: BisectOptions) -> Callable[[Case, BisectOptions], _Search]:
    has_range = bool(options.first or options.last)
    if options.git is not None:
        if options.package or options.versions or options.files or has_range:
            raise BadInput("--git searches commits, so it goes with no --package, --versions, --from, --to or file")
        return _search_commits
    if options.build:
        raise BadInput("--build goes with --git")
    if files := _typed_files(options):
        if has_range or len(files) < 2:
            raise BadInput("give at least two different files, and neither --from nor --to with them")
        return _search_files
    if not options.package:
        raise BadInput("say what to search: --package NAME, --git GOOD..BAD, or some wheels or jars")
    if len(_typed_releases(options)) < 2:
        raise BadInput("bisect needs at least two different releases")
    return _search_releases


def _typed_files(options: BisectOptions) -> list[str]:
    listed = [text.strip() for text in (options.versions or "").split(",") if text.strip()]
    if options.files or any(text.endswith(package_file_suffixes()) for text in listed):
        return files_in_order([*listed, *options.files])
    return []


def _typed_releases(options: BisectOptions) -> list[str]:
    assert options.package
    if options.versions and not (options.first or options.last):
        versions = options.versions.replace(",", " ").split()
    elif options.first and options.last and not options.versions:
        versions = [options.first, options.last]
    else:
        raise BadInput("give either --versions V,V,... or both --from V and --to V")
    return source_of(options.package).ordered(options.package, versions)


def _search_releases(case: Case, options: BisectOptions) -> _Search:
    package = options.package
    assert package
    source = source_of(package)
    versions = _typed_releases(options)
    base = _base_environment(case, options, lambda environment: source.is_in(package, environment))
    if not options.versions:
        context = context_of(base, case.project, case.trials.engine.tell)
        versions = source.releases(package, versions[0], versions[-1], context)
        case.progress.say(f"{plural(len(versions), 'release')}: {', '.join(versions)}")
    bisection = _bisection(case, Releases(case.scenario, base, package), versions)
    return _Search(bisection, until_interrupted(case, bisection.run), package)


def _search_files(case: Case, options: BisectOptions) -> _Search:
    files = _typed_files(options)
    case.progress.say(f"in this order: {', '.join(files)}")
    source = source_of(files[0])
    base = _base_environment(case, options, lambda environment: bool(source.listed_in(environment)))
    bisection = _bisection(case, Files(case.scenario, base), files)
    return _Search(bisection, until_interrupted(case, bisection.run), "")


def _bisection(case: Case, series: Releases | Files, versions: list[str]) -> Bisection:
    """A test may need others to crash, which only a version that has the crash can show."""
    if case.suite_row and not case.needs_other_tests:
        ends = [series.enter(version).environment for version in (versions[0], versions[-1])]
        case.suite_row.find_what_it_needs(case.trials.engine, ends)
        series = replace(series, scenario=case.suite_row.scenario)
    return Bisection(case.trials, series, versions)


def _search_commits(case: Case, options: BisectOptions) -> _Search:
    tell = case.trials.engine.tell
    repository = Repository([Path.cwd(), case.project.root, case.scenario.path.parent], tell)
    commits = repository.range_of(options.git or "")
    case.progress.say(plural(len(commits), "commit"))

    def search() -> None:
        bisection.run()
        goes_deeper = True
        while goes_deeper and (answer := bisection.answer()).before and answer.after:
            goes_deeper = any(map(bisection.search_branch, repository.branches_of(answer.after, answer.before)))

    def uses_the_repository(environment: Environment) -> bool:
        libraries = [_file_to_build(path, case.project.root) for path in environment.libraries.values()]
        packages = [package for source in SOURCES for package in source.listed_in(environment)]
        return any(Path(path).is_relative_to(repository.root) for path in (*packages, *libraries))

    columns = case.environments
    if columns[0].is_as_reported:  # The reported release would stand in for every commit's own code.
        plain = columns_with(options.columns, case.project).values()
        columns = [under(column, options.conditions) for column in plain]
    base = next(filter(uses_the_repository, columns), columns[0])
    with tempfile.TemporaryDirectory(prefix="crash-harness-", ignore_cleanup_errors=True) as directory:
        series = Commits(repository, options.build, case.project, case.scenario, base, Path(directory), tell)
        bisection = Bisection(case.trials, series, commits)
        code = until_interrupted(case, search)
    return _Search(
        bisection, code, "commit", lambda commit: commit[:_SHORT_COMMIT], repository.subject, uses_the_repository(base)
    )


def _file_to_build(library: str, root: Path) -> str:
    """Returns a library's path. A bare name that the loader does not know must be built beside the project."""
    return library_file(library, str(root)) if by_loader_name(library, os.environ) else str(root / library)


def _base_environment(case: Case, options: BisectOptions, suits: Callable[[Environment], bool]) -> Environment:
    """Returns the environment that the user asked for, or else the first one that has the package."""
    if not (options.environment or options.columns.replace_the_projects):
        for environment in (*case.environments, crashing_environment(case.scenario, case.project)):
            if suits(environment):
                return under(environment, options.conditions)
    return case.environments[0]


def _print_boundary(answer: Boundary, search: _Search) -> None:
    for release in answer.runs:
        line = f"{search.name_of(release.version)}: {release.result}"
        if release.result is not State.SKIPPED:
            line += f", {release.failed} of {release.runs} failed"
        if release.detail:
            line += f": {release.detail}"
        say(line)
    say()
    is_git = search.subject == "commit"
    if answer.before is None or answer.after is None or answer.change is None:
        say(f"No change was found: {_why_no_change(answer, search.name_of)}.")
        if is_git and not search.uses_the_commits:
            say("A commit's code is used only through paths in the repository, such as `--with .` or a library's path.")
        elif is_git and any(commit.result is State.FAILS for commit in answer.runs):
            say("To find where the failure began, start the range at an older commit.")
        return
    before, after = search.name_of(answer.before), search.name_of(answer.after)
    headline = _HEADLINES[answer.change]
    if is_git and not answer.undecided and not answer.untried:
        say(f"{headline} in commit {after}: {search.describe(answer.after)}")
    else:
        say(f"{headline} between {search.subject} {before} and {after}.")
    if answer.undecided:
        say(f"It may also have been in one that was skipped: {', '.join(map(search.name_of, answer.undecided))}.")
    if answer.other_ending:
        where = before if answer.change is Direction.BROKE else after
        say(f"In {where} it does not crash, and ends with: {answer.other_ending}")


def _why_no_change(answer: Boundary, name_of: Callable[[str], str]) -> str:
    judged = [release for release in answer.runs if release.result not in (State.SKIPPED, State.UNTRIED)]
    if len(judged) < 2:
        reason = f"{'only one' if judged else 'none'} of them could be judged"
        return f"{reason}, so there may still be one; the lines above say why" if answer.skipped else reason
    both = "fail" if judged[0].result is State.FAILS else "are without the failure"
    reason = f"{name_of(judged[0].version)} and {name_of(judged[-1].version)} both {both}"
    if answer.untried:
        reason += f", so the {len(answer.untried):,} between them went untried; give ends that differ"
    return reason
