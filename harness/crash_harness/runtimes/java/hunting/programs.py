"""Compiles the survey and the agent, and makes the commands that start them."""

import os
import zipfile
from collections.abc import Sequence
from pathlib import Path

from crash_harness.model.errors import Trouble
from crash_harness.model.events import Listener
from crash_harness.model.setup import Setup
from crash_harness.runtimes.driven.listing import Listing
from crash_harness.runtimes.hunting.hunter import AgentPlaces
from crash_harness.runtimes.java import Java
from crash_harness.runtimes.java.building import compiled, native_access_options
from crash_harness.runtimes.java.hunting.callbacks import JavaCallback
from crash_harness.runtimes.java.hunting.samples import samples_class
from crash_harness.sources.maven import jars_of

_HERE = Path(__file__).parent
_MOST_BAD_CALLBACKS = 3
_QUICK_START = (
    "-XX:+IgnoreUnrecognizedVMOptions",
    *("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xshare:auto"),
    "-Xmx768m",  # The seal allows 2 GiB in all, and direct buffers may take as much as the heap.
)
_OF_THE_AGENT = (
    "-XX:+SuppressFatalErrorMessage",  # The JVM then aborts at once. The cold run of a find writes the crash log.
    *("-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"),  # The survey has verified the classes.
    "-Xmn16m",
    # Most methods are called only a few times, which does not repay generating code for the call.
    *("-Dsun.reflect.inflationThreshold=2147483647", "-Djdk.reflect.useNativeAccessorOnly=true"),
    "-Djava.awt.headless=true",
)
_LIBRARY_SUFFIXES = (".so", ".dylib", ".jnilib")
_HAS_ITS_OWN_CACHE = "org/bytedeco/javacpp/Loader.class"
# The first bytes of an ELF or a Mach-O file say which system and processor it is for.
_MACHINE_BYTES = {b"\x7fELF": (slice(0, 6), slice(18, 20)), b"\xcf\xfa\xed\xfe": (slice(0, 8),)}


def compile_programs(setup: Setup, tell: Listener) -> Path:
    """Returns the directory with the classes of the survey and the agent, which are the same for every package."""
    of_the_driver = (_HERE.parent / f"driver/{name}.java" for name in ("Driver", "Collector", "ThreadDumper"))
    files = [*sorted(_HERE.glob("*/*.java")), *of_the_driver]
    listings = [_listing(file.name, file.read_text("utf-8")) for file in files]
    return compiled([*listings, _listing("Samples.java", samples_class())], (), setup, tell)


def compile_callbacks(
    callbacks: Sequence[JavaCallback], setup: Setup, tell: Listener
) -> tuple[list[JavaCallback], list[Path]]:
    """Returns the callbacks that compile, and where their classes are. Only javac knows all that forbids a subclass."""
    kept = list(callbacks)
    action = _listing("Action.java", (_HERE / "agent/Action.java").read_text("utf-8"))
    for _ in range(_MOST_BAD_CALLBACKS):
        if not kept:
            break
        try:
            listings = [_listing(f"{each.holder}.java", each.source) for each in kept]
            return kept, [compiled([action, *listings], jars_of(setup), setup, tell)]
        except Trouble as complaint:
            kept = [each for each in kept if not str(complaint).startswith(f"{each.holder}.java")]
    return [], []


def survey_command(setup: Setup, programs: Path, arguments: Sequence[str]) -> list[str]:
    # The survey follows chains of calls by recursion.
    return _command(setup, ["-Xss64m"], [programs], ["crashharness.Survey", *arguments])


def agent_command(setup: Setup, directories: Sequence[Path], places: AgentPlaces) -> list[str]:
    options = [
        *_OF_THE_AGENT,
        *(f"-D{name}={places.temporary}" for name in ("java.io.tmpdir", "jna.tmpdir")),
        f"-Dorg.bytedeco.javacpp.cachedir={places.cache}/javacpp",
        *([f"-Dcrashharness.guard={setup.guard_library}"] if setup.guard_library else []),
    ]
    return _command(setup, options, directories, ["crashharness.Agent", places.orders, places.journal])


def unpack_libraries(own_jars: Sequence[str], setup: Setup, directory: Path) -> None:
    """Unpacks this machine's libraries into a directory that comes before the jars on the agent's classpath.

    A binding copies its library out of its jar in every new JVM, and inflating it would be most of a restart.
    """
    directory.mkdir()
    if any(_HAS_ITS_OWN_CACHE in _names_in(jar.path) for jar in jars_of(setup)):
        return
    with open(setup.toolchains[Java.name].program, "rb") as program:
        machine = _machine_of(program.read(20))
    for path in reversed(own_jars):  # The first jar's file is the one that stays.
        with zipfile.ZipFile(path) as jar:
            for name in jar.namelist():
                if name.endswith(_LIBRARY_SUFFIXES):
                    with jar.open(name) as library:
                        if machine and _machine_of(library.read(20)) == machine:
                            jar.extract(name, directory)


def _machine_of(header: bytes) -> bytes:
    return b"".join(header[part] for part in _MACHINE_BYTES.get(header[:4], ()))


def _names_in(path: str) -> list[str]:
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as jar:
        return jar.namelist()


def _command(setup: Setup, options: Sequence[str], directories: Sequence[Path], words: Sequence[str]) -> list[str]:
    jdk = setup.toolchains[Java.name]
    classpath = os.pathsep.join([*map(str, directories), *(jar.path for jar in jars_of(setup))])
    return [jdk.program, *_QUICK_START, *native_access_options(jdk), *options, *jdk.options, "-cp", classpath, *words]


def _listing(name: str, text: str) -> Listing:
    listing = Listing(name)
    listing.add(text)
    return listing
