"""Mixed load for `SOAK_S` seconds, on one process and on a cluster at once, to show that nothing piles up.

It fails if work was lost or repeated, if memory grew, or if a process, file or connection was left behind.
"""

import asyncio
import os
import time
from collections import Counter
from statistics import median

import psutil

from tests.benchmarks.cluster import on_a_cluster
from tests.benchmarks.rig import an_office
from tests.cluster.faults import Cluster
from tests.cluster.load import Load
from tests.servers import postgres_server, redis_server

SOAK_S = float(os.environ.get("SOAK_S", "600"))
MEMORY = "memory (MiB)"
MAX_GROWTH_A_PROCESS = {MEMORY: 5, "open files and connections": 10, "threads": 2, "child processes": 0}
"""From the second quarter to the last. Pools of connections and threads grow a little, and shrink again."""


def usage(nodes):
    total = Counter()
    for process in (psutil.Process(node.process.pid) for node in nodes):
        held = (process.memory_info().rss / 2**20, process.num_fds(), process.num_threads(), len(process.children()))
        total.update(dict(zip(MAX_GROWTH_A_PROCESS, held, strict=True)))
    return dict(total)


async def soak(mode, load, nodes, more=dict):
    samples, until = [], time.monotonic() + SOAK_S
    while time.monotonic() < until or len(samples) < 4:
        async with load.wave():
            pass
        load.office.model.requests.clear()
        samples.append(usage(nodes) | more() | {"files in the home": len(list(load.office.home.rglob("*")))})
    assert await load.check() == 0
    quarter, figures = len(samples) // 4, {f"{mode}: waves of work": len(samples)}
    for name in samples[0]:
        early, late = (median(s[name] for s in part) for part in (samples[quarter : 2 * quarter], samples[-quarter:]))
        figures[f"{mode}: {name}, second quarter → last"] = f"{early:.1f} → {late:.1f}"
        assert late - early <= len(nodes) * MAX_GROWTH_A_PROCESS.get(name, 1), figures
    for node in nodes:
        await node.stop()
        assert (node.process.returncode, ".crashed" in node.log) == (0, False)
    return figures


async def alone():
    async with an_office() as office:
        load = Load(office)
        await office.start()
        async with load.prepared():
            return await soak("One process", load, [office])


async def clustered(postgres, redis):
    def on_the_servers():
        return {
            "PostgreSQL connections": postgres.execute("SELECT sum(numbackends) FROM pg_stat_database")[0][0],
            "Redis connections": len(redis.execute("CLIENT LIST")),
            "Redis keys": redis.execute("DBSIZE"),
        }

    async with on_a_cluster(postgres, redis) as office, Cluster.started(office, postgres, redis) as cluster:
        return await soak("Four processes", cluster.load, cluster.nodes, on_the_servers)


async def measure() -> dict[str, str | float]:
    with postgres_server() as postgres, redis_server() as redis:
        one, four = await asyncio.gather(alone(), clustered(postgres, redis))
    return one | four | {"Load at the end": os.getloadavg()[0]}
