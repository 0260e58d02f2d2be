"""Time, behind a seam so that tests can move it."""

import asyncio
import time


class Clock:
    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


def backoff_s(failures: int, *, first: float = 0.5, most: float = 30.0) -> float:
    """How long to wait after that many failures in a row."""
    return min(most, first * 2.0 ** min(failures - 1, 16))
