"""How fast `hunt` makes calls."""

from benchmarks.bench import Bench, Command, say
from tests.hunt.hunts import shelf_wheel

SECONDS = 20
# The peer is the simplest trial that could find such crashes: a fork for each sequence of ten random calls.
RANDOM_CALLS = """\
import os, random, sys, time, shelf
values, calls, end = [None, 0, 1, -1, "a", [], print], 0, time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    plan = [(random.choice(["put", "first", "merge", "close"]), random.choices(values, k=calls % 3)) for _ in range(10)]
    if not os.fork():
        receiver = shelf.Shelf()
        for name, arguments in plan:
            try:
                getattr(receiver, name)(*arguments)
            except Exception:
                pass
        os._exit(0)
    os.wait()
    calls += 10
print("calls", calls)
"""


def hunt(bench: Bench) -> None:
    """The harness and its agents share one core. The package is the sound build of the specimen extension."""
    on_one_core = ["taskset", "-c", "0"]
    wheel = str(shelf_wheel(bench.directory, "1.0", is_sound=True))
    bench.time(Command([*on_one_core, "crash-harness", "hunt", wheel, "--for", f"{SECONDS}s"], "NO NEW CRASH FOUND"))
    evidence = bench.results()["plan"][0]["evidence"]["hunt"]
    ours = evidence["calls"] / evidence["seconds"]
    printed = bench.time(Command([*on_one_core, "python", "-c", RANDOM_CALLS, str(SECONDS)], "calls")).output
    peer = int(printed.split()[-1]) / SECONDS
    what = "Calls a second on one core: `hunt` (at least 2,000) / random calls with a fork for every ten"
    say(what, f"{ours:,.0f} / {peer:,.0f} = {ours / peer:.2f}", ours >= 2000)
