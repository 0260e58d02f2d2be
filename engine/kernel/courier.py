"""Empties the outbox: in order for each address, and with no address waiting for another."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Protocol

import structlog

from engine.kernel import outbox
from engine.kernel.addresses import channel_of
from engine.kernel.clock import backoff_s
from engine.kernel.refusals import unexpected
from engine.kernel.sending import TryLater, Undeliverable
from engine.kernel.signals import Posted
from engine.kernel.tx import Tx
from storage.database import unhurried
from storage.errors import StorageUnavailable
from storage.tables import Notice

if TYPE_CHECKING:
    from engine.kernel.core import Kernel

log = structlog.get_logger()

MAX_FAULTS = 4
"""Of ours, for one notice. A platform's outage is waited out however long it lasts."""
STOP_GRACE_S = 2

Record = Callable[[Tx], None]
Send = Callable[[], Awaitable[Record]]


class Carrier(Protocol):
    """Takes notices to one kind of address."""

    def prepare(self, tx: Tx, notice: Notice) -> Send:
        """Read what the notice should say now. Sending it gives the write that records it as delivered or held."""


class Courier:
    def __init__(self, kernel: "Kernel") -> None:
        self._kernel = kernel
        self._carriers: Mapping[str, Carrier] = {}
        self._rounds: dict[str, asyncio.Task[None]] = {}
        self._woken: set[str] = set()

    def start(self, carriers: Mapping[str, Carrier]) -> None:
        """Notices for a channel with no carrier wait in the outbox until it has one."""
        self._carriers = carriers
        self._kernel.dispatcher.listeners.add(Posted, lambda posted: self.wake_here(posted.address))

    async def stop(self) -> None:
        """Let the sends under way be recorded, so that they are not repeated."""
        self._carriers = {}
        rounds = list(self._rounds.values())
        if rounds:
            await asyncio.wait(rounds, timeout=STOP_GRACE_S)
        for task in rounds:
            task.cancel()
        await asyncio.gather(*rounds, return_exceptions=True)

    def carries(self, address: str) -> bool:
        return channel_of(address) in self._carriers

    def speaks_at(self, address: str) -> bool:
        """One process at a time sends on a channel. That keeps the order, and the platform's pace."""
        return self.carries(address) and self._kernel.duties.holds(channel_of(address))

    def wake(self, address: str) -> None:
        if self.speaks_at(address):
            self.wake_here(address)
        else:
            self._kernel.dispatcher.publish(Posted(address))

    def wake_here(self, address: str) -> None:
        if self.speaks_at(address):
            self._woken.add(address)
            if address not in self._rounds:
                self._rounds[address] = asyncio.create_task(self._round(address))

    async def _round(self, address: str) -> None:
        unhurried.set(False)
        failures = 0
        try:
            while address in self._woken and (carrier := self._carriers.get(channel_of(address))):
                self._woken.discard(address)
                try:
                    more = await self._deliver_next(address, carrier, failures)
                    failures = 0
                except TryLater as wait:
                    more, failures = True, failures + 1
                    await self._kernel.clock.sleep(wait.seconds or backoff_s(failures))
                if more:
                    self._woken.add(address)
        except StorageUnavailable:
            pass  # The next sweep starts a new round.
        finally:
            del self._rounds[address]

    async def _deliver_next(self, address: str, carrier: Carrier, failures: int) -> bool:
        """Returns whether more may be waiting."""
        kernel = self._kernel
        notice: Notice | None = None

        def prepare(tx: Tx) -> Send | None:
            nonlocal notice
            notice = outbox.next_for(tx, address)
            return carrier.prepare(tx, notice) if notice else None

        try:
            send = await kernel.read(prepare)
            if not kernel.duties.holds(channel_of(address)):
                return False
            unhurried.set(notice is not None and notice.priority != outbox.Priority.REPLY)
            record = await send() if send else None
        except (TryLater, StorageUnavailable):
            raise
        except Exception as error:
            if not isinstance(error, Undeliverable):
                log.exception("outbox.crashed", address=address)
                if failures < MAX_FAULTS:
                    raise TryLater from None
            reason = error.reason if isinstance(error, Undeliverable) else unexpected().phrase
            log.warning("outbox.gave_up", address=address, reason=str(reason))
            if notice:
                await kernel.write(outbox.give_up, notice, reason)
            return True
        if record is None:
            return False
        return await kernel.insist(lambda: kernel.write(_recorded, address, record))


def _recorded(tx: Tx, address: str, record: Record) -> bool:
    record(tx)
    return outbox.next_for(tx, address) is not None
