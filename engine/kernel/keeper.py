"""Makes sure that what is due happens, whichever process wrote it and whatever signal was lost."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import structlog
from sqlalchemy import func, select
from sqlmodel import col

from engine.kernel import orphans, outbox, runs
from engine.kernel.dispatch import Ticket
from engine.kernel.phrases import Phrase
from engine.kernel.runs import State
from engine.kernel.tx import Tx
from storage.errors import StorageUnavailable
from storage.prepared import Prepared
from storage.tables import Run

if TYPE_CHECKING:
    from engine.kernel.core import Kernel

log = structlog.get_logger()

SWEEP_EVERY_S = 0.5
MAX_RUNS_A_SWEEP = 500
MAX_WOKEN_AT_ONCE = 100

_ID, _WAKE_AT = col(Run.id), col(Run.wake_at)
_EARLIEST = Prepared(select(func.min(_WAKE_AT).label("at")).where(_WAKE_AT.is_not(None)))
_RUNNING = Prepared(select(_ID, col(Run.epoch), col(Run.holder), _WAKE_AT).where(col(Run.state) == State.RUNNING.value))


@dataclass(frozen=True)
class _Survey:
    earliest: float | None
    running: set[tuple[int, int]]
    unattended: list[orphans.Running]
    startable: list[Ticket]
    addresses: list[str]


class Keeper:
    def __init__(self, kernel: "Kernel") -> None:
        self._kernel = kernel
        self._due = asyncio.Event()
        self._scheduler: Any = None
        self._alarm_at: float | None = None
        self._vigil = orphans.Vigil()
        self.fault: str | None = None

    async def watch(self) -> None:
        """Sweep twice a second, and on the dot of the earliest `wake_at`, until cancelled."""
        from apscheduler.schedulers.asyncio import AsyncIOScheduler

        self._scheduler = AsyncIOScheduler(timezone=UTC)
        self._scheduler.start()
        try:
            while True:
                self._due.clear()
                await self._sweep_safely()
                with suppress(TimeoutError):
                    async with asyncio.timeout(SWEEP_EVERY_S):
                        await self._due.wait()
        finally:
            self._scheduler.shutdown(wait=False)
            self._scheduler = None

    def expect(self, wake_at: float) -> None:
        """Keep the one timer no later than this."""
        if self._scheduler is None or (self._alarm_at is not None and self._alarm_at <= wake_at):
            return
        self._alarm_at = wake_at
        rings_at = datetime.fromtimestamp(time.time() + wake_at - self._kernel.clock.now(), UTC)
        self._scheduler.add_job(
            self._ring, "date", run_date=rings_at, id="alarm", replace_existing=True, misfire_grace_time=None
        )

    async def sweep(self) -> None:
        kernel = self._kernel
        held = kernel.worker.held()
        survey = await kernel.read(_survey)
        for task, run in held.items():
            if (run.id, run.epoch) not in survey.running:
                task.cancel()
        if lost := self._vigil.given_up(survey.unattended, kernel.clock.now()):
            await kernel.write(orphans.put_back, lost)
        for ticket in survey.startable:
            kernel.dispatcher.offer(ticket)
        for address in survey.addresses:
            kernel.courier.wake_here(address)
        if survey.earliest is None:
            return
        if survey.earliest > kernel.clock.now():
            self.expect(survey.earliest)
        else:
            await kernel.write(_move_due)
            self._due.set()

    async def _sweep_safely(self) -> None:
        try:
            await self.sweep()
        except StorageUnavailable as error:
            if self.fault is None:
                log.error("database.unavailable", cause=str(error))
            self.fault = str(error)
            self._vigil.start_over()
        except Exception:
            log.exception("sweep.crashed")
        else:
            self.fault = None

    async def _ring(self) -> None:
        self._alarm_at = None
        self._due.set()


def put_back_the_abandoned(tx: Tx) -> None:
    """For a service that is alone, and so need not wait for any process to come back."""
    orphans.put_back(tx, tx.query(_RUNNING))


def _survey(tx: Tx) -> _Survey:
    # The first of each lane is enough: claiming it offers the next.
    startable = runs.first_of_each_lane(tx, MAX_RUNS_A_SWEEP)
    if tx.find(Run, state=State.QUEUED, lane=None):
        startable += tx.select(Run, col(Run.state) == State.QUEUED, col(Run.lane).is_(None), limit=MAX_RUNS_A_SWEEP)
    running = tx.query(_RUNNING)
    elsewhere = {row["id"] for row in running if row["holder"] != tx.kernel.db.backend.process}
    return _Survey(
        earliest=tx.query(_EARLIEST)[0]["at"],
        running={(row["id"], row["epoch"]) for row in running},
        unattended=orphans.unattended(tx, running),
        # A call that its run waits for may need what that run has open, such as a browser.
        startable=[Ticket.of(run) for run in startable if run.lane or not (run.awaited and run.parent_id in elsewhere)],
        addresses=outbox.addresses_waiting(tx),
    )


def _move_due(tx: Tx) -> None:
    for run in tx.select(Run, col(Run.wake_at) <= tx.now, order_by=[_WAKE_AT], limit=MAX_WOKEN_AT_ONCE):
        if run.state == State.RUNNING:
            reason = Phrase("It ran out of time.", "Se le acabó el tiempo.")
            runs.end(tx, run, State.TIMEOUT, reason=reason)
        else:
            runs.wake(tx, run)
