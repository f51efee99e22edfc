"""Gives each of a package's modules a variable, and the statement that loads the module into it."""

import json
import re

from crash_harness.runtimes.hunting.names import words_in
from crash_harness.runtimes.node.hunting.descriptions import ExportPath, JsModule, NpmSurvey
from crash_harness.runtimes.node.hunting.samples import samples
from crash_harness.runtimes.node.hunting.writing import RESERVED, in_camel_case


class ModuleNames:
    """The variables and the imports of a package's modules, by specifier. `root` is the package's name."""

    def __init__(self, root: str, survey: NpmSurvey) -> None:
        self.root = root
        self.variables: dict[str, str] = {}
        self.imports: dict[str, str] = {}
        # A module that is a class goes by that name, unless the name would hide a global such as `Buffer`.
        classes = [export.paths[0] for export in survey.exports if export.kind == "class"]
        own_names = {path.module: path.name.rpartition(".")[2] for path in classes if not path.keys}
        taken = {*RESERVED, "Promise", "JSON", *(word for each in samples() for word in re.findall(r"\w+", each.code))}
        for module in survey.modules:
            words = words_in(module.specifier.rpartition("/")[2]).split() or ["addon"]
            candidates = [own_names.get(module.specifier, ""), in_camel_case(words), in_camel_case(["the", *words])]
            free = (name for name in candidates if name.isidentifier() and name not in taken)
            self.variables[module.specifier] = variable = next(free, f"module{len(self.variables)}")
            self.imports[module.specifier] = f"const {variable} = {_loading_of(module)};"
            taken.add(variable)

    def code_of(self, path: ExportPath) -> str:
        return ".".join([self.variables[path.module], *path.keys])


def _loading_of(module: JsModule) -> str:
    return f"{'await import' if module.is_es_module else 'require'}({json.dumps(module.specifier)})"
