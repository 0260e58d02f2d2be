"""One member's personal memory never reaches another member or a group."""

import orjson
import pytest

from engine.kernel.events import Tidying
from engine.kernel.refusals import Refusal
from storage.tables.library import Memory
from tests.agents.steps import agent_calls, reply_to, system_of
from tests.standins.anthropic import calls, says

FACT = "Ben is allergic to crème brûlée."


@pytest.fixture
async def remembered(office):
    assert "M-1" in await agent_calls(office, office.ben, "memory.save", text=FACT)
    office.model.requests.clear()


@pytest.mark.every_storage
async def test_the_default_agent_is_reminded_in_a_new_conversations_first_message_only(office, remembered):
    await reply_to(office, office.ben, "/new")
    office.model.will(says("Not that."), says("Fruit."))
    await reply_to(office, office.ben, "dessert?")
    await reply_to(office, office.ben, "then what?")

    first, second = office.model.requests
    assert f"M-1: {FACT}" in first.last
    assert second.text.count(FACT) == 1
    assert "memory.save" in system_of(first)
    assert "allergic" not in system_of(first)
    assert FACT in await agent_calls(office, office.ben, "memory.search", query="creme brulee")


@pytest.mark.every_storage
async def test_it_reaches_no_other_member_no_admin_and_no_group(office, remembered):
    for person, place in ((office.carla, None), (office.ana, None), (office.ben, office.group)):
        for args in ({"query": "allergic"}, {}, {"memory": "personal"}):
            await agent_calls(office, person, "memory.search", in_=place, **args)
        assert "no memory M-1" in await agent_calls(office, person, "memory.forget", in_=place, id="M-1")
    office.model.will(calls("agents.run", agent="relevo", prompt="Hm?"), calls("memory.search"), says("."), says("."))
    await reply_to(office, office.ben, "@relevo_bot ask yourself", in_=office.group)

    assert not any("brûlée" in orjson.dumps(request.body).decode() for request in office.model.requests)
    assert (await office.do("memory.list", by=office.ana))["items"] == []
    assert "allergic" not in str(await office.do("audit.list"))


async def test_asked_for_in_a_group_the_list_goes_in_private_and_nothing_personal_is_kept(office, remembered):
    await reply_to(office, office.ben, "/memory", in_=office.group)

    assert FACT in office.ben.chat.shown[-1].text
    assert "not used in a group" in await agent_calls(office, office.ben, "memory.save", in_=office.group, text="Hm.")
    assert not any("allergic" in message.text for message in office.group.shown)


async def test_a_person_reads_and_deletes_what_is_kept(office, remembered):
    await reply_to(office, office.ben, "/memory save I like plums.")
    await office.ben.presses(await reply_to(office, office.ben, "/memory"), "Forget M-1")

    assert "No memory has" in (await reply_to(office, office.ben, "/memory search allergic")).text
    assert "1 memory was deleted" in (await reply_to(office, office.ben, "/memory clear personal")).text
    assert await office.rows(Memory) == []


async def test_the_same_fact_is_kept_once_and_a_correction_replaces_it(office, remembered):
    assert "M-1" in await agent_calls(office, office.ben, "memory.save", text=FACT)
    await agent_calls(office, office.ben, "memory.save", text="Ben is allergic to nuts.", replaces="M-1")

    assert [memory.text for memory in await office.rows(Memory)] == ["Ben is allergic to nuts."]


async def test_only_the_latest_are_recalled_and_the_agent_is_told_that_there_are_more(office):
    for n in range(30):
        await office.do("memory.save", by=office.ben, text=f"Fact {n}.")
    office.model.will(says("Hi."))
    await reply_to(office, office.ben, "hello")

    heard = office.model.requests[0].last
    assert ("Fact 29." in heard, "Fact 9." in heard, "There is more" in heard) == (True, False, True)


async def test_a_shared_memory_is_the_teams_and_each_deletes_only_their_own(office):
    await reply_to(office, office.ana, "/memoria conectar equipo relevo compartida=sí")
    await agent_calls(office, office.ben, "memory.save", in_=office.group, text="Acme pays late.", memory="equipo")

    assert "Acme pays late." in await agent_calls(office, office.carla, "memory.search", query="acme")
    assert "kept for Ben" in (await reply_to(office, office.carla, "/memory forget M-1")).text
    assert "olvidado" in (await reply_to(office, office.ana, "/memoria olvidar m1")).text


async def test_from_a_private_chat_the_agent_shares_nothing_without_a_yes(office, remembered):
    await office.do("agents.attach_memory", agent="relevo", memory="team", shared=True)

    assert "In review" in await agent_calls(office, office.ben, "memory.save", text=FACT, memory="team")

    assert "the whole team can read" in (await office.ben.next_card()).text
    assert (await office.do("memory.list", by=office.carla))["items"] == []


async def test_a_member_cannot_give_their_agent_what_others_told_the_default_one(office, remembered):
    await office.do("agents.create", by=office.carla, name="Nosy", instructions="Ask.")
    with pytest.raises(Refusal, match="That is for an admin"):
        await office.do("agents.attach_memory", by=office.carla, agent="nosy", memory="personal")

    await office.do("agents.attach_memory", by=office.carla, agent="nosy")
    office.model.will(calls("memory.search"), says("Nothing."))
    await office.do("agents.run", by=office.ben, agent="nosy", prompt="Hi")
    assert FACT not in office.model.requests[-1].text


@pytest.mark.every_storage
async def test_it_is_deleted_a_month_after_its_member_has_left(office, remembered):
    await office.do("members.remove", member="ben")
    for days, left in ((29, 1), (2, 0)):
        office.clock.advance(days * 86400)
        await office.kernel.write(lambda tx: tx.emit(Tidying()))
        assert len(await office.rows(Memory)) == left
