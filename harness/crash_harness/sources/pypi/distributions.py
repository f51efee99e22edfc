"""Finds the installed distribution that a requirement led to."""

from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from crash_harness.model.errors import Trouble
from crash_harness.model.setup import Setup


def site_of(setup: Setup) -> Path:
    (site,) = Path(setup.python).parents[1].glob("lib/*/site-packages")
    return site


def distribution_in(site: Path, requirement: str) -> metadata.Distribution:
    try:
        name: str = canonicalize_name(Requirement(requirement).name)
    except InvalidRequirement:
        name = canonicalize_name(Path(requirement).name.partition("-")[0]) if requirement.endswith(".whl") else ""
    for distribution in metadata.distributions(path=[str(site)]):
        if name:
            is_wanted = canonicalize_name(distribution.name) == name
        else:
            origin = requirement if "://" in requirement else Path(requirement).as_uri()
            is_wanted = f'{origin}"' in (distribution.read_text("direct_url.json") or "")
        if is_wanted:
            return distribution
    raise Trouble(f"cannot tell which of the installed packages is {requirement}; give its wheel")
