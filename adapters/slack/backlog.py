"""Slack offers an event for only about five minutes, so after a gap we read the direct messages ourselves."""

import asyncio
from contextlib import suppress
from itertools import count
from typing import NoReturn

import structlog

from adapters.slack.history import CLOCK_SKEW_S, History
from adapters.slack.places import ADDRESS, Place
from adapters.slack.receiving import Receiving
from adapters.slack.transport import Refused, SlackError, Throttled
from conversations.port import Door
from engine.kernel.clock import Clock, backoff_s

MAX_PEOPLE = 200
MAX_ATTEMPTS = 5
"""For one person's messages. After that the round is left for the next gap, which reads from the same time."""

log = structlog.get_logger()


class Backlog:
    def __init__(self, clock: Clock, door: Door, history: History, receiving: Receiving) -> None:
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
        missed = await self._door.missed("slack", MAX_PEOPLE)
        for address in filter(ADDRESS.fullmatch, missed.addresses):
            with suppress(Refused):  # They are deactivated, or no person.
                await self._read(Place.at(address), missed.since)
        await self._door.caught_up("slack", max(missed.since, began_at - CLOCK_SKEW_S))

    async def _read(self, place: Place, since: float) -> None:
        for attempt in count(1):
            try:
                await self._receiving.earlier(await self._history.said_since(place, since))
                return
            except SlackError as error:
                if isinstance(error, Refused) or attempt == MAX_ATTEMPTS:
                    raise
                await self._clock.sleep(error.seconds if isinstance(error, Throttled) else backoff_s(attempt))
