"""`python -m benchmarks.soak`: 100,000 passing and crashing runs must all be counted, and leak nothing. Linux only."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.bench import Bench, harness
from harness.worker.processes import descendants, status

RUNS_EACH = 20_000
# Each run first adds a byte to a file, which counts the runs apart from the harness's own books.
STEPS = """\
declare: int open(const char *, int, ...); ssize_t write(int, const char *, size_t);
steps:
  - load: faults
  - {call: open, args: ["${here}/%s.count", %d], as: file}
  - {call: write, args: [$file, x, 1], returns: 1}
  - %s
"""
SCENARIOS = {
    "passes": ("{call: add, args: [1, 2], returns: 3}", "{outcome: pass}", 0),
    "faults": ("{call: read_null_field}", "{symbol: field_of}", RUNS_EACH),
    "aborts": ("{call: free_twice}", "{cause: heap-corruption}", RUNS_EACH),
    "at-exit": ("{call: crash_at_exit}", "{phase: exit}", RUNS_EACH),
    "by-chance": ("{call: crash_by_chance, args: [33]}", "{symbol: read_null, flaky: true}", None),
}


def sample(harness_pid: int) -> tuple[int, int, int]:
    """The harness's descriptors and resident MB, and the most descriptors that any process below it holds."""
    counts = {}
    for pid in descendants(0):
        with suppress(OSError):
            counts[pid] = len(os.listdir(f"/proc/{pid}/fd"))
    megabytes = int(status(str(harness_pid)).get("VmRSS", "0").split()[0]) >> 10
    return counts.pop(harness_pid, 0), megabytes, max(counts.values(), default=0)


def soak(bench: Bench) -> None:
    (temp := bench.directory / "temp").mkdir()
    bench.variables["TMPDIR"] = str(temp)
    for name, (step, expect, _) in SCENARIOS.items():
        bench.write(f"scenarios/{name}.count", "")
        bench.write(f"scenarios/{name}.yaml", STEPS % (name, os.O_WRONLY | os.O_APPEND, step) + f"expect: {expect}")
    started, samples = time.monotonic(), []
    with bench.start(harness("-e", "host", "-n", 2, "--repeat", RUNS_EACH).words) as process:
        while process.poll() is None:
            samples.append(sample(process.pid))
            time.sleep(0.5)
        assert process.returncode == 0, process.stdout.read()
    print(f"{len(SCENARIOS) * RUNS_EACH:,} runs in {time.monotonic() - started:.0f} s")
    for cell in bench.results()["cells"]:
        made = (bench.directory / f"scenarios/{cell['scenario']}.count").stat().st_size
        print(f"{cell['scenario']}: {made:,} made, {cell['runs']:,} counted, {cell['failed']:,} crashed")
        assert made == cell["runs"] == RUNS_EACH
        assert SCENARIOS[cell["scenario"]][2] in (None, cell["failed"])
    quarter = len(samples) // 4
    early, late = (list(map(max, zip(*part, strict=True))) for part in (samples[:quarter], samples[-quarter:]))
    for name, first, last in zip(("descriptors", "resident MB", "descriptors of a server"), early, late, strict=True):
        print(f"{name}: {first} at most in the first quarter, {last} in the last")
        assert last <= first * 1.25 + 4
    assert not descendants(0)
    assert not list(temp.iterdir())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        soak(Bench(Path(directory)))
