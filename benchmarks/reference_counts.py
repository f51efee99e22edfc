"""The suites of three real extensions under `checker: refs`, which should find no crash in any of them."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

from benchmarks.bench import Bench, harness, say

# The newest release of each is taken. Its suite needs these other packages.
_PROJECTS = {"markupsafe": [], "ujson": [], "multidict": ["pytest-codspeed", "objgraph", "psutil"]}
_PYTHON = "3.11"  # This is the last version in which None can lose references.


def _unpack_tests(directory: Path, name: str) -> str:
    """Unpacks the tests of the project's newest release into the directory, and returns that release's version."""
    subprocess.run([sys.executable, "-m", "uv", "venv", "-q", "--seed", directory / "venv"], check=True)
    download = ["download", "-q", "--no-deps", "--no-binary", name, "-d", directory, name]
    subprocess.run([directory / "venv/bin/python", "-m", "pip", *download], check=True)
    sdist = next(directory.glob("*.tar.gz"))
    with tarfile.open(sdist) as archive:
        archive.extractall(directory, [each for each in archive if "/tests/" in each.name], filter="data")
    next(directory.glob("*-*/tests")).rename(directory / "tests")
    return sdist.name.removesuffix(".tar.gz").rpartition("-")[2]


def refs_suite(bench: Bench, name: str) -> None:
    version = _unpack_tests(bench.directory / name, name)
    column = {
        "python": _PYTHON,
        "packages": [f"{name}=={version}", "pytest", *_PROJECTS[name]],
        "checker": "refs",
        "env": {"PYTEST_ADDOPTS": "--ignore-glob=*benchmarks.py --ignore-glob=*hypothesis*"},
    }
    config = bench.write(f"{name}/crash-harness.yaml", json.dumps({"environments": {"refs": column}}))
    options = ["--config", config, "--out", "reports/latest", "--no-isolate", "--crashes-only", "-n", "2"]
    measure = bench.run(harness("--pytest", f"{name}/tests", *options).words)
    cells = bench.results()["cells"]
    finds = [(cell, each) for cell in cells for each in cell["failures"] if each["cause"] == "reference-count"]
    repeated = sum(bool(cell["evidence"] and cell["evidence"]["checker_had_work"]) for cell in cells)
    leaking = sum(any(remark.startswith("a leak") for remark in cell["remarks"]) for cell in cells)
    incomplete = sum(cell["verdict"] == "incomplete" for cell in cells)
    say(
        f"{len(cells):,} tests of {name} {version} under refs",
        f"{len(finds)} losses; {repeated:,} repeated, {leaking} with a leak, {incomplete} incomplete; "
        f"{measure.seconds:.0f} s",
        met=bool(repeated) and not finds,
    )
    for cell, failure in finds:
        say(cell["scenario"], failure["signature"])


def refs_suites(bench: Bench) -> None:
    for name in _PROJECTS:
        refs_suite(bench, name)
