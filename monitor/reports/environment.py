"""The one Jinja environment, and the filters that all pages share."""

import re
from datetime import tzinfo
from functools import cache, partial

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from monitor.reports import cards, charts, commands, finding_text, phrases
from monitor.reports.layout import LEGEND, look_of
from monitor.reports.slugs import slug
from monitor.text import wording


@cache
def environment(zone: tzinfo) -> Environment:
    """Every value is escaped, and times are shown in `zone`."""
    jinja = Environment(
        loader=PackageLoader("monitor.templates", ""),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters.update(
        capital=phrases.capital,
        day=partial(phrases.day, zone=zone),
        long_day=partial(phrases.long_day, zone=zone),
        minute=partial(wording.minute, zone=zone),
        figure=phrases.figure,
        label=phrases.LABELS.__getitem__,
        look=look_of,
        state=phrases.state,
        number="{:,}".format,
        percent=wording.percent,
        plural=wording.plural,
        prose=prose,
        slug=slug,
        web_address=phrases.web_address,
    )
    jinja.globals.update(
        LEGEND=LEGEND,
        cards=cards,
        charts_of=charts.charts_of,
        commands=commands,
        finding_text=finding_text,
        on_version=charts.on_version,
        phrases=phrases,
        span=partial(phrases.span, zone=zone),
    )
    return jinja


def prose(text: str) -> Markup:
    """A message as HTML, with its backticked names as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(wording.one_line(text)))))


def _printable(value: object) -> object:
    # Escaping leaves control characters, and a stray direction mark would reverse the line.
    return wording.one_line(value) if type(value) is str else value
