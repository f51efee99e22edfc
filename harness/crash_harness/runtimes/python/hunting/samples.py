"""The values that a hunt passes to Python, and the operations of the language's own that it uses."""

import json
from collections.abc import Iterator, Sequence

from crash_harness.model.api import Flavor, Role, Sample, Slot, Standing
from crash_harness.runtimes.python.hunting import helpers
from crash_harness.runtimes.python.hunting.writing import BODY, LOOP, PythonOperation

USUAL, EDGE, HUGE, DEEP = Flavor.USUAL, Flavor.EDGE, Flavor.HUGE, Flavor.DEEP
HOSTILE, REENTRANT = Flavor.HOSTILE, Flavor.REENTRANT

# Each row has the types, the flavor, the weight of each sample, and the samples. The first of a type is its plainest.
_ROWS: Sequence[tuple[str, Flavor, float, Sequence[str]]] = (
    ("None", Flavor.NULL, 1, ["None"]),
    ("int", USUAL, 2, ["1", "0", "2", "3"]),
    ("int", USUAL, 1, ["8", "64", "next(numbers)"]),
    ("int", EDGE, 4, ["-1", "0"]),
    ("int", EDGE, 1, ["-1000", "256", "1000", "100_000", "-2**31", "-2**63"]),
    ("int", HUGE, 0.4, ["2**31 - 1", "2**31", "2**32", "2**62", "2**63 - 1", "2**64 - 1", "10**100"]),
    ("float", USUAL, 1, ["1.5", "0.5", "10.0"]),
    ("float", EDGE, 1, ["0.0", "-1.0", "float('nan')", "float('inf')", "1e308", "5e-324"]),
    ("bool", USUAL, 1, ["True", "False"]),
    ("bool", EDGE, 1, ["True", "False"]),
    ("str", USUAL, 2, ["'a'", "'b'", "'abc'"]),
    ("str", USUAL, 0.5, ["'1'", "'hello world'", "f'key{next(numbers)}'", "'{\"a\": [1, 2]}'", "'<a><b>c</b></a>'"]),
    ("str", USUAL, 0.25, ["'select 1'", "'a,b\\n1,2\\n'", "':memory:'", "'utf-8'", "'2020-02-29T01:02:03'", "'w'"]),
    ("str", EDGE, 4, ["''"]),
    ("str", EDGE, 1, ["'\\0'", "'a\\0b'", "'\\ud800'", "'\\xe9\\U0001f600'", "' '", "'%s%s%n'", "'\\\\'", "'9' * 400"]),
    ("str", HUGE, 0.7, ["'a' * 100_000"]),
    ("str", DEEP, 0.4, ["'[' * 400_000 + ']' * 400_000", "'{\"a\":' * 200_000", "'(' * 200_000", "'<a>' * 100_000"]),
    ("path str", USUAL, 0.3, ["'data'", "'other.bin'", "existing_file()", "existing_directory()"]),
    ("path str", EDGE, 0.3, ["'missing/data'"]),
    ("bytes", USUAL, 1, ["b'abc'", "b'a'", "bytes(32)", "bytes(range(16))", "b'{\"a\": [1, 2]}'"]),
    ("bytearray bytes", USUAL, 0.7, ["bytearray(64)"]),
    ("bytes", EDGE, 3, ["b''"]),
    ("bytes", EDGE, 1, ["b'\\0'", "b'\\xff' * 16", "bytearray()", "memoryview(b'abcdef')[::2]"]),
    ("bytes", HUGE, 0.5, ["bytes(range(256)) * 4096"]),
    ("bytes", DEEP, 0.4, ["b'[' * 400_000 + b']' * 400_000", "b'\\x81' * 400_000", "b'\\x91' * 400_000"]),
    ("list", USUAL, 1.5, ["[1, 2, 3]", "['a', 'b']"]),
    ("list", USUAL, 0.5, ["[1.5, 2.5]", "[[1, 2], [3, 4]]", "[('a', 1), ('b', 2)]", "[b'a', b'b']", "[{'a': 1}]"]),
    ("list", USUAL, 0.3, ["[(0, 0), (1, 0), (1, 1)]", "list(range(300))", "[(f'key{n}', [n]) for n in range(30)]"]),
    ("list", EDGE, 4, ["[]"]),
    ("list", EDGE, 1, ["[None]", "[[]]", "['']", "[-1]", "[2**64]", "[1, 'a', None]", "[[1], [2, 3]]", "[()]"]),
    ("list", DEEP, 0.6, ["nested(lambda inner: [inner])", "list_in_itself()"]),
    ("tuple", USUAL, 1, ["(1, 2)", "('a', 1)", "(1, 2, 3)"]),
    ("tuple", EDGE, 1, ["()", "(None,)", "(None, None)", "(0, 0)", "(-1, -1)", "(1,) * 100"]),
    ("dict", USUAL, 1, ["{'a': 1}", "{'a': 'b', 'c': 'd'}", "{'a': [1, 2], 'b': [3, 4]}"]),
    ("dict", USUAL, 0.3, ["{1: 2}", "{f'key{n}': n for n in range(30)}"]),
    ("dict", EDGE, 1, ["{}", "{'': None}", "{None: None}", "{'\\ud800': 1}", "{(): {}}"]),
    ("dict", DEEP, 0.6, ["nested(lambda inner: {'a': inner})", "dict_in_itself()"]),
    ("set", USUAL, 0.5, ["{1, 2}"]),
    ("set", EDGE, 1, ["set()"]),
    ("slice", USUAL, 0.3, ["slice(0, 2)"]),
    ("slice", EDGE, 1, ["slice(0, 0)", "slice(None, None, -1)", "slice(5, 1)", "slice(-2**63, 2**63, 2**62)"]),
    ("function", USUAL, 0.5, ["lambda *args: None", "lambda value, *args: value", "lambda *args: 1"]),
    ("function", USUAL, 0.3, ["lambda *args: time.sleep(0)"]),  # This lets another thread in.
    ("BytesIO file", USUAL, 0.5, ["io.BytesIO()", "io.BytesIO(b'abc')"]),
    ("StringIO file", USUAL, 0.3, ["io.StringIO('a,b\\n1,2\\n')"]),
    ("BytesIO file", EDGE, 1, ["closed_file()"]),
    ("type", USUAL, 0.15, ["int", "str", "list", "dict", "float", "datetime.datetime"]),
    ("datetime", USUAL, 0.2, ["datetime.datetime(2020, 2, 29)", "datetime.datetime.now(datetime.timezone.utc)"]),
    ("datetime", EDGE, 1, ["datetime.datetime.min", "datetime.datetime.max"]),
    ("date", USUAL, 0.1, ["datetime.date(2020, 2, 29)"]),
    ("time", USUAL, 0.1, ["datetime.time(1, 2, 3)"]),
    ("timedelta", USUAL, 0.1, ["datetime.timedelta(1)"]),
    ("Decimal", USUAL, 0.1, ["decimal.Decimal('1.5')"]),
    ("Decimal", EDGE, 1, ["decimal.Decimal('NaN')", "decimal.Decimal('1e400')"]),
    ("complex", USUAL, 0.1, ["1j"]),
    ("object", USUAL, 0.3, ["object()"]),
    ("function", HOSTILE, 1, ["fail", "lambda *args: object()"]),
    ("object int float str bool", HOSTILE, 1, ["Failing()"]),
    ("list tuple set", HOSTILE, 1, ["failing_items()", "WrongLength()", "shrinking_list()"]),
    ("dict", HOSTILE, 1, ["shrinking_dict()"]),
    ("file BytesIO", HOSTILE, 1, ["FailingFile()", "OverlongFile()"]),
    ("function", REENTRANT, 1, [f"lambda *args: {BODY}", f"lambda *args: ({BODY}, 1)[1]"]),
    ("object int float str bool", REENTRANT, 1, [f"Reentering(lambda: {BODY})"]),
    ("object int str", REENTRANT, 0.5, [f"Finalizing(lambda: {BODY})"]),
    ("list tuple set", REENTRANT, 1, [f"({BODY} and n or n for n in range(3))", f"[Reentering(lambda: {BODY})] * 3"]),
    ("list dict", REENTRANT, 0.5, [f"((str(n), {BODY}) for n in range(3))"]),
    ("file BytesIO", REENTRANT, 1, [f"ReenteringFile(lambda: {BODY})"]),
)
_NUMPY_ROWS: Sequence[tuple[str, Flavor, float, Sequence[str]]] = (
    ("ndarray list", USUAL, 0.6, ["numpy.arange(6)", "numpy.ones((3, 2))", "numpy.linspace(0, 1, 5)"]),
    ("ndarray list", USUAL, 0.2, ["numpy.ones((4, 4), 'float32')", "numpy.ones((4, 4, 3), 'uint8')"]),
    ("ndarray list", USUAL, 0.1, ["numpy.array(['a', 'b'])", "numpy.array([True, False])"]),
    ("ndarray list", EDGE, 1, ["numpy.zeros(0)", "numpy.zeros((0, 2))", "numpy.zeros((2, 0))", "numpy.array(1)"]),
    ("ndarray list", EDGE, 0.5, ["numpy.arange(6)[::-2]", "numpy.array([-1, 2**40])", "numpy.full(3, numpy.nan)"]),
    ("ndarray list", EDGE, 0.3, ["numpy.array([None, 'a'])", "numpy.zeros(2, 'M8[D]')", "numpy.ones(3, '>f2')"]),
)
# Each row has what is made, the code that makes it, and the type of each item.
_WRAPPERS = (
    ("list", "[{0}]", [()]),
    ("list", "[{0}, {1}]", [(), ()]),
    ("tuple", "({0}, {1})", [(), ()]),
    ("dict", "{{'a': {0}}}", [()]),
    ("dict", "{{{0}: {1}}}", [(), ()]),
    ("file", "io.BytesIO({0})", [("bytes",)]),
    ("bytes", "{0}[:-1]", [("bytes",)]),
    ("bytes", "{0}[:4] + b'\\xff' * 4 + {0}[8:]", [("bytes",)]),
)


