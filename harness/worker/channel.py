"""Messages between the harness and a server. marshal is built in, and its version 4 suits every Python 3."""

from __future__ import annotations

import marshal
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def send(fd: int, message: Any) -> None:
    body = marshal.dumps(message, 4)
    data = len(body).to_bytes(4, "big") + body
    while data:
        data = data[os.write(fd, data) :]


def receive(fd: int) -> Any:
    """Raises EOFError when the other side has gone."""
    return marshal.loads(_read(fd, int.from_bytes(_read(fd, 4), "big")))


def _read(fd: int, size: int) -> bytes:
    data = b""
    while len(data) < size:
        chunk = os.read(fd, size - len(data))
        if not chunk:
            raise EOFError
        data += chunk
    return data
