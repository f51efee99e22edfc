"""Lists the row sources. The first that claims a file reads it, so the one that claims every file comes last."""

from crash_harness.runtimes import RUNTIMES
from crash_harness.spec.rows.binary_files import BinaryFiles
from crash_harness.spec.rows.params import StepsAndParams
from crash_harness.spec.rows.row import RowSource
from crash_harness.spec.rows.suites import Suite

_SUITES = {
    key: Suite(key, runtime.key_descriptions.get(key, ""))
    for runtime in RUNTIMES.values()
    for key in runtime.suite_keys
}
ROW_SOURCES: tuple[RowSource, ...] = (*(_SUITES[key] for key in sorted(_SUITES)), BinaryFiles(), StepsAndParams())
