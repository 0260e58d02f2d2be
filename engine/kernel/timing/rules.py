"""The clauses that a time phrase is made of. Each is a pattern over folded text, and what it says."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from engine.kernel.timing import problems
from engine.kernel.timing.amounts import CLOCK, MARKED, PART, PARTS, PLAIN_CLOCK, SPAN, Span, clocks_in, span_of
from engine.kernel.timing.vocabulary import (
    MONTH,
    MONTHS,
    NUMBER_WORD,
    ORDINALS,
    UNIT_WORD,
    UNITS,
    WEEKDAY,
    WEEKDAYS,
    WEEKEND,
    WORKING_DAYS,
    any_of,
    meaning,
    number,
)

Found = re.Match[str]
Says = dict[str, Any]
"""Fields of `Said`."""
Reader = Callable[[Found, str], Says]
"""Takes the match and, for refusals, the words as they were typed."""


class Rule(NamedTuple):
    pattern: str
    says: Reader


RULES: list[Rule] = []


def rule(*patterns: str) -> Callable[[Reader], Reader]:
    def register(says: Reader) -> Reader:
        RULES.extend(Rule(pattern, says) for pattern in patterns)
        return says

    return register


def fixed(pattern: str, **says: Any) -> None:
    RULES.append(Rule(pattern, lambda found, typed: says))


AT = r"(?:(?:at|@|around|at about|by) |(?:a eso de|a|sobre|hacia|para) las? |al? (?=medi)|@)"
TOMORROW = r"(?:tomorrow|tmrw?|tmw|2mor+ow?|manana|mnn)"
_EVERY = r"(?:every|each|cada|tod[oa]s l[oa]s)"
_AND = r"(?: , (?:and |y )?| and | y | & |,|/)"
_NO_COUNT = rf"(?! , (?:\d+|{NUMBER_WORD}) (?!(?:and|y|de la|[ap]\.? ?m|h)\b|,))"
"""In “at 9, 3 things to do” the 3 is not another hour."""
_ON = r"(?:(?:on|by|for|para) )?"
_NEXT = r"(?:next|(?:this )?coming|proxim[oa])"
_COMING = r"(?:que viene|proxim[oa]|que entra)"
_TO = r"(?: (?:to|through|thru|till?|until|al?|hasta) | ?- ?)"


# Times of day come first: where two rules take the same words, as in “tomorrow 9h”, the earlier one wins.
@rule(
    rf"(?:{AT}|{MARKED}){CLOCK}(?:{_NO_COUNT}{_AND}(?:at |(?:a )?las? )?{CLOCK}){{0,11}}",
    r"(?<=[a-z] )\d\d?$",
)
def _clocks(found: Found, typed: str) -> Says:
    return {"clocks": _existing(found[0], typed, leads=True)}


@rule(rf"(?:(?:from|between|de|desde|entre) (?:las? )?)?{PLAIN_CLOCK}{_TO}(?:las? )?{PLAIN_CLOCK}")
@rule(rf"(?:between|entre) (?:las? )?{PLAIN_CLOCK} (?:and|y) (?:las? )?{PLAIN_CLOCK}")
def _window(found: Found, typed: str) -> Says:
    return {"window": _existing(found[0].replace(" y ", " - "), typed, leads=False)}


def _existing(text: str, typed: str, *, leads: bool) -> tuple[Any, ...]:
    clocks = clocks_in(text, leads=leads)
    if None in clocks:
        raise problems.no_such_time(typed)
    return tuple(clocks)


@rule(rf"(?:(?:in|en|dentro de|after) |\+)(?P<span>{SPAN})(?: from now|'? time)?")
@rule(rf"(?P<span>{SPAN})(?: from now| later)?")
def delay(found: Found, typed: str) -> Says:
    return {"delay": _span(found["span"], typed)}


@rule(rf"(?:once )?(?:@?every|each|cada) (?P<span>{SPAN})")
def _interval(found: Found, typed: str) -> Says:
    return {"every": _span(found["span"], typed)}


def _span(text: str, typed: str) -> Span:
    if (span := span_of(text)) is None:
        raise problems.not_understood(typed)
    if not any(span):
        raise problems.invalid(
            "“{text}” is no time at all. Give a length above zero, such as 10m.",
            "«{text}» no dura nada. Indica una duración mayor que cero, como 10 min.",
            text=typed,
        )
    return span


fixed(r"every other day|dia por medio|un dia si y otro no", every=Span(days=2))
fixed(r"every other week|fortnightly", every=Span(days=14))
fixed(r"every other hour", every=Span(seconds=7200))

_PRESETS = meaning(
    hour="hourly",
    day="daily everyday diario diaria diariamente",
    week="weekly semanal semanalmente",
    month="monthly mensual mensualmente",
    quarter="quarterly trimestral trimestralmente quarter trimestre",
    year="yearly annually anual anualmente",
)


@rule(rf"(?:a )?(?!quarter\b|trimestre)(?P<name>{any_of(_PRESETS)})")
@rule(rf"(?:(?:of |de )?{_EVERY}|once (?:an?|per)|una vez (?:al|a la|por)) (?P<name>{UNIT_WORD}|quarter|trimestre)")
def _period(found: Found, typed: str) -> Says:
    period = _PRESETS.get(found["name"]) or UNITS[found["name"]]
    return {"every": span_of(f"1 {period}")} if period in ("second", "minute") else {"period": period}


fixed(r"(?:starting|beginning)(?: from)?|from|desde|a partir del?|empezando", starting=True)
fixed(rf"{_ON}(?:de )?(?:today|hoy)", days_ahead=0)
fixed(rf"{_ON}(?:de )?{TOMORROW}", days_ahead=1)
fixed(rf"{_ON}(?:(?:the )?day after tomorrow|(?:de )?pasado ?manana)", days_ahead=2)
fixed(r"yesterday|ayer", days_ahead=-1)
fixed(rf"{_ON}tonight", days_ahead=0, part=PARTS["night"])
fixed(r"nightly", repeats=True, part=PARTS["night"])
fixed(r"first thing(?: in the morning)?|a primera hora(?: de la manana)?", part=PARTS["morning"])
fixed(rf"{_ON}(?:of |de )?(?:this week|esta semana)", weeks_ahead=0)
fixed(rf"{_ON}(?:of |de )?(?:next week|(?:la )?(?:proxima semana|semana {_COMING}))", weeks_ahead=1)
fixed(rf"{_ON}(?:of |de )?(?:this month|este mes)", months_ahead=0)
fixed(rf"{_ON}(?:of |del |el )?(?:next month|proximo mes|mes {_COMING})", months_ahead=1)
fixed(rf"{_ON}(?:this weekend|(?:el|este) (?:fin de semana|finde))", weekdays=frozenset({6}))
fixed(rf"{_ON}(?:(?:at )?(?:the )?end of (?:the )?month|(?:al? )?fin(?:al|ales)? del? mes)", monthdays=("L",))
fixed(r"cada fin de mes|(?:at )?(?:the )?end of (?:every|each) month", monthdays=("L",), period="month")


@rule(
    rf"(?:(?:in the|at|(?:por|en|a|de) la) |(?<=[a-z] )(?!manana|mediodia))(?P<part>{PART})",
    rf"(?:(?P<today>this|(?:de )?esta)|(?P<every>{_EVERY}|(?:por|en) las)) (?P<part>{PART})s?",
    r"(?P<every>)(?P<part>morning|afternoon|evening|night)s",
)
def _part(found: Found, typed: str) -> Says:
    said, says = found.groupdict(), Says(part=PARTS[found["part"]])
    # «Esta madrugada» is the coming one, whichever day that is.
    if said.get("today") and found["part"] != "madrugada":
        says["days_ahead"] = 0
    return says | ({"repeats": True} if said.get("every") is not None else {})


_WORKING = (
    r"(?:week ?days?|(?:work|working|business) ?days?|entre semana|l-v"
    r"|(?:dias? )?(?:habil(?:es)?|laborables?|laboral(?:es)?)|dias? (?:de|entre) semana)"
)
_WEEKEND = r"(?:weekends?|fin(?:es)? de semana|findes?)"
_DAYS = rf"(?:{_WORKING}|{_WEEKEND}|{WEEKDAY}s?(?:{_TO}{WEEKDAY})?)"
_DAY_LIST = rf"(?P<days>{_DAYS}(?:(?:{_AND}(?:on |el |los )?| (?={WEEKDAY}\b)){_DAYS}){{0,6}})"


@rule(
    rf"{_ON}(?:(?P<every>{_EVERY}|los)|(?P<next>(?:el |este )?{_NEXT})|(?P<one>this|este|el)|de(?= \w+ a )|en)? ?"
    rf"{_DAY_LIST}(?P<coming> {_COMING})?"
)
def _weekdays(found: Found, typed: str) -> Says:
    days = _weekdays_in(found["days"])
    upcoming = bool(found["next"] or found["coming"])
    plural = re.search(r"days\b|sabados|domingos", found["days"])
    single = upcoming or found["one"] or (found[0].startswith("on ") and not re.search(_WEEKEND, found[0]))
    if upcoming and days == WEEKEND:
        days = frozenset({6})
    says: Says = {"weekdays": days} | ({"not_today": True} if upcoming else {})
    return says | ({"repeats": True} if found["every"] or plural or (len(days) > 1 and not single) else {})


@rule(rf"(?:except|but not|but|excepto|salvo|menos) (?:on |el |los )?{_DAY_LIST}")
def _but_weekdays(found: Found, typed: str) -> Says:
    return {"but_weekdays": _weekdays_in(found["days"])}


def _weekdays_in(text: str) -> frozenset[int]:
    days: set[int] = set()
    for item in re.finditer(rf"\b(?:({_WORKING})|({_WEEKEND})|({WEEKDAY})s?(?:{_TO}({WEEKDAY}))?)\b", text):
        working, weekend, first, last = item.groups()
        if first:
            length = (WEEKDAYS[last or first] - WEEKDAYS[first]) % 7 + 1
            days |= {(WEEKDAYS[first] + step - 1) % 7 + 1 for step in range(length)}
        else:
            days |= WORKING_DAYS if working and not weekend else WEEKEND
    return frozenset(days)


_OF_THE_MONTH = r"(?P<monthly> (?:of the|del?) (?:month|mes)(?! que| prox))?"
_SUFFIX = r"(?:st|nd|rd|th|\.?o|°|e?ro)"
_MONTHDAY = rf"(?:\d\d?{_SUFFIX}?|primero|first|{NUMBER_WORD})"
_YEAR = r"(?:(?: ,| del?| of)? (?P<year>(?:19|2\d)\d\d))?"
_THE = rf"{_ON}(?:(?P<every>{_EVERY}) |the |el |los )?"


@rule(
    rf"{_THE}(?:(?P<nth>{any_of(ORDINALS)})|last|ultimo) (?:(?P<weekday>{WEEKDAY})|(?P<working>{_WORKING})|day|dia)"
    rf"(?= of | del? |$){_OF_THE_MONTH}"
)
def _nth_day(found: Found, typed: str) -> Says:
    nth, says = ORDINALS.get(found["nth"]), _monthly(found)
    if found["every"] and nth and nth > 1 and not found["monthly"]:
        raise problems.every_other()
    if found["weekday"]:
        return says | {"nth_weekday": f"{WEEKDAYS[found['weekday']]}{f'#{nth}' if nth else 'L'}"}
    if found["working"] and nth:
        raise problems.not_understood(typed)
    return says | {"monthdays": ("LW" if found["working"] else str(nth or "L"),)}


@rule(
    rf"{_THE}(?:dias? |day |(?<=el )(?=\d|prim)|(?<=los )(?=\d)|(?=\d\d?{_SUFFIX}|(?:\d\d?|first|primero) (?:of|de) ))"
    rf"(?P<days>{_MONTHDAY}(?:{_AND}(?:the |el )?(?:dia )?{_MONTHDAY}){{0,9}})(?: day(?= of ))?{_OF_THE_MONTH}"
)
def _monthdays(found: Found, typed: str) -> Says:
    return _monthly(found) | {"monthdays": tuple(_monthday(day) for day in re.findall(_MONTHDAY, found["days"]))}


def _monthly(found: Found) -> Says:
    return ({"period": "month"} if found["monthly"] else {}) | ({"repeats": True} if found["every"] else {})


def _monthday(text: str) -> str:
    digits = re.match(r"\d+", text)
    return str(int(digits[0]) if digits else ORDINALS.get(text) or number(text))


@rule(rf"{_ON}(?:el )?(?!mar )(?P<weekday>{WEEKDAY}) (?P<day>\d\d?)")
def _weekday_and_day(found: Found, typed: str) -> Says:
    return {"weekdays": frozenset({WEEKDAYS[found["weekday"]]}), "monthdays": (_monthday(found["day"]),)}


@rule(
    rf"{_THE}(?:proximo )?(?:dia )?(?P<day>{_MONTHDAY})(?: of | de |[- /])?(?P<month>{MONTH}){_YEAR}",
    rf"{_THE}(?P<month>{MONTH}) ?(?:the )?(?P<day>\d\d?{_SUFFIX}?|first){_YEAR}",
)
def _named_date(found: Found, typed: str) -> Says:
    says = _date(_monthday(found["day"]), MONTHS[found["month"]], found["year"])
    return says | ({"repeats": True} if found["every"] else {})


@rule(rf"{_ON}(?:el )?(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)")
def _year_first_date(found: Found, typed: str) -> Says:
    return _date(found["day"], int(found["month"]), found["year"])


@rule(
    rf"{_ON}(?:el )?(?:dia )?(?P<one>\d\d?)(?:/|[-.](?=\d\d?[-.]\d\d))(?P<other>\d\d?)(?:[-/.](?P<year>\d{{4}}|\d\d))?"
)
def _numeric_date(found: Found, typed: str) -> Says:
    month, day = sorted((int(found["one"]), int(found["other"])))
    if 0 < month < day <= 12:
        raise problems.invalid(
            "“{text}” could have the day or the month first. Name the month, like “3 April”, or write 2027-04-03.",
            "En «{text}» puede ir primero el día o el mes. Nombra el mes, como «3 de abril», o escribe 2027-04-03.",
            text=typed,
        )
    return _date(str(day), month, found["year"] and found["year"].rjust(3, "0").rjust(4, "2"))


def _date(day: str, month: int, year: str | None) -> Says:
    return {"monthdays": (str(int(day)),), "month": month} | ({"year": int(year)} if year else {})


@rule(
    r"(?:at |on |el )?(?P<iso>\d{4}-?\d\d-?\d\d(?:t\d\d(?::?\d\d)?| \d\d:\d\d)(?::?\d\d(?:[.,]\d{1,9})?)?"
    r"(?: ?(?:z|utc|[+-]\d\d(?::?\d\d)?))?)"
)
def _iso(found: Found, typed: str) -> Says:
    try:
        return {"iso": datetime.fromisoformat(re.sub(" ?(?:z|utc)$", "z", found["iso"]).upper())}
    except ValueError:
        raise problems.invalid(
            "There is no such date and time as “{text}”. Write it like 2027-01-14T12:00.",
            "La fecha y hora «{text}» no existe. Escríbela como 2027-01-14T12:00.",
            text=typed,
        ) from None
