"""Does the work of the runs that this process is handed."""

import asyncio
from typing import TYPE_CHECKING

import structlog

from engine.kernel import runs
from engine.kernel.catalog import Work
from engine.kernel.claims import Claim, Fenced
from engine.kernel.dispatch import Pool, Ticket
from engine.kernel.refusals import Refusal, unexpected
from engine.kernel.signals import Cancel
from engine.kernel.tx import Tx
from storage.database import unhurried
from storage.errors import StorageUnavailable
from storage.presence import Presence
from storage.tables import Run

if TYPE_CHECKING:
    from engine.kernel.core import Kernel

log = structlog.get_logger()

STOP_GRACE_S = 6
"""How long a clean stop waits for irreversible actions, so that their results are not left unknown."""


class Worker:
    def __init__(self, kernel: "Kernel") -> None:
        self._kernel = kernel
        self._held: dict[asyncio.Task[None], Run] = {}
        self._at: list[int] = []
        self._presence = Presence(kernel.db.backend)
        self.stopping = False

    async def take(self, ticket: Ticket) -> None:
        unhurried.set(ticket.pool in (Pool.BACKGROUND, Pool.CLOCK))
        await self._work(ticket.run_id)

    async def work(self, run_id: int) -> None:
        """For a process that does not serve. A service leaves the run to it for as long as it lives."""
        async with self._presence.at_work():
            await self._work(run_id)

    async def _work(self, run_id: int) -> None:
        """Claim the run and take it as far as it goes. Does nothing if it cannot be claimed."""
        task: asyncio.Task[None] | None = None
        cancelled: set[int] = set()

        def cancel(signal: Cancel) -> None:
            cancelled.add(signal.epoch)
            if task and task in self._held and self._held[task].epoch == signal.epoch:
                task.cancel()

        self._at.append(run_id)
        try:
            with self._kernel.dispatcher.listeners.watching(Cancel, run_id, cancel):
                begun = await self._kernel.write(begin, run_id)
                if begun is None or self.stopping or begun[0].epoch in cancelled:
                    return
                task = asyncio.create_task(self._carry(Claim(self._kernel, begun[0]), begun[1]))
                self._held[task] = begun[0]
                task.add_done_callback(self._held.pop)
                await asyncio.wait([task])
        except StorageUnavailable:
            pass  # The next sweep offers it again.
        finally:
            self._at.remove(run_id)

    def is_at(self, run_id: int) -> bool:
        """True from before the run is claimed until its work has ended. Transactions may ask."""
        return run_id in self._at

    def held(self) -> dict[asyncio.Task[None], Run]:
        return dict(self._held)

    async def stop(self) -> None:
        self.stopping = True
        held = self.held()
        acting = [task for task, run in held.items() if run.fingerprint]
        for task in held.keys() - acting:
            task.cancel()
        if acting:
            await asyncio.wait(acting, timeout=STOP_GRACE_S)
        for task in acting:
            task.cancel()
        await asyncio.gather(*held, return_exceptions=True)

    async def _carry(self, claim: Claim, work: Work) -> None:
        structlog.contextvars.bind_contextvars(run=claim.run.id)
        unhurried.set(claim.run.background)
        try:
            try:
                await work(claim)
            except Fenced:
                raise
            except StorageUnavailable:
                await claim.finish(runs.interrupt, clean=False)
            except Exception as error:
                await claim.finish(runs.fail, _as_refusal(error, claim.run))
        except Fenced:
            log.debug("run.fenced")


def begin(tx: Tx, run_id: int) -> tuple[Run, Work] | None:
    """Claim a run and do its first transaction. What is returned is the work that is left, if any."""
    queued = None if tx.kernel.worker.stopping else tx.find(Run, id=run_id)
    kind = queued and tx.kernel.catalog.kinds.get(queued.kind)
    run = tx.cause = runs.claim(tx, queued) if queued and kind else None
    if run is None or not kind:
        return None
    try:
        with tx.savepoint():
            work = kind.begin(tx, run)
    except Exception as error:
        runs.fail(tx, run, _as_refusal(error, run))
        return None
    return (run, work) if work else None


def _as_refusal(error: Exception, run: Run) -> Refusal:
    if isinstance(error, Refusal):
        return error
    log.error("run.crashed", run=run.id, kind=run.kind, exc_info=error)
    return unexpected()
