"""What has been kept long enough goes, and nothing that is in use."""

import pytest
from sqlalchemy import func, select

from engine.kernel.refusals import Refusal
from storage.schema import metadata
from storage.tables import Action, Conversation, Copy, Decision, Notice, Receipt, Run, Step, StoredFile
from tests.agents.steps import agent_calls, reply_to
from tests.samples import making
from tests.samples.using import use_everything
from tests.standins.anthropic import fails, says

DAY = 86400
pytestmark = pytest.mark.every_storage


async def tidy(office, days):
    """The first pass runs beside everything else that came due, so a second follows."""
    for seconds in (days * DAY, DAY):
        await office.later(seconds)
        await office.quiet()
    assert (await office.rows(Run, kind="pruning"))[-1].state == "completed"


def counts(tx):
    return {t.name: tx.execute(select(func.count()).select_from(t)).scalar() for t in metadata().sorted_tables}


@pytest.mark.slow
async def test_long_after_the_old_is_gone_and_every_features_things_still_work(closed_office):
    office = closed_office
    kept = await making.fill(office)
    card = next(shown for shown in office.ben.chat.shown if "Sign it?" in shown.text)
    await tidy(office, 1)
    before = await office.kernel.read(counts)
    await tidy(office, 300)
    after = await office.kernel.read(counts)

    assert [after[name] for name in ("receipt", "replay", "entry_code", "alert", "proposal")] == [0] * 5
    assert (after["task"], after["job"]) == (before["task"] - 1, before["job"] - 1)
    assert {"run", "step", "decision", "conversation", "posted_copy"} <= {n for n in after if after[n] < before[n]}
    assert after["audit"] >= before["audit"]
    assert not any("This one is closed" in str(step.content) for step in await office.rows(Step))
    assert [copy for copy in await office.rows(Copy) if copy.subject.startswith(("alert", "proposal", "task:2"))] == []
    assert await office.rows(StoredFile, name="7.txt") == []  # A task takes attachments from the mailbox itself.
    await use_everything(office, kept)
    assert "Ben chose" in card.text

    for run in await office.rows(Run):
        await office.do("runs.get", run=f"R-{run.id}")
    for decision in await office.rows(Decision):
        assert f"D-{decision.id}" in (await reply_to(office, office.ana, f"/revisar D-{decision.id}")).text
    for shown in [shown for shown in office.ana.chat.shown if shown.buttons][:8]:
        if shown.buttons:
            await office.ana.presses(shown, shown.buttons[0])  # A crash would fail the test.
    await office.quiet()


async def test_each_thing_is_kept_for_its_own_time(office):
    office.model.always(lambda request: says("Noted."))
    await office.do("reminders.create", by=office.ben, text="stretch", when="in 1 minute")
    await office.do("decisions.ask", question="Ship?", to="ben", deadline="1h")
    await office.carla.blocks_bot()
    await office.do("messages.post", to=office.carla.account, text="Lost.")
    await tidy(office, 1)

    async def left():
        failed, timers = await office.rows(Notice, state="failed"), await office.rows(Run, kind="job_timer")
        things = {"timer": timers, "failed": failed, "job run": await office.rows(Run, kind="job")}
        things |= {model.__name__: await office.rows(model) for model in (Receipt, Decision, Action)}
        return {name for name, rows in things.items() if rows}

    await reply_to(office, office.ben, "hello")
    assert await left() == {"timer", "Receipt", "failed", "job run", "Decision", "Action"}
    await tidy(office, 8)
    assert await left() == {"Receipt", "failed", "job run", "Decision", "Action"}
    await tidy(office, 30)
    assert await left() == {"job run", "Decision", "Action"}
    await tidy(office, 60)
    assert await left() == {"Action"}
    await tidy(office, 310)
    assert await left() == set()


async def test_an_open_conversation_loses_only_what_was_summarised(office):
    office.model.will(says("One."), says("Two.", input_tokens=900_000))
    office.model.always(lambda request: says("Noted."))
    await office.ben.sends("old.txt", b"x" * 3_000_000, "text/plain", caption="the aardvark")
    await office.quiet()
    for text in ("the badger", "the camel", "the dingo"):
        await reply_to(office, office.ben, text)
    (conversation,) = await office.rows(Conversation, open_at=office.ben.account)
    assert conversation.segment == 1
    await tidy(office, 100)

    assert not any("aardvark" in str(step.content) for step in await office.rows(Step))
    await reply_to(office, office.ben, "and?")
    assert all(animal in office.model.requests[-1].text for animal in ("camel", "dingo"))


async def test_a_call_in_doubt_stays_refused_until_someone_answers_and_then_goes_with_its_files(office):
    payment = {"method": "POST", "url": f"{office.venue.url}/pay", "body": "x" * 5000}
    office.model.always(lambda request: says("Noted."))
    await agent_calls(office, office.ben, "http.request", **payment)
    paying = office.venue.hold()
    await office.do("decisions.answer", decision="D-1", choice="approve")
    await paying.reached()
    await office.do("runs.cancel", run=f"R-{(await office.rows(Run, kind='verb'))[0].id}")
    paying.release()
    await reply_to(office, office.ben, "/new")
    await tidy(office, 5)
    await tidy(office, 200)

    with pytest.raises(Refusal, match="/review D-2"):
        await office.do("http.request", **payment)
    await office.ben.presses(await reply_to(office, office.ben, "/review D-2"), "Ask again")
    await office.quiet()
    await office.ben.presses(office.ben.chat.shown[-1], "It happened")
    await tidy(office, 100)
    assert [await office.rows(model) for model in (Decision, StoredFile, Step)] == [[], [], []]


async def test_a_message_that_is_still_unsent_keeps_its_decision(office):
    await office.do("members.add", account="slack:U0SARA")
    await office.do("decisions.ask", question="Ship?", to="slack:C0TEAM", deadline="1h")
    await tidy(office, 1)
    await tidy(office, 200)
    await office.stop()
    await office.add_slack()
    await office.start()
    await office.quiet()

    assert "Ship?" in office.channel.shown[0].text


async def test_a_retry_keeps_the_run_that_it_retries(office):
    office.model.always(lambda request: fails(400, "invalid_request_error", "No."))
    await office.do("tables.create", name="Leads", columns="Company")
    await office.do("rows.add", table="Leads")
    await office.do("rows.assign", table="Leads", rows=["L-1"], instruction="Score it.", when="now", setup=True)
    await office.quiet()
    await office.do("rows.retry", rows=["L-1"])
    await office.quiet()
    await tidy(office, 200)
    assert len(await office.rows(Run, kind="row_task")) == 2

    office.model.always(lambda request: says("Scored."))
    await office.do("rows.retry", rows=["L-1"])
    await office.quiet()
    await office.do("rows.assign", table="Leads", rows=["L-1"], instruction="Again.", when="2030-01-01T09:00")
    await tidy(office, 100)
    await tidy(office, 1)
    assert [run.state for run in await office.rows(Run, kind="row_task")] == ["pending"]
