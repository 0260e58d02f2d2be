"""The one moment that a phrase means."""

from calendar import monthrange
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta

from engine.kernel.timing import problems, saying
from engine.kernel.timing.amounts import Clock, Span
from engine.kernel.timing.clocks import DAY_S, HOUR_S, reached, showings, wall_time
from engine.kernel.timing.cron import fields_of
from engine.kernel.timing.said import Said

USUAL_HOUR = 9
"""For a day with no time."""
FIRST_WAKING_HOUR = 7
"""Earlier hours, said with no half of the day, are taken as the afternoon's."""
SOON_S = 3 * HOUR_S
"""Unless they are this near: at 23:30, “at 1” is tonight."""
MOST_YEARS_AHEAD = 50
DAY_FIELDS = ("days_ahead", "weeks_ahead", "months_ahead", "weekdays", "monthdays", "nth_weekday", "month", "year")
TIME_FIELDS = ("clocks", "part")


def moment_of(said: Said, now: float, zone: str) -> float:
    moment = _nearest(said, now, zone)
    if moment <= now:
        raise problems.past(saying.moment(wall_time(moment, zone)))
    return moment


def iso_moment(iso: datetime, now: float, zone: str) -> float:
    _check_year(iso.year, iso.isoformat(), wall_time(now, zone))
    return iso.timestamp() if iso.tzinfo else reached(iso, zone)


def check_length(span: Span) -> None:
    if span.months / 12 + (span.days + span.seconds / DAY_S) / 365.25 > MOST_YEARS_AHEAD:
        raise problems.too_far(MOST_YEARS_AHEAD)


def clocks_of(said: Said) -> list[Clock]:
    """The times of day, placed in the part of the day if one was said."""
    if not said.part:
        return list(said.clocks) or [Clock(USUAL_HOUR)]
    placed = [clock.within(said.part) for clock in said.clocks or [Clock(said.part.usual_hour)]]
    if None in placed:
        raise problems.no_such_time(said.words_for(*TIME_FIELDS))
    return [clock for clock in placed if clock]


def monthdays_of(said: Said) -> str:
    """As a cron field, once they are known to exist."""
    month = 1 if said.month is None else said.month
    most = monthrange(said.year or 2000, month)[1] if 1 <= month <= 12 else 0
    if any(day.isdigit() and not 1 <= int(day) <= most for day in said.monthdays):
        raise problems.no_such_date(said.words_for("monthdays", "month"))
    return ",".join(said.monthdays) or "*"


def walls_of(said: Said, now: float, zone: str) -> Iterator[datetime]:
    """What the clocks could be meant to show, in order."""
    clock, *others = clocks_of(said)
    if others or len(said.weekdays) > 1 or len(said.monthdays) > 1:
        raise problems.invalid(
            "“{text}” is more than one time. To repeat, write it like “every Monday and Thursday at 9”; "
            "otherwise give one at a time.",
            "«{text}» es más de un momento. Para repetir, escríbelo como «cada lunes y jueves a las 9»; "
            "si no, indica uno cada vez.",
            text=said.words_for(*said.typed),
        )
    here = wall_time(now, zone)
    by_the_dial = clock.either_half and not said.days_ahead and set(said.typed) <= {"clocks", "days_ahead"}
    for day in _days(said, here):
        midnight = datetime.combine(day, time())
        if not by_the_dial:
            afternoon = clock.either_half and clock.hour < FIRST_WAKING_HOUR
            yield midnight + timedelta(hours=12 if afternoon else 0, seconds=clock.seconds)
            continue
        for hour in range(clock.hour % 12, 25, 12):
            wall = midnight + timedelta(seconds=clock.at(hour).seconds)
            if hour % 24 >= FIRST_WAKING_HOUR or timedelta() < wall - here <= timedelta(seconds=SOON_S):
                yield wall


def _nearest(said: Said, now: float, zone: str) -> float:
    """The first reading that is still to come, or else the last."""
    if said.iso:
        said.only("iso")
        return iso_moment(said.iso, now, zone)
    if said.delay and (said.delay.seconds or not (said.clocks or said.part)):
        said.only("delay")
        by_calendar = said.delay.months or said.delay.days
        check_length(said.delay)
        start = reached(_later(wall_time(int(now), zone), said.delay), zone) if by_calendar else int(now)
        return float(start + said.delay.seconds)
    for wall in walls_of(said, now, zone):
        for moment in showings(wall, zone) or [reached(wall, zone)]:
            if moment > now:
                return moment
    if not said.clocks and wall.date() == wall_time(now, zone).date():
        raise problems.invalid(
            "Say at what time, such as “today at 18:00” or “in 2 hours”.",
            "Indica a qué hora, por ejemplo «hoy a las 18:00» o «en 2 horas».",
        )
    return moment


