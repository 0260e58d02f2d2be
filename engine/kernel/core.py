"""The kernel as one object, which features reach through their transaction or their claim."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from engine.kernel import calls, decisions, doubts, pacing, reminders, reviews, runs, tidying
from engine.kernel.catalog import Catalog, Feature
from engine.kernel.clock import Clock, backoff_s
from engine.kernel.courier import Carrier, Courier
from engine.kernel.dispatch import Dispatcher
from engine.kernel.duties import Duties, EveryDuty
from engine.kernel.events import ServiceStarted
from engine.kernel.keeper import SWEEP_EVERY_S, Keeper, put_back_the_abandoned
from engine.kernel.phrases import Locale
from engine.kernel.runs import State
from engine.kernel.signals import Changed
from engine.kernel.tx import Tx
from engine.kernel.vault import Vault
from engine.kernel.worker import Worker
from storage.backends import Backend
from storage.database import Database
from storage.errors import StorageUnavailable
from storage.tables import Run

P = ParamSpec("P")
T = TypeVar("T")

OWN_FEATURES = (
    decisions.feature,
    calls.feature,
    doubts.feature,
    reviews.feature,
    reminders.feature,
    pacing.feature,
    tidying.feature,
)


@dataclass(frozen=True)
class Config:
    home: Path
    locale: Locale
    """The organisation's language and zone."""
    public_url: str | None = None
    local_url: str = "http://localhost"
    """Where a browser on this same machine finds the pages."""
    platforms: tuple[str, ...] = ()
    """Those that people can have accounts on, whether or not they are set up."""


class Kernel:
    def __init__(
        self,
        config: Config,
        *,
        backend: Backend,
        vault: Vault,
        dispatcher: Dispatcher,
        clock: Clock,
        features: Iterable[Feature],
    ) -> None:
        self.config, self.vault, self.dispatcher, self.clock = config, vault, dispatcher, clock
        self.catalog = Catalog([*OWN_FEATURES, *features])
        self.db = Database(backend, partial(Tx, self))
        self.worker = Worker(self)
        self.keeper = Keeper(self)
        self.courier = Courier(self)
        self.duties: Duties = EveryDuty()
        self.alone = True
        """No other process serves this data."""
        self.serving = False
        self._parts: dict[type, Any] = {}

    def provide(self, *parts: object) -> None:
        """Hand over what features need and the kernel does not know, such as the model."""
        self._parts |= {type(part): part for part in parts}

    def part(self, kind: type[T]) -> T:
        part: T = self._parts[kind]
        return part

    def write(self, function: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs) -> Awaitable[T]:
        return self.db.write(lambda tx: function(tx, *args, **kwargs))

    def read(self, function: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs) -> Awaitable[T]:
        return self.db.read(lambda tx: function(tx, *args, **kwargs))

    async def insist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Repeat a transaction until the database is back. It must be safe to commit twice."""
        for failures in count(1):
            with suppress(StorageUnavailable):
                return await attempt()
            await self.clock.sleep(backoff_s(failures, most=5))
        raise AssertionError("unreachable")

    async def outcome(self, run_id: int) -> Run:
        """Wait for a run to end. A process that does not serve does the run itself."""
        if not self.serving:
            await self.worker.work(run_id)
        return await self.watch(run_id, until=runs.is_over)

    async def watch(self, run_id: int, *, until: Callable[[Run], bool]) -> Run:
        """Wait for a run to stop running in a state that is wanted."""
        changed = asyncio.Event()
        with self.dispatcher.listeners.watching(Changed, run_id, lambda _: changed.set()):
            while not until(run := await self.read(lambda tx: tx.get(Run, run_id))):
                with suppress(TimeoutError):
                    async with asyncio.timeout(2 * SWEEP_EVERY_S):
                        await changed.wait()
                changed.clear()
        return run

    @asynccontextmanager
    async def serve(self, carriers: Mapping[str, Carrier]) -> AsyncIterator[None]:
        """Do runs, and deliver the notices of the channels whose duty is ours. The caller holds the service lock."""
        self.serving = True
        self.courier.start({**self.catalog.carriers, **carriers})
        await self.dispatcher.start(self.worker.take)
        if self.alone:
            await self.write(put_back_the_abandoned)
        await self.write(lambda tx: tx.emit(ServiceStarted()))
        watching = asyncio.create_task(self.keeper.watch())
        try:
            yield
        finally:
            watching.cancel()
            await self.dispatcher.stop()
            await self.worker.stop()
            with suppress(StorageUnavailable):
                await self.write(_give_back)
            await self.courier.stop()
            await asyncio.wait([watching])


def _give_back(tx: Tx) -> None:
    for run in tx.find_all(Run, state=State.RUNNING, holder=tx.kernel.db.backend.process):
        runs.interrupt(tx, tx.get(Run, run.id), clean=True)
