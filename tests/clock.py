"""A clock that runs with real time, and that tests can move forward."""

import asyncio
import time
from contextlib import suppress
from datetime import datetime

from engine.kernel.clock import Clock


class ControlledClock(Clock):
    def __init__(self):
        self.ahead = 0.0
        self.hurry = False  # When set, a sleep moves the clock instead of waiting.
        self.slept = []
        self._moved = asyncio.Event()

    def now(self):
        return time.time() + self.ahead

    def advance(self, seconds):
        self.ahead += seconds
        self._moved.set()
        self._moved = asyncio.Event()

    def set(self, moment):
        """To an ISO 8601 time with an offset."""
        self.advance(datetime.fromisoformat(moment).timestamp() - self.now())

    async def sleep(self, seconds):
        self.slept.append(seconds)
        due = self.now() + seconds
        if self.hurry:
            self.advance(seconds)
            await asyncio.sleep(0)
        while (left := due - self.now()) > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._moved.wait(), left)
