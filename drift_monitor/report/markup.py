"""The templates. Every value is escaped on its way into them."""

from __future__ import annotations

from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from drift_monitor.report.sections import Bar, Status
from drift_monitor.report.wording import NONE, STATUSES


@cache
def asset(name: str) -> Markup:
    """Return one of our own style sheets or scripts."""
    return Markup(files("drift_monitor.report").joinpath("templates", name).read_text("utf-8"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("drift_monitor.report"),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(asset=asset, statuses=STATUSES, nothing=NONE)
    environment.tests["status"] = lambda cell: isinstance(cell, Status)
    environment.tests["bar"] = lambda cell: isinstance(cell, Bar)
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)
