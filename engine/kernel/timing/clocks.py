"""Between what a zone's clocks show and the moments when they show it."""

from bisect import bisect_left
from datetime import datetime
from zoneinfo import ZoneInfo

MINUTE_S = 60
HOUR_S = 3600
DAY_S = 86400


def wall_time(moment: float, zone: str) -> datetime:
    return datetime.fromtimestamp(moment, ZoneInfo(zone)).replace(tzinfo=None, fold=0)


def showings(wall: datetime, zone: str) -> list[float]:
    """When clocks show that time: once, or twice if they go back over it, or never if they jump it."""
    first, second = _readings(wall, zone)
    return sorted({first, second}) if first <= second else []


def reached(wall: datetime, zone: str) -> float:
    """When clocks first show that time or, if they jump it, the moment of the jump."""
    first, second = _readings(wall, zone)
    if first <= second:
        return first
    around = range(int(second), int(first) + 1)
    return float(around[bisect_left(around, wall, key=lambda moment: wall_time(moment, zone))])


def _readings(wall: datetime, zone: str) -> tuple[float, float]:
    """By the offsets before and after a change of the clocks. Away from one, they are equal."""
    local = wall.replace(tzinfo=ZoneInfo(zone), fold=0)
    return local.timestamp(), local.replace(fold=1).timestamp()
