"""A kernel with no features but a test's own, on each kind of storage."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import pytest

from bot import hosting
from bot.settings import Settings
from engine.kernel import journal, runs
from engine.kernel.catalog import Feature, RunKind
from engine.kernel.core import Config, Kernel
from engine.kernel.dispatch import LocalDispatcher
from engine.kernel.phrases import Locale
from engine.kernel.vault import Vault
from storage.backends import backend_for
from storage.tables import Run
from tests.clock import ControlledClock
from tests.office import eventually


class Bench:
    """Its runs take a step and then wait until the test lets them finish."""

    def __init__(self, home, url, redis_url):
        self.settings = Settings(relevo_home=home, database_url=url, redis_url=redis_url)
        self.home, self.url, self.clock, self.feature = home, url, ControlledClock(), Feature()
        self.chore = self.feature.kind(RunKind("chore", lambda tx, run: self._work, limit_s=60))
        self.fragile = self.feature.kind(RunKind("fragile", lambda tx, run: self._work, resumes=False))
        self.stuck = self.feature.kind(RunKind("stuck", lambda tx, run: partial(self._work, steps=False)))
        self.began, self.claims, self.working, self.most_at_once = [], {}, set(), 0
        self.go = asyncio.Event()
        self.kernel = None

    @asynccontextmanager
    async def opened(self):
        kernel = Kernel(
            Config(self.home, Locale()),
            backend=backend_for(self.url),
            vault=Vault("a key that is for tests only"),
            dispatcher=LocalDispatcher(),
            clock=self.clock,
            features=[self.feature],
        )
        try:
            yield kernel
        finally:
            await kernel.db.close()

    @asynccontextmanager
    async def serving(self, carriers=None, *, worker=False):
        async with AsyncExitStack() as stack:
            kernel = await stack.enter_async_context(self.opened())
            if not self.settings.on_sqlite:
                await stack.enter_async_context(hosting.seated(kernel, self.settings, worker=worker))
            await kernel.duties.bid(carriers or {}, lambda duty: None)
            await stack.enter_async_context(kernel.serve(carriers or {}))
            earlier, self.kernel = self.kernel, kernel
            yield kernel
            self.kernel = earlier

    async def create(self, kind=None, **columns):
        return await self.kernel.write(runs.create, kind or self.chore, **columns)

    async def now(self, run):
        return await self.kernel.read(lambda tx: tx.get(Run, run.id))

    async def reaches(self, run, state):
        async def look():
            found = await self.now(run)
            return found if found.state == state else None

        return await eventually(look, f"run {run.id} to be {state}")

    async def has_begun(self, count):
        async def look():
            return len(self.began) >= count

        await eventually(look, f"{count} runs to begin")

    async def _work(self, claim, steps=True):
        run_id = claim.run.id
        self.working.add(run_id)
        self.most_at_once = max(self.most_at_once, len(self.working))
        try:
            if steps:
                await claim.write(journal.append, journal.Kind.RESULT, {})
            self.began.append(run_id)
            self.claims[run_id] = claim
            await self.go.wait()
        finally:
            self.working.discard(run_id)
        await claim.finish(runs.complete)


@pytest.fixture
def bench(home, database_url, redis_url, logged):
    return Bench(home, database_url or f"sqlite:///{home}/relevo.db", redis_url)
