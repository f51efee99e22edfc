"""The JSON Schemas that `crash-harness schema` prints, with a description of every key."""

from typing import Any

from crash_harness.model.descriptions import descriptions_in, kinds_under, summary_of
from crash_harness.model.results import Results
from crash_harness.report.results_reader import results_adapter
from crash_harness.spec.project import PROJECT
from crash_harness.spec.scenario import scenario_schema


def schema_of(kind: str) -> dict[str, Any]:
    if kind == "scenario":
        body = scenario_schema()
    elif kind == "project":
        body = PROJECT.schema
    else:
        body = _results_schema()
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"crash-harness {kind}"}
    return head | body | head


def _results_schema() -> dict[str, Any]:
    schema = results_adapter().json_schema()
    schema["required"] = ["format", "cells"]
    for kind in kinds_under(Results):
        definition = schema if kind is Results else schema["$defs"][kind.__name__]
        definition["description"] = summary_of(kind)
        descriptions = descriptions_in(kind)
        if "enum" in definition:  # Editors know this keyword, although the standard lacks it.
            definition["enumDescriptions"] = [descriptions[value] for value in definition["enum"]]
        for name, field in definition.get("properties", {}).items():
            field["description"] = descriptions[name]
    return schema
