"""Lists a repository's commits, and checks each out in a clone of its own. The repository itself is only read."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from crash_harness.model.errors import BadInput, Trouble
from crash_harness.model.events import HelperStarted, Listener
from crash_harness.model.text import one_line
from crash_harness.sources.build_output import why_it_failed
from crash_harness.system.host import run_helper

_TIMEOUT = 3600
_BUILD_TIMEOUT = 6 * 3600
# A hook or an alias sets these variables, and every command would then act on the user's own checkout.
_CHECKOUT_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class Repository:
    """The git repository around the first of `places` that lies in one."""

    def __init__(self, places: list[Path], tell: Listener) -> None:
        self._tell = tell
        self._variables = {name: value for name, value in os.environ.items() if name not in _CHECKOUT_VARIABLES}
        if not shutil.which("git"):
            raise Trouble("--git needs git, which is not on PATH")
        for place in places:
            with suppress(Trouble):
                self.root = Path(self._git("rev-parse", "--show-toplevel", directory=place)).resolve()
                return
        raise BadInput("--git needs a repository, and neither this directory nor the scenario is in one")

    def range_of(self, text: str) -> list[str]:
        """Returns the commits of a range that is written as GOOD..BAD, oldest first."""
        older, dots, newer = text.partition("..")
        if not dots or not older or newer.startswith("."):
            raise BadInput(f"--git takes GOOD..BAD, such as v1.2..HEAD, and not {text!r}")
        first, last = self._commit(older), self._commit(newer or "HEAD")
        if line := self.line_between(first, last):
            return line
        if first == last:
            raise BadInput(f"{text} is one commit; bisect needs two")
        is_reversed = bool(self.line_between(last, first))
        advice = "put the older commit first, even to find a fix" if is_reversed else "try their base"
        raise BadInput(f"{older} is no ancestor of {newer or 'HEAD'}; {advice}")

    def line_between(self, first: str, last: str) -> list[str]:
        """Returns the commits from `first` to `last` inclusive, by first parents where it can.

        The list is empty unless `last` descends from `first`.
        """
        listed = self._git("rev-list", "--parents", "--ancestry-path", f"{first}..{last}").splitlines()
        parents = {commit: rest for commit, *rest in map(str.split, listed)}
        if last not in parents:
            return []
        line = [last]
        while line[-1] != first:
            line.append(next(parent for parent in parents[line[-1]] if parent == first or parent in parents))
        return line[::-1]

    def branches_of(self, merge: str, known_parent: str) -> list[list[str]]:
        """Returns the commits of each other branch that `merge` merged, from where that branch forked."""
        lines = []
        for parent in self._git("rev-parse", f"{merge}^@").split():
            with suppress(Trouble):  # An unrelated history has no merge base.
                lines.append(self.line_between(self._git("merge-base", known_parent, parent), parent))
        return list(filter(None, lines))

    def subject(self, commit: str) -> str:
        return self._git("log", "-1", "--no-show-signature", "--format=%s", commit)

    def files_below(self, directory: Path) -> list[Path]:
        """Returns the files below a directory that git does not ignore, whether or not they are committed."""
        listed = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard", directory=directory)
        return [directory / name for name in listed.split("\0") if name]

    def check_out(self, commit: str, tree: Path) -> None:
        self._git("clone", "--quiet", "--shared", "--no-checkout", str(self.root), str(tree))
        self._git("checkout", "--quiet", "--detach", commit, directory=tree)
        if (tree / ".gitmodules").exists():
            with suppress(Trouble):  # A submodule's URL may be relative to the origin's.
                self._git("remote", "set-url", "origin", self._git("remote", "get-url", "origin"), directory=tree)
            self._git("submodule", "update", "--init", "--recursive", directory=tree)

    def build(self, command: str, directory: Path) -> None:
        """Runs the user's build command. If it fails, raises Trouble with the reason that it printed."""
        self._tell(HelperStarted(("sh", "-c", command)))
        script = f"exec 2>&1\n{command}"
        done = run_helper(["sh", "-c", script], self._variables, _BUILD_TIMEOUT, directory=directory)
        if done.returncode:
            printed = done.stdout + done.stderr
            reason = why_it_failed(printed, " ".join(printed.splitlines()[-4:]), 300)
            raise Trouble(f"it does not build (exit {done.returncode}): {reason}")

    def _commit(self, name: str) -> str:
        try:
            return self._git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        except Trouble:
            advice = "a shallow clone needs `git fetch --unshallow`"
            raise BadInput(f"{self.root} has no commit {name!r}; {advice}") from None

    def _git(self, *arguments: str, directory: Path | None = None) -> str:
        self._tell(HelperStarted(("git", *arguments)))
        done = run_helper(["git", *arguments], self._variables, _TIMEOUT, directory=directory or self.root)
        if done.returncode:
            raise Trouble(f"git {arguments[0]} failed: {one_line(done.stderr)}")
        return done.stdout.removesuffix("\n")
