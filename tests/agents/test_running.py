"""agents.run: the real loop, for a program, a command or another agent."""

import asyncio

import orjson
import pytest

from engine.kernel.refusals import Refusal
from storage.tables import Run
from tests.agents.steps import agent_calls, api_for, last_shown, reply_to, system_of
from tests.office import eventually
from tests.standins.anthropic import calls, held, says


@pytest.fixture
async def api(office):
    await office.do("agents.create", name="Sales", instructions="Sell.")
    return await api_for(office, office.ben)


def spoken(record):
    return [(said["role"], said["text"]) for said in record["messages"] if said["role"] in ("user", "assistant")]


@pytest.mark.every_storage
async def test_a_conversation_is_run_continued_and_read_back(office, api):
    await office.restart(RELEVO_PUBLIC_URL="https://relevo.example")
    office.model.will(calls("files.list"), says("90 euros."), says("180."))

    _, first = await api("agents.run", agent="sales", prompt="One pallet?")
    _, second = await api("agents.run", agent="sales", prompt="And two?", conversation=first["conversation"])
    _, record = await api("agents.get_run", run=first["id"])

    assert (first["status"], first["answer"]) == ("completed", "90 euros.")
    assert first["url"] == f"https://relevo.example/runs/{first['id']}"
    assert (second["answer"], second["conversation"]) == ("180.", first["conversation"])
    assert "One pallet?" in office.model.requests[-1].text
    assert spoken(record) == [
        ("user", "One pallet?"),
        ("assistant", "90 euros."),
        ("user", "And two?"),
        ("assistant", "180."),
    ]
    assert "files.list" in record["messages"][1]["text"]
    assert office.ben.chat.shown == []


async def test_after_two_minutes_it_returns_running_and_the_run_goes_on(office, api):
    office.model.will(slow := held(says("At last.")))
    asking = asyncio.create_task(api("agents.run", agent="sales", prompt="Think hard."))
    await slow.reached()

    await office.later(121)
    _, waited = await asking
    assert (waited["status"], waited["answer"], waited["url"]) == ("running", None, None)

    slow.release()
    await office.quiet()
    _, record = await api("agents.get_run", conversation=waited["conversation"])
    assert (record["status"], record["answer"]) == ("completed", "At last.")


async def test_prompts_in_one_conversation_take_turns_and_outlast_a_restart(office, api):
    office.model.will(slow := held(says("Lost.")), says("One."), says("Two."), says("Three."))
    _, first = await api("agents.run", agent="sales", prompt="1", wait_s=0)
    for prompt in "23":
        await api("agents.run", agent="sales", prompt=prompt, conversation=first["conversation"], wait_s=0)
    await slow.reached()
    assert len(office.model.requests) == 1

    await office.restart()
    await office.quiet()

    _, record = await api("agents.get_run", run=first["id"])
    assert [text for _, text in spoken(record)] == ["1", "One.", "2", "Two.", "3", "Three."]


async def test_a_conversation_is_open_only_to_its_requester_and_only_where_it_was_had(office, api):
    office.model.will(says("Between us."))
    _, run = await api("agents.run", agent="sales", prompt="A private matter.")
    same = {"agent": "sales", "prompt": "What was said?", "conversation": run["conversation"]}

    for other in (office.carla, office.ana):
        theirs = await api_for(office, other)
        assert (await theirs("agents.get_run", run=run["id"]))[0] == 404
        assert (await theirs("agents.run", **same))[0] == 404
    assert "no conversation" in await agent_calls(office, office.ben, "agents.run", in_=office.group, **same)
    assert (await api("agents.run", **same | {"agent": "relevo"}))[0] == 409


async def test_a_chats_conversation_cannot_be_entered(office, api):
    office.model.will(says("Hi."))
    await reply_to(office, office.ben, "hello")

    assert (await api("agents.run", agent="relevo", prompt="Me again.", conversation="C-1"))[0] == 404


async def test_a_spent_budget_is_a_402_and_leaves_nothing_to_run_later(office, api):
    await office.do("agents.edit", agent="sales", budget_usd=0)

    status, body = await api("agents.run", agent="sales", prompt="Anything.")

    assert (status, body["error"]["code"]) == (402, "budget_spent")
    await office.later(86400)
    await office.quiet()
    assert office.model.requests == []


async def test_with_no_model_it_says_how_to_add_one(office, api):
    await office.restart(ANTHROPIC_API_KEY=None, ANTHROPIC_BASE_URL=None)

    status, body = await api("agents.run", agent="sales", prompt="Anything.")

    assert status == 503
    assert "relevo setup" in body["error"]["message"]


