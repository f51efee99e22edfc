"""One function on a native stack."""

from dataclasses import dataclass

MOST_FRAMES = 256  # of one stack, whoever reads it


@dataclass(frozen=True)
class Frame:
    """What is not known of it is None."""

    module: str | None = None
    offset: int | None = None  # from the module's load address
    symbol: str | None = None
    place: str | None = None  # for a nameless function: "position/size", in bytes
    size: int | None = None  # of a named function's code
    fingerprint: str | None = None  # for a nameless function: its instructions, and which of them this is
    rank: int | None = None  # for a nameless function: how many functions come before it in its module
    file: str | None = None  # with `line`: where the function was in its source
    line: int | None = None
    inlined: bool = False  # its code lies inside that of the next frame
