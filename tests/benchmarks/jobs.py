"""Many jobs stored, and many due at once."""

import asyncio
import time
from datetime import UTC, datetime
from statistics import median

from engine.kernel import gate
from engine.kernel.verbs import Caller, Via
from engine.tools.members import roster
from tests.benchmarks.rig import an_office, fill, idle_cpu_percent, median_reply_ms, memory_mib, p95, reply_ms
from tests.standins.anthropic import says
from tests.standins.server import until

STORED, DUE_TOGETHER = 100_000, 1000


def reminder(account, when, to=None):
    def make(tx, n):
        member = roster.admit(tx, account, "member")
        args = {"text": f"Reminder {n}", "when": when, "to": to(n) if to else None}
        gate.submit(tx, Caller(member, Via.API), "reminders.create", args)

    return make


async def measure():
    figures = {}
    for stored in (0, STORED):
        async with an_office() as office:
            await fill(office, stored, reminder(office.ben.account, "0 9 1 * *"))
            await office.start()
            figures[f"/job with {stored:,} stored, median ms"] = await median_reply_ms(office.ben, "/job")
            figures[f"Idle CPU with {stored:,} stored, %"] = await idle_cpu_percent(office.process)
            figures[f"Memory with {stored:,} stored, MiB"] = memory_mib(office.process)
            if stored:
                figures["From its time until a reminder shows, median ms"] = median(
                    [await lateness_ms(office) for _ in range(5)]
                )
    return figures | await due_together()


async def lateness_ms(office):
    due = int(time.time()) + 2
    await reply_ms(office.carla, f"/remind {datetime.fromtimestamp(due, UTC).isoformat()} now")
    await until(lambda: office.carla.chat.shown[-1].text == "⏰ now")
    return 1000 * (time.time() - due)


async def due_together():
    async with an_office() as office:
        groups, due = [office.telegram.group(-1007000 - n) for n in range(50)], int(time.time()) + 15
        make = reminder(
            office.ben.account, datetime.fromtimestamp(due, UTC).isoformat(), lambda n: groups[n % 50].address
        )
        await fill(office, DUE_TOGETHER, make)
        await office.start()
        office.model.always(lambda request: says("Here."))
        await reply_ms(office.carla, "hello")
        await asyncio.sleep(due - time.time())
        latencies = []
        while sum(len(group.shown) for group in groups) < DUE_TOGETHER:
            latencies.append(await reply_ms(office.carla, "hello"))
        all_shown_s = time.time() - due
        await asyncio.sleep(1)
        texts = [message.text for group in groups for message in group.shown]
        return {
            f"{DUE_TOGETHER:,} due in one second: all posted after, s": all_shown_s,
            "Of those, posted, and posted twice": f"{len(set(texts))}, {len(texts) - len(set(texts))}",
            "Chat meanwhile, p95 ms": p95(latencies),
        }
