"""The signatures that `hunt` reads out of docstrings."""

import keyword

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crash_harness.runtimes.python.hunting.descriptions import DescribedCallable
from crash_harness.runtimes.python.hunting.signatures import signatures_of
from crash_harness.runtimes.python.hunting.slots import slots_of

OWN_TYPES = {"Schema": "pkg.Schema"}


def slots_in(doc):
    """Each overload as text: NAME, `?` if it is optional, and its types."""
    signatures = signatures_of(DescribedCallable("read", "method", doc, is_native=True), [])
    overloads = [
        [slot for each in signature.parameters for slot in slots_of(each, OWN_TYPES)] for signature in signatures
    ]
    return [[f"{slot.name}{'?' * slot.is_optional}:{'|'.join(slot.types)}" for slot in slots] for slots in overloads]


@pytest.mark.parametrize(
    ("doc", "expected"),
    [
        ("Reader.read(self, int64_t count, Schema layout=None)\n\nReads.", [["count:int", "layout?:pkg.Schema|None"]]),
        ("read(self: pkg.Reader, arg0: List[Dict[str, int]]) -> None\n", [[":list|dict|str|int"]]),
        (
            "read(*args, **kwargs)\nOverloaded function.\n\n1. read(self, a: int) -> int\n\n2. read(self, a: str)",
            [["a:int"], ["a:str"]],
        ),
        ("read(text[, start[, end]]) -> int", [["text:str", "start?:int", "end?:int"]]),
        ("read(where, glue=', ')\n\nParameters\n----------\nwhere : path-like\n", [["where:path", "glue?:str"]]),
        ("read(one, two)\n\n:param bytes one: the first\n:type two: float", [["one:bytes", "two:float"]]),
        ("Reads, as in read(1).", [["?:", "?:", "?:", "?:"]]),
    ],
)
def test_the_usual_styles_are_read(doc, expected):
    assert slots_in(doc) == expected


@given(st.text("as_ ,:=*/()[]{}'\".-\n1", max_size=40))
def test_any_text_gives_slots_that_can_be_written_as_keywords(text):
    (slots,) = slots_in(f"read({text})")[:1]
    names = [slot.partition(":")[0].rstrip("?") for slot in slots]
    assert all(not name or (name.isidentifier() and not keyword.iskeyword(name)) for name in names)
