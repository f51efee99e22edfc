"""The values that a hunt passes to any jar, and the operations of the language's own that it uses.

The agent is compiled with the very code that a scenario gets, so that the two cannot differ.
"""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crash_harness.model.api import Flavor, Role, Slot, Standing
from crash_harness.runtimes.java.hunting import helpers
from crash_harness.runtimes.java.hunting.classes import NULL, OBJECT, PRIMITIVES, STRING, ClassIndex, item_of
from crash_harness.runtimes.java.hunting.descriptions import TypeUse
from crash_harness.runtimes.java.hunting.forms import NULL_SAMPLE, AgentExpression, JavaOperation, JavaSample, filled
from crash_harness.runtimes.java.hunting.imports import with_imports

USUAL, EDGE, HUGE, DEEP = Flavor.USUAL, Flavor.EDGE, Flavor.HUGE, Flavor.DEEP
HOSTILE, REENTRANT = Flavor.HOSTILE, Flavor.REENTRANT

PATH = "path"  # This is the type of a string that names a file.
BYTES = "byte[]"
BUFFER = "java.nio.ByteBuffer"
INPUT, OUTPUT = "java.io.InputStream", "java.io.OutputStream"
ITERATOR = "java.util.Iterator"

_NEW_PATH = '"data"'
_BOXES = dict(zip(PRIMITIVES, "Boolean Byte Character Short Integer Long Float Double".split(), strict=True))
_NUMBERS = ("short", "int", "long", "float", "double")


class _Row(NamedTuple):
    """Samples of one static type. The first sample of a type is its plainest."""

    type: str
    flavor: Flavor
    weight: float
    codes: Sequence[str]


