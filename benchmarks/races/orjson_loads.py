"""orjson 3.9.4 hangs if a finalizer lets a second thread call `loads` in the middle of the first one's call."""

import time

import orjson


class Garbage:
    """Only the collector frees this, and its finalizer gives up the GIL."""

    def __init__(self) -> None:
        self.cycle = self

    def __del__(self) -> None:
        time.sleep(0.0001)


text = orjson.dumps([[number] for number in range(3000)])
for _ in range(5):
    Garbage()
    orjson.loads(text)
