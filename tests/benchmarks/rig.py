"""What the benchmarks share: a real service process, measured from outside."""

import asyncio
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median

import psutil

from bot import app
from tests.office import ProcessOffice
from tests.standins.server import until

now = time.perf_counter


@asynccontextmanager
async def an_office():
    with tempfile.TemporaryDirectory(prefix="relevo-bench-") as folder:
        async with ProcessOffice(Path(folder) / "home") as office:
            office.env["RELEVO_DAILY_BUDGET_USD"] = "100000"
            yield office


async def fill(office, count, make, batch=500):
    """Before the start, call `make(tx, n)` that many times, straight on the database."""
    async with app.opened(office.settings) as kernel:
        for first in range(0, count, batch):
            await kernel.write(lambda tx, first=first: [make(tx, n) for n in range(first, min(count, first + batch))])


def cpu_s(process):
    times = psutil.Process(process.pid).cpu_times()
    return times.user + times.system


def memory_mib(process):
    return psutil.Process(process.pid).memory_info().rss / 2**20


async def idle_cpu_percent(process, seconds=10):
    before = cpu_s(process)
    await asyncio.sleep(seconds)
    return 100 * (cpu_s(process) - before) / seconds


async def reply_ms(person, text):
    """From sending it until the next message shows."""
    shown = getattr(person, "chat", person).shown
    count, began = len(shown), now()
    await person.says(text)
    await until(lambda: len(getattr(person, "chat", person).shown) > count, 120)
    return 1000 * (now() - began)


async def median_reply_ms(person, text, times=30):
    return median([await reply_ms(person, text) for _ in range(times)])


def p95(figures):
    return sorted(figures)[int(0.95 * (len(figures) - 1))]
