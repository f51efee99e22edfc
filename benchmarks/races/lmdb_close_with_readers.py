"""Closes and reopens a py-lmdb database a few times, while two threads of the script's own read from it."""

import contextlib
import tempfile
import threading

import lmdb

folder = tempfile.mkdtemp()
database = lmdb.open(folder, sync=False)


def read() -> None:
    for _ in range(50):
        with contextlib.suppress(lmdb.Error), database.begin() as transaction:
            transaction.get(b"key")


readers = [threading.Thread(target=read) for _ in range(2)]
for reader in readers:
    reader.start()
for _ in range(3):
    database.close()
    database = lmdb.open(folder, sync=False)
for reader in readers:
    reader.join()
