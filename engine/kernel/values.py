"""Types that many verbs take or return."""

import codecs
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from functools import cache
from itertools import chain
from typing import Annotated, Any, Generic, TypeVar
from zoneinfo import ZoneInfo, available_timezones

import orjson
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from engine.kernel import timing
from engine.kernel.phrases import Language, folded, language_of, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.timing.moments import USUAL_HOUR

T = TypeVar("T")
R = TypeVar("R")

MICROS = 1_000_000
PAGE_SIZE = 20
MAX_NESTING_LEVELS = 64
_LANGUAGE_NAMES = {"spanish": "es", "castellano": "es", "ingles": "en"}
_UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = re.compile(
    r"([0-9]{1,7}(?:[.,][0-9]{1,3})?) ?"
    r"(s|secs?|seconds?|seg|segundos?|m|mins?|minutes?|minutos?|h|hours?|horas?|d|days?|dias?)"
)


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next: str | None = None
    """Pass it as `cursor` for the following page."""


def page_of(rows: Sequence[R], limit: int, view: Callable[[R], T], cursor: Callable[[R], object]) -> Page[T]:
    """From a query for `limit + 1` rows."""
    return Page([view(row) for row in rows[:limit]], str(cursor(rows[limit - 1])) if rows[limit:] else None)


def zone_named(name: str) -> str:
    """`Europe/Madrid` for that, or for `madrid`. A city may be named in Spanish."""
    zone = _zones().get(folded(name).replace(" ", "_")) or _spanish_cities().get(folded(name))
    if zone is None:
        raise Refusal(
            Code.INVALID,
            "I don't know the time zone “{name}”. Use a name such as Europe/Madrid or America/Lima.",
            "No conozco la zona horaria «{name}». Usa un nombre como Europe/Madrid o America/Lima.",
            name=shortened(name, 60),
        )
    return zone


@cache
def _zones() -> dict[str, str]:
    zones = sorted(available_timezones(), reverse=True)
    return {zone.rpartition("/")[2].lower(): zone for zone in zones} | {zone.lower(): zone for zone in zones}


@cache
def _spanish_cities() -> dict[str, str]:
    from babel import Locale

    known = available_timezones()
    return {folded(names.get("city", zone)): zone for zone, names in Locale("es").time_zones.items() if zone in known}


def moment_in(text: str, *, now: float, zone: str) -> float:
    """A duration from now, such as `2h`, an ISO 8601 time, or everyday words. `zone` is for what has no offset."""
    if duration := _DURATION.fullmatch(folded(text)):
        return now + float(duration[1].replace(",", ".")) * _UNIT_S[duration[2][0]]
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text.strip())
        return (moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))).timestamp()
    return timing.instant(text, now=now, zone=zone)


def last_moment_in(text: str, *, now: float, zone: str) -> float:
    """The same for a limit, where a day with no time means all of that day."""
    moment = moment_in(text, now=now, zone=zone)
    if local_time(moment, zone).time() in (time(), time(USUAL_HOUR)):
        with suppress(Refusal):  # It has a time already.
            return timing.instant(f"{text} 23:59", now=now, zone=zone) + 59
    return moment


def json_in(body: bytes) -> Any:
    """An empty body is an empty object."""
    try:
        value = orjson.loads(body.removeprefix(codecs.BOM_UTF8).strip() or b"{}")
    except orjson.JSONDecodeError as error:
        if "depth limit" in error.msg:
            raise _too_deep() from None
        raise Refusal(
            Code.INVALID,
            "That is not valid JSON, at line {line}, column {column}.",
            "Eso no es JSON válido: línea {line}, columna {column}.",
            line=error.lineno,
            column=error.colno,
        ) from None
    check_nesting(value)
    return value


def check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING_LEVELS + 1):
        inner = [held.values() if isinstance(held, dict) else held for held in level if isinstance(held, dict | list)]
        if not inner:
            return
        level = list(chain.from_iterable(inner))
    raise _too_deep()


def _too_deep() -> Refusal:
    return Refusal(
        Code.TOO_LARGE,
        "The JSON is too deeply nested: the limit is {most} levels.",
        "El JSON está demasiado anidado: el límite es de {most} niveles.",
        most=MAX_NESTING_LEVELS,
    )


def arguments_in(body: bytes) -> dict[str, Any]:
    args = json_in(body)
    if not isinstance(args, dict):
        raise Refusal(Code.INVALID, "The arguments must be a JSON object.", "Los argumentos deben ser un objeto JSON.")
    return args


def local_time(moment: float, zone: str) -> datetime:
    return datetime.fromtimestamp(int(moment), ZoneInfo(zone))


def _listed(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _pointed(value: Any) -> Any:
    """`2,50` is a decimal in any language. `1,000` is not, and is left to be refused."""
    return re.sub(r"^([0-9]+),([0-9]{1,2})$", r"\1.\2", value.strip(" $")) if isinstance(value, str) else value


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Names = Annotated[list[Name], Field(max_length=100), BeforeValidator(_listed)]
"""A list, or one text with commas."""
Number = Annotated[int | float, BeforeValidator(_pointed)]
Dollars = Annotated[float, Field(ge=0, le=1e6), BeforeValidator(_pointed)]
Zone = Annotated[str, AfterValidator(zone_named)]
Switch = Annotated[bool, BeforeValidator(lambda word: True if folded(str(word)) == "si" else word)]
LanguageName = Annotated[
    Language, BeforeValidator(lambda word: _LANGUAGE_NAMES.get(folded(str(word))) or language_of(str(word)) or word)
]
Limit = Annotated[int, Field(ge=1, le=200)]
Cursor = Annotated[str, StringConstraints(pattern="^[0-9]{1,15}$")]
