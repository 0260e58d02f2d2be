"""After a restore, what was unfinished waits for an owner."""

import pytest

from bot import app
from engine.kernel import gate
from engine.kernel.refusals import Refusal
from storage.tables import Notice, Run
from tests.agents.steps import last_shown, reply_to
from tests.standins.anthropic import calls, held, says
from tests.tasks.script import closes, hand_over, standing, waits

DAY = 86400


@pytest.fixture
async def restored(office, backups):
    """The backup caught a turn, a row task and an approved call under way, and much that waited. Five days pass."""
    await hand_over(office, waits("time", until="1d"))
    await office.do(
        "jobs.create", by=office.ben, name="Tick", verb="reminders.say", args={"text": "tick"}, schedule="0 9 * * *"
    )
    await office.do("decisions.ask", question="Ship?", to="carla")
    office.question = await office.carla.next_card()
    await office.do("members.add", account="slack:U0SARA")
    await office.do("messages.post", to="slack:C0TEAM", text="For a channel that is not set up.")
    await office.do("tables.create", name="Leads", columns="Company")
    await office.do("rows.add", table="Leads")
    office.model.will(row := held(says("Scored.")))
    await office.do("rows.assign", table="Leads", rows=["L-1"], instruction="Score it.", when="now", setup=True)
    await row.reached()
    office.model.will(turn := held(says("First.")))
    await office.ben.says("remember the giraffe")
    await turn.reached()
    await office.ben.says("and the zebra")
    await office.telegram.confirmed()
    await backups.take()
    row.release()
    turn.release()
    office.model.always(
        lambda request: closes() if "board report" in request.text and "Fill in" in request.text else says("Noted.")
    )
    await office.quiet()
    office.asked = len(office.model.requests)
    return await backups.go_back(after_s=5 * DAY)


async def row_state(office):
    return (await office.do("rows.get", row="L-1"))["task"]["state"]


async def ticks(office):
    await office.quiet()
    return sum("tick" in shown.text.splitlines()[0] for shown in office.ben.chat.shown)


async def test_nothing_goes_on_expires_or_is_answered_but_chat_and_commands_work(office, restored):
    assert "3 ejecuciones y esperas sin terminar" in restored.text
    assert "ya ocurriera" in restored.text
    assert "is held" in await office.carla.presses(office.question, "Approve")
    assert "Ship?" in (await reply_to(office, office.carla, "/review")).text
    await office.do("tasks.say", by=office.ben, task="T-1", text="Hurry.")
    await office.restart()
    await office.later(30 * DAY)

    assert await ticks(office) == 0
    assert len(office.model.requests) == office.asked
    assert (await office.do("decisions.get", decision="D-1"))["state"] == "open"
    assert (await reply_to(office, office.ben, "are you there?")).text == "Noted."
    await office.do("members.set_role", member="ben", role="admin")
    assert "Only an owner" in (await reply_to(office, office.ben, "/held resume")).text


@pytest.mark.every_storage
async def test_resuming_lets_it_all_go_on_and_gives_time_to_answer(office, restored):
    await office.ana.presses(restored, "Reanudar")

    assert await ticks(office) == 1
    assert (await standing(office), await row_state(office)) == ("done", "completed")
    assert (restored.text, restored.buttons) == ("No hay nada retenido.", [])
    assert [notice.state for notice in await office.rows(Notice, address="slack:C0TEAM")] == ["waiting"]
    assert "may have been answered already" in office.question.text
    await office.carla.presses(office.question, "Approve")
    assert (await office.do("decisions.get", decision="D-1"))["choice"] == "approve"
    await reply_to(office, office.ben, "which animals?")
    assert all(animal in office.model.requests[-1].text for animal in ("giraffe", "zebra"))
    with pytest.raises(Refusal, match="Nothing from that restore"):
        await office.do("held.drop")


async def test_a_resumed_decision_still_expires(office, restored):
    await office.do("held.resume")
    await office.later(5 * DAY)
    await office.quiet()

    assert office.question.text.startswith("Expired")


@pytest.mark.every_storage
async def test_dropping_ends_it_all_and_leaves_nothing_wedged(office, restored):
    await office.ana.presses(restored, "Descartar")

    assert await ticks(office) == 0
    assert len(office.model.requests) == office.asked
    assert (await standing(office), await row_state(office)) == ("cancelled", "cancelled")
    assert (await office.do("decisions.get", decision="D-1"))["state"] == "withdrawn"
    assert await office.rows(Notice, address="slack:C0TEAM") == []
    assert not any(run.held_as for run in await office.rows(Run))

    await office.later(DAY)
    assert await ticks(office) == 1
    await office.do("tasks.reopen", task="T-1")
    await office.quiet()
    await office.do("rows.assign", table="Leads", rows=["L-1"], instruction="Again.", when="now")
    await reply_to(office, office.ben, "which animals?")
    assert (await standing(office), await row_state(office)) == ("done", "completed")
    assert len(await office.rows(Run, key="tidying", state="pending")) == 1


async def test_a_backup_of_a_held_service_is_still_held_and_can_be_resumed(office, backups, restored):
    await backups.take()
    again = await backups.go_back()
    assert "ya no queda nada" in (
        await office.ana.presses(restored, "Descartar") or (await last_shown(office, office.ana.chat)).text
    )
    await office.ana.presses(again, "Reanudar")

    assert await ticks(office) == 1
    assert await row_state(office) == "completed"


@pytest.mark.parametrize("choice", ["resume", "drop"])
@pytest.mark.parametrize("begun", [False, True])
async def test_an_approved_call_that_was_unfinished_goes_to_a_person_and_is_not_repeated(
    office, backups, choice, begun
):
    office.model.will(calls("http.request", method="POST", url=f"{office.venue.url}/pay"))
    office.model.always(lambda request: says("Noted."))
    await office.ben.says("pay the venue")
    card = await office.ben.next_card()
    await office.quiet()
    paying = office.venue.hold()
    if begun:
        await office.ben.presses(card, "Approve")
        await paying.reached()
        await backups.take()
    else:
        await office.stop()
        async with app.opened(office.settings) as kernel:
            await gate.call(kernel, app.operator, "decisions.answer", {"decision": "D-1", "choice": "approve"})
        await backups.take()
        await office.start()
        await paying.reached()
    paying.release()
    await office.quiet()

    assert "1 acción irreversible aprobada" in (await backups.go_back()).text
    await office.do(f"held.{choice}")
    await office.quiet()

    assert len(office.venue.posts) == 1
    assert [shown.buttons for shown in office.ben.chat.shown if shown.buttons] == [["It happened", "It did not"]]
    assert "Result: unknown" in card.text


async def test_what_was_said_on_slack_since_the_backup_is_not_taken_for_missed(closed_office, backups):
    office = closed_office
    await office.add_slack()
    await office.start()
    office.model.always(lambda request: says("Noted."))
    await office.introduce(office.ana)
    await backups.take()
    await office.sara.says("order the chairs")
    await office.quiet()

    await backups.go_back(after_s=60)
    await office.sara.says("and a table")
    await office.quiet()

    assert [request.text.count("order the chairs") for request in office.model.requests] == [1, 0]