async def test_an_irreversible_call_waits_for_its_person_and_the_conversation_then_goes_on(office, api):
    office.model.will(calls("http.request", method="POST", url=office.venue.url), says("Asked."), says("Booked."))
    _, run = await api("agents.run", agent="sales", prompt="Book it.")
    assert (run["answer"], run["decisions"], office.venue.posts) == ("Asked.", ["D-1"], [])

    await office.ben.presses(await office.ben.next_card(), "Approve")
    await office.quiet()

    _, record = await api("agents.get_run", conversation=run["conversation"])
    assert (record["answer"], record["decisions"], len(office.venue.posts)) == ("Booked.", [], 1)


async def test_an_agent_that_runs_another_pays_for_it_and_the_chat_sees_one_answer(office, api):
    office.model.will(calls("agents.run", agent="sales", prompt="Price?"), says("90."), says("Sales says 90."))

    await reply_to(office, office.ben, "ask sales")

    (turn,), (asked,) = await office.rows(Run, kind="turn"), await office.rows(Run, kind="agent")
    assert (asked.parent_id, asked.depth, asked.requester_id) == (turn.id, 1, turn.requester_id)
    assert 0 < asked.cost < turn.cost
    assert [message.text for message in office.ben.chat.shown] == ["Sales says 90."]


async def test_an_agent_hears_of_a_run_that_it_stopped_waiting_for_which_still_spends_its_limit(office, api):
    slow = held(calls("files.list"))

    def answer(request):
        if "Sell." in system_of(request):
            return says("A lot.", output_tokens=10**6, stop="pause_turn") if request.results else slow
        return says("It ran out." if "has ended" in request.last else "I'll tell you.")

    office.model.will(calls("agents.run", agent="sales", prompt="Price?", wait_s=0))
    office.model.always(answer)
    await office.ben.says("ask sales")
    assert (await office.ben.next_message()).text == "I'll tell you."
    slow.release()

    assert (await last_shown(office, office.ben.chat)).text == "It ran out."
    assert "reached its limit" in office.model.requests[-1].last
    assert (await office.rows(Run, kind="turn"))[0].cost > 2_000_000


async def test_agents_that_run_each_other_are_stopped(office):
    again = calls("agents.run", agent="relevo", prompt="Again.")
    office.model.always(lambda request: says("Enough.") if request.results else again)

    await office.do("agents.run", agent="relevo", prompt="Go.")

    assert len(await office.rows(Run, kind="agent")) == 11
    assert any("This chain of work was stopped" in request.last for request in office.model.requests)


async def test_stopping_a_turn_stops_the_agent_that_it_asked(office, api):
    office.model.will(calls("agents.run", agent="sales", prompt="Price?"), slow := held(says("90.")))
    await office.ben.says("ask sales")
    await slow.reached()

    await reply_to(office, office.ben, "/stop")

    assert [run.state for run in await office.rows(Run, kind="agent")] == ["cancelled"]


async def test_a_member_asks_an_agent_from_chat_and_a_late_answer_still_arrives(office, api):
    office.model.will(says("**90** euros."), slow := held(says("180 euros.")))
    assert "90 euros." in (await reply_to(office, office.ben, "/agent ask sales One pallet?")).text

    await office.ben.says("/agent ask sales conversation=C-1 And two?")
    await slow.reached()
    await office.later(121)
    assert "not finished yet" in (await office.ben.next_message()).text
    slow.release()

    assert "180 euros." in (await office.ben.next_message()).text


async def test_a_url_is_free_to_read_if_a_person_gave_it_and_not_if_an_agent_did(office, api):
    page, read = f"{office.venue.url}/page", calls("http.request", url=f"{office.venue.url}/page")
    office.model.will(calls("agents.run", agent="sales", prompt=page), read, says("Asked."), says("Asked."))
    await reply_to(office, office.ben, "go")
    assert office.venue.requests == []

    office.model.will(read, says("Read."))
    await api("agents.run", agent="sales", prompt=page)
    assert len(office.venue.requests) == 1


async def test_a_reviewer_runs_no_agent(office, api):
    await office.do("members.set_role", member="carla", role="reviewer")

    with pytest.raises(Refusal, match=r"agent\.run"):
        await office.do("agents.run", by=office.carla, agent="sales", prompt="Hi")


@pytest.mark.slow
async def test_the_command_line_runs_an_agent_with_or_without_the_service(closed_office):
    async def run(**args):
        given = orjson.dumps({"agent": "relevo", "prompt": "Hi", **args}).decode()
        return orjson.loads((await office.shell("do", "agents.run", given))[1])

    office = closed_office
    office.model.will(says("Alone."), slow := held(says("Served.")))
    assert (await run())["answer"] == "Alone."

    await office.start()
    left = await run(wait_s=0)
    await slow.reached()
    slow.release()

    async def answered():
        return (await office.do("agents.get_run", run=left["id"]))["answer"]

    assert await eventually(answered, "the service to finish it", seconds=30) == "Served."
