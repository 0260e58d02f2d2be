"""Reads schedules as people type them, finds their times, and says them back."""

from engine.kernel.timing.reading import instant, read
from engine.kernel.timing.schedule import Schedule
from engine.kernel.timing.splitting import split

__all__ = ["Schedule", "instant", "read", "split"]
