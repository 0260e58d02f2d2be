"""This process's connections to servers: each is made on first use, shared, and ended once it is idle."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from engine.kernel.clock import Clock
from engine.kernel.masking import Mask
from engine.kernel.refusals import Refusal
from engine.tools.mcp.reach import Route

if TYPE_CHECKING:
    from engine.tools.mcp.session import Session

IDLE_S = 5 * 60


@dataclass(eq=False)
class _Link:
    route: Route
    session: "Session"
    users: int = 0
    has_answered: bool = False
    idling: asyncio.Task[None] | None = None


class Connections:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._current: dict[str, _Link] = {}
        self._open: set[_Link] = set()
        self._tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def to(self, route: Route, mask: Mask) -> AsyncIterator[tuple["Session", list[dict[str, Any]]]]:
        """A session that has just listed its tools.

        Listing before every call shows a changed tool before it runs, and a server that died while idle before
        a call could be left in doubt. Such a server is started again.
        """
        if not self._open:  # The library takes most of a second to load, and chat must not wait for that.
            await asyncio.to_thread(import_module, "engine.tools.mcp.session")
        while True:
            link = self._take(route)
            was_well = link.has_answered
            try:
                try:
                    tools = await link.session.tools(mask)
                except Refusal:
                    if was_well and link.session.is_over:
                        continue
                    raise
                link.has_answered = True
                yield link.session, tools
                return
            finally:
                link.users -= 1
                self._rest(link)

    def drop(self, server: str) -> None:
        """Calls that are under way finish first."""
        if link := self._current.pop(server, None):
            self._rest(link)

    async def close(self) -> None:
        self._current.clear()
        await asyncio.gather(*(link.session.close() for link in self._open))
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _take(self, route: Route) -> _Link:
        from engine.tools.mcp.session import Session

        link = self._current.get(route.server)
        if link is None or link.route != route or link.session.is_over:
            self.drop(route.server)
            link = self._current[route.server] = _Link(route, Session(route))
            self._open.add(link)
        if link.idling:
            link.idling.cancel()
        link.users += 1
        return link

    def _rest(self, link: _Link) -> None:
        if link.users:
            return
        if link.idling:
            link.idling.cancel()
        if self._current.get(link.route.server) is link and not link.session.is_over:
            link.idling = self._spawn(self._drop_at(link, self._clock.now() + IDLE_S))
        else:
            self._spawn(self._end(link))

    async def _drop_at(self, link: _Link, moment: float) -> None:
        await self._clock.sleep(moment - self._clock.now())
        link.idling = None
        self.drop(link.route.server)

    async def _end(self, link: _Link) -> None:
        await link.session.close()
        self._open.discard(link)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
