"""The recurrence that a phrase means."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from engine.kernel.refusals import Refusal
from engine.kernel.timing import problems, saying
from engine.kernel.timing.amounts import Clock, Span
from engine.kernel.timing.clocks import DAY_S, HOUR_S, MINUTE_S, reached, wall_time
from engine.kernel.timing.moments import (
    DAY_FIELDS,
    FIRST_WAKING_HOUR,
    TIME_FIELDS,
    check_length,
    clocks_of,
    iso_moment,
    moment_of,
    monthdays_of,
    walls_of,
)
from engine.kernel.timing.said import Said
from engine.kernel.timing.schedule import Cron, DayInterval, Interval, Schedule
from engine.kernel.timing.vocabulary import WHOLE_WEEK

_WEEK_FIELDS = ("weekdays", "but_weekdays", "repeats")


def recurrence_of(said: Said, now: float, zone: str) -> Schedule:
    every = said.every or (Span(seconds=HOUR_S) if said.period == "hour" else None)
    if not every:
        return Cron(zone, _by_calendar(said))
    check_length(every)
    if every.months:
        raise problems.invalid(
            "Months differ in length, so say which day: “the 1st of every month”, “quarterly”, or cron such as "
            "“0 9 1 */2 *”.",
            "Los meses no duran lo mismo, así que indica el día: «el día 1 de cada mes», «trimestral» o cron, "
            "como «0 9 1 */2 *».",
        )
    if not every.seconds:
        return DayInterval(zone, every.days, _first_wall(said, every.days, now, zone).isoformat())
    seconds = every.days * DAY_S + every.seconds
    if said.starting and not (said.every and said.period):
        return Interval(zone, seconds, _first_moment(_start(said), now, zone))
    if set(said.typed) == {"every"}:
        return Interval(zone, seconds, float(int(now) + seconds))
    return Cron(zone, _paced(said, seconds))


def _start(said: Said) -> Said:
    """The part that says when an interval first fires."""
    said.only("every" if said.every else "period", "starting", "iso", "delay", "not_today", *DAY_FIELDS, *TIME_FIELDS)
    typed = {name: words for name, words in said.typed.items() if name not in ("every", "period", "starting")}
    if said.starting and not typed:
        raise problems.not_understood(said.words_for(*said.typed))
    return replace(said, typed=typed)


def _first_moment(start: Said, now: float, zone: str) -> float:
    if start.iso:
        start.only("iso")
        return iso_moment(start.iso, now, zone)  # It may be past: that is how a running interval is written.
    return moment_of(start, now, zone)


def _first_wall(said: Said, days: int, now: float, zone: str) -> datetime:
    if said.repeats and days % 7 == 0 and len(said.weekdays) == 1:
        said = replace(said, typed={name: words for name, words in said.typed.items() if name != "repeats"})
    start = _start(said)
    if not start.typed:
        return wall_time(int(now), zone) + timedelta(days)
    if start.weekdays and days % 7 and not said.starting:
        raise problems.clash(said.typed["every"], said.typed["weekdays"])
    if start.clocks:
        start = replace(start, clocks=tuple(_settled(clocks_of(start), start.typed["clocks"])))
    first = _first_moment(start, now, zone)
    # The time that was said is kept, even if the clocks jump it on the first day.
    if start.iso or start.delay:
        return start.iso if start.iso and not start.iso.tzinfo else wall_time(first, zone)
    return next((wall for wall in walls_of(start, now, zone) if reached(wall, zone) == first), wall_time(first, zone))


def _paced(said: Said, seconds: int) -> str:
    """An interval that keeps to some days or hours, which only cron can hold."""
    main = "every" if said.every else "period"
    said.only(main, "window", *_WEEK_FIELDS, *(["period"] if said.period == "day" else []))
    if said.weekdays and not said.repeats:
        raise problems.clash(said.typed[main], said.typed["weekdays"])
    hours, minutes = seconds // HOUR_S, seconds // MINUTE_S
    first, last = [clock.seconds for clock in _settled(said.window, said.words_for("window"))] or (0, DAY_S)
    if last <= first:
        last += DAY_S
    if last > DAY_S and _weekdays(said) != "*":
        raise _which_day(said.typed["window"])
    if seconds % HOUR_S == 0 and (said.window or DAY_S % seconds == 0):
        chosen = {time // HOUR_S % 24 for time in range(first, last + 1, seconds)}
        hour_field = f"*/{hours}" if not said.window and hours > 1 else _field(chosen, 24)
        return f"{first % HOUR_S // MINUTE_S} {hour_field} * * {_weekdays(said)}"
    if seconds % MINUTE_S or HOUR_S % seconds or first % HOUR_S or last % HOUR_S:
        raise problems.invalid(
            "To keep to some days or hours, the interval must divide an hour or a day evenly and start and end "
            "on the hour, like “every 15 minutes from 9 to 17 on weekdays”.",
            "Para limitarlo a ciertos días u horas, el intervalo debe dividir exactamente una hora o un día, y "
            "empezar y acabar en punto, como «cada 15 minutos de 9 a 17 de lunes a viernes».",
        )
    chosen = {hour % 24 for hour in range(first // HOUR_S, last // HOUR_S)}
    return f"{f'*/{minutes}' if minutes > 1 else '*'} {_field(chosen, 24)} * * {_weekdays(said)}"


def _by_calendar(said: Said) -> str:
    days = _calendar_days(said)
    typed = said.words_for(*TIME_FIELDS)
    seconds = [clock.seconds for clock in _settled(clocks_of(said), typed)]
    if days != "* * *" and not all(0 <= time < DAY_S for time in seconds):
        raise _which_day(typed)
    times = {divmod(time % DAY_S // MINUTE_S, 60) for time in seconds}
    hours, minutes = {hour for hour, _ in times}, {minute for _, minute in times}
    if len(times) != len(hours) * len(minutes):
        raise problems.invalid(
            "The times in “{text}” fall on different minutes, which one schedule cannot hold. Use the same "
            "minutes, like “at 9:30 and 17:30”, or make a job for each.",
            "Las horas de «{text}» caen en minutos distintos y no caben en un solo horario. Usa los mismos "
            "minutos, como «a las 9:30 y a las 17:30», o crea una tarea para cada una.",
            text=typed,
        )
    return f"{_field(minutes, 60)} {_field(hours, 24)} {days}"


def _calendar_days(said: Said) -> str:
    """Cron's last three fields."""
    if said.starting:
        raise problems.invalid(
            "A schedule that follows the calendar starts at once. Leave out the start, or use an interval, like "
            "“every 7 days from Monday at 9”.",
            "Un horario que sigue el calendario empieza ya. Quita el inicio o usa un intervalo, como "
            "«cada 7 días desde el lunes a las 9».",
        )
    period = said.period or ("year" if "month" in said.typed else "month" if said.monthdays or said.nth_weekday else "")
    main = "period" if said.period else "repeats"
    if period == "year":
        said.only(main, "repeats", "month", *(["monthdays"] if "month" in said.typed else []), *TIME_FIELDS)
        return f"{monthdays_of(said)} {said.month} *" if said.monthdays else "1 1 *"
    if period in ("month", "quarter"):
        said.only(main, "repeats", "nth_weekday" if said.nth_weekday else "monthdays", *TIME_FIELDS)
        if period == "quarter" and (said.nth_weekday or said.monthdays):
            said.only(main, *TIME_FIELDS)
        monthdays = monthdays_of(said) if said.monthdays or said.nth_weekday else "1"
        return f"{monthdays} {'*/3' if period == 'quarter' else '*'} {said.nth_weekday or '*'}"
    said.only(main, *_WEEK_FIELDS, *TIME_FIELDS)
    if period == "week" and not said.weekdays:
        said.only(main, "repeats", *TIME_FIELDS)
        return "* * 1"
    return f"* * {_weekdays(said)}"


