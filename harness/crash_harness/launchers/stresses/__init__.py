"""The values of a column's `stress:`. To add one, write a file and list it here."""

from crash_harness.launchers.stresses.gc import GcStressor
from crash_harness.launchers.stresses.no_memory import NoMemory
from crash_harness.launchers.stresses.stressor import Stressor
from crash_harness.launchers.stresses.threads import Threads
from crash_harness.model.vocabulary import Stress

STRESSORS: dict[Stress, Stressor] = {
    Stress.GC: GcStressor(),
    Stress.THREADS: Threads(),
    Stress.NO_MEMORY: NoMemory(),
}
