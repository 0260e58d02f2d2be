"""Many tasks waiting, and how soon an answer resumes one."""

from statistics import median

from engine.kernel import gate, runs
from engine.kernel.verbs import Caller, Via
from engine.tools.members import roster
from jobs.tasks import waiting
from storage.tables import Notice, Run
from storage.tables.tasks import Task
from tests.benchmarks.rig import an_office, fill, idle_cpu_percent, memory_mib, now, reply_ms
from tests.standins.anthropic import calls
from tests.tasks.script import CHECKPOINT, waits

WAITING = 100_000


def a_waiting_task(tx, n):
    member = roster.admit(tx, "telegram:1003", "member")
    gate.submit(tx, Caller(member, Via.API), "tasks.create", {"outcome": f"Chase invoice {n}"})
    task = tx.update(tx.get(Task, n + 1), checkpoint=CHECKPOINT)
    leg = tx.cause = runs.claim(tx, tx.get(Run, task.leg_id))
    reason = {"en": "the payment", "es": "el pago", "values": {}}
    waiting.begin(tx, task, leg, {"kind": "time", "reason": reason, "until": tx.now + 86400 + n, "fallback": "ask"})
    # Its card counts as posted.
    tx.delete(Notice, subject=f"task:{task.id}")
    runs.cancel(tx, tx.find(Run, key=f"pace:task:{task.id}"))


async def measure():
    figures = {}
    for count in (0, WAITING):
        async with an_office() as office:
            await fill(office, count or 1, a_waiting_task)
            began = now()
            await office.start()
            await reply_ms(office.ben, "/task")
            figures[f"Start to first reply with {count:,} waiting, s"] = now() - began
            figures[f"Idle CPU with {count:,} waiting, %"] = await idle_cpu_percent(office.process)
            figures[f"Memory with {count:,} waiting, MiB"] = memory_mib(office.process)
            if count:
                figures["From a press to the resumed model call, median ms"] = await resuming_ms(office)
    return figures


async def resuming_ms(office):
    ask = calls("decisions.ask", question="Go on?")
    office.model.always(lambda request: waits("decision") if request.results else ask)
    await office.ben.says("/task Keep asking")
    await office.ben.next_card()
    latencies = []
    while len(latencies) < 20:
        card = await office.ben.next_card()
        if "Approve" in card.buttons:
            await office.model.asked(2 * len(latencies) + 2)
            await reply_ms(office.carla, "/review")
            asked, began = len(office.model.requests), now()
            await office.ben.presses(card, "Approve", wait=False)
            await office.model.asked(asked + 1)
            latencies.append(1000 * (now() - began))
    return median(latencies)
