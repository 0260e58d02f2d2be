"""What a phrase says, before the calendar is consulted."""

from dataclasses import dataclass, field
from datetime import datetime

from engine.kernel.timing import problems
from engine.kernel.timing.amounts import Clock, Part, Span


@dataclass(frozen=True)
class Said:
    typed: dict[str, str] = field(default_factory=dict)
    """For each field below that was given, the words that gave it."""

    iso: datetime | None = None
    delay: Span | None = None
    clocks: tuple[Clock, ...] = ()
    part: Part | None = None

    days_ahead: int | None = None
    weeks_ahead: int | None = None
    months_ahead: int | None = None
    weekdays: frozenset[int] = frozenset()
    not_today: bool = False
    monthdays: tuple[str, ...] = ()
    """As cron writes them: numbers, L for the last day and LW for the last weekday."""
    nth_weekday: str | None = None
    """As cron writes it, such as 1#2 or 5L."""
    month: int | None = None
    year: int | None = None

    repeats: bool = False
    period: str | None = None
    every: Span | None = None
    but_weekdays: frozenset[int] = frozenset()
    window: tuple[Clock, ...] = ()
    starting: bool = False

    @property
    def recurs(self) -> bool:
        return bool(self.repeats or self.period or self.every)

    def only(self, main: str, *others: str) -> None:
        """Refuse anything else that was said, so that no word is ignored."""
        for name, words in self.typed.items():
            if name != main and name not in others:
                beside = [self.typed.get(main), *self.typed.values()]
                if other := next((each for each in beside if each and each != words), None):
                    raise problems.clash(other, words)
                raise problems.not_understood(words)

    def words_for(self, *names: str) -> str:
        return " ".join(dict.fromkeys(words for name, words in self.typed.items() if name in names))
