"""Five-field cron. cronsim reads the fields and matches days; changes of the clocks are settled here."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property, lru_cache
from itertools import islice, pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

from engine.kernel.phrases import Phrase, folded
from engine.kernel.refusals import Refusal
from engine.kernel.timing.clocks import DAY_S, HOUR_S, MINUTE_S, reached, showings
from engine.kernel.timing.problems import invalid
from engine.kernel.timing.vocabulary import MONTH_NAMES, MONTHS, WEEKDAY_NAMES, WEEKDAYS

FIELD_COUNT = 5
HORIZON = timedelta(days=41 * 366)
"""The rarest date that cron can name, such as a fifth Monday of February, comes at least every 40 years."""
SAMPLED_DAYS = 200
MOST_CACHED = 256

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FIELDS = (
    (60, Phrase("minute (0 to 59)", "minuto (0 a 59)")),
    (24, Phrase("hour (0 to 23)", "hora (0 a 23)")),
    (31, Phrase("day of the month (1 to 31)", "día del mes (1 a 31)")),
    (12, Phrase("month (1 to 12)", "mes (1 a 12)")),
    (7, Phrase("day of the week (0 to 7, or mon to sun)", "día de la semana (0 a 7, o lun a dom)")),
)
_NAMES = "|".join([*WEEKDAYS, *MONTHS])
_FIELD = rf"(?:[-0-9*?,/#]|{_NAMES}|lw?)*"


class Day(NamedTuple):
    """One day's firings, as seconds from a moment, so that ordinary days share one list."""

    start: float
    seconds: Sequence[float]


class Fields:
    """What an expression means."""

    def __init__(self, expression: str) -> None:
        from cronsim import CronSim

        sim = CronSim(expression, datetime.min.replace(tzinfo=UTC))
        self.expression = expression
        self.minutes, self.hours, self.months = sorted(sim.minutes), sorted(sim.hours), sorted(sim.months)
        self.monthdays = sorted(day for day in sim.days if day > 0)
        self.last_day = CronSim.LAST in sim.days
        self.last_working_day = CronSim.LAST_WEEKDAY in sim.days
        self.weekdays = sorted({day or 7 for day in sim.weekdays if isinstance(day, int)})
        self.nth_weekdays = sorted(
            {
                (day[0] or 7, None if day[1] == CronSim.LAST else day[1])
                for day in sim.weekdays
                if isinstance(day, tuple)
            },
            key=lambda pair: (pair[1] is None, pair[1], pair[0]),
        )
        """A weekday, and which of the month it is: None for the last."""
        self.needs_both_days = sim.day_and
        self.times = tuple(hour * HOUR_S + minute * MINUTE_S for hour in self.hours for minute in self.minutes)
        self.keeps_rhythm = len(self.hours) == 24 or expression.startswith("*")
        """It fires whenever the clocks show one of its times, not once for each time."""
        self._matches: Callable[[date], bool] = sim.match_day

    def dates(self, first: date, last: date | None = None) -> Iterator[date]:
        for ordinal in range(first.toordinal(), (last or first + HORIZON).toordinal() + 1):
            day = date.fromordinal(ordinal)
            if day.month in self.months and self._matches(day):
                yield day

    def on(self, day: date, zone: str) -> Day:
        midnight, clocks = datetime.combine(day, time()), ZoneInfo(zone)
        if clocks.utcoffset(midnight - timedelta(hours=12)) == clocks.utcoffset(midnight + timedelta(hours=36)):
            return Day(midnight.replace(tzinfo=clocks).timestamp(), self.times)
        return Day(0, _around_a_change(self, midnight, zone))

    @cached_property
    def shortest_gap_s(self) -> float:
        gaps = [later - earlier for earlier, later in pairwise(self.times)]
        dates = islice(self.dates(date(2000, 1, 1)), SAMPLED_DAYS)
        days = min(((later - earlier).days for earlier, later in pairwise(dates)), default=HORIZON.days)
        return min([*gaps, days * DAY_S + self.times[0] - self.times[-1]])


@lru_cache(MOST_CACHED)
def fields_of(expression: str) -> Fields:
    return Fields(expression)


