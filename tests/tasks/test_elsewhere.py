"""A task on somebody's computer, which is a real second process."""

import pytest

from tests.environments.studio import Studio, on_the_server
from tests.standins.anthropic import calls
from tests.tasks.script import closes, hand_over, settle, standing, waits

WRITE = calls("files.write", path="report.md", text="Figures")


@pytest.fixture
async def studio(office, tmp_path):
    created = await office.do("environments.create", by=office.ben, name="studio")
    return Studio(office, tmp_path / "laptop", created["token"])


@pytest.mark.slow
async def test_it_waits_for_its_computer_by_itself_and_goes_on_there(office, studio):
    await studio.greets()
    await studio.asks("leave")
    card = await hand_over(office, waits("environment", "studio"), WRITE, closes(), environment="studio")
    assert ("Where: studio" in card.text, "nothing was moved" in office.ben.chat.shown[-1].text) == (True, True)

    await studio.connect()
    await office.model.asked(3)
    await office.quiet()
    assert ((studio.folder / "report.md").read_text(), on_the_server(office)) == ("Figures", [])
    assert await standing(office) == "done"


async def test_moving_it_is_its_members_press_and_the_call_that_was_held_up_does_not_run_here(office, studio):
    card = await hand_over(office, WRITE, waits("time", until="1d"), environment="studio")
    await office.ben.presses(card, "Move to the server")
    await settle(office)

    assert "None of its files came along" in office.model.requests[-1].last
    assert ("Where: the server" in card.text, on_the_server(office)) == (True, [])


async def test_its_agent_moves_it_only_with_a_yes(office, studio):
    move = calls("tasks.move", task="T-1", environment="server")
    await hand_over(office, move, waits("decision"), environment="studio")
    assert (await office.do("tasks.get", task="T-1"))["environment"] == "studio"

    office.model.will(WRITE, closes())
    await office.ben.presses(office.ben.chat.shown[-1], "Approve")
    await settle(office)
    assert (await standing(office), on_the_server(office)) == ("done", ["report.md"])


async def test_it_is_told_at_once_if_the_computer_that_it_chose_to_wait_for_is_revoked(office, studio):
    await hand_over(office, waits("environment", "studio", until="5d"), closes("blocked"), environment="studio")
    await office.do("environments.revoke", by=office.ben, name="studio")
    await settle(office)

    assert "or it was revoked" in office.model.requests[-1].last
    assert await standing(office) == "blocked"


async def test_held_up_it_outlives_a_deadline_that_was_extended_and_is_blocked_after_three_days(office, studio):
    await hand_over(office, WRITE, environment="studio", deadline="1h")
    await office.do("tasks.extend", task="T-1", deadline="9d")
    await office.later(7200)
    await settle(office)
    assert await standing(office) == "waiting"

    await office.later(3 * 86400)
    await settle(office)
    assert (await standing(office), len(office.model.requests)) == ("blocked", 1)


async def test_it_can_read_a_file_that_it_is_sent(office, studio):
    await hand_over(office, waits("event", person="carla"), closes(), environment="studio")
    await office.carla.sends("figures.txt", b"December revenue: 41", "text/plain", caption="T-1")
    await settle(office)

    assert ("December revenue: 41" in office.model.requests[-1].last, on_the_server(office)) == (True, [])
