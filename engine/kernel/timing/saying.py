"""Schedules in words."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from itertools import groupby, pairwise

from engine.kernel.phrases import Locale, Phrase
from engine.kernel.timing.clocks import DAY_S, HOUR_S, MINUTE_S
from engine.kernel.timing.cron import Fields
from engine.kernel.timing.vocabulary import MONTH_NAMES, WEEKDAY_NAMES, WEEKEND, WHOLE_WEEK, WORKING_DAYS

FEW_TIMES = 4
"""So few that a list reads better than a pace."""
MOST_LISTED = 12
MOST_CHARS = 200
"""Past this, an expression is easier to check than its words."""

_NTH = {
    1: ("first", "primer"),
    2: ("second", "segundo"),
    3: ("third", "tercer"),
    4: ("fourth", "cuarto"),
    5: ("fifth", "quinto"),
    None: ("last", "último"),
}


def moment(wall: datetime) -> Phrase:
    return _both(lambda say: f"{say('on', 'el')} {_date(say, wall)} {_at(say, [_time_of(wall)])}")


def day(when: date) -> Phrase:
    return _both(lambda say: _date(say, when))


def interval(seconds: int) -> Phrase:
    return _both(lambda say: _every(say, seconds))


def day_interval(days: int, first: datetime) -> Phrase:
    def pace(say: Locale) -> str:
        if days % 7:
            return say("every {n:day|# days}", "cada {n:día|# días}", n=days)
        return say(
            "every {n:week|# weeks} on {day}",
            "cada {n:semana|# semanas}, el {day}",
            n=days // 7,
            day=_weekday(say, first.isoweekday()),
        )

    return _both(lambda say: f"{pace(say)} {_at(say, [_time_of(first)])}")


def cron(fields: Fields) -> Phrase:
    words = _both(lambda say: _cron(say, fields))
    if len(words.en) <= MOST_CHARS:
        return words
    return Phrase("on the cron schedule “{cron}”", "según la expresión cron «{cron}»", cron=fields.expression)


def _both(words: Callable[[Locale], str]) -> Phrase:
    return Phrase(words(Locale("en")), words(Locale("es")))


def _cron(say: Locale, fields: Fields) -> str:
    days, times = _days(say, fields), fields.times
    if pace := _pace(say, fields):
        return f"{days.removesuffix(',')}, {pace}" if days else pace
    return f"{days or say('every day', 'todos los días')} {_at(say, times)}"


def _pace(say: Locale, fields: Fields) -> str | None:
    """The times of day, unless they are better listed."""
    times = fields.times
    if len(times) <= FEW_TIMES:
        return None
    step, *others = {later - earlier for earlier, later in pairwise(times)}
    if not others and times[0] == 0 and times[-1] + step == DAY_S and step <= HOUR_S:
        return say("every hour, on the hour", "cada hora en punto") if step == HOUR_S else _every(say, step)
    minutes = say(
        "at {n:minute|minutes} {which}",
        "en {n:el minuto|los minutos} {which}",
        n=len(fields.minutes),
        which=_runs(say, fields.minutes, str),
    )
    if len(fields.hours) == 24:
        return say("every hour {minutes}", "cada hora, {minutes}", minutes=minutes)
    if not others:
        return f"{_every(say, step)} {_from_to(say, times)}"
    if len(times) <= MOST_LISTED:
        return None
    stretches = [[time for time in times if time // HOUR_S in hours] for hours in _consecutive(fields.hours)]
    step, *others = {later - earlier for stretch in stretches for earlier, later in pairwise(stretch)}
    if not others and all(len(stretch) > 1 for stretch in stretches):
        return f"{_every(say, step)} {_listed(say, (_from_to(say, stretch) for stretch in stretches))}"
    return say(
        "{minutes} of {n:hour|hours} {which}",
        "{minutes} de {n:la hora|las horas} {which}",
        minutes=minutes,
        n=len(fields.hours),
        which=_runs(say, fields.hours, str),
    )


def _days(say: Locale, fields: Fields) -> str | None:
    """None for every day of the year."""
    names = [_month(say, month) for month in fields.months]
    months = None if len(names) == 12 else _listed(say, names)
    during = say(" in {months}", " en {months}", months=months) if months else ""
    of = say("of {months}", "de {months}", months=months) if months else say("of every month", "de cada mes")
    if months and len(_consecutive(fields.months)) == 1 and len(fields.months) > 2:
        during = say(" from {first} to {last}", " de {first} a {last}", first=names[0], last=names[-1])
        of = say("of every month", "de cada mes") + during

    any_monthday, any_weekday = len(fields.monthdays) == 31, set(fields.weekdays) == WHOLE_WEEK
    if (any_monthday and any_weekday) or (not fields.needs_both_days and (any_monthday or any_weekday)):
        return say("every day", "todos los días") + during if months else None

    by_week = [_weekdays(say, fields.weekdays) + during] if fields.weekdays else []
    if fields.nth_weekdays:
        nth = (f"{say('the', 'el')} {say(*_NTH[n])} {_weekday(say, day)}" for day, n in fields.nth_weekdays)
        by_week.append(f"{say('on ', '')}{_listed(say, nth)} {of}")
    weekly = _listed(say, by_week)
    if any_monthday:
        return weekly
    monthly = f"{say('on ', '')}{_monthdays(say, fields)} {of}"
    if not months and len(fields.monthdays) == 1 and fields.monthdays[0] > 28 and not fields.last_day:
        monthly += say(" that has one", " que lo tenga")
    if any_weekday:
        return monthly
    if fields.needs_both_days:
        return say("{monthly}, but only {weekly},", "{monthly}, pero solo {weekly},", monthly=monthly, weekly=weekly)
    return say("{weekly} and also {monthly}", "{weekly} y también {monthly}", weekly=weekly, monthly=monthly)


def _weekdays(say: Locale, days: Sequence[int]) -> str:
    if set(days) == WORKING_DAYS:
        return say("weekdays", "de lunes a viernes")
    if set(days) == WEEKEND:
        return say("weekends", "los fines de semana")
    names = [_weekday(say, day) for day in days]
    if len(days) > 3 and len(_consecutive(days)) == 1:
        return say("{first} to {last}", "de {first} a {last}", first=names[0], last=names[-1])
    return say("", "los ") + _listed(say, (name.removesuffix("s") + "s" for name in names))


def _monthdays(say: Locale, fields: Fields) -> str:
    days, parts = fields.monthdays, []
    if days == list(range(1, 32, 2)):
        parts.append(say("odd days", "los días impares"))
    elif days == list(range(2, 32, 2)):
        parts.append(say("even days", "los días pares"))
    elif days:
        which = _runs(say, days, _ordinal if say.language == "en" else str)
        parts.append(say("the {which}", "{n:el día|los días} {which}", n=len(days), which=which))
    if fields.last_working_day:
        parts.append(say("the last weekday", "el último día hábil"))
    if fields.last_day:
        parts.append(say("the last day", "el último día"))
    return _listed(say, parts)


def _every(say: Locale, seconds: int) -> str:
    if seconds % HOUR_S == 0:
        return say("every {n:hour|# hours}", "cada {n:hora|# horas}", n=seconds // HOUR_S)
    if seconds % MINUTE_S == 0:
        return say("every {n:minute|# minutes}", "cada {n:minuto|# minutos}", n=seconds // MINUTE_S)
    return say("every {n:second|# seconds}", "cada {n:segundo|# segundos}", n=seconds)


def _at(say: Locale, times: Sequence[int]) -> str:
    return say("at ", "a la " if times[0] // HOUR_S == 1 else "a las ") + _listed(say, map(clock, times))


def _from_to(say: Locale, times: Sequence[int]) -> str:
    return say("from {first} to {last}", "de {first} a {last}", first=clock(times[0]), last=clock(times[-1]))


def _time_of(wall: datetime) -> int:
    return wall.hour * HOUR_S + wall.minute * MINUTE_S


def clock(seconds: int) -> str:
    return f"{seconds // HOUR_S:02}:{seconds % HOUR_S // MINUTE_S:02}"


def _date(say: Locale, when: date) -> str:
    return say(
        "{weekday} {day} {month} {year}",
        "{weekday} {day} de {month} de {year}",
        weekday=_weekday(say, when.isoweekday()),
        day=when.day,
        month=_month(say, when.month),
        year=when.year,
    )


def _weekday(say: Locale, number: int) -> str:
    return WEEKDAY_NAMES[say.language][number - 1]


def _month(say: Locale, number: int) -> str:
    return MONTH_NAMES[say.language][number - 1]


def _ordinal(number: int) -> str:
    return f"{number}{'th' if number // 10 == 1 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def _consecutive(numbers: Sequence[int]) -> list[list[int]]:
    return [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]


def _runs(say: Locale, numbers: Sequence[int], name: Callable[[int], str]) -> str:
    """Such as `1 to 5, 8 and 9`."""
    parts: list[str] = []
    for run in _consecutive(numbers):
        parts += [f"{name(run[0])} {say('to', 'a')} {name(run[-1])}"] if len(run) > 2 else map(name, run)
    return _listed(say, parts)


def _listed(say: Locale, items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} {say('and', 'y')} {last}" if others else last
