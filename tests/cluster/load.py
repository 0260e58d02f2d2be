"""A team at work on real processes: chat, decisions, row tasks and jobs, in waves that are checked afterwards."""

import asyncio
import re
from collections import Counter
from contextlib import asynccontextmanager
from itertools import count, groupby

from bot import app
from engine.kernel import outbox
from engine.kernel.runs import State
from storage.tables import Audit, Notice, Run
from tests.office import Office, eventually
from tests.standins.anthropic import calls, says
from tests.standins.server import until

PEOPLE, NOTES, ROWS, ROWS_AT_ONCE = 4, 5, 12, 4
THINKING_S, NOTE_EVERY_S, VENUE_S, TICK_S = 0.4, 0.5, 1.5, 3
PATIENCE_S = 60


def texts(person):
    return [message.text for message in person.chat.shown]


def once_each(items):
    """Delivery is at least once, so a fault may show a message twice in a row."""
    return [item for item, _ in groupby(items)]


class Load:
    def __init__(self, office):
        self.office, self._serial = office, count(1)
        self.talkers = [office.telegram.person(4000 + n, f"Talker{n}", "en") for n in range(PEOPLE)]
        self.buyers = [office.telegram.person(5000 + n, f"Buyer{n}", "en") for n in range(PEOPLE)]
        self.notes = {person.id: [] for person in self.talkers}
        self.orders, self.rows, self.reminders = [], [], []
        office.env["RELEVO_MEMBERS"] += "".join(f",{person.account}" for person in self.talkers + self.buyers)
        office.env |= {"RELEVO_MIN_INTERVAL_S": "1", "RELEVO_DAILY_BUDGET_USD": "100000"}
        office.model.always(self._answer)

    @asynccontextmanager
    async def prepared(self):
        """Once the service is up. It is given work as a command gives it: straight in the database."""
        office = self.office
        async with app.opened(office.settings) as office.kernel:
            await self.do("tables.create", name="Leads", columns="Name, Score:number")
            await self.do("tables.enable_tasks", table="Leads", max_concurrent=ROWS_AT_ONCE)
            await self.do("agents.attach_database", agent="relevo", table="Leads", access="write")
            await self._job("Tick", f"every {TICK_S} seconds", by=office.carla)
            yield self

    def do(self, verb, /, by=None, **args):
        return Office.do(self.office, verb, by=by or self.office.ana, **args)

    def read(self, function):
        kernel = self.office.kernel
        return kernel.insist(lambda: kernel.read(function))

    @asynccontextmanager
    async def wave(self):
        """The block runs while every kind of work is under way, and the wave is then waited out."""
        venue, number = self.office.venue, next(self._serial)
        rows = [(await self.do("rows.add", table="Leads", values={"Name": "Lead"}))["id"] for _ in range(ROWS)]
        self.rows += rows
        self.reminders.append(f"Reminder {number}")
        await self._job(self.reminders[-1], "in 5 seconds", by=self.office.ben)
        posts = len(venue.posts)
        async with asyncio.TaskGroup() as team:
            for buyer in self.buyers:
                team.create_task(self._buy(buyer))
            await self.do("rows.assign", table="Leads", rows=rows, instruction="Score it.", when="now")
            for talker in self.talkers:
                team.create_task(self._talk(talker))
            await until(lambda: len(venue.posts) > posts, PATIENCE_S, "an order to be placed")
            yield
        await until(lambda: self.reminders[-1] in texts(self.office.ben), PATIENCE_S, "the reminder")
        await eventually(lambda: self.read(_is_done), "the wave to end", PATIENCE_S)

    async def check(self):
        """Nothing was lost, repeated or out of order. Returns how many actions were left with an unknown result."""
        runs, audit, failed = await self.read(
            lambda tx: (tx.find_all(Run), tx.find_all(Audit), tx.find_all(Notice, state=outbox.State.FAILED))
        )
        done = Counter((record.verb, str(record.args)) for record in audit if record.verb in ("me.set", "rows.update"))
        doubted = {run.input["args"]["url"].rpartition("/")[2] for run in runs if run.in_doubt}
        posts = Counter(post.path[1:] for post in self.office.venue.posts)
        ticks = Counter((run.lane, run.input["scheduled_for"]) for run in runs if run.kind == "job")
        spoilt = [run for run in runs if run.state in (State.FAILED, State.TIMEOUT) and not run.in_doubt]

        assert (spoilt, failed) == ([], [])
        assert set(done.values()) == {1}, "A finished step was repeated."
        assert sum(verb == "rows.update" for verb, _ in done) == len(self.rows)
        assert set(posts.values()) == {1}, "An irreversible action was repeated."
        assert set(posts) | doubted == set(self.orders)
        assert once_each(text for text in texts(self.office.ben) if text in self.reminders) == self.reminders
        assert set(ticks.values()) == {1}, "A job fired twice for one time."
        for talker in self.talkers:
            answers = once_each(text for text in texts(talker) if text.startswith("Noted"))
            assert re.findall(r"\d+", " ".join(answers)) == self.notes[talker.id]
        _check_lanes(runs)
        return len(doubted)

    async def _job(self, name, schedule, by):
        action = {"verb": "messages.post", "args": {"to": "me", "text": name}, "notify": "never"}
        await self.do("jobs.create", by=by, name=name, schedule=schedule, **action)

    async def _talk(self, person):
        """They do not wait for one answer to write again."""
        for _ in range(NOTES):
            self.notes[person.id].append(note := str(next(self._serial)))
            await person.says(f"note {note}")
            await asyncio.sleep(NOTE_EVERY_S)
        await until(lambda: any(text.endswith(f" {note}.") for text in texts(person)[-5:]), PATIENCE_S, f"note {note}")
        await person.says("/new")

    async def _buy(self, person):
        async def slowly(visit):
            await asyncio.sleep(VENUE_S)
            return {"ok": True}

        self.orders.append(order := str(next(self._serial)))
        self.office.venue.page(f"/{order}", slowly)
        await person.says(f"order {order}")
        while (message := await person.next_message(PATIENCE_S)).text != f"Settled {order}.":
            if "Approve" in message.buttons:
                await person.presses(message, "Approve", wait=False)
        await person.says("/new")

    async def _answer(self, request):
        if row := re.match(r'<row id="(L-\d+)"', request.text):
            await asyncio.sleep(2 * THINKING_S)
            return says("Scored.") if request.results else calls("rows.update", row=row[1], values={"Score": 7})
        await asyncio.sleep(THINKING_S)
        if orders := re.findall(r"order (\d+)", request.text):
            if "answered D-" in request.last:
                return says(f"Settled {orders[-1]}.")
            url = f"{self.office.venue.url}/{orders[-1]}"
            return says("Asked.") if request.results else calls("http.request", method="POST", url=url)
        messages = request.body["messages"]
        answered = max((n for n, message in enumerate(messages) if "Noted " in str(message)), default=-1)
        notes = " ".join(re.findall(r"note (\d+)", str(messages[answered + 1 :])))
        return says(f"Noted {notes}.") if request.results else calls("me.set", name=f"Talker {notes}")


def _is_done(tx):
    at_work = any(tx.find(Run, state=state) for state in (State.QUEUED, State.RUNNING))
    return not at_work and not outbox.addresses_waiting(tx)


def _check_lanes(runs):
    started = sorted((run for run in runs if run.lane and run.started_at and run.ended_at), key=lambda run: run.id)
    for lane in {run.lane for run in started}:
        mates = [run for run in started if run.lane == lane]
        assert [run.started_at for run in mates] == sorted(run.started_at for run in mates), f"Order in {lane}"
        for number, run in enumerate(mates):
            assert sum(earlier.ended_at > run.started_at for earlier in mates[:number]) < run.lane_limit, lane
