"""Reads schedules as people type them, finds their times, and says them back."""

from jobs.schedules.timing.reading import instant, read
from jobs.schedules.timing.schedule import Schedule
from jobs.schedules.timing.splitting import split

__all__ = ["Schedule", "instant", "read", "split"]
