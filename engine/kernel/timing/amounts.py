"""Lengths of time and times of day, from folded text."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from engine.kernel.timing.clocks import DAY_S, HOUR_S, MINUTE_S
from engine.kernel.timing.vocabulary import HOURS, NUMBER_WORD, UNIT, UNIT_WORD, UNITS, any_of, number

_AMOUNTS = {
    **dict.fromkeys(("a", "an"), Fraction(1)),
    **dict.fromkeys(("half", "half a", "half an", "a half", "media", "medio", "1/2"), Fraction(1, 2)),
    **dict.fromkeys(("a quarter of an", "quarter of an", "un cuarto de", "cuarto de", "cuarto"), Fraction(1, 4)),
    **dict.fromkeys(("three quarters of an", "tres cuartos de"), Fraction(3, 4)),
    **dict.fromkeys(("a couple of", "a couple", "un par de"), Fraction(2)),
}
_UNIT_S = {"second": 1, "minute": MINUTE_S, "hour": HOUR_S, "day": DAY_S, "week": 7 * DAY_S}
_UNIT_MONTHS = {"month": 1, "year": 12}
_TERM = (
    r"(?:(?P<hours>\d{1,3})h(?P<minutes>[0-5]\d)(?![\da-z])"
    rf"|(?:(?P<digits>\d{{1,9}}(?:[.,]\d\d?)?) ?|(?P<words>{any_of(_AMOUNTS)}|{NUMBER_WORD})[- ](?={UNIT_WORD}|and )"
    r"|(?=hora y ))"
    rf"(?P<half>and a half )?(?P<unit>{UNIT})(?![a-z])(?: (?:and|y) (?P<more>a half|medi[ao]|cuarto)\b)?)"
)


def unnamed(pattern: str) -> str:
    """So that it can appear more than once in another."""
    return re.sub(r"\(\?P<\w+>", "(?:", pattern)


SPAN = rf"(?:{unnamed(_TERM)}(?:(?: and | y | , | )?{unnamed(_TERM)}){{0,3}})"


class Span(NamedTuple):
    """Months and days go by the calendar, seconds by a stopwatch."""

    months: int = 0
    days: int = 0
    seconds: int = 0


def span_of(text: str) -> Span | None:
    """Of text that matches SPAN. None for what has no exact length, such as half a month."""
    months = days = seconds = Fraction()
    for term in re.finditer(_TERM, text):
        if term["hours"]:
            seconds += int(term["hours"]) * HOUR_S + int(term["minutes"]) * MINUTE_S
            continue
        amount, unit = _amount(term), UNITS[term["unit"]]
        if unit in _UNIT_MONTHS:
            months += amount * _UNIT_MONTHS[unit]
        elif _UNIT_S[unit] >= DAY_S:
            days += amount * _UNIT_S[unit] / DAY_S
        else:
            seconds += amount * _UNIT_S[unit]
    return None if months % 1 else Span(int(months), int(days), round(seconds + days % 1 * DAY_S))


def _amount(term: re.Match[str]) -> Fraction:
    if term["digits"]:
        amount = Fraction(term["digits"].replace(",", "."))
    else:
        words = term["words"] or "a"
        amount = _AMOUNTS.get(words) or Fraction(number(words))
    return amount + _AMOUNTS.get("half" if term["half"] else term["more"], 0)


class Part(NamedTuple):
    """A part of the day. Hours from 24 on are past midnight."""

    hours: range
    usual_hour: int


PARTS = {
    "madrugada": Part(range(8), 6),
    "morning": Part(range(12), 9),
    # «Las 12 de la mañana» is noon, while “12 in the morning” is midnight.
    "manana": Part(range(1, 13), 9),
    "mediodia": Part(range(11, 17), 12),
    "afternoon": Part(range(12, 20), 16),
    "tarde": Part(range(12, 22), 16),
    "evening": Part(range(16, 24), 19),
    "night": Part(range(18, 30), 21),
    "noche": Part(range(18, 30), 21),
}
PART = any_of(PARTS)

_MINUTES = {"half": 30, "media": 30, "quarter": 15, "cuarto": 15}
_HOUR = rf"(?:\d\d?(?!\d)|{any_of(HOURS)}(?![a-z]))"
_NAMED = r"(?P<noon>(?:12 )?noon|midday|medio ?dia)|(?P<midnight>(?:12 )?midnight|media ?noche)"
_SUFFIXES = (
    r"(?: (?:o'? ?clock|en punto|sharp))?(?: ?(?P<half>[ap])\.? ?m\b)?"
    rf"(?: (?:de la|del|in the|at) (?P<part>{PART})\b)?"
)
_PLAIN = (
    rf"(?:{_NAMED}|(?P<hour>{_HOUR})(?:[:.h](?P<minute>\d\d)(?::00)?)?(?P<h> ?(?:horas|hrs?|hs?)\b)?"
    rf"(?: (?P<sign>y|con|menos|(?=fifteen|twenty|thirty|forty|fifty)) ?(?P<more>media|cuarto|\d\d?|{NUMBER_WORD})"
    rf"\b(?![:.]\d)(?: minutos)?)?{_SUFFIXES})"
)
_LEAD = (
    r"(?:(?:a |un )?(?P<lead>half|quarter|cuarto|twenty[- ]five|twenty|ten|five|veinte|diez|cinco|25|20|10|5)"
    r"(?: minutes)? (?P<side>past|to|para las?) )"
)
_CLOCK = f"{_LEAD}?{_PLAIN}"
CLOCK = f"(?:{unnamed(_CLOCK)})"
PLAIN_CLOCK = unnamed(_PLAIN)
MARKED = (
    rf"(?=(?:\d\d?[:.h]\d\d|{_HOUR} ?(?:[ap]\.? ?m|hrs?|hs?|o'? ?clock|de la {PART}|in the {PART})\b"
    r"|(?:12 )?(?:noon|midnight)|midday|medio ?dia|media ?noche"
    r"|half past|(?:a )?quarter (?:past|to)|(?:un )?cuarto para))"
)
"""What follows is a time of day even with no “at” before it."""


@dataclass(frozen=True)
class Clock:
    """A time of day as it was typed."""

    hour: int
    minutes: int = 0
    """Negative in “a quarter to five”."""
    either_half: bool = False
    """Nothing says whether it is before or after noon."""
    maybe_two: bool = False
    """«A las 9 y 18» is 09:18, or 09:00 and 18:00."""

    def within(self, part: Part) -> "Clock | None":
        hours = range(self.hour % 12, 36, 12) if self.either_half else (self.hour, self.hour + 24)
        return next((self.at(hour) for hour in hours if hour in part.hours), None)

    def at(self, hour: int) -> "Clock":
        return replace(self, hour=hour, either_half=False)

    @property
    def seconds(self) -> int:
        """From the start of its day, and past its end for midnight and the night's small hours."""
        return self.hour * HOUR_S + self.minutes * MINUTE_S