_PRIMITIVE_ROWS = (
    _Row("boolean", USUAL, 1, ["true", "false"]),
    _Row("boolean", EDGE, 1, ["true", "false"]),
    _Row("byte", USUAL, 1, ["(byte) 1", "(byte) 0", "(byte) 2"]),
    _Row("byte", EDGE, 1, ["(byte) -1", "Byte.MAX_VALUE", "Byte.MIN_VALUE"]),
    _Row("char", USUAL, 1, ["'a'", "','"]),
    _Row("char", EDGE, 1, ["'\\0'", "'\\ud800'"]),
    _Row("short", USUAL, 1, ["(short) 1", "(short) 0", "(short) 2"]),
    _Row("short", EDGE, 1, ["(short) -1", "Short.MAX_VALUE", "Short.MIN_VALUE"]),
    _Row("int", USUAL, 3, ["1", "0"]),
    _Row("int", USUAL, 1, ["2", "3", "16"]),
    _Row("int", EDGE, 4, ["-1", "0"]),
    _Row("int", EDGE, 1, ["-1000", "256", "100_000", "Integer.MIN_VALUE"]),
    _Row("int", HUGE, 1, ["Integer.MAX_VALUE"]),
    _Row("long", USUAL, 2, ["1L", "0L"]),
    _Row("long", USUAL, 1, ["2L", "3L", "1024L"]),
    _Row("long", EDGE, 4, ["-1L", "0L"]),
    _Row("long", EDGE, 1, ["-1000L", "100_000L", "Long.MIN_VALUE"]),
    _Row("long", HUGE, 0.5, ["1L << 32", "Long.MAX_VALUE"]),
    _Row("float", USUAL, 1, ["1.5f", "0.5f"]),
    _Row("float", EDGE, 1, ["0f", "-1f", "Float.NaN", "Float.POSITIVE_INFINITY"]),
    _Row("double", USUAL, 1, ["1.5", "0.5", "10.0"]),
    _Row("double", EDGE, 1, ["0.0", "-1.0", "Double.NaN", "Double.POSITIVE_INFINITY", "Double.MAX_VALUE"]),
)
_OBJECT_ROWS = (
    _Row(STRING, USUAL, 2, ['"a"', '"b"', '"abc"']),
    _Row(STRING, USUAL, 0.4, ['"1"', '"hello world"', '"{\\"a\\": [1, 2]}"', '"select 1"', '":memory:"', '"UTF-8"']),
    _Row(STRING, EDGE, 4, ['""']),
    _Row(STRING, EDGE, 1, ['"\\0"', '"a\\0b"', '"\\ud800"', '"\\u00e9\\ud83d\\ude00"', '" "', '"%s%s%n"']),
    _Row(STRING, HUGE, 1, ['repeated("a", 100_000)']),
    _Row(STRING, DEEP, 0.4, ['repeated("[", 200_000)', 'repeated("(", 200_000)', 'repeated("<a>", 100_000)']),
    _Row(PATH, USUAL, 4, [_NEW_PATH]),
    _Row(PATH, USUAL, 0.5, ["existingFile()", "existingDirectory()"]),
    _Row(PATH, EDGE, 1, ['"missing/file"', '"a\\0b"', 'repeated("a", 5000)']),
    _Row("java.io.File", USUAL, 1, [f"new File({_NEW_PATH})", "new File(existingFile())"]),
    _Row("java.io.File", USUAL, 0.5, ["new File(existingDirectory())"]),
    _Row("java.io.File", EDGE, 1, ['new File("missing/file")']),
    _Row("java.nio.file.Path", USUAL, 1, [f"Paths.get({_NEW_PATH})", "Paths.get(existingFile())"]),
    _Row("java.nio.file.Path", USUAL, 0.5, ["Paths.get(existingDirectory())"]),
    _Row("java.nio.file.Path", EDGE, 1, ['Paths.get("missing/file")']),
    _Row("java.net.URI", USUAL, 0.2, ['URI.create("file")']),
    _Row(BYTES, USUAL, 2, ['"abc".getBytes()', "new byte[64]"]),
    _Row(BYTES, USUAL, 1, ['"a longer run of bytes".getBytes()', "new byte[1024]"]),
    _Row(BYTES, EDGE, 3, ["new byte[0]"]),
    _Row(BYTES, EDGE, 1, ["new byte[1]", "filledBytes(16, 0xff)"]),
    _Row(BYTES, HUGE, 1, ["new byte[1 << 20]"]),
    _Row(BYTES, DEEP, 0.3, ["filledBytes(400_000, '[')", "filledBytes(400_000, 0x91)"]),
    _Row("boolean[]", USUAL, 1, ["new boolean[] {true, false}"]),
    _Row("char[]", USUAL, 1, ['"abc".toCharArray()']),
    *(_Row(f"{each}[]", USUAL, 1, [f"new {each}[] {{1, 2, 3}}", f"new {each}[] {{1}}"]) for each in _NUMBERS),
    *(_Row(f"{each}[]", USUAL, 0.5, [f"new {each}[1]", f"new {each}[64]"]) for each in _NUMBERS),
    *(_Row(f"{each}[]", EDGE, 1, [f"new {each}[] {{-1}}", f"new {each}[100_000]"]) for each in _NUMBERS),
    *(_Row(f"{each}[]", EDGE, 2, [f"new {each}[0]"]) for each in (*_NUMBERS, "boolean", "char")),
    _Row(BUFFER, USUAL, 2, ["ByteBuffer.allocateDirect(64)", 'directBuffer("abc".getBytes())']),
    _Row(BUFFER, USUAL, 1, ["ByteBuffer.allocate(64)", 'ByteBuffer.wrap("abc".getBytes())']),
    _Row(BUFFER, EDGE, 2, ["ByteBuffer.allocateDirect(0)", "ByteBuffer.allocate(0)", "ByteBuffer.allocate(64)"]),
    _Row(BUFFER, EDGE, 1, ["ByteBuffer.allocateDirect(8).putLong(1)", "ByteBuffer.allocate(64).asReadOnlyBuffer()"]),
    _Row(BUFFER, EDGE, 1, ["ByteBuffer.wrap(new byte[64], 60, 4).slice()"]),
    *(
        _Row(f"java.nio.{kind}Buffer", flavor, 1, [heap, f"ByteBuffer.allocateDirect({8 * size}).as{kind}Buffer()"])
        for kind in ("Char", "Short", "Int", "Long", "Float", "Double")
        for flavor, size in ((USUAL, 8), (EDGE, 0))
        for heap in [f"{kind}Buffer.allocate({size})"]
    ),
    _Row("java.io.ByteArrayOutputStream", USUAL, 1, ["new ByteArrayOutputStream()"]),
    _Row(OUTPUT, HOSTILE, 1, ["new UnwritableOutput()", "new OutputThatFailsToCloseOnce()"]),
    _Row(OUTPUT, REENTRANT, 1, ["outputThatCalls(#0)"]),
    _Row("java.io.ByteArrayInputStream", USUAL, 1, ['new ByteArrayInputStream("abc".getBytes())']),
    _Row("java.io.ByteArrayInputStream", EDGE, 1, ["new ByteArrayInputStream(new byte[0])"]),
    _Row(INPUT, HOSTILE, 1, ["new UnreadableInput()", "new InputThatFailsToCloseOnce()"]),
    _Row(INPUT, REENTRANT, 1, ["inputThatCalls(#0)"]),
    _Row("java.io.StringReader", USUAL, 0.2, ['new StringReader("abc")']),
    _Row("java.io.StringWriter", USUAL, 0.2, ["new StringWriter()"]),
    _Row("java.io.PrintWriter", USUAL, 0.1, ["new PrintWriter(new StringWriter())"]),
    _Row("java.io.PrintStream", USUAL, 0.1, ["new PrintStream(new ByteArrayOutputStream())"]),
    _Row("java.nio.channels.ReadableByteChannel", USUAL, 0.1, ["Channels.newChannel(new UnreadableInput())"]),
    _Row("java.nio.channels.WritableByteChannel", USUAL, 0.1, ["Channels.newChannel(new ByteArrayOutputStream())"]),
    _Row("java.nio.charset.Charset", USUAL, 0.2, ["StandardCharsets.UTF_8", "StandardCharsets.UTF_16"]),
    _Row("java.nio.ByteOrder", USUAL, 0.1, ["ByteOrder.LITTLE_ENDIAN", "ByteOrder.BIG_ENDIAN"]),
    _Row("java.util.Properties", USUAL, 0.2, ["new Properties()"]),
    _Row("java.util.Locale", USUAL, 0.1, ["Locale.ROOT"]),
    _Row("java.util.UUID", USUAL, 0.1, ["new UUID(1, 2)"]),
    _Row("java.util.Date", USUAL, 0.1, ["new Date(0)"]),
    _Row("java.util.Calendar", USUAL, 0.1, ["Calendar.getInstance()"]),
    _Row("java.util.concurrent.TimeUnit", USUAL, 0.1, ["TimeUnit.MILLISECONDS"]),
    _Row("java.time.Duration", USUAL, 0.1, ["Duration.ofMillis(1)"]),
    _Row("java.time.Duration", EDGE, 1, ["Duration.ZERO", "Duration.ofMillis(-1)"]),
    _Row("java.time.Instant", USUAL, 0.1, ["Instant.EPOCH"]),
    _Row("java.math.BigDecimal", USUAL, 0.1, ['new BigDecimal("1.5")']),
    _Row("java.math.BigDecimal", EDGE, 1, ['new BigDecimal("1e400")']),
    _Row("java.math.BigInteger", USUAL, 0.1, ["BigInteger.TEN"]),
    _Row("java.math.BigInteger", EDGE, 1, ["BigInteger.TEN.pow(400).negate()"]),
    _Row(OBJECT, EDGE, 1, ["new Object()"]),
)
_BOXED_ROWS = tuple(
    _Row(f"java.lang.{box}", row.flavor, row.weight / 8, [f"{box}.valueOf({code})" for code in row.codes])
    for row in _PRIMITIVE_ROWS
    for box in [_BOXES[row.type]]
)
_ROWS = (*_PRIMITIVE_ROWS, *_OBJECT_ROWS, *_BOXED_ROWS)
# Each of these is made from an array of bytes, which may be the result of an earlier call.
_WRAPPERS = (
    (BUFFER, "directBuffer(#0)"),
    (BUFFER, "ByteBuffer.wrap(#0)"),
    (INPUT, "new ByteArrayInputStream(#0)"),
    (BYTES, "Arrays.copyOf(#0, 12)"),
)
FAILURE = "fail()"
_CODES = list(dict.fromkeys(code for row in _ROWS for code in row.codes))
_CODES += [*(code for _, code in _WRAPPERS), FAILURE]

