"""What the search expects of a call whose result's type depends on its input."""

from random import Random
from types import SimpleNamespace

from crash_harness.hunt.builder import SequenceBuilder
from crash_harness.hunt.catalog import Catalog
from crash_harness.hunt.knowledge import Knowledge
from crash_harness.hunt.steering import Steering
from crash_harness.model.api import Api, Flavor, Operation, Sample, Slot
from crash_harness.model.sequences import CallResult, Invocation


def test_every_type_that_a_call_has_returned_is_expected_again():
    parse = Operation("parse", (Slot("text"),))
    table, number, unseen = (Sample(code, ("str",)) for code in ("'{}'", "'1'", "'[]'"))
    api = Api((parse,), (), (table, number, unseen, Sample("None", ("NoneType",), Flavor.NULL)))
    knowledge = Knowledge(Catalog(SimpleNamespace(api=api, type_named=lambda name: None)))
    calls = [Invocation(parse, (table,)), Invocation(parse, (number,))]
    knowledge.learn(calls, [CallResult("Document"), CallResult("int")])
    builder = SequenceBuilder(knowledge, Steering(knowledge.fits), Random(1), is_guarded=False)

    def expected(sample):
        return {builder.call(parse, [sample]).type for _ in range(20)}

    assert (expected(table), expected(number), expected(unseen)) == ({"Document"}, {"int"}, {"Document", "int"})
