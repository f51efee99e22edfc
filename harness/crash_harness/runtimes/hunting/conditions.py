"""The conditions under which a hunt makes calls. Each is a column of the project that the hunt writes."""

from enum import StrEnum


class HuntCondition(StrEnum):
    """The values are the columns' names. Agents have only the first two."""

    PLAIN = "host"
    GUARD = "guard"
    REFS = "refs"
    GC = "gc"
    THREADS = "threads"
    NO_MEMORY = "no-memory"