# The survey must describe these classes, whether or not the package mentions them.
JDK_TYPES = tuple(
    dict.fromkeys(
        [
            *(row.type for row in _ROWS if "." in item_of(row.type)),
            *(ITERATOR, "java.lang.Class", "java.util.ArrayList", "java.util.LinkedHashSet", "java.util.HashMap"),
        ]
    )
)


def expression_of(code: str) -> AgentExpression:
    return AgentExpression(("sample", str(_CODES.index(code))))


def common_samples(classes: ClassIndex) -> Iterator[JavaSample]:
    yield NULL_SAMPLE
    for row in _ROWS:
        static_type = STRING if row.type == PATH else row.type
        types = [each.name for each in classes.lineage(row.type) if not each.is_generic] or [row.type]
        types += [OBJECT] if row.type.endswith("[]") else []
        for code in row.codes:
            yield JavaSample(code, tuple(types), row.flavor, (), row.weight, static_type, expression_of(code))


def own_operations() -> Iterator[JavaOperation]:
    for made, code in _WRAPPERS:
        yield wrapper(made, [BYTES], code, expression_of(code).words, is_nullable=False)
    yield _tool("drop", Role.DROPS, 1, "collectGarbage()")
    yield _tool("repeat", Role.REPEATS, 1, "")
    yield _tool("race", Role.RACES, 2, "race(#0, #1)")


