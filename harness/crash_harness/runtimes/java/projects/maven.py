"""Has Maven build a project's tests, and reads the effective POM of each module, all in one call of Maven."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from crash_harness.documents.document import shown
from crash_harness.model.decoding import to_text
from crash_harness.model.errors import Trouble
from crash_harness.model.events import InstallAwaited, Listener
from crash_harness.runtimes.java.projects.records import ProjectBuild
from crash_harness.runtimes.java.projects.surefire import CLASSPATH_PROPERTY, surefire_tasks
from crash_harness.runtimes.java.projects.tool import BuildTool
from crash_harness.system.cache import locked
from crash_harness.system.host import cache_directory

_MAVEN = BuildTool("Maven", "mvn", "mvnw")
# The effective POM comes last, so that it has the properties that plugins have set. The classpath is one of those.
_GOALS = (
    "process-test-classes",
    "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath",
    "org.apache.maven.plugins:maven-help-plugin:3.4.0:effective-pom",
)
# There is no --quiet, because that hides the errors of a compiler that a plugin runs.
_OPTIONS = (
    *("--batch-mode", "--update-snapshots", f"-Dmdep.outputProperty={CLASSPATH_PROPERTY}"),
    *("-Drat.skip=true", "-Dlicense.skip=true"),  # These checks would refuse the harness's reports and scenarios.
)
_NOT_XML = re.compile(r"<\?xml .*?\?>|<(?![A-Za-z_][\w.:-]*>)([^<>]+)>[^<]*</\1>")
_MOVING_VERSION = re.compile(r".*(SNAPSHOT|,.*)|LATEST|RELEASE")


def build_with_maven(pom: Path, variables: Mapping[str, str], tell: Listener) -> ProjectBuild:
    with tempfile.TemporaryDirectory(prefix="crash-harness-") as directory:
        output = Path(directory, "effective.xml")
        # Maven 3 does not guard its local repository against two writers.
        with locked(cache_directory("maven") / "repository", lambda: tell(InstallAwaited())):
            _MAVEN.run(pom, [*_OPTIONS, f"-Doutput={output}", *_GOALS], variables, tell)
        try:
            top = _parsed(output.read_bytes())
        except (OSError, expat.ExpatError) as error:
            advice = "see whether `mvn help:effective-pom` works"
            raise Trouble(f"Maven gave no effective POM for {shown(pom)}; {advice}: {error}") from None
    modules = top.findall("project") or [top]
    given = _user_properties(pom, variables)
    tasks = [task for module in modules for task in surefire_tasks(module, given)]
    outputs = [module.findtext("build/directory", "") for module in modules]
    return ProjectBuild(tasks, {}, outputs, _is_pinned(modules))


def maven_settings(pom: Path) -> list[Path]:
    """Returns the files outside a project that configure its build. A parent POM need not list its children."""
    above = [file for folder in pom.parent.parents for file in (folder / "pom.xml", *folder.glob(".mvn/*"))]
    return [*(Path.home() / name for name in (".m2/settings.xml", ".m2/toolchains.xml", ".mavenrc")), *above]


def _parsed(document: bytes) -> Element:
    """Parses an effective POM, which has an element for each property, whatever name a plugin has given to it.

    A name such as org.mockito:mockito-core:jar is valid only without namespaces, and one such as qualifier? never is.
    With either, the help plugin also leaves a second XML declaration in the middle of the document.
    """
    builder = TreeBuilder()
    parser = expat.ParserCreate()
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.Parse(_NOT_XML.sub("", to_text(document)), True)
    return builder.close()


def _user_properties(pom: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """Returns the properties that Maven got with -D. Surefire hands them on, but the effective POM lacks them."""
    arguments = ""
    with suppress(OSError):
        arguments = re.sub(r"(?m)^#.*", "", to_text((pom.parent / ".mvn/maven.config").read_bytes()))
    definitions = re.findall(r'(?<!\S)-D([^\s=]+)(=(?:"[^"]*"|\S*))?', f"{arguments} {variables.get('MAVEN_ARGS', '')}")
    return {name: value[1:].strip('"') if value else "true" for name, value in definitions}


def _is_pinned(modules: Sequence[Element]) -> bool:
    own = {module.findtext("artifactId") for module in modules}
    for module in modules:
        for artifact in module.iterfind(".//*[artifactId]"):
            is_own = artifact.findtext("artifactId") in own
            if not is_own and _MOVING_VERSION.fullmatch(artifact.findtext("version", "")):
                return False
    return True
