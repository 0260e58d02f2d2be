"""What only one process may do at a time, such as speaking on a channel. A process that is alone does it all."""

import asyncio
from collections.abc import Callable, Collection, Coroutine
from typing import Any, Protocol

LOOK_EVERY_S = 0.1


class Duties(Protocol):
    def holds(self, duty: str) -> bool: ...

    async def bid(self, duties: Collection[str], taken: Callable[[str], object]) -> None:
        """`taken` is called each time that one becomes ours after it may have been another's."""


class EveryDuty:
    def holds(self, duty: str) -> bool:
        return True

    async def bid(self, duties: Collection[str], taken: Callable[[str], object]) -> None:
        return


async def while_held(duties: Duties, duty: str, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Start the work whenever the duty is ours, and cancel it when it is not. Returns when the work does."""
    if isinstance(duties, EveryDuty):
        return await work()
    while True:
        if duties.holds(duty):
            task = asyncio.create_task(work())
            try:
                while duties.holds(duty):
                    if (await asyncio.wait([task], timeout=LOOK_EVERY_S))[0]:
                        return task.result()
            finally:
                task.cancel()
                await asyncio.wait([task])
        await asyncio.sleep(LOOK_EVERY_S)
