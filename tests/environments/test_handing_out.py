"""Each call reaches a computer at most once, and whoever asked is told no more than is known."""

import asyncio

import pytest

from bot import app
from engine.kernel import gate, members
from engine.kernel.refusals import Code
from engine.kernel.verbs import Caller, Via
from engine.tools.environments import relay, wire
from storage.tables.environments import Environment, EnvironmentCall
from tests.office import eventually

pytestmark = pytest.mark.every_storage


@pytest.fixture
async def studio(studio):
    await studio.greets()
    return studio


def refused_write(studio):
    return asyncio.create_task(studio.refuses("files.write", path="a.txt", text="a"))


async def test_a_run_in_another_process_reaches_the_computer_through_rows(office, studio):
    def ben(tx):
        return Caller(members.of_account(tx, office.ben.account), Via.CLI)

    async with app.opened(office.settings, office.clock) as other:
        reading = asyncio.create_task(gate.call(other, ben, "files.list", {"environment": "studio"}))
        call = await studio.takes_a_call()
        await studio.reports(call, entries=[["a.txt", 3]])

        assert (await reading)["items"] == [{"path": "a.txt", "size": 3}]
    assert await office.rows(EnvironmentCall) == []


async def test_a_call_whose_answer_was_lost_is_not_handed_out_again(studio):
    writing = refused_write(studio)
    await studio.takes_a_call()
    again = asyncio.create_task(studio.polls())

    assert "before this reached it, so it was not done" in str(await writing)
    await studio.asks("leave")
    assert not (await again).get("calls")


async def test_an_overtaken_request_takes_nothing_and_disowns_nothing(studio):
    writing = asyncio.create_task(studio.do("files.write", path="a.txt", text="a"))
    call = await studio.takes_a_call()

    assert await studio.polls(turn=1) == {"calls": [], "stop": []}
    await studio.reports(call)
    assert await writing == {"path": "a.txt"}


async def test_a_computer_that_fell_asleep_on_an_open_request_is_handed_nothing(office, studio):
    held = asyncio.create_task(studio.polls())
    await eventually(lambda: office.rows(Environment, turn=1))
    writing = refused_write(studio)
    assert await held == {}
    await office.later(relay.PICKUP_S + 1)

    assert "studio is offline, so this was not done" in str(await writing)
    assert not await studio.is_online()
    assert await office.rows(EnvironmentCall) == []


async def test_silence_after_a_call_was_taken_is_an_unknown_result_and_the_computer_is_told_to_stop(office, studio):
    writing = refused_write(studio)
    call = await studio.takes_a_call()
    await office.later(wire.GRACE_S + 1)

    assert (await writing).code == Code.UNKNOWN_RESULT
    assert (await studio.polls(call["id"]))["stop"] == [call["id"]]


async def test_a_new_connection_gets_none_of_the_old_ones_calls(studio):
    writing = refused_write(studio)
    call = await studio.takes_a_call()
    await studio.greets(session="b" * 32)
    await studio.asks(f"{'b' * 32}/{call['id']}/report")

    assert (await writing).code == Code.UNKNOWN_RESULT
    assert (await studio.asks("poll", turn=9, holding=[])).status == 409


async def test_a_computers_words_stay_text_and_nonsense_is_refused(studio):
    writing = refused_write(studio)
    path = f"{'a' * 32}/{(await studio.takes_a_call())['id']}/report"

    assert (await studio.asks(path, entries="many")).status == 422
    await studio.asks(path, refused={"code": "failed", "en": "No {room} {", "es": "Sin {sitio}"})
    assert str(await writing) == "No {room} {"
