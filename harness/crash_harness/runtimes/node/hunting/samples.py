"""The values that a hunt passes to JavaScript, and the operations of the language's own that it uses."""

import json
from collections.abc import Iterator, Sequence

from crash_harness.model.api import Flavor, Role, Sample, Slot, Standing
from crash_harness.runtimes.node.hunting import helpers
from crash_harness.runtimes.node.hunting.writing import JsOperation

USUAL, EDGE, HUGE, DEEP = Flavor.USUAL, Flavor.EDGE, Flavor.HUGE, Flavor.DEEP
HOSTILE, REENTRANT = Flavor.HOSTILE, Flavor.REENTRANT

TYPED_ARRAYS = (
    *("Uint8Array", "Uint8ClampedArray", "Int8Array", "Uint16Array", "Int16Array", "Uint32Array", "Int32Array"),
    *("Float32Array", "Float64Array", "BigInt64Array", "BigUint64Array"),
)
_BUFFER = "Buffer Uint8Array TypedArray"
_CONVERTIBLE = "object number string bigint boolean"

# Each row has the types, the flavor, the weight of each sample, and the samples. The first of a type is its plainest.
# An agent reports `undefined` as null too, since either means that a call has returned nothing.
_ROWS: Sequence[tuple[str, Flavor, float, Sequence[str]]] = (
    ("null", Flavor.NULL, 1, ["null", "undefined"]),
    ("number", USUAL, 3, ["1", "0", "2"]),
    ("number", USUAL, 1.5, ["8", "16", "64", "1.5", "counter++ % 100"]),
    ("number", EDGE, 4, ["-1", "0"]),
    ("number", EDGE, 1, ["-1000", "256", "1000", "100_000", "-(2 ** 31)", "0.5", "NaN", "Infinity", "-Infinity"]),
    ("number", HUGE, 0.4, ["2 ** 31 - 1", "2 ** 31", "2 ** 32 - 1", "2 ** 32", "2 ** 53", "2 ** 64", "1e308"]),
    ("bigint", USUAL, 0.4, ["1n", "1000n"]),
    ("bigint", EDGE, 1, ["0n", "-1n", "2n ** 63n", "2n ** 64n", "-(2n ** 64n)"]),
    ("bigint", HUGE, 1, ["2n ** 10_000n"]),
    ("boolean", USUAL, 1, ["true", "false"]),
    ("boolean", EDGE, 1, ["true", "false"]),
    ("string", USUAL, 2, ['"a"', '"b"', '"abc"']),
    ("string", USUAL, 0.5, ['"1"', '"hello world"', '"key" + counter++', "'{\"a\": [1, 2]}'", '"<a><b>c</b></a>"']),
    ("string", USUAL, 0.25, ['"select 1"', '"a,b\\n1,2\\n"', '":memory:"', '"utf8"', '"2020-02-29T01:02:03"']),
    ("string", EDGE, 4, ['""']),
    ("string", EDGE, 1, ['"\\0"', '"a\\0b"', '"\\ud800"', '"\\xe9\\u{1f600}"', '" "', '"%s%s%n"', '"9".repeat(400)']),
    ("string", HUGE, 0.7, ['"a".repeat(100_000)']),
    ("string", DEEP, 0.4, ['"[".repeat(400_000) + "]".repeat(400_000)', '"(".repeat(200_000)', '"<a>".repeat(99_999)']),
    ("path string", USUAL, 0.3, ['"data"', '"other.bin"', "existingFile()", "existingDirectory()"]),
    ("path string", EDGE, 0.3, ['"missing/data"']),
    ("symbol", USUAL, 0.1, ['Symbol("a")']),
    # Guard watches the end of a Buffer only if it starts as zeros, and is too long for V8's own heap.
    (_BUFFER, USUAL, 1, ['Buffer.from("abc")', "Buffer.alloc(32)", "Buffer.alloc(4)", "Buffer.alloc(128)"]),
    (_BUFFER, USUAL, 0.3, ["Buffer.alloc(16, 1)", "Buffer.from('{\"a\": [1, 2]}')"]),
    (_BUFFER, EDGE, 3, ["Buffer.alloc(0)"]),
    (_BUFFER, EDGE, 1, ["Buffer.from(new ArrayBuffer(1))", "Buffer.alloc(16, 255)", "Buffer.alloc(129).subarray(1)"]),
    (_BUFFER, EDGE, 1, ["detached(Buffer.alloc(128))"]),
    (_BUFFER, HUGE, 0.5, ['Buffer.alloc(2 ** 20, "abc")']),
    (_BUFFER, DEEP, 0.4, ['Buffer.alloc(400_000, "[")', "Buffer.alloc(400_000, 0x81)", "Buffer.alloc(400_000, 0x91)"]),
    *((f"{name} TypedArray", USUAL, 0.1, [f"new {name}(16)"]) for name in TYPED_ARRAYS),
    *((f"{name} TypedArray", EDGE, 0.3, [f"new {name}(0)", f"detached(new {name}(128))"]) for name in TYPED_ARRAYS),
    ("ArrayBuffer", USUAL, 0.3, ["new ArrayBuffer(16)"]),
    ("ArrayBuffer", EDGE, 1, ["new ArrayBuffer(0)", "detached(new ArrayBuffer(16))", "new SharedArrayBuffer(16)"]),
    ("DataView", USUAL, 0.1, ["new DataView(new ArrayBuffer(16))"]),
    ("Array", USUAL, 1.2, ["[1, 2, 3]", '["a", "b"]']),
    ("Array", USUAL, 0.3, ["[[1, 2], [3, 4]]", '[Buffer.from("a")]', "[{ a: 1 }]", "[...Array(300).keys()]"]),
    ("Array", EDGE, 4, ["[]"]),
    ("Array", EDGE, 1, ["[null]", "[[]]", '[""]', "[-1]", "Array(3)", '[1, "a", undefined]', "[[1], [2, 3]]"]),
    ("Array", HUGE, 0.3, ["Array(100_000).fill(1)"]),
    ("Array", DEEP, 0.6, ["nested((inner) => [inner])", "insideItself([], 0)"]),
    ("object", USUAL, 1, ["{}", "{ a: 1 }", '{ a: "b", c: [1, 2] }']),
    ("object", EDGE, 1, ["Object.create(null)", '{ "": null }', "{ length: -1 }", "{ a: undefined, b: Symbol() }"]),
    ("object", DEEP, 0.6, ["nested((inner) => ({ a: inner }))", 'insideItself({}, "a")']),
    ("function", USUAL, 0.7, ["() => {}", "(value) => value", "() => 1"]),
    ("function", EDGE, 1, ["async () => {}", "class {}", "function* () { yield [1]; }"]),
    ("Date", USUAL, 0.1, ["new Date(0)"]),
    ("Date", EDGE, 1, ["new Date(NaN)", "new Date(8.64e15)"]),
    ("RegExp", USUAL, 0.1, ["/a+/g"]),
    ("Map", USUAL, 0.1, ['new Map([["a", 1]])']),
    ("Set", USUAL, 0.1, ["new Set([1, 2])"]),
    ("object", USUAL, 0.1, ['new Error("a")']),
    ("function", HOSTILE, 1, ["fail", "() => { throw null; }", "() => Symbol()", "async () => fail()"]),
    (_CONVERTIBLE, HOSTILE, 1, ["{ valueOf: fail, toString: fail }"]),
    ("object", HOSTILE, 1, ["new Proxy({}, { get: fail, has: fail, ownKeys: fail })", 'withGetter({}, "a", fail)']),
    ("Array", HOSTILE, 1, ["withGetter([1, 2], 1, fail)", "shrinkingArray()"]),
    (_BUFFER, HOSTILE, 1, ['withGetter(Buffer.alloc(128), "length", () => 100_000)']),
    ("function", REENTRANT, 1, ["() => @@0", "() => (@@0, 1)"]),
    (_CONVERTIBLE, REENTRANT, 1, ["{ [Symbol.toPrimitive]: () => (@@0, 1) }"]),
    ("object", REENTRANT, 1, ["new Proxy({}, { get: () => void (@@0) })", 'withGetter({}, "a", () => (@@0, 1))']),
    ("Array", REENTRANT, 1, ["withGetter([1, 2, 3], 1, () => (@@0, 1))"]),
)
# Each row has what is made, the code that makes it, and the type of each item.
_WRAPPERS = (
    ("Array", "[@@0]", [()]),
    ("Array", "[@@0, @@1]", [(), ()]),
    ("object", "{ a: @@0 }", [()]),
    ("Buffer", "@@0.subarray(0, -1)", [("Buffer",)]),
    ("Buffer", "Buffer.from(@@0).fill(255, 4, 8)", [("Buffer",)]),
    ("Buffer", "Buffer.from(Uint8Array.from(@@0).buffer)", [("Buffer",)]),
)


def text_sample(text: str) -> Sample:
    return Sample(json.dumps(text), ("string",))


def samples() -> Iterator[Sample]:
    for types, flavor, weight, codes in _ROWS:
        for code in codes:
            yield Sample(code, tuple(types.split()), flavor, helpers.needs_of(code), weight)


def own_operations() -> Iterator[JsOperation]:
    for made, template, items in _WRAPPERS:
        yield wrapper(made, template, tuple(Slot(types=types, is_declared=bool(types)) for types in items))
    yield _tool("drop", Role.DROPS, "collectGarbage()", 1)
    yield _tool("repeat", Role.REPEATS, "repeat(() => @@0)", 1)
    yield _tool("race", Role.RACES, "overlap(() => @@0, () => @@1)", 2)


def wrapper(made: str, template: str, slots: tuple[Slot, ...]) -> JsOperation:
    return JsOperation(made, slots, False, (made,), Role.WRAPS, Standing.SUPPORT, template=template)


def _tool(name: str, role: Role, template: str, arguments: int) -> JsOperation:
    slots = (Slot(),) * arguments
    needs = helpers.needs_of(template)
    return JsOperation(name, slots, role=role, standing=Standing.SUPPORT, template=template, needs=needs, is_async=True)
