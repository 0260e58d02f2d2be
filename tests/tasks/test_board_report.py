"""The whole story, with the service stopped or killed between its steps."""

import pytest

from tests.mail_servers import Smtp
from tests.standins.anthropic import calls, together
from tests.standins.server import until
from tests.tasks.script import closes, settle, waits

WORDS = {
    "ana": ("/tarea Prepara el informe", "Bloqueado: Sections 4", "Aprobar", "Hecha · T-1", "Supuestos", "se ejecutó"),
    "ben": ("/task Prepare the report", "Blocked: Sections 4", "Approve", "Done · T-1", "Assumed", "carried out"),
}

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", WORDS)
async def test_a_board_report_waits_for_its_figures_asks_before_sending_and_sends_once_through_kills(real_office, name):
    await the_story(real_office, name, real_office.crash, limit="1s")


async def test_the_same_through_restarts_that_last_hours(closed_office):
    async def restart():
        await closed_office.quiet()
        await closed_office.stop()
        closed_office.clock.advance(3 * 3600)
        await closed_office.start()

    await the_story(closed_office, "ana", restart, limit="2h")


async def the_story(office, name, interrupt, limit):
    person, smtp = getattr(office, name), await office.add(Smtp())
    command, blocked, approve, done, assumed, carried_out = WORDS[name]

    async def sees(text):
        return await until(lambda: next((m for m in person.chat.shown if text in m.text), None), 30, repr(text))

    async def crash():
        """Once what they have seen is on record, since a kill in between would have it posted twice."""
        answers = sum(person.account in message.text for message in person.chat.shown)
        await person.says("/me")
        await until(lambda: sum(person.account in message.text for message in person.chat.shown) > answers)
        await interrupt()

    await office.start(**smtp.env)
    await office.carla.says("/me")
    office.model.will(
        calls("files.write", path="report.md", text="Revenue: ?"),
        waits("event", person=office.carla.account, until=limit, fallback="ask", if_late="Send it with November's."),
    )
    await person.says(command)
    card = await sees("T-1")
    if office.kernel:
        await settle(office)
        assert "month-end figures" in card.text
    else:  # A real process keeps real time, so the limit may have passed. A kill before that would lose a reply.
        await until(lambda: "month-end figures" in card.text or any(blocked in m.text for m in person.chat.shown))
    await crash()

    late = await sees(blocked)
    assert "Send it with November's." in late.text
    await crash()

    mail = {"to": "board@example.com", "subject": "Board report", "body": "Attached.", "files": ["report.md"]}
    office.model.will(
        calls("files.read", path="inbox/figures.txt"),
        together(calls("files.write", path="report.md", text="Revenue: 41"), calls("mail.send", **mail)),
        waits("decision", "approval to send it"),
    )
    await office.carla.sends("figures.txt", b"December revenue: 41", "text/plain", caption="T-1 here they are")
    approval = await sees("board@example.com")
    await card.shows("approval to send it")
    assert "December revenue: 41" in office.model.requests[3].last
    assert (late.buttons, smtp.received) == ([], [])
    await crash()

    office.model.will(
        closes(facts=["Revenue was 41 (figures.txt, from Carla)"], assumptions=["Costs are flat"], files=["report.md"])
    )
    for _ in range(2):
        await person.presses(approval, approve)
    note = await sees(assumed)
    await crash()

    await card.shows(done)
    assert len(smtp.received) == 1
    assert all(text in note.text for text in (done, "figures.txt, from Carla", "Costs are flat", f": {carried_out}"))
    assert [tuple(message.file) for message in person.chat.shown if message.file][-1] == ("report.md", b"Revenue: 41")
    assert len(office.model.requests) == 6
