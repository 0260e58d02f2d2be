"""Row tasks on one worker and on two, with a model that takes a second; and how soon work goes on after each fault."""

import asyncio
import os
from contextlib import asynccontextmanager

from bot import app
from engine.kernel.dispatch import BACKGROUND_SLOTS
from engine.kernel.runs import State
from storage.tables import Run
from tests.benchmarks.rig import an_office, cpu_s, median_reply_ms, memory_mib
from tests.benchmarks.tables import InstantModel
from tests.cluster.faults import HARMFUL, HARMLESS, Cluster
from tests.office import Office
from tests.servers import postgres_server, redis_server

MODEL_S, WARM_UP_S, MEASURED_S = 1, 6, 20
ROWS = 2 * BACKGROUND_SLOTS * (WARM_UP_S + MEASURED_S)


class SlowModel(InstantModel):
    async def handle(self, request):
        await asyncio.sleep(MODEL_S)
        return await super().handle(request)


@asynccontextmanager
async def on_a_cluster(postgres, redis):
    async with an_office() as office:
        office.env |= {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url}
        yield office


async def row_tasks(office, workers):
    """Finished a second, and the workers' CPU for each in ms. A task is two replies, with a write between them."""
    await office.start(ANTHROPIC_BASE_URL=(await office.add(SlowModel())).url)
    nodes = [await office.beside(worker=True) for _ in range(workers)]
    file = office.home.parent / "leads.csv"
    file.write_text("Empresa,Puntos\n" + "".join(f"Lead {n},1\n" for n in range(ROWS)))
    async with app.opened(office.settings) as office.kernel:

        async def progress():
            done = await office.kernel.read(lambda tx: tx.count(Run, Run.background, Run.state == State.COMPLETED))
            return done, sum(cpu_s(node.process) for node in nodes), asyncio.get_running_loop().time()

        await Office.do(office, "tables.import", path=str(file), table="Leads")
        await Office.do(office, "tables.enable_tasks", table="Leads", max_concurrent=3 * BACKGROUND_SLOTS)
        await Office.do(office, "agents.attach_database", agent="relevo", table="Leads", access="write")
        await Office.do(office, "rows.assign", table="Leads", where={}, instruction="Score", when="now")
        await asyncio.sleep(WARM_UP_S)
        before = await progress()
        await asyncio.sleep(MEASURED_S)
        done, cpu, seconds = (after - earlier for after, earlier in zip(await progress(), before, strict=True))
    return done / seconds, 1000 * cpu / done, memory_mib(nodes[0].process)


async def measure() -> dict[str, str | float]:
    figures = {}
    with postgres_server() as postgres, redis_server() as redis:
        rates = []
        for workers in (1, 2):
            async with on_a_cluster(postgres, redis) as office:
                rate, cpu_ms, memory = await row_tasks(office, workers)
            rates.append(rate)
            figures[f"Row tasks a second, {workers} × {BACKGROUND_SLOTS} slots"] = rate
        figures |= {"Two workers to one (ratio)": rates[1] / rates[0], "Load then": os.getloadavg()[0]}
        figures |= {"Workers' CPU for a row task (ms)": cpu_ms, "Memory of a worker (MiB)": memory}
        async with on_a_cluster(postgres, redis) as office:
            await office.start(ANTHROPIC_BASE_URL=(await office.add(InstantModel())).url)
            await office.beside(worker=True)
            figures["Chat turn with an instant model, median (ms)"] = await median_reply_ms(office.ben, "hello")
        async with on_a_cluster(postgres, redis) as office, Cluster.started(office, postgres, redis) as cluster:
            for fault in (*HARMLESS, *HARMFUL):
                async with cluster.load.wave():
                    figures[f"Work goes on after: {fault.__name__.replace('_', ' ')} (s)"] = await fault(cluster)
            await cluster.load.check()
    return figures
