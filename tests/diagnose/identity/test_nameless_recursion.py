"""Recursion in code that has no names."""

import pytest

from crash_harness.diagnose.identity.compare import compare
from crash_harness.model.identity import VERSION, Identity, Site
from crash_harness.model.results import Failure
from crash_harness.model.vocabulary import Cause, Outcome


def overflow(module, offset):
    site = Site(module=module, fingerprint=f"+{offset:#x}", offset=offset)
    return Failure(Outcome.CRASH, identity=Identity(VERSION, Outcome.CRASH, Cause.STACK_OVERFLOW, sites=(site,)))


# The first two offsets are those at which one overflow of orjson 3.9.14 was seen to fault.
@pytest.mark.parametrize(("offset", "is_same"), [(0x253D6, True), (0x26000, False)])
def test_faults_within_one_function_are_one_overflow(offset, is_same):
    assert compare(overflow("orjson", 0x252D2), overflow("orjson", offset)).same is is_same


def test_faults_in_different_libraries_are_not():
    assert not compare(overflow("orjson", 0x252D2), overflow("ujson", 0x253D6)).same


def test_the_depth_of_a_nameless_recursion_makes_no_new_bug():
    def crash(*fingerprints):
        sites = (*(Site(module="ujson", fingerprint=each) for each in fingerprints), Site("encode", "ujson"))
        return Failure(Outcome.CRASH, identity=Identity(VERSION, Outcome.CRASH, Cause.NULL_DEREFERENCE, sites=sites))

    shallow = crash("0b9e:8", "2661:165")
    assert compare(shallow, crash("0b9e:8", "2661:165", "2661:496")).same
    assert not compare(shallow, crash("0b9e:8", "2661:68", "2661:496")).same
