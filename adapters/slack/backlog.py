"""Slack offers an event for only about five minutes, so after a gap we read what was said ourselves."""

import asyncio
from contextlib import suppress
from typing import NoReturn

import structlog

from adapters.slack.history import CLOCK_SKEW_S, History, Unread
from adapters.slack.places import ADDRESS, Place
from adapters.slack.receiving import Receiving
from adapters.slack.transport import Refused, SlackError, Throttled
from conversations.port import Door
from engine.kernel.clock import Clock, backoff_s

MAX_PLACES = 200
MAX_ATTEMPTS = 5
"""For one place. After that the round is left for the next gap, which reads from the same time."""

log = structlog.get_logger()


class Backlog:
    def __init__(self, clock: Clock, door: Door, history: History, receiving: Receiving, me: str) -> None:
        self._me = me
        self._clock = clock
        self._door = door
        self._history = history
        self._receiving = receiving

    async def watch(self, gap: asyncio.Event) -> NoReturn:
        """Catch up each time that a gap ends."""
        while True:
            await gap.wait()
            gap.clear()
            try:
                await self._catch_up()
            except Exception as error:
                log.warning("slack.not_caught_up", error=type(error).__name__)

    async def _catch_up(self) -> None:
        began_at = self._clock.now()
        missed = await self._door.missed("slack", MAX_PLACES)
        places = [Place.at(address) for address in missed.addresses if ADDRESS.fullmatch(address)]
        since: dict[str, float] = {}
        for place in places:  # It grows, as channels name their threads. A channel comes before those.
            with suppress(Refused):  # A person is deactivated, or we are not in that channel.
                unread = await self._read(place, since.get(place.peer, missed.since))
                await self._receiving.earlier(unread.said)
                since[place.peer] = unread.since
                places += [thread for thread in unread.threads if thread not in places]
        await self._door.caught_up("slack", max(missed.since, began_at - CLOCK_SKEW_S))

    async def _read(self, place: Place, since: float) -> Unread:
        attempt = 0
        while True:
            attempt += 1
            try:
                return await self._history.said_since(place, since, self._me)
            except SlackError as error:
                if isinstance(error, Refused) or attempt == MAX_ATTEMPTS:
                    raise
                await self._clock.sleep(error.seconds if isinstance(error, Throttled) else backoff_s(attempt))
