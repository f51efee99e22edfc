"""Generates the manual's pages of commands, keys, causes and JSON fields. `make docs` writes them.

Each page is a template in `templates/`, which holds its prose. Its tables come from the descriptions in the product's
code. Nothing here asks argparse or pydantic for text, so the pages are the same with every Python and on every machine.
"""

from pathlib import Path

import jinja2

from tools.reference import commands, keys, records
from tools.reference.markdown import wrapped

DIRECTORY = Path(__file__).parents[2] / "docs/reference"


def pages() -> dict[str, str]:
    """Returns the text of each page, by its file's name. Raises ValueError if something has no description."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["wrapped"] = wrapped
    environment.globals |= {"commands": commands, "keys": keys, "records": records}
    names = environment.list_templates(extensions=["md"])
    return {name: environment.get_template(name).render(notice=_notice(name)) for name in names}


def _notice(name: str) -> str:
    return wrapped(
        "*This page is generated. To change it, edit the descriptions in the code or "
        f"`tools/reference/templates/{name}`, and run `make docs`.*"
    )
