"""The generated pages of the manual are up to date, and everything on them has a description."""

import re
from dataclasses import dataclass

import pytest

from crash_harness.cli.schemas import schema_of
from crash_harness.model.descriptions import descriptions_in
from crash_harness.model.vocabulary import Cause, Outcome, Verdict
from tests.support import ROOT
from tools.reference import DIRECTORY, pages
from tools.reference.markdown import table


@pytest.fixture(scope="module")
def generated():
    return pages()


def keys_in(schema):
    """Yields the name and the schema of every key, at any depth."""
    if isinstance(schema, dict):
        yield from schema.get("properties", {}).items()
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        yield from keys_in(part)


def test_no_page_is_stale(generated):
    stale = [name for name, text in generated.items() if (DIRECTORY / name).read_text("utf-8") != text]
    assert stale == [], "run `make docs`"


@pytest.mark.parametrize(
    ("kind", "page"), [("project", "project-keys.md"), ("scenario", "scenario-keys.md"), ("results", "results-json.md")]
)
def test_every_key_is_described_in_its_schema_and_on_its_page(generated, kind, page):
    keys = list(keys_in(schema_of(kind)))
    assert len(keys) > 30
    assert [name for name, schema in keys if not schema.get("description")] == []
    text = " ".join(generated[page].split())
    own = [(name, schema) for name, schema in keys if not schema["description"].endswith("makes a column.")]
    assert [name for name, schema in own if schema["description"] not in text] == []


def test_every_outcome_verdict_and_cause_is_explained(generated):
    assert [word for word in (*Outcome, *Verdict, *Cause) if f"\n| `{word}` | " not in generated["causes.md"]] == []


@pytest.mark.parametrize("description", ["", "print JSON", "Repeatable."])
def test_a_table_refuses_a_missing_description_or_a_fragment(description):
    with pytest.raises(ValueError, match="--json needs a description"):
        table(["Flag", "Meaning"], [("--json", description)])


@dataclass
class Sample:
    beside: int = 0  #: This stands beside its field.
    #: This stands above its field,
    #: on two lines.
    above: int = 0
    private: int = 0  # This is for whoever reads the code.


def test_only_a_marked_comment_describes_a_field():
    assert descriptions_in(Sample) == {
        "beside": "This stands beside its field.",
        "above": "This stands above its field, on two lines.",
        "private": "",
    }


def test_the_variables_on_the_page_are_those_that_the_harness_reads(generated):
    source = "".join(file.read_text("utf-8") for file in (ROOT / "harness").rglob("*.py"))
    names = set(re.findall(r"^\| `(CRASH_HARNESS_\w+)`", generated["commands.md"], re.MULTILINE))
    assert names
    assert [name for name in names if f'"{name}"' not in source] == []
