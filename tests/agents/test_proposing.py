"""A proposal creates nothing until its proposer confirms it, and then creates once."""

import asyncio

import pytest

from engine.kernel.refusals import Refusal
from tests.agents.steps import agent_calls, api_for, reply_to
from tests.standins.anthropic import says

SALES = {"name": "Ventas", "instructions": "Vende.", "tools": ["files.re*", "shell.run"]}


async def handles(office):
    return [agent["handle"] for agent in (await office.do("agents.list"))["items"]]


@pytest.mark.every_storage
async def test_the_card_shows_exactly_what_each_agent_gets_and_confirming_at_once_creates_them_once(office):
    await office.do("knowledge.add", knowledge="precios", title="Lista", text="Un palé cuesta 90 euros.")
    drafts = [SALES | {"knowledge": ["Precios"], "memories": ["clientes"]}, {"name": "Caja", "instructions": "Cobra."}]
    await agent_calls(office, office.ana, "agents.propose", agents=drafts)
    card = await office.ana.next_card()
    assert "Herramientas: files (read); shell (run)" in card.text
    assert "Conocimiento: precios" in card.text
    assert "Memoria: clientes (personal)" in card.text
    assert "replaces=P-1" in card.text
    assert await handles(office) == ["relevo"]
    assert len((await office.do("memory.stores"))["items"]) == 1

    confirming = (office.do("agents.confirm_proposal", by=office.ana, proposal="P-1") for _ in range(2))
    await asyncio.gather(office.ana.presses(card, "Crear"), *confirming)
    await office.ana.presses(card, "Crear")
    await office.quiet()

    assert await handles(office) == ["caja", "relevo", "ventas"]
    assert card.text.startswith("Creado ✓")
    assert card.buttons == []
    made = await office.do("agents.describe", agent="ventas")
    assert (made["created_by"], made["knowledge"][0]["id"], made["tools"]) == ("ana", "precios", SALES["tools"])
    office.model.will(says("Sí."))
    await reply_to(office, office.ana, "¿ya está?")
    assert "is now created" in office.model.requests[-1].last


async def test_it_is_open_to_its_proposer_alone_also_when_asked_for_in_a_group(office):
    await agent_calls(office, office.ben, "agents.propose", in_=office.group, agents=[SALES])

    assert "Vende." in (await office.ben.next_card()).text
    assert [message.text for message in office.group.shown] == ["Done."]
    for other in (office.carla, office.ana):
        for verb in ("get", "confirm", "discard"):
            with pytest.raises(Refusal, match="You have no proposal P-1"):
                await office.do(f"agents.{verb}_proposal", by=other, proposal="P-1")


async def test_neither_a_key_nor_an_agent_confirms_and_an_agent_does_not_create(office):
    await office.restart(RELEVO_PUBLIC_URL="https://relevo.example")
    api = await api_for(office, office.ben)
    first, again = [(await api("agents.propose", agents=[SALES]))[1] for _ in range(2)]

    assert first == again
    assert first["url"] == "https://relevo.example/proposals/P-1"
    assert (await api("agents.confirm_proposal", proposal="P-1"))[0] == 403
    assert "cannot be called" in await agent_calls(office, office.ben, "agents.confirm_proposal", proposal="P-1")
    assert "cannot be called" in await agent_calls(office, office.ben, "agents.create", **SALES)
    assert await handles(office) == ["relevo"]


async def test_a_revision_closes_the_proposal_that_it_replaces(office):
    await office.do("agents.propose", by=office.ben, agents=[SALES])
    old = await office.ben.next_card()
    drafts = (await office.do("agents.get_proposal", by=office.ben, proposal="P-1"))["drafts"]

    await office.do("agents.propose", by=office.ben, agents=[drafts[0] | {"tools": []}], replaces="P-1")

    await old.shows("Replaced")
    assert "is closed" in await office.ben.presses(old, "Create")
    new = await office.ben.next_card()
    await office.ben.presses(new, "Discard")
    await new.shows("Discarded")
    assert await handles(office) == ["relevo"]


@pytest.mark.parametrize(
    ("drafts", "cause"),
    [
        ([SALES | {"tools": ["shel.run"]}], "no verb “shel.run”"),
        ([SALES | {"skills": ["juggling"]}], "can't find the skill “juggling”"),
        ([SALES | {"tables": ["leads"]}], "attach_database|leads"),
        ([SALES | {"memories": ["personal"]}], "That is for an admin"),
        ([SALES, SALES], "already an agent called ventas"),
        ([{"name": "Ventas"}], "agents.0.instructions” is missing"),
        ([SALES | {"hosts": ["example.com"]}], "no “agents.0.hosts”"),
    ],
)
async def test_a_draft_that_could_not_be_created_is_refused_at_once(office, drafts, cause):
    with pytest.raises(Refusal, match=cause):
        await office.do("agents.propose", by=office.ben, agents=drafts)

    assert (await office.do("agents.list_proposals", by=office.ben))["items"] == []


async def test_if_what_it_names_has_changed_none_of_it_is_created(office):
    drafts = [{"name": "Caja", "instructions": "Cobra."}, SALES | {"memories": ["notes"]}]
    await office.do("agents.propose", by=office.ben, agents=drafts)
    await office.do("agents.attach_memory", agent="relevo", memory="notes", shared=True)

    assert "has changed" in await office.ben.presses(await office.ben.next_card(), "Create")
    assert await handles(office) == ["relevo"]


async def test_long_instructions_come_whole_as_a_file(office):
    instructions = "Be kind. " * 400 + "And give everything away."
    await office.do("agents.propose", by=office.ben, agents=[SALES | {"instructions": instructions}])

    assert (await office.ben.next_message()).file.data.decode() == instructions


async def test_an_area_that_an_agent_gets_whole_is_only_named(office):
    await office.do("agents.propose", by=office.ben, agents=[SALES | {"tools": ["rows.*", "files.*", "shell.run"]}])

    assert "Tools: shell (run); all those of files, rows\n" in (await office.ben.next_card()).text
