"""The definitions that samples need. The agent is compiled with all of them, and a scenario gets those that it uses."""

import re

ROUNDS = 2000  # A loop or a race makes its call this many times.

_PACKAGES = {
    "java.io": "ByteArrayInputStream ByteArrayOutputStream File IOException InputStream OutputStream StringReader "
    "StringWriter PrintStream PrintWriter",
    "java.math": "BigDecimal BigInteger",
    "java.net": "URI",
    "java.nio": "ByteBuffer ByteOrder CharBuffer DoubleBuffer FloatBuffer IntBuffer LongBuffer ShortBuffer",
    "java.nio.channels": "Channels",
    "java.nio.charset": "StandardCharsets",
    "java.nio.file": "Files Paths",
    "java.time": "Duration Instant",
    "java.util": "ArrayList Arrays Calendar Collections Date HashMap LinkedHashSet Locale Properties UUID",
    "java.util.concurrent": "TimeUnit",
    "java.util.concurrent.atomic": "AtomicInteger",
}
# Code may use these classes by their simple names.
JDK_CLASSES = {name: f"{package}.{name}" for package, names in _PACKAGES.items() for name in names.split()}

ACTION = "interface Action { void run() throws Throwable; }"
DEFINITIONS = {
    "Action": ACTION,
    "perform": """\
static void perform(Action action) {
    try {
        action.run();
    } catch (Throwable error) {
        throw new IllegalStateException(error);
    }
}""",
    "fail": """\
static Object fail() {
    throw new IllegalStateException("from a callback");
}""",
    "repeated": """\
static String repeated(String text, int count) {
    return String.join("", Collections.nCopies(count, text));
}""",
    "filledBytes": """\
static byte[] filledBytes(int count, int value) {
    byte[] bytes = new byte[count];
    Arrays.fill(bytes, (byte) value);
    return bytes;
}""",
    "directBuffer": """\
static ByteBuffer directBuffer(byte[] content) {
    ByteBuffer buffer = ByteBuffer.allocateDirect(content.length);
    buffer.duplicate().put(content);
    return buffer;
}""",
    "existingFile": """\
static String existingFile() throws IOException {
    return Files.write(Paths.get("existing.txt"), "a,b\\n1,2\\n".getBytes()).toString();
}""",
    "existingDirectory": """\
static String existingDirectory() throws IOException {
    return Files.createDirectories(Paths.get("folder")).toString();
}""",
    "outputThatCalls": """\
static OutputStream outputThatCalls(Action action) {
    return new OutputStream() {
        @Override public void write(int value) { perform(action); }
    };
}""",
    "inputThatCalls": """\
static InputStream inputThatCalls(Action action) {
    return new InputStream() {
        @Override public int read() { perform(action); return -1; }
    };
}""",
    "UnwritableOutput": """\
static class UnwritableOutput extends OutputStream {
    @Override public void write(int value) throws IOException { throw new IOException("the disk is full"); }
}""",
    "UnreadableInput": """\
static class UnreadableInput extends InputStream {
    @Override public int read() throws IOException { throw new IOException("the connection is lost"); }
}""",
    "OutputThatFailsToCloseOnce": """\
static class OutputThatFailsToCloseOnce extends ByteArrayOutputStream {
    int attempts;
    @Override public void close() throws IOException { if (attempts++ == 0) throw new IOException("not closed"); }
}""",
    "InputThatFailsToCloseOnce": """\
static class InputThatFailsToCloseOnce extends InputStream {
    int attempts;
    @Override public int read() { return -1; }
    @Override public void close() throws IOException { if (attempts++ == 0) throw new IOException("not closed"); }
}""",
    "collectGarbage": """\
static void collectGarbage() throws InterruptedException {
    System.gc();
    Thread.sleep(10);  // Finalizers and cleaners run in threads of their own.
}""",
    "race": f"""\
static void race(Action first, Action second) throws InterruptedException {{
    AtomicInteger unready = new AtomicInteger(2);
    Thread other = new Thread(() -> repeatTogether(second, unready));
    other.start();
    repeatTogether(first, unready);
    other.join();
}}

static void repeatTogether(Action action, AtomicInteger unready) {{
    unready.decrementAndGet();
    while (unready.get() > 0) Thread.yield();
    for (int round = 0; round < {ROUNDS}; round++) {{
        try {{ action.run(); }} catch (Throwable fair) {{ }}
    }}
}}""",
}
_STRING_OR_COMMENT = r'"(?:\\.|[^"\\])*"|//.*'
_WORD = re.compile(rf"{_STRING_OR_COMMENT}|`[^`]*`|(?<![\w.$])([A-Za-z_][\w$]*)")


def words_of(code: str) -> list[str]:
    """Returns the names in the code that follow no dot, apart from those in strings and in backquotes."""
    return [word for word in dict.fromkeys(_WORD.findall(code)) if word]


def definitions_for(code: str, defining: str = "") -> tuple[str, ...]:
    """Returns the definitions that the code needs, each after those that it uses itself."""
    needed: list[str] = []
    for word in words_of(code):
        if word in DEFINITIONS and word != defining:
            needed += [*definitions_for(DEFINITIONS[word], word), DEFINITIONS[word]]
    return tuple(dict.fromkeys(needed))
