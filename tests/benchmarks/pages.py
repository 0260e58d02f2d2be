"""Every page, with 100,000 rows, runs and model calls behind it, against the service as a process of its own."""

import asyncio
import re
from datetime import UTC, datetime, timedelta
from statistics import median

from bot import app
from engine.kernel import gate
from storage.tables import Agent, Run, Spend, Step
from storage.tables.bots import BotStep
from storage.tables.sheets import Assignment, RowTask
from tests.benchmarks.rig import an_office, cpu_s, memory_mib, now
from tests.benchmarks.tables import ROWS, write_leads

TIMES = 9
PATHS = {
    "Por revisar, with 200 open": "/review",
    "A decision": "/decisions/D-1",
    "A proposal": "/proposals/P-1",
    "Runs": "/runs",
    "A run's log, 100 steps": "/runs/{run}",
    "A bot's run, 50 steps": "/runs/{bot_run}",
    "Tasks": "/tasks",
    "A task": "/tasks/T-1",
    "Usage over 30 days": "/usage",
    "Tables": "/tables",
    "Grid": "/tables/S-1",
    "Grid, last page": f"/tables/S-1?cursor={ROWS - 50}",
    "Grid, sorted": "/tables/S-1?sort=-Importe",
    "Grid, one column filtered, no match": "/tables/S-1?q=Correo%3Dnadie",
    "Grid, a word in any column, no match": "/tables/S-1?q=ferreteria",
    "Grid, the same when each of its letters can take an accent": "/tables/S-1?q=santander",
    "Grid, failed tasks, no match": "/tables/S-1?q=task%3Dfailed",
    "Grid, rows with no task, no match": "/tables/S-1?q=task%3Dnone",
    "Board, five piles": "/tables/S-1/board?column=Ciudad",
    "Calendar": "/tables/S-1/calendar?month=2020-03",
    "A row": "/rows/L-1",
    "An agent's row tasks": "/row-tasks?agent=relevo",
}


def history(tx):
    """Each row has had a task, which made one model call in the last 30 days."""
    caller, agent = app.operator(tx), tx.find(Agent, handle="relevo").id
    member = caller.member.id

    def do(verb, **args):
        return gate.submit(tx, caller, verb, args).result

    do("tasks.create", outcome="Write the board report")
    do("agents.propose", agents=[{"name": "Sales", "instructions": "Sell."}])
    for n in range(200):
        do("decisions.ask", question=f"Pay invoice {n}?")
    do("bots.create", name="prices", start_url="https://example.com", mission="Look up a price.")
    bot_run = do("bots.run", bot="prices")["id"]
    do("runs.cancel", run=bot_run)
    do("tasks.cancel", task="T-1")
    for _ in range(50):
        tx.insert(BotStep, run_id=int(bot_run[2:]), at=tx.now, do="click", target="Search")

    asked = {"agent_id": agent, "requester_id": member, "private": True, "created_at": tx.now}
    assignment = tx.insert(Assignment, sheet_id=1, state="started", instruction="Score this lead", **asked).id
    ids, times = range(1001, 1001 + ROWS), {"started_at": tx.now, "ended_at": tx.now + 4, "time_left_s": 0}
    runs = [(run, {"row": run - 1000}) for run in ids]
    tx.insert_many(Run, ["id", "input"], runs, kind="row_task", state="completed", **asked, **times)
    tasks = [(run, run - 1000) for run in ids]
    tx.insert_many(RowTask, ["run_id", "row_id"], tasks, assignment_id=assignment, agent_id=agent)
    days = [f"{datetime.now(UTC) - timedelta(days=ago):%F}" for ago in reversed(range(30))]
    calls = [(run, days[30 * n // ROWS]) for n, run in enumerate(ids)]
    tx.insert_many(Spend, ["run_id", "day"], calls, agent_id=agent, member_id=member, model="m", cost=9)
    said = {"blocks": [{"type": "text", "text": "It is a **good** lead, since it has ordered before. " * 5}]}
    for _ in range(100):
        tx.insert(Step, run_id=ids[0], kind="reply", content=said, at=tx.now)
    return {"run": f"R-{ids[0]}", "bot_run": bot_run}


async def measure():
    async with an_office() as office:
        file = office.home.parent / "leads.csv"
        await asyncio.to_thread(write_leads, file)
        await office.do("tables.import", path=str(file), table="Leads")
        await office.do("tables.alter", table="Leads", column="Ciudad", type="status")
        async with app.opened(office.settings) as kernel:
            refs = await kernel.write(history)
        await office.start()
        link, token = re.search(r"(/link/\w+)#(.*)", (await office.do("sessions.link"))["url"]).groups()
        before = memory_mib(office.process)
        entered = await office.http.post(link, data={"token": token}, allow_redirects=False)
        cookie = {"Cookie": f"relevo_session={entered.cookies['relevo_session'].value}"}

        async def took_ms(path):
            began = now()
            async with office.http.get(path.format_map(refs), headers=cookie) as response:
                page = await response.text()
            assert response.status == 200, page
            return 1000 * (now() - began)

        figures = {"The first page after a start, ms": await took_ms("/review")}
        for label, path in PATHS.items():
            await took_ms(path)
            worked_s = cpu_s(office.process)
            took = median([await took_ms(path) for _ in range(TIMES)])
            worked = 1000 * (cpu_s(office.process) - worked_s) / TIMES
            figures[f"{label}, median ms (and mean ms of CPU)"] = f"{took:.0f} ({worked:.0f})"
        return figures | {"Memory added by showing them all, MiB": memory_mib(office.process) - before}
