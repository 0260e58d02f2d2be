"""Templates and static files, loaded when the first page is asked for."""

import hashlib
import re
from collections.abc import Mapping
from datetime import date
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from conversations import markup
from conversations.cards import Button
from conversations.review.cards import HEADINGS
from conversations.tables import wording
from engine.kernel import runs
from engine.kernel.phrases import Locale, shortened

if TYPE_CHECKING:
    from jinja2 import Environment

HERE = Path(__file__).parent
STYLESHEETS = ("frame.css", "parts.css", "views.css")
STATIC_TYPES = {"pages.js": "text/javascript", "icon.svg": "image/svg+xml"} | dict.fromkeys(STYLESHEETS, "text/css")
_PAGE_OF = {"runs.get": "/runs/{run}", "rows.get": "/rows/{row}", "decisions.get": "/decisions/{decision}"}
"""The buttons that only open something are links."""
MAX_GIST_CHARS = 120
_WRAPPING = re.compile(r"^</?(?:message|notice|quoted|file|summary|data)\b[^>\n]*>$", re.MULTILINE)


def render(template: str, /, **values: Any) -> str:
    return _templates().get_template(f"{template}.html").render(values)


@cache
def static(name: str) -> bytes:
    return (HERE / "static" / name).read_bytes()


@cache
def _static_url(name: str) -> str:
    """It changes with the file, so browsers may keep that for good."""
    return f"/static/{name}?v={hashlib.sha256(static(name)).hexdigest()[:10]}"


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    templates = Environment(
        loader=FileSystemLoader(HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {"markdown": markup.parse, "shortened": shortened, "json": _json, "gist": _gist}
    templates.globals |= {
        "static": _static_url,
        "STYLESHEETS": STYLESHEETS,
        "wording": wording,
        "RUN_STATES": runs.STATE_NAMES,
        "DECISION_STATES": HEADINGS,
        "kind_of": lambda block: type(block).__name__,
        "is_safe_link": markup.SAFE_LINK.match,
        "page_of": _page_of,
        "action": _action,
        "dated": dated,
    }
    return templates


def dated(_: Locale, day: date, pattern: str) -> str:
    from babel.dates import format_date

    return format_date(day, pattern, locale=_.language)


def _page_of(button: Button) -> str | None:
    return _PAGE_OF[button.verb].format_map(button.args) if button.verb in _PAGE_OF else None


def _action(verb: str, args: Mapping[str, Any], typed_as: str = "") -> str:
    """`typed_as` is the one argument that the person fills in."""
    return orjson.dumps([verb, args, typed_as]).decode()


def _gist(text: str) -> str:
    """The start of a log's entry, without the tags that tell a model what it is."""
    return shortened(_WRAPPING.sub("", text[: 10 * MAX_GIST_CHARS]), MAX_GIST_CHARS)


def _json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
