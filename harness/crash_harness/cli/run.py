"""The `run` command, which runs scenarios, or probes a package or a library that it is given in their place."""

import os
import re

from crash_harness.cli.arguments import parse
from crash_harness.cli.matrix import run_matrix
from crash_harness.cli.options.finding import ProbeOptions
from crash_harness.cli.options.gating import RunOptions
from crash_harness.model.errors import BadInput
from crash_harness.report.claim import claimed

_ARTIFACT = re.compile(r".*\.(whl|jar|tgz|node|dylib|so(\.\d[\d.]*)?)")


def run_command(options: RunOptions) -> int:
    if not any(_ARTIFACT.fullmatch(path) and os.path.isfile(path) for path in options.paths):
        return run_matrix(options)
    return _probe_in_place_of(options)


def _probe_in_place_of(run: RunOptions) -> int:
    from crash_harness.cli.probe import probe_command  # This is late, since most runs probe nothing.

    common = [f"--out={run.out}", f"-n{run.workers}", *(["--verbose"] if run.verbose else []), "--", run.paths[0]]
    if vars(parse(["run", *common])[1]) != vars(run):
        with claimed(run.out, run.baseline):
            raise BadInput(
                "a package or a library is probed by itself, with no other flag than -n and --out; "
                "see `crash-harness probe --help`, or run scenarios against it with --with"
            )
    _, options = parse(["probe", *common])
    assert isinstance(options, ProbeOptions)
    return probe_command(options)