def clocks_in(text: str, *, leads: bool = True) -> list[Clock | None]:
    """Each time of day, with None for one that does not exist. Without `leads`, “10 to 5” is two."""
    return [_clock(found.groupdict()) for found in re.finditer(rf"(?<![a-z]){_CLOCK if leads else _PLAIN}", text)]


def _clock(said: dict[str, str]) -> Clock | None:
    minutes = int(said["minute"] or 0)
    for amount, back in ((said["more"], said["sign"] == "menos"), (said.get("lead"), said.get("side") != "past")):
        if amount and minutes:
            return None
        if amount:
            minutes = (_MINUTES.get(amount) or number(amount)) * (-1 if back else 1)
    if not said["hour"]:
        return Clock(12 if said["noon"] else 24, minutes)
    hour = number(said["hour"])
    if abs(minutes) > 59 or hour * 60 + minutes > 24 * 60 or (said["half"] == "a" and hour > 12):
        return None
    clock = Clock(
        hour,
        minutes,
        either_half=1 <= hour <= 12 and not said["hour"].startswith("0") and not said["h"],
        maybe_two=said["sign"] == "y" and said["more"].isdigit() and hour < minutes < 24,
    )
    if said["half"]:
        clock = clock.at(hour % 12 + (12 if said["half"] == "p" else 0))
    if said["part"]:
        return replace(clock, either_half=hour <= 12 and not said["half"]).within(PARTS[said["part"]])
    return clock
