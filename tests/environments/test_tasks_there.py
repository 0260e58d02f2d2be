"""A task stays in its environment, and waits for it."""

import pytest

from tests.environments.studio import on_the_server
from tests.standins.anthropic import calls, held
from tests.tasks.script import closes, hand_over, settle, standing, waits

WRITE = calls("files.write", path="report.md", text="Figures")


@pytest.mark.slow
@pytest.mark.every_storage
async def test_a_task_waits_for_its_computer_and_goes_on_when_it_returns(office, studio):
    await studio.greets()
    second = held(calls("shell.run", command="wc -c < report.md"))
    office.model.will(WRITE, second, closes())
    await office.do("tasks.create", by=office.ben, outcome="Write the report", environment="studio")
    writing = await studio.takes_a_call()
    (studio.folder / writing["order"]["path"]).write_text(writing["order"]["text"])
    await studio.reports(writing)
    await second.reached()
    await studio.asks("leave")
    second.release()
    await settle(office)

    assert await standing(office) == "waiting"
    assert any(
        "studio is offline, so this was not done, and nothing was moved" in m.text for m in office.ben.chat.shown
    )
    await office.restart()
    assert len(office.model.requests) == 2

    await studio.connect()
    await office.model.asked(3)
    await office.quiet()
    assert '"output":"7\\n"' in office.model.requests[-1].last
    assert await standing(office) == "done"
    assert on_the_server(office) == []


async def test_a_task_cannot_name_another_environment_or_read_the_servers_files(office, studio):
    await office.do("files.write", by=office.ben, path="report.md", text="Another report")
    elsewhere = calls("files.read", path="report.md", environment="server")
    attaching = calls("decisions.ask", question="Is it right?", files=["report.md"])
    await hand_over(office, elsewhere, attaching, waits("time", until="1h"), environment="studio")

    _, moved, attached = (request.last for request in office.model.requests)
    assert "moving it to server is a person's decision" in moved
    assert "This task's files are in studio" in attached


async def test_an_agent_that_a_task_asks_works_in_the_tasks_environment(office, studio):
    await office.do("agents.create", by=office.ben, name="Writer", instructions="Write.")
    asking = calls("agents.run", agent="writer", prompt="Write the report")
    await hand_over(office, asking, WRITE, waits("time", until="1h"), environment="studio")

    assert '"status":"needs_review"' in office.model.requests[2].last
    assert on_the_server(office) == []


async def test_a_task_that_waits_for_a_computer_is_told_when_it_is_revoked(office, studio):
    await hand_over(office, WRITE, closes("blocked"), environment="studio")
    await office.do("environments.revoke", by=office.ben, name="studio")
    await settle(office)

    assert "or it was revoked" in office.model.requests[-1].last
    assert await standing(office) == "blocked"
    assert on_the_server(office) == []


async def approved_while_offline(office, studio):
    await studio.greets()
    command = calls("shell.run", command="git push", network=True)
    office.model.will(command, waits("decision", until="3d"), closes())
    await office.do("tasks.create", by=office.ben, outcome="Publish it", environment="studio")
    await office.quiet()
    await office.later(60)
    card = office.ana.chat.shown[-1]
    await office.ana.presses(card, "Aprobar")
    await office.quiet()
    assert "Espera a su entorno" in card.text
    return card


async def test_what_is_approved_while_its_computer_is_offline_runs_when_it_returns(office, studio):
    card = await approved_while_offline(office, studio)
    await studio.greets()
    call = await studio.takes_a_call()
    await studio.reports(call, ended={"exit_code": 0, "output": "pushed", "stopped_by": None})
    await office.quiet()

    assert (call["order"]["command"], "se ejecutó (exit 0)" in card.text) == ("git push", True)
    assert await standing(office) == "done"


async def test_an_approval_waits_for_its_computer_no_longer_than_a_day(office, studio):
    card = await approved_while_offline(office, studio)
    await office.later(86400)
    await office.quiet()

    assert "no se hizo. El entorno studio está desconectado" in card.text
    assert "studio is offline" in office.model.requests[-1].last


@pytest.mark.slow
async def test_a_task_attaches_a_file_of_its_computer_by_fetching_it(office, studio):
    (studio.folder / "report.md").write_text("Figures")
    await studio.connect()
    await hand_over(office, calls("files.fetch", path="report.md"), closes(files=["F-1"]), environment="studio")

    assert office.model.requests[1].last == '{"id":"F-1"}'
    assert [tuple(message.file) for message in office.ben.chat.shown if message.file] == [("report.md", b"Figures")]