def wrapper(
    made: str, items: Sequence[str], template: str, words: tuple[str, ...], is_nullable: bool = True
) -> JavaOperation:
    slots = tuple(Slot(types=(each,), is_declared=True, is_nullable=is_nullable) for each in items)
    return JavaOperation(
        made,
        slots,
        returns=(made,),
        role=Role.WRAPS,
        standing=Standing.SUPPORT,
        words=words,
        parameters=tuple(map(TypeUse, items)),
        result=made,
        reported=made,
        template=template,
    )


def _tool(name: str, role: Role, slots: int, template: str) -> JavaOperation:
    return JavaOperation(
        name, (Slot(),) * slots, role=role, standing=Standing.SUPPORT, words=(name,), result=NULL, template=template
    )


def samples_class() -> str:
    """Returns the source of the class through which the agent makes the samples."""
    cases = []
    for number, code in enumerate(_CODES):
        operand = "(Action) operands[0]" if "ThatCalls" in code else "(byte[]) operands[0]"
        value = filled(code, [operand]).replace(_NEW_PATH, f"Agent.unusedPath({_NEW_PATH})")
        cases.append(f"        case {number}: return {value};")
    members = [
        f"static final int ROUNDS = {helpers.ROUNDS};",
        *(each for each in helpers.DEFINITIONS.values() if each != helpers.ACTION),
        "static Object make(int number, Object[] operands) throws Throwable {\n    switch (number) {",
        *cases,
        "        default: throw new IllegalArgumentException();\n    }\n}",
    ]
    body = textwrap.indent("\n".join(members), "    ")
    return "package crashharness;\n\n" + with_imports(f"final class Samples {{\n{body}\n}}")
