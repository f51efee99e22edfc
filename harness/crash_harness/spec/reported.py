"""Reads a scenario's `reported`, which marks it as an attempt to reproduce a crash report."""

from crash_harness.documents.document import Node
from crash_harness.documents.shapes import TEXT, WORD, Shape, many, record, scalar
from crash_harness.model.plan import Reported
from crash_harness.runtimes import RUNTIMES

OS_ALIASES = {"darwin": "macos", "osx": "macos", "mac": "macos"}
ARCH_ALIASES = {"x86-64": "x86_64", "amd64": "x86_64", "aarch64": "arm64"}
_TOOLCHAINS = ("python", *(name for name, runtime in RUNTIMES.items() if runtime.toolchain_key))


def _any_name(aliases: dict[str, str]) -> Shape:
    """Returns the shape of a system's or a CPU's name. A report may be from one that the harness does not run on."""
    return scalar("a name", WORD.schema, lambda text: aliases.get(text.lower(), text.lower()) or None)


def _version_of(runtime: str) -> Shape:
    return WORD.described(f"The report used this version of {RUNTIMES[runtime].titles().runtime}.")


_KEYS = record(
    {
        **{name: _version_of(name) for name in _TOOLCHAINS},
        "os": _any_name(OS_ALIASES).described(
            "The report comes from this operating system, which may be one that the harness does not run on."
        ),
        "arch": _any_name(ARCH_ALIASES).described(
            "The report comes from this CPU architecture, such as `x86_64` or `arm64`."
        ),
        "gaps": many(TEXT).described(
            "Each of these sentences names something that a person must still fill in or choose. While any is left, a "
            'run without a crash is "not tried".'
        ),
    }
)


def _read(node: Node, key: str) -> Reported:
    values = _KEYS.read(node, key)
    toolchains = {name: values.pop(name) for name in _TOOLCHAINS if name in values}
    return Reported(toolchains, **values)


REPORTED = Shape(_read, _KEYS.schema).described(
    "This key makes the scenario a scaffold, even when it is `{}`. A scaffold tries to reproduce a crash report in "
    "the report's own versions, and vouches for nothing. `triage --scaffold` writes it."
)
