"""Two `serve` and two `worker` processes under load, and what can happen to them.

Each fault returns the seconds until the work that it cut off was going again.
"""

import asyncio
import re
import signal
import time
from contextlib import asynccontextmanager

from engine.kernel.runs import State
from storage.backends import label_of
from storage.tables import Run
from tests.cluster.load import Load
from tests.office import eventually
from tests.standins.server import until

RECOVERY_S = 15
OUTAGE_S = 4


def process_of(node):
    return int(re.findall(r'"process": (\d+)', node.log)[-1])


class Cluster:
    def __init__(self, load, serves, workers, postgres, redis):
        self.load, self.serves, self.workers, self.postgres, self.redis = load, serves, workers, postgres, redis
        self.nodes = serves + workers

    @classmethod
    @asynccontextmanager
    async def started(cls, office, postgres, redis):
        load = Load(office)
        await office.start()
        other, *workers = await asyncio.gather(*(office.beside(worker=worker) for worker in (False, True, True)))
        async with load.prepared():
            yield cls(load, [office, other], workers, postgres, redis)

    async def kill_a_worker(self):
        worker = await self._busy_worker()
        await worker.kill()
        took = await self._recovery(worker)
        await worker.start(worker=True)
        return took

    async def freeze_a_worker_that_is_writing(self):
        """The worst moment: every other process waits for the write lock that it holds."""
        worker = await self._busy_worker()
        label = label_of(process_of(worker))

        async def is_caught(connection):
            worker.process.send_signal(signal.SIGSTOP)
            await asyncio.sleep(0.005)
            if connection.exec_driver_sql(_WRITER).scalar() == label:
                return True
            worker.process.send_signal(signal.SIGCONT)
            return False

        with self.load.office.kernel.db.backend.connect() as connection:
            await eventually(lambda: is_caught(connection), "the worker to be caught writing", 30)
        took = await self._recovery(worker)
        worker.process.send_signal(signal.SIGCONT)
        return took

    async def kill_the_poller(self):
        poller = self._poller()
        await poller.kill()
        took = await self._takeover()
        await poller.start()
        return took

    async def freeze_the_poller(self):
        poller = self._poller()
        poller.process.send_signal(signal.SIGSTOP)
        took = await self._takeover()
        poller.process.send_signal(signal.SIGCONT)
        return took

    async def flush_redis(self):
        self.redis.execute("FLUSHALL")
        return await self._takeover()

    async def restart_redis(self):
        self.redis.stop()
        took = await self._takeover()
        await asyncio.sleep(OUTAGE_S)
        await asyncio.to_thread(self.redis.start)
        return took

    async def restart_postgresql(self):
        await asyncio.to_thread(self.postgres.stop)
        await asyncio.sleep(OUTAGE_S)
        await asyncio.to_thread(self.postgres.start)
        return await self._takeover()

    def _poller(self):
        return max(self.serves, key=lambda node: re.findall(r'"duty": "telegram".*"timestamp": "(.*?)"', node.log)[-1:])

    async def _busy_worker(self):
        """One that has a row task and, if either has, an irreversible action under way."""

        async def look():
            running = await self.load.read(lambda tx: tx.find_all(Run, state=State.RUNNING))
            by_process = {process_of(worker): worker for worker in self.workers}
            held = [run for run in running if run.holder in by_process]
            return held and by_process[max(held, key=lambda run: (bool(run.fingerprint), run.background)).holder]

        return await eventually(look, "a worker to be busy")

    async def _recovery(self, worker):
        began, process = time.monotonic(), process_of(worker)

        def has_let_go(tx):
            return not any(tx.find(Run, state=state, holder=process) for state in (State.RUNNING, State.QUEUED))

        await eventually(lambda: self.load.read(has_let_go), "its runs to go on elsewhere", RECOVERY_S)
        return time.monotonic() - began

    async def _takeover(self):
        """Until a new message gets its answer."""
        began, ana = time.monotonic(), self.load.office.ana
        shown = len(ana.chat.shown)
        await ana.says("/me")
        await until(lambda: any("Europe/Madrid" in m.text for m in ana.chat.shown[shown:]), RECOVERY_S, "an answer")
        return time.monotonic() - began


_WRITER = (
    "SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid) "
    "WHERE locktype = 'advisory' AND objsubid = 1 AND mode = 'ExclusiveLock' AND granted "
    "AND datname = current_database()"
)
HARMLESS = (Cluster.flush_redis, Cluster.restart_redis)
HARMFUL = (
    Cluster.kill_a_worker,
    Cluster.freeze_a_worker_that_is_writing,
    Cluster.kill_the_poller,
    Cluster.freeze_the_poller,
    Cluster.restart_postgresql,
)
