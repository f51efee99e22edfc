"""The frames of native stacks, and what the code does at a frame's place."""

from dataclasses import dataclass

MOST_FRAMES = 256  # No reader of stacks keeps more frames than this.


@dataclass(frozen=True)
class Point:
    """What a function does at one place in its code. A field is null if its value is not known."""

    instruction: str | None = None  #: This is `DIGEST+N`, for instruction N of the function with that digest.
    source_text: str | None = None  #: This is the source line without its comments.
    #: For a fault, this has `FUNCTION: SOURCE TEXT` for each of the nearest callers.
    calling_lines: tuple[str, ...] = ()
    #: This is `read`, `write` or `execute`. A frame may have `modify`, for a read and a write.
    access: str | None = None
    width: int | None = None  #: The access covers this many bytes.
    offset: int | None = None  #: The code adds this constant to the pointer.
    later_offsets: tuple[int, ...] = ()  #: The next instructions add these constants to the same pointer.
    #: This is true if the function keeps a frame pointer, which is a sign of unoptimised code.
    keeps_frame_pointer: bool | None = None


@dataclass(frozen=True)
class Frame:
    """One function on a native stack. A field is null if its value is not known."""

    module: str | None = None  #: The code is in this library or program.
    offset: int | None = None  #: This is the code's address, counted from the module's load address.
    #: This is the function's name. It is given only if the address lies inside that function.
    symbol: str | None = None
    place: str | None = None  #: A nameless function has `POSITION/SIZE` here, in bytes.
    size: int | None = None  #: A named function's code has this many bytes.
    fingerprint: str | None = None  #: This identifies a nameless function's instructions, and the current one.
    rank: int | None = None  #: This many functions come before a nameless function in its module.
    file: str | None = None  #: The code comes from this source file.
    line: int | None = None  #: The code comes from this line of `file`.
    inlined: bool = False  #: This is true if the function's code lies inside that of the next frame.
    #: The harness uses this while it diagnoses a run. Results keep only the blamed frame's, as the identity's `fault`.
    point: Point | None = None
