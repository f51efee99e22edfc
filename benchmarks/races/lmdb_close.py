"""Reads from a database, and reopens it. py-lmdb 1.8.1 crashes if one thread closes it while another reads."""

import sys
import tempfile
import types

import lmdb

# Each thread of the stress runs this file anew, so the database lives in a module, as an application's would.
application = sys.modules.setdefault("application", types.ModuleType("application"))
state = vars(application)
folder = state.get("folder") or state.setdefault("folder", tempfile.mkdtemp())
for _ in range(5):
    try:
        state["database"] = lmdb.open(folder, sync=False)
        for _ in range(5):
            with state["database"].begin() as transaction:
                transaction.get(b"key")
        state["database"].close()
    except lmdb.Error:
        pass
