"""When a job fires: a value that can be stored, asked for its times and said in words."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from typing import Any, ClassVar, Self
from zoneinfo import ZoneInfo

from engine.kernel.phrases import Phrase
from engine.kernel.timing import saying
from engine.kernel.timing.clocks import DAY_S, HOUR_S, MINUTE_S, reached, wall_time
from engine.kernel.timing.cron import fields_of

END_OF_TIME = 220e9
"""Near the year 9000, in epoch seconds. Nothing fires later, so that no date overflows."""


@dataclass(frozen=True)
class Schedule(ABC):
    """Moments are epoch seconds. The kinds and their fields' names are stored, and never change."""

    kind: ClassVar[str]
    recurs: ClassVar[bool] = True
    zone: str

    def dump(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}

    @staticmethod
    def load(stored: Mapping[str, Any]) -> "Schedule":
        return _KINDS[stored["kind"]](**{name: value for name, value in stored.items() if name != "kind"})

    def in_zone(self, zone: str) -> Self:
        """Times of day are then that zone's. A single moment and an interval's moments stay where they are."""
        return replace(self, zone=zone)

    def after(self, moment: float) -> float | None:
        """The first firing strictly after that moment."""
        return self._after(max(moment, 0)) if moment < END_OF_TIME else None

    @abstractmethod
    def _after(self, moment: float) -> float | None: ...

    @abstractmethod
    def between(self, start: float, end: float) -> tuple[int, float | None]:
        """How many firings there are after `start` and up to `end` itself, and the last of them."""

    @property
    @abstractmethod
    def shortest_gap_s(self) -> float:
        """Between two firings, leaving aside changes of the clocks. Infinite if it fires once."""

    @abstractmethod
    def words(self) -> Phrase:
        """For people, without the zone."""

    @property
    @abstractmethod
    def text(self) -> str:
        """What `read` takes back as this same schedule, given the same zone."""

    def _iso(self, moment: float) -> str:
        return datetime.fromtimestamp(moment, ZoneInfo(self.zone)).isoformat()


@dataclass(frozen=True)
class Once(Schedule):
    kind = "once"
    recurs = False
    at: float

    def _after(self, moment: float) -> float | None:
        return self.at if self.at > moment else None

    def between(self, start: float, end: float) -> tuple[int, float | None]:
        return (1, self.at) if start < self.at <= end else (0, None)

    @property
    def shortest_gap_s(self) -> float:
        return math.inf

    def words(self) -> Phrase:
        return saying.moment(wall_time(self.at, self.zone))

    @property
    def text(self) -> str:
        return self._iso(self.at)


@dataclass(frozen=True)
class Cron(Schedule):
    kind = "cron"
    expression: str

    def _after(self, moment: float) -> float | None:
        fields = fields_of(self.expression)
        for date in fields.dates(wall_time(moment, self.zone).date()):
            day = fields.on(date, self.zone)
            gone = bisect_right(day.seconds, moment - day.start)
            if gone < len(day.seconds):
                return day.start + day.seconds[gone]
        return None

    def between(self, start: float, end: float) -> tuple[int, float | None]:
        fields = fields_of(self.expression)
        count, last = 0, None
        for date in fields.dates(wall_time(start, self.zone).date(), wall_time(end, self.zone).date()):
            day = fields.on(date, self.zone)
            # From the last one counted: a time that the clocks jump can land on the next day's first.
            gone = bisect_right(day.seconds, (last or start) - day.start)
            due = bisect_right(day.seconds, end - day.start)
            if due > gone:
                count, last = count + due - gone, day.start + day.seconds[due - 1]
        return count, last

    @property
    def shortest_gap_s(self) -> float:
        return fields_of(self.expression).shortest_gap_s

    def words(self) -> Phrase:
        return saying.cron(fields_of(self.expression))

    @property
    def text(self) -> str:
        return self.expression


class _Counted(Schedule):
    """Its firings can be numbered from a first one."""

    @abstractmethod
    def _firing(self, number: int) -> float: ...

    def _count(self, moment: float) -> int:
        """How many firings there have been, up to that moment itself."""
        count = max(0, int((moment - self._firing(0)) // self.shortest_gap_s))
        while count and self._firing(count - 1) > moment:
            count -= 1
        while self._firing(count) <= moment:
            count += 1
        return count

    def _after(self, moment: float) -> float:
        return self._firing(self._count(moment))

    def between(self, start: float, end: float) -> tuple[int, float | None]:
        gone, due = self._count(start), self._count(end)
        return (due - gone, self._firing(due - 1)) if due > gone else (0, None)


@dataclass(frozen=True)
class Interval(_Counted):
    """So many seconds apart, whatever the clocks do."""

    kind = "interval"
    seconds: int
    first: float

    def _firing(self, number: int) -> float:
        return self.first + number * self.seconds

    @property
    def shortest_gap_s(self) -> float:
        return self.seconds

    def words(self) -> Phrase:
        return saying.interval(self.seconds)

    @property
    def text(self) -> str:
        size, unit = next(pair for pair in ((HOUR_S, "h"), (MINUTE_S, "m"), (1, "s")) if self.seconds % pair[0] == 0)
        return f"every {self.seconds // size}{unit} from {self._iso(self.first)}"


@dataclass(frozen=True)
class DayInterval(_Counted):
    """So many days apart, at the same time of day."""

    kind = "days"
    days: int
    first: str
    """ISO 8601 with no offset."""

    def _firing(self, number: int) -> float:
        return reached(datetime.fromisoformat(self.first) + timedelta(days=number * self.days), self.zone)

    @property
    def shortest_gap_s(self) -> float:
        return self.days * DAY_S

    def words(self) -> Phrase:
        return saying.day_interval(self.days, datetime.fromisoformat(self.first))

    @property
    def text(self) -> str:
        return f"every {self.days}d from {self.first}"


_KINDS: Mapping[str, type[Schedule]] = {each.kind: each for each in (Once, Cron, Interval, DayInterval)}
