"""The imports and definitions that samples need. A scenario gets only those that its own code mentions."""

import re

_DEFINITIONS = {
    **{name: f'const {name} = require("node:{name}");' for name in ("fs", "path", "util", "v8", "vm")},
    "counter": "let counter = 0;",
    "existingFile": """\
function existingFile() {
  fs.writeFileSync("existing.txt", "a,b\\n1,2\\n");
  return "existing.txt";
}""",
    "existingDirectory": """\
function existingDirectory() {
  fs.mkdirSync("folder", { recursive: true });
  return "folder";
}""",
    "detached": """\
function detached(data) {
  const buffer = data.buffer ?? data;
  structuredClone(buffer, { transfer: [buffer] });
  return data;
}""",
    "nested": """\
function nested(wrap) {
  let value = 0;
  for (let depth = 0; depth < 100_000; depth++) value = wrap(value);
  return value;
}""",
    "insideItself": """\
function insideItself(container, key) {
  container[key] = container;
  return container;
}""",
    "fail": """\
function fail() {
  throw new Error("from a callback");
}""",
    "withGetter": """\
function withGetter(container, key, get) {
  return Object.defineProperty(container, key, { get, enumerable: true });
}""",
    "shrinkingArray": """\
function shrinkingArray() {
  const items = Array(100).fill(1);
  return Object.defineProperty(items, 0, { get: () => (items.length = 1) });
}""",
    "collectGarbage": """\
async function collectGarbage() {
  v8.setFlagsFromString("--expose-gc");
  await new Promise(setImmediate);
  vm.runInNewContext("gc")();
  await new Promise(setImmediate); // Node runs an addon's finalizers from the event loop.
}""",
    "drain": """\
async function drain(iterable) {
  let count = 0;
  for await (const item of iterable) if (++count === 1000) break;
}""",
    "repeat": """\
async function repeat(call) {
  for (let count = 0; count < 1000; count++) {
    try {
      await call();
    } catch {}
  }
}""",
    "overlap": """\
async function overlap(...calls) {
  for (let round = 0; round < 10; round++) {
    await Promise.allSettled([...calls, ...calls].map(async (call) => call()));
  }
}""",
}
_STRING_OR_NAME = re.compile(r'"(?:\\.|[^"\\])*"|(?<![\w.])(\w+)')
NAMES = frozenset(_DEFINITIONS)


def needs_of(code: str, defining: str = "") -> tuple[str, ...]:
    """Returns what the code needs, with each definition after those that it uses itself."""
    needs: list[str] = []
    for word in _STRING_OR_NAME.findall(code):
        if word in _DEFINITIONS and word != defining:
            needs += [*needs_of(_DEFINITIONS[word], word), _DEFINITIONS[word]]
    return tuple(dict.fromkeys(needs))