@lru_cache(MOST_CACHED)
def _around_a_change(fields: Fields, midnight: datetime, zone: str) -> list[float]:
    walls = [midnight + timedelta(seconds=seconds) for seconds in fields.times]
    if fields.keeps_rhythm:
        return sorted(moment for wall in walls for moment in showings(wall, zone))
    return sorted({reached(wall, zone) for wall in walls})


def is_field(word: str) -> bool:
    return re.fullmatch(_FIELD, _plain(word)) is not None


def looks_like_cron(words: Sequence[str]) -> bool:
    """Valid or not, these words were meant as cron."""
    if len(words) == 1 and is_macro(words[0]):
        return True
    starts_so = len(words) > 1 and all(re.fullmatch(r"[-0-9*,/]+", _plain(word)) for word in words[:2])
    starred = any(word.startswith("*") for word in words[:FIELD_COUNT])
    return starts_so and (starred or (len(words) >= FIELD_COUNT and all(map(is_field, words))))


def is_macro(word: str) -> bool:
    return folded(word) in _MACROS


def checked(text: str) -> str:
    """The expression as we keep it, or a refusal that names the field at fault."""
    from cronsim import CronSimError

    plain = _plain(text)
    parts = ["*" if part == "?" else part for part in _MACROS.get(plain, plain).split()]
    if len(parts) != FIELD_COUNT:
        raise invalid(
            "“{text}” has {count:# field|# fields}, and cron has five: minute, hour, day of the month, month and "
            "day of the week, as in “30 8 * * 1-5”.",
            "«{text}» tiene {count:# campo|# campos} y cron tiene cinco: minuto, hora, día del mes, mes y día de "
            "la semana, como en «30 8 * * 1-5».",
            text=text,
            count=len(parts),
        )
    parts[2] = parts[2].upper()
    parts[3] = _in_english(parts[3], MONTHS, MONTH_NAMES["en"])
    # As a name Sunday is 0, which cannot end a range.
    parts[4] = re.sub("(?<!sun)(?<!0)-sun", "-7", _in_english(parts[4], WEEKDAYS, WEEKDAY_NAMES["en"]))
    for place, part in enumerate(parts):
        _check_field(place, part)
    expression = " ".join(parts)
    try:
        if next(fields_of(expression).dates(date(2000, 1, 1)), None):
            return expression
    except CronSimError:
        pass  # Each field is good alone, so the day is one that none of the months has.
    raise _never(text)


def _check_field(place: int, part: str) -> None:
    from cronsim import CronSimError

    size, name = _FIELDS[place]
    try:
        fields_of(" ".join(part if other == place else "*" for other in range(FIELD_COUNT)))
    except CronSimError:
        raise invalid(
            "“{part}” is not valid in cron's field for the {name}. An example: “30 8 * * 1-5”.",
            "«{part}» no es válido en el campo de cron para {name}. Un ejemplo: «30 8 * * 1-5».",
            part=part,
            name=name,
        ) from None
    if any(int(step) > size for step in re.findall("/([0-9]+)", part)):
        raise invalid(
            "The step in “{part}” is longer than cron's field for the {name}, so it would not keep that pace. "
            "Write an interval instead, like “every 90m”.",
            "El paso de «{part}» no cabe en el campo de cron para {name}, así que no seguiría ese ritmo. "
            "Escribe un intervalo, como «cada 90 min».",
            part=part,
            name=name,
        )


def _never(text: str) -> Refusal:
    return invalid(
        "“{text}” would never run: that day does not exist in that month. For a month's last day write L, "
        "as in “0 9 L 2 *”.",
        "«{text}» no se ejecutaría nunca: ese día no existe en ese mes. Para el último día del mes escribe L, "
        "como en «0 9 L 2 *».",
        text=text,
    )


def _plain(text: str) -> str:
    return folded(text).replace("–", "-")


def _in_english(field: str, numbers: Mapping[str, int], names: Sequence[str]) -> str:
    def short(word: re.Match[str]) -> str:
        return names[numbers[word[0]] - 1][:3].lower() if word[0] in numbers else word[0].upper()

    return re.sub("[a-z]+", short, field)