def text_sample(text: str) -> Sample:
    return Sample(json.dumps(text), ("str",))


def samples(has_numpy: bool) -> Iterator[Sample]:
    for types, flavor, weight, codes in (*_ROWS, *(_NUMPY_ROWS if has_numpy else ())):
        for code in codes:
            yield Sample(code, tuple(types.split()), flavor, helpers.needs_of(code), weight)


def own_operations() -> Iterator[PythonOperation]:
    for made, template, items in _WRAPPERS:
        slots = tuple(Slot(types=types, is_declared=bool(types)) for types in items)
        yield _own(made, slots, Role.WRAPS, template, returns=(made,))
    yield _own("drop", (Slot(),), Role.DROPS, statement="del {0}\ngc.collect()")
    loop = f"{LOOP}\n    with suppress(Exception):\n        {{0}}"
    yield _own("repeat", (Slot(),), Role.REPEATS, statement=loop)
    yield _own("race", (Slot(), Slot()), Role.RACES, statement="race(lambda: {0}, lambda: {1})")


def _own(
    name: str,
    slots: tuple[Slot, ...],
    role: Role,
    template: str = "",
    statement: str = "",
    returns: tuple[str, ...] = (),
) -> PythonOperation:
    needs = helpers.needs_of(template or statement)
    return PythonOperation(
        name, slots, False, returns, role, Standing.SUPPORT, 1.0, "", template, statement, needs=needs
    )
