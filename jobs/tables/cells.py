"""Reads numbers, dates and yes or no as people write them. Each reader gives the one text that we store, or None."""

import re
from collections.abc import Callable, Mapping
from datetime import date, time
from functools import partial

from engine.kernel.phrases import folded

Reader = Callable[[str], str | None]

MAX_DIGITS = 15
"""A longer number would be rounded, so it is a code."""
MAX_DIGITS_AFTER_PLUS = 6
"""With more it is a phone number."""
LAST_SHORT_YEAR = 68
"""Of this century, as in POSIX. Later ones are of the last."""
UNIT = re.compile(r"[$€£¥%]|\b(?:EUR|USD|GBP|MXN)\b")

MONTH_NAMES = (
    ("january", "enero"),
    ("february", "febrero"),
    ("march", "marzo"),
    ("april", "abril"),
    ("may", "mayo"),
    ("june", "junio"),
    ("july", "julio"),
    ("august", "agosto"),
    ("september", "septiembre", "setiembre", "sept"),
    ("october", "octubre"),
    ("november", "noviembre"),
    ("december", "diciembre"),
)

_MONTHS = {
    spelling: str(number)
    for number, names in enumerate(MONTH_NAMES, start=1)
    for name in names
    for spelling in (name, name[:3])
}
_TIME = r"(?:(?:T|,? +)(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?(?:([ap])\.? ?m\.?)?(Z|[+-]\d\d:\d\d)?)?"
_NUMERIC_DATE = re.compile(rf"(\d{{1,4}})([-/.])(\d\d?)\2(\d{{1,4}}){_TIME}", re.ASCII | re.IGNORECASE)
_WORDED_DATE = re.compile(
    rf"(\d\d?|[a-z]{{3,10}})\.?(?: de |[-/ ])(\d\d?|[a-z]{{3,10}})\.?(?: del? |, |[-/ ])(\d\d|\d{{4}}){_TIME}",
    re.ASCII | re.IGNORECASE,
)
_PLAIN_INTEGER = re.compile(rf"-?[1-9][0-9]{{0,{MAX_DIGITS - 1}}}|0")
_TRUTHS = dict.fromkeys(("true", "yes", "si", "verdadero"), "true") | dict.fromkeys(("false", "no", "falso"), "false")


def _number_pattern(point: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{group}'’\u00a0\u202f][0-9]{{3}})+"
    spaced = rf"[1-9][0-9]{{0,2}}(?: [0-9]{{3}})+(?=[{point}])|[1-9][0-9]{{0,2}} [0-9]{{3}}"  # Not `600 123 456`.
    whole = rf"0|[1-9][0-9]*|{grouped}|{spaced}|(?=[{point}][0-9])"
    return re.compile(rf"([-+−]?) ?({whole})(?:[{point}]([0-9]+))?([eE][-+][0-9]{{1,2}})?")


_DIGITS_ONLY = str.maketrans("", "", ".,'’ \u00a0\u202f")


def stored_number(number: float) -> str:
    return f"{number + 0.0:.{MAX_DIGITS}g}"  # Adding zero drops the sign of -0.


def unmistakable(number: str) -> str:
    """A fourth decimal is what tells `1.234` from thousands."""
    return f"{number}0" if number[-4:-3] == "." and "e" not in number else number


def _number(pattern: re.Pattern[str], text: str) -> str | None:
    if _PLAIN_INTEGER.fullmatch(text):
        return text
    match = pattern.fullmatch(text)
    if match is None:
        bare = UNIT.sub("", text, count=1).strip()
        is_owed = bare.endswith("-") or bare[:1] + bare[-1:] == "()"  # As ledgers write it.
        match = pattern.fullmatch(f"-{bare[:-1].lstrip('(').strip()}" if is_owed else bare)
        if match is None:
            return None
    sign, whole, fraction, exponent = match.groups("")
    whole = whole if whole.isdigit() else whole.translate(_DIGITS_ONLY)
    if len(whole) > (MAX_DIGITS_AFTER_PLUS if sign == "+" and not fraction else MAX_DIGITS):
        return None
    number = float(f"{whole}.{fraction}{exponent}")
    return stored_number(number if sign in "+" else -number)


def _date(day_first: bool, text: str) -> str | None:
    if match := _NUMERIC_DATE.fullmatch(text):
        first, separator, second, last, *clock = match.groups()
        if len(first) == 4:
            year, month, day = first, second, last
        elif len(last) == 4 or (len(last) == 2 and (separator != "." or len(first + second) == 4)):  # Not `1.2.10`.
            year, month, day = (last, second, first) if day_first else (last, first, second)
        else:
            return None
    elif match := _WORDED_DATE.fullmatch(text):
        first, second, year, *clock = match.groups()
        day, named = (first, second) if first.isdigit() else (second, first)
        month = _MONTHS.get(named.lower(), "")
    else:
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) <= LAST_SHORT_YEAR else 1900
    try:
        return date(century + int(year), int(month), int(day)).isoformat() + (_time(*clock) if clock[0] else "")
    except ValueError:
        return None


def _time(hour: str, minute: str, second: str | None, half: str | None, offset: str | None) -> str:
    hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
    moment = time(hours, int(minute), int(second or 0))
    return f"T{moment.isoformat()}{(offset or '').upper()}" if offset or moment != time() else ""


def _boolean(text: str) -> str | None:
    return _TRUTHS.get(folded(text[:10]))


READERS: Mapping[str, Mapping[str, Reader]] = {
    "boolean": {"": _boolean},
    "number": {
        "point": partial(_number, _number_pattern(".", ",")),
        "comma": partial(_number, _number_pattern(",", ".")),
    },
    "date": {"day-first": partial(_date, True), "month-first": partial(_date, False)},
}
"""By type, and then by the way of writing it."""


def readings(type_: str, text: str) -> dict[str, str]:
    """What the text is in each way of writing that type in which it is valid."""
    if type_ == "boolean" and text in ("0", "1"):
        return {"": "true" if text == "1" else "false"}
    return {style: stored for style, read in READERS[type_].items() if (stored := read(text)) is not None}