def _weekdays(said: Said) -> str:
    if days := (said.weekdays or WHOLE_WEEK) - said.but_weekdays:
        return _field(days, 7)
    raise problems.clash(said.words_for("weekdays", "period", "every"), said.typed["but_weekdays"])


def _settled(clocks: Sequence[Clock], typed: str) -> list[Clock]:
    """Each in its half of the day. A wrong guess would repeat for ever, so a real doubt is refused."""
    settled: list[Clock] = []
    for clock in clocks:
        if clock.maybe_two:
            raise problems.invalid(
                "“{text}” could be one time or two. Write it like “9:20” or “at 9:00 and 20:00”.",
                "«{text}» puede ser una hora o dos. Escríbelo como «9:20» o «a las 9:00 y a las 20:00».",
                text=typed,
            )
        if not clock.either_half:
            hour = clock.hour
        elif settled:
            hour = clock.hour if clock.seconds > settled[-1].seconds else clock.hour + 12
        elif clock.hour >= FIRST_WAKING_HOUR:
            hour = clock.hour
        elif not clocks[-1].either_half and clock.hour < clocks[-1].hour:
            hour = clock.hour + 12 if clock.hour + 12 < clocks[-1].hour else clock.hour
        else:
            raise problems.invalid(
                "“{text}” could be early morning or afternoon. Write {early} or {late}.",
                "«{text}» puede ser de madrugada o por la tarde. Escribe {early} o {late}.",
                text=typed,
                early=saying.clock(clock.seconds),
                late=saying.clock(clock.at(clock.hour + 12).seconds),
            )
        settled.append(clock.at(hour))
    return settled


def _which_day(typed: str) -> Refusal:
    return problems.invalid(
        "“{text}” reaches midnight, so I can't tell which days you mean. Name the days that it falls on, like "
        "“every Saturday at 00:00”, or stay before midnight, like 23:59.",
        "«{text}» llega a la medianoche y no sé a qué días te refieres. Nombra los días en que cae, como "
        "«cada sábado a las 00:00», o quédate antes de la medianoche, como 23:59.",
        text=typed,
    )


def _field(values: Iterable[int], size: int) -> str:
    chosen = sorted(values)
    if len(chosen) == size:
        return "*"
    if len(chosen) > 2 and chosen[-1] - chosen[0] == len(chosen) - 1:
        return f"{chosen[0]}-{chosen[-1]}"
    return ",".join(map(str, chosen))
