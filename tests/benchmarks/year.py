"""Every verb, and every command that only reads, with a day's records and with a year's."""

import tempfile
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from statistics import median

import structlog
from sqlalchemy import Integer, func, insert, null, select, update
from sqlmodel import SQLModel

from conversations.features import Repertoire
from engine.agents import budget
from engine.kernel.phrases import Locale
from engine.kernel.refusals import Refusal
from engine.kernel.verbs import Effect, Via
from storage.tables import Spend
from tests.benchmarks.rig import median_reply_ms, now
from tests.mcp.test_serving import assistant
from tests.office import Office
from tests.promises import ways
from tests.promises.furniture import furnish
from tests.promises.stakes import plausible
from tests.standins.anthropic import calls, says

DOUBLINGS = 12
HISTORY = ("run", "step", "spend", "audit", "decision", "addressee", "notice", "job", "job_run", "task")
SHIFTED = {"id", "run_id", "parent_id", "root_id", "decision_id", "job_id", "conversation_id"}


async def a_day(office):
    """Ana and Ben each talk, decide, set a reminder and hand over a task."""
    for person, approve in ((office.ana, "Aprobar"), (office.ben, "Approve")):
        office.model.will(calls("http.request", method="POST", url=office.venue.url), says("Asked."))
        await person.says("Book the room")
        while approve not in (card := await person.next_card()).buttons:
            pass
        await person.presses(card, approve)
        await office.quiet()
        for text in ("Hello", "Thanks", "And then?", "/remind in 2 minutes stretch", "/job", "/usage"):
            await person.says(text)
            await office.quiet()
        await office.do("tasks.create", by=person, outcome="Chase the order")
        await office.quiet()
    await office.later(180)
    await office.quiet()


def double(tx):
    """Copy all that is over and done with, under new ids."""
    tables = {name: SQLModel.metadata.tables[name] for name in HISTORY}
    run, decision, job = (tables[name].c for name in ("run", "decision", "job"))
    shift = max(tx.execute(select(func.max(t.c.id))).scalar() or 0 for t in tables.values() if "id" in t.c)
    over = {
        "run": run.state.in_(["completed", "cancelled", "failed"]),
        "decision": decision.settled_at.is_not(None),
        "job": job.runs_started > 0,
        "task": tables["task"].c.closed_at.is_not(None),
    }
    for name, table in tables.items():
        links = [("run_id", "run"), ("decision_id", "decision"), ("job_id", "job")]
        where = [over[name]] if name in over else []
        where += [table.c[c].in_(select(tables[t].c.id).where(over[t])) for c, t in links if c in table.c and not where]
        values = [
            column + shift if column.name in SHIFTED and isinstance(column.type, Integer) else column
            for column in table.c
        ]
        values = [null() if value is run.key else value for value in values]
        tx.execute(insert(table).from_select(list(table.c), select(*values).where(*where)))
    return {name: tx.execute(select(func.count()).select_from(table)).scalar() for name, table in tables.items()}


def spread_over_the_year(tx):
    for ago in range(365):
        day = str(date.fromisoformat(budget.today(tx)) - timedelta(days=ago))
        tx.execute(update(Spend).where(Spend.id % 365 == ago).values(day=day))


async def median_ms(call, times=15):
    taken = []
    for _ in range(times):
        began = now()
        await call()
        taken.append(1000 * (now() - began))
    return median(taken)


async def by_each_way_ms(office):
    """The list of tasks. The command line is a new process each time."""
    key, cookies = (
        (await office.do("keys.create", by=office.ana, name="bench"))["key"],
        await ways.signed_in(office, office.ana),
    )

    async def fetch(method, path, **options):
        async with office.http.request(method, path, raise_for_status=True, **options) as response:
            await response.read()

    async def shell():
        assert (await office.shell("do", "tasks.list"))[0] == 0

    async with assistant(office, key=key) as guest:
        return {
            "chat": await median_reply_ms(office.ana, "/task", 15),
            "the API": await median_ms(lambda: fetch("POST", "/v1/verbs/tasks.list", headers={"X-API-Key": key})),
            "MCP": await median_ms(lambda: guest.do("tasks.list")),
            "a page": await median_ms(lambda: fetch("GET", "/tasks", cookies=cookies)),
            "the command line": await median_ms(shell, 5),
        }


async def times_ms(office):
    """What a verb writes is undone, and an outside action is timed up to where it would begin."""
    catalog, times = office.kernel.catalog, {}
    for verb in (verb for verb in catalog.verbs.values() if Via.CLI in verb.callers):
        call = partial(ways.submitted, office, office.ana, Via.CLI, verb.name, plausible(office, verb))
        if not isinstance(await call(), Refusal):
            times[verb.name] = await median_ms(call, 5)
    for command in office.kernel.part(Repertoire).commands.all:
        verb, line = catalog.verbs[command.verb], "/" + Locale("en").say(command.name)
        if verb.effect == Effect.READ and not plausible(office, verb):
            for person in (office.ana, office.ben):
                times[line] = max(times.get(line, 0), await median_reply_ms(person, line, 5))
    return times


async def measure():
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    with tempfile.TemporaryDirectory(prefix="relevo-bench-") as folder:
        async with Office(Path(folder) / "home") as office:
            await a_day(await furnish(office))
            day, ways_by_day = await times_ms(office), await by_each_way_ms(office)
            for _ in range(DOUBLINGS):
                counts = await office.kernel.write(double)
            await office.kernel.write(spread_over_the_year)
            await office.later(7200)  # So that it is history, and not the last hour's work.
            await office.quiet()
            year, ways_by_year = await times_ms(office), await by_each_way_ms(office)
            whole_year = await median_ms(lambda: office.do("usage.get", days=365), 5)
    slowest = sorted(year, key=year.get, reverse=True)[:12]
    return {
        "A year is": ", ".join(f"{count:,} {name}" for name, count in counts.items()),
        "Verbs and commands timed": len(year),
        "The median one, a day → a year, ms": f"{median(day.values()):.1f} → {median(year.values()):.1f}",
        **{f"`{name}`, ms": f"{day[name]:.1f} → {year[name]:.1f}" for name in slowest},
        "`usage.get` for all 365 days, ms": whole_year,
        **{f"Tasks, by {way}, ms": f"{ways_by_day[way]:.1f} → {ms:.1f}" for way, ms in ways_by_year.items()},
    }
