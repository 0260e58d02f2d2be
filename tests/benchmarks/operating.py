"""A backup, a restore, a scrape and a pruning, with a long history, and what chat feels meanwhile."""

import asyncio
import os
from statistics import median, quantiles

import psutil

from engine.tools.members import roster
from storage import files
from storage.tables import Run, Step
from tests.benchmarks.rig import an_office, fill, now, reply_ms
from tests.standins.anthropic import says

BATCHES, RUNS_A_BATCH = 200, 1000
RUNS = BATCHES * RUNS_A_BATCH


def history(tx, batch):
    """Ended runs of two steps each, evenly over the last 100 days, and a file of 1 MB."""
    member, at = roster.admit(tx, "telegram:1003", "member"), tx.now - 100 * 86400 * (1 - batch / BATCHES)
    ids = range(batch * RUNS_A_BATCH + 1, (batch + 1) * RUNS_A_BATCH + 1)
    ended = {"state": "completed", "created_at": at, "started_at": at, "ended_at": at + 1, "time_left_s": 1}
    tx.insert_many(Run, ["id"], [[n] for n in ids], kind="job", requester_id=member.id, **ended)
    steps = [[n, {"blocks": [{"type": "text", "text": os.urandom(40).hex() * 6}]}] for n in ids for _ in range(2)]
    tx.insert_many(Step, ["run_id", "content"], steps, kind="reply", at=at)
    files.save(tx, "shot.png", "image/png", os.urandom(2**20), run_id=ids[0], now=at)


def tidy_now(tx, n):
    tx.update(tx.find(Run, key="tidying"), wake_at=tx.now)


async def command(office, *words):
    """Its seconds and its peak memory in MiB."""
    began, peak, process = now(), 0, await office.spawn(*words)
    watched, ended = psutil.Process(process.pid), asyncio.create_task(process.communicate())
    while not ended.done():
        try:
            peak = max(peak, watched.memory_info().rss)
        except psutil.NoSuchProcess:
            break
        await asyncio.wait([ended], timeout=0.1)
    assert (await ended, process.returncode)[1] == 0
    return now() - began, peak / 2**20


async def chat_until(office, done):
    times = [await reply_ms(office.ben, "hello")]
    while not done(times):
        times.append(await reply_ms(office.ben, "hello"))
        await office.ben.says("/new")
        await office.ben.next_message()
        await asyncio.sleep(0.2)
    return f"{median(times):.0f} / {quantiles(times, n=20)[-1]:.0f}"


async def measure():
    async with an_office() as office:
        await fill(office, BATCHES, history, batch=10)
        key = (await office.do("keys.create", name="prometheus"))["key"]
        await office.start()
        office.model.always(lambda request: says("Here."))
        figures = {f"database of {RUNS:,} runs (MB)": (office.home / "relevo.db").stat().st_size / 2**20}
        figures["reply, idle, median / p95 (ms)"] = await chat_until(office, lambda times: len(times) > 30)

        scrapes = []
        for _ in range(10):
            began = now()
            await (await office.http.get("/metrics", headers={"X-API-Key": key}, raise_for_status=True)).read()
            scrapes.append(1000 * (now() - began))
        figures["/metrics (ms)"] = median(scrapes)

        backing = asyncio.create_task(command(office, "backup", "b"))
        figures["reply during a backup, median / p95 (ms)"] = await chat_until(office, lambda _: backing.done())
        figures["backup (s)"], figures["backup, peak memory (MiB)"] = await backing

        await fill(office, 1, tidy_now)
        began = now()
        figures["reply during pruning, median / p95 (ms)"] = await chat_until(office, lambda _: "pruned" in office.log)
        figures["pruning a tenth of it (s)"] = now() - began

        await office.stop()
        figures["restore (s)"], figures["restore, peak memory (MiB)"] = await command(
            office, "restore", "b", "--replace"
        )
        return figures
