"""Finds the call that loads a package's library, and the place in a sequence where a new JVM needs that call."""

import re
from collections.abc import Iterable

from crash_harness.model.sequences import Calls, Deferred, Invocation
from crash_harness.runtimes.hunting.names import words_in
from crash_harness.runtimes.java.hunting.forms import JavaOperation

_LOADING = re.compile(r"\b(load|init|initiali[sz]e)(ed)?\b")


def loader_among(operations: Iterable[JavaOperation]) -> JavaOperation | None:
    """Returns a static method without parameters that loads the library, and says so in its name."""
    loaders = [
        operation
        for operation in operations
        if (member := operation.declaration) and member.loads_a_library and not operation.slots
        if _LOADING.search(words_in(member.name)) and not member.name.startswith(("is", "get"))
    ]
    return min(loaders, key=lambda each: (each.name.count("."), len(each.name)), default=None)


def first_to_need_the_library(calls: Calls) -> Invocation | None:
    """Returns the call that would reach native code before anything has loaded it.

    Only that call gets the loader in front of it, so that a class that loads the library by itself still comes first.
    """
    for call in calls:
        for each in (call, *(argument.body for argument in call.arguments if isinstance(argument, Deferred))):
            assert isinstance(each.operation, JavaOperation)
            member = each.operation.declaration
            if member and (member.loads_a_library or member.reaches_native_code):
                return None if member.loads_a_library else call
    return None