def _days(said: Said, here: datetime) -> list[date]:
    today = here.date()
    if said.delay:
        said.only("delay", *TIME_FIELDS)
        check_length(said.delay)
        return [_later(here, said.delay).date()]
    if said.days_ahead is not None:
        said.only("days_ahead", "weekdays", *TIME_FIELDS)
        day = _on_its_weekday(said, today + timedelta(said.days_ahead))
        # Just after midnight, “tonight at 1” is still yesterday's night.
        return [day - timedelta(1), day] if said.days_ahead == 0 else [day]
    if said.monthdays or said.nth_weekday or said.months_ahead is not None:
        return _dates(said, here)
    if said.weeks_ahead is not None:
        said.only("weeks_ahead", "weekdays", "not_today", *TIME_FIELDS)
        return [today + timedelta(7 * said.weeks_ahead + min(said.weekdays, default=1) - today.isoweekday())]
    said.only("weekdays", "not_today", *TIME_FIELDS)
    if not said.weekdays:
        return [today + timedelta(days) for days in (-1, 0, 1)]
    ahead = (min(said.weekdays) - today.isoweekday()) % 7
    if not ahead and (said.not_today or not (said.clocks or said.part)):
        ahead = 7
    return [today + timedelta(ahead), today + timedelta(ahead + 7)]


def _dates(said: Said, here: datetime) -> list[date]:
    if said.nth_weekday:
        said.only("nth_weekday", "months_ahead", *TIME_FIELDS)
        if said.months_ahead is None:
            raise problems.not_understood(said.typed["nth_weekday"])
    else:
        said.only(
            "monthdays", "weekdays", *TIME_FIELDS, *(("month", "year") if "month" in said.typed else ("months_ahead",))
        )
    first, last = here.date(), None
    if said.year is not None:
        _check_year(said.year, said.typed["year"], here)
        first, last = date(said.year, 1, 1), date(said.year, 12, 31)
    elif said.months_ahead is not None:
        first = _later(here, Span(months=said.months_ahead)).date().replace(day=1)
        last = first.replace(day=monthrange(first.year, first.month)[1])
    monthdays = monthdays_of(said) if said.monthdays or said.nth_weekday else "1"
    dates = fields_of(f"0 0 {monthdays} {said.month or '*'} {said.nth_weekday or '*'}").dates(first, last)
    if (day := next(dates, None)) is None:
        raise problems.no_such_date(said.words_for(*DAY_FIELDS))
    # Today's date with its month is today, even if the hour has gone: it is not a year from now.
    may_move_on = day == here.date() and not (said.month or said.weekdays or last)
    return [day, next(dates)] if may_move_on else [_on_its_weekday(said, day)]


def _on_its_weekday(said: Said, day: date) -> date:
    if said.weekdays and day.isoweekday() not in said.weekdays:
        raise problems.invalid(
            "The day of the week in “{text}” does not match the date, which is {day}. Give only one of them.",
            "El día de la semana de «{text}» no coincide con la fecha, que es el {day}. Indica solo uno de los dos.",
            text=said.words_for(*DAY_FIELDS),
            day=saying.day(day),
        )
    return day


def _later(wall: datetime, span: Span) -> datetime:
    """By the span's months and days. A month after 31 January is the end of February."""
    year, month = divmod(wall.year * 12 + wall.month - 1 + span.months, 12)
    day = min(wall.day, monthrange(year, month + 1)[1])
    return wall.replace(year=year, month=month + 1, day=day) + timedelta(span.days)


def _check_year(year: int, typed: str, here: datetime) -> None:
    if year > here.year + MOST_YEARS_AHEAD:
        raise problems.too_far(MOST_YEARS_AHEAD)
    if year < 1970:
        raise problems.invalid(
            "“{text}” is long past. Check the year.", "«{text}» pasó hace mucho. Revisa el año.", text=typed
        )
