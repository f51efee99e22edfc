"""The imports and definitions that samples need. A scenario gets only those that its own code mentions."""

import re

_MODULES = ("copy", "datetime", "decimal", "gc", "io", "itertools", "numpy", "os", "pickle", "sys", "threading", "time")
_DEFINITIONS = {
    "suppress": "from contextlib import suppress",
    "numbers": "numbers = itertools.count()",
    "existing_file": """\
def existing_file():
    with open('existing.txt', 'w') as file:
        file.write('a,b\\n1,2\\n')
    return file.name""",
    "existing_directory": """\
def existing_directory():
    os.makedirs('folder', exist_ok=True)
    return 'folder'""",
    "closed_file": """\
def closed_file():
    with io.BytesIO() as file:
        return file""",
    "nested": """\
def nested(wrap):
    value = 0
    for _ in range(100_000):
        value = wrap(value)
    return value""",
    "list_in_itself": """\
def list_in_itself():
    items = []
    items.append(items)
    return items""",
    "dict_in_itself": """\
def dict_in_itself():
    items = {}
    items['a'] = items
    return items""",
    "fail": """\
def fail(*args, **kwargs):
    raise ValueError('from a callback')""",
    "Failing": """\
class Failing:
    __index__ = __float__ = __bool__ = __str__ = __repr__ = __eq__ = __lt__ = __iter__ = fail
    __hash__ = object.__hash__""",
    "failing_items": """\
def failing_items():
    yield 1
    fail()""",
    "WrongLength": """\
class WrongLength:
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return range(300)[index]""",
    "shrinking_list": """\
def shrinking_list():
    items = []
    items += [Reentering(items.clear) for _ in range(100)]
    return items""",
    "shrinking_dict": """\
def shrinking_dict():
    items = {}
    items.update({f'key{n}': Reentering(items.clear) for n in range(100)})
    return items""",
    "FailingFile": """\
class FailingFile(io.BytesIO):
    read = readinto = write = flush = seek = fail""",
    "OverlongFile": """\
class OverlongFile(io.BytesIO):
    def read(self, size=-1):
        return bytes(max(size, 0) + 100_000)""",
    "Reentering": """\
class Reentering:
    def __init__(self, call):
        self.call = call

    def answer(value):
        return lambda self, *args: (self.call(), value)[1]

    __index__, __float__, __str__, __hash__ = answer(1), answer(1.0), answer('a'), lambda self: 1
    __bool__, __eq__, __lt__ = answer(True), answer(False), answer(False)""",
    "Finalizing": """\
class Finalizing:
    def __init__(self, call):
        self.call = call

    def __del__(self):
        with suppress(Exception):
            self.call()""",
    "ReenteringFile": """\
class ReenteringFile(io.BytesIO):
    def __init__(self, call):
        super().__init__(b'abc')
        self.call = call

    def read(self, *args):
        self.call()
        return super().read(*args)

    def write(self, data):
        self.call()
        return super().write(data)""",
    "race": """\
def race(*calls):
    def repeat(call):
        barrier.wait()
        for _ in range(200):
            with suppress(Exception):
                call()

    sys.setswitchinterval(1e-6)
    barrier = threading.Barrier(len(calls))
    threads = [threading.Thread(target=repeat, args=[call]) for call in calls]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()""",
}
NAMES = frozenset([*_MODULES, *_DEFINITIONS])


def needs_of(code: str, defining: str = "") -> tuple[str, ...]:
    """Returns what the code needs, with each definition after those that it uses itself."""
    needs: list[str] = []
    for word in re.findall(r"(?<![\w.'])\w+", code):
        if word in _MODULES:
            needs.append(f"import {word}")
        elif word in _DEFINITIONS and word != defining:
            needs += [*needs_of(_DEFINITIONS[word], word), _DEFINITIONS[word]]
    return tuple(dict.fromkeys(needs))
