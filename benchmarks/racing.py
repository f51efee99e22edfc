"""How many crashes `stress: threads` finds for each CPU-second, beside the same runs without it."""

import json
import resource
import subprocess
from pathlib import Path

from benchmarks.bench import SPECIMENS, Bench, say

STRESSED_RUNS = 30
STRESSED_RUNS_OF_A_HANG = 3  # Each of these spins for its whole timeout.
HANGS = ("orjson_loads",)
PLAIN_RUNS = 200  # A rate that is ten times lower needs more runs to show.
AIM = 10
SCRIPTS = Path(__file__).with_name("races")
REAL = {
    "lmdb_close": ["lmdb==1.8.1"],
    "lmdb_close_with_readers": ["lmdb==1.8.1"],
    "orjson_first_call": ["orjson==3.8.8", "numpy==1.23.5"],
    "orjson_loads": ["orjson==3.9.4"],
}
ONE_THREAD = "import ctypes\nlib = ctypes.CDLL(%r)\nlib.races_replace()\nlib.races_read()\n"
OWN_THREADS = """\
import ctypes, threading
lib = ctypes.CDLL(%r)
def call(function):
    for _ in range(200):
        function()
threads = [threading.Thread(target=call, args=[each]) for each in (lib.races_replace, lib.races_read)]
for thread in threads: thread.start()
for thread in threads: thread.join()
"""


def races(bench: Bench) -> None:
    """A hang counts as a crash. The CPU time is that of the whole command, with the harness and its diagnoses."""
    library = str(bench.directory / "libraces.so")
    subprocess.run(["cc", "-shared", "-fPIC", "-pthread", SPECIMENS / "races.c", "-o", library], check=True)
    for name, code in (("one_thread", ONE_THREAD), ("own_threads", OWN_THREADS)):
        _compare(bench, f"specimen_{name}", {"python": code % library}, {})
    for name, packages in REAL.items():
        _compare(bench, name, {"script": str(SCRIPTS / f"{name}.py")}, {"python": "3.11", "packages": packages})


def _compare(bench: Bench, name: str, step: dict[str, str], column: dict[str, object]) -> None:
    scenario = bench.write(f"races/{name}.yaml", json.dumps({"timeout": 0.25 if name in HANGS else 1, "steps": [step]}))
    config = bench.write("races/crash-harness.yaml", json.dumps({"environments": {"racing": column}}))
    command = ["crash-harness", "run", scenario, "--config", config, "--out", "reports/latest"]
    bench.run(command)  # This installs the packages.
    plain, plain_seconds = _crashes_and_seconds(bench, command, PLAIN_RUNS)
    runs = STRESSED_RUNS_OF_A_HANG if name in HANGS else STRESSED_RUNS
    stressed, stressed_seconds = _crashes_and_seconds(bench, [*command, "--stress", "threads"], runs)
    # With no crash at all, the plain rate is only known to be below that of one crash.
    gain = (stressed / stressed_seconds) / (max(plain, 1) / plain_seconds)
    figures = f"{stressed} in {stressed_seconds:.1f} s / {plain} in {plain_seconds:.1f} s"
    what = f"Crashes a CPU-second in {name}: with `stress: threads` / without (at least {AIM})"
    say(what, f"{figures} {'=' if plain else '>'} {gain:.1f}", gain >= AIM)


def _crashes_and_seconds(bench: Bench, command: list[str], runs: int) -> tuple[int, float]:
    before = _cpu_seconds()
    output = bench.run([*command, "--repeat", str(runs)]).output
    seconds = _cpu_seconds() - before
    (cell,) = bench.results()["cells"]
    if cell["outcome"] == "error":
        raise SystemExit(f"{' '.join(command)} ended in an error:\n{output[-2000:]}")
    crashes = sum(failure["count"] for failure in cell["failures"] if failure["outcome"] in ("crash", "hang"))
    return min(crashes, cell["failed"]), seconds


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
