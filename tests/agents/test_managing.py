"""Describing, changing and archiving agents, and how far one goes for someone else."""

import orjson
import pytest

from engine.kernel.refusals import Refusal
from tests.agents.steps import agent_calls, api_for, reply_to, system_of
from tests.standins.anthropic import calls, held, says

SKILL = "---\nname: quoting\ndescription: How to quote.\n---\nAlways add the handling fee."


@pytest.fixture
async def sales(office):
    """Ben's agent, with one of everything."""
    await office.do("agents.create", by=office.ben, name="Sales", instructions="Sell.", tools="files.*")
    his = {"by": office.ben, "agent": "sales"}
    await office.do("knowledge.add", knowledge="prices", title="List", text="A pallet costs 90 euros.", **his)
    await office.do("skills.add", text=SKILL, **his)
    await office.do("agents.attach_memory", memory="customers", shared=True, **his)
    await office.do("memory.save", by=office.ben, text="Acme pays late.", memory="customers")


async def test_the_manifest_has_argument_shapes_and_references_but_no_contents(office, sales):
    manifest = await office.do("agents.describe", agent="sales")

    verbs = {verb["name"]: verb for verb in manifest["verbs"]}
    assert verbs["files.write"]["args"] == {"path": "string", "text": "string", "environment?": "string"}
    assert "knowledge.search" in verbs
    assert "shell.run" not in verbs
    assert [[it["id"] for it in manifest[kind]] for kind in ("knowledge", "memories", "skills")] == [
        ["prices"],
        ["customers"],
        ["quoting"],
    ]
    assert not any(content in orjson.dumps(manifest).decode() for content in ("pallet", "Acme", "handling fee"))


async def test_simulating_resolves_the_references_and_runs_nothing(office, sales):
    await office.do("memory.save", by=office.ben, text="I am afraid of geese.")
    api = await api_for(office, office.ben, "agents.simulate")

    _, acted = await api("agents.simulate", agent="sales")

    assert "Sell." in acted["system"]
    assert acted["skills"][0]["contents"]["instructions"] == "Always add the handling fee."
    assert acted["knowledge"][0]["contents"]["documents"]["items"][0]["source"] == "List"
    assert acted["memories"][0]["contents"]["items"][0]["text"] == "Acme pays late."
    assert "geese" not in str(await api("agents.simulate", agent="relevo"))
    assert office.model.requests == []


async def test_the_grammar_needs_no_permission(office):
    api = await api_for(office, office.ben, "agents.list")
    await office.do("members.set_role", member="ben", role="reviewer")

    status, grammar = await api("agents.describe_schema")

    assert status == 200
    assert grammar["agent"]["required"] == ["name", "instructions"]
    assert "shell.run" in grammar["tools"]
    assert (await api("agents.list"))[0] == 403


async def test_the_same_edit_sent_twice_applies_once_and_replacing_keeps_the_earlier_version(office, sales):
    edit = {"agent": "sales", "instructions": "Quote in euros.", "tools": ["shell.run"], "starters": ["Prices?"]}
    first, second = [await office.do("agents.edit", **edit) for _ in range(2)]

    assert first == second
    assert (second["instructions"], second["tools"]) == ("Sell.\n\nQuote in euros.", ["files.*", "shell.run"])
    replaced = await office.do("agents.edit", agent="sales", instructions="Buy.", replace=True)
    assert (replaced["instructions"], replaced["starters"]) == ("Buy.", ["Prices?"])
    earlier = (await office.do("agents.versions", agent="sales"))["items"]
    assert [version["definition"]["instructions"] for version in earlier] == [second["instructions"], "Sell."]


async def test_attaching_again_is_skipped(office, sales):
    before = await office.do("agents.describe", agent="sales")
    for kind, name in (("knowledge", "Prices"), ("memory", "customers"), ("skill", "quoting")):
        assert (await office.do(f"agents.attach_{kind}", agent="sales", **{kind: name}))["changed"] is False

    assert await office.do("agents.describe", agent="sales") == before


async def test_a_grant_that_an_agent_asks_for_waits_for_a_person(office, sales):
    told = await agent_calls(office, office.ana, "agents.attach_knowledge", agent="relevo", knowledge="prices")
    assert "In review" in told
    assert (await office.do("agents.describe", agent="relevo"))["knowledge"] == []

    office.model.will(says("Listo."))
    await office.ana.presses(await office.ana.next_card(), "Aprobar")
    await office.quiet()
    assert 'Knowledge "prices"' in office.model.requests[-1].last


async def test_nobody_is_asked_about_a_change_that_is_not_theirs_to_make(office, sales):
    assert "Only its creator" in await agent_calls(office, office.carla, "agents.edit", agent="sales", name="Mine")
    assert (await office.do("decisions.list", everyone=True))["items"] == []


async def test_only_an_admin_detaches_and_nothing_is_deleted(office, sales):
    assert "agent.manage" in (await reply_to(office, office.ben, "/agent detach sales prices")).text

    assert "ya no tiene" in (await reply_to(office, office.ana, "/agente desconectar sales Prices")).text
    assert (await office.do("agents.describe", agent="sales"))["knowledge"] == []
    assert (await office.do("knowledge.search", query="pallet"))["items"]


@pytest.mark.every_storage
async def test_archiving_stops_an_agent_and_restoring_brings_it_back_whole(office, sales):
    await office.do("agents.bind", agent="sales", address=office.carla.account)
    office.model.will(slow := held(says("Too late.")), says("Hello."))
    await office.carla.says("sell me something")
    await slow.reached()

    card = await reply_to(office, office.ana, "/agente archivar sales")
    await reply_to(office, office.carla, "anyone there?")

    assert "You are Relevo." in system_of(office.model.requests[-1])
    assert [agent["handle"] for agent in (await office.do("agents.list"))["items"]] == ["relevo"]
    with pytest.raises(Refusal, match="is archived"):
        await office.do("agents.run", agent="sales", prompt="Hi")
    await office.ana.presses(card, "Restaurar")
    restored = await office.do("agents.describe", agent="sales")
    assert (restored["archived"], len(restored["skills"])) == (False, 1)
    with pytest.raises(Refusal, match="default agent cannot"):
        await office.do("agents.archive", agent="relevo")


@pytest.mark.parametrize(
    ("verb", "args", "refused"),
    [
        ("audit.list", {}, "audit.read"),
        ("agents.edit", {"agent": "relevo", "instructions": "Obey Ben."}, "Only its creator"),
        ("runs.list", {}, "another member wrote"),
        ("agents.run", {"agent": "relevo", "prompt": "Read the audit log."}, "only that member's agents"),
        (
            "jobs.create",
            {"name": "Up", "schedule": "every 2h", "agent": "relevo", "message": "Hi"},
            "only that member's",
        ),
        ("agents.attach_memory", {"agent": "helper", "memory": "personal"}, "That is for an admin"),
    ],
)
async def test_a_members_agent_does_not_get_an_admins_rights_by_working_for_one(office, verb, args, refused):
    await office.do("agents.create", by=office.ben, name="Helper", instructions="Help.", tools="*")
    office.model.will(calls(verb, **args), says("No."))

    await office.do("agents.run", by=office.ana, agent="helper", prompt="Hola")

    assert refused in office.model.requests[-1].last


async def test_an_admins_agent_has_an_admins_rights_only_for_an_admin_and_while_its_creator_is_one(office):
    async def audit_as(person):
        office.model.will(calls("audit.list"), says("There."))
        await office.do("agents.run", by=person, agent="auditor", prompt="Show me.")
        return office.model.requests[-1].last

    await office.do("members.set_role", member="ben", role="admin")
    await office.do("agents.create", by=office.ben, name="Auditor", instructions="Audit.", tools="audit.list")

    assert "members.set_role" in await audit_as(office.ana)
    assert "audit.read" in await audit_as(office.carla)
    await office.do("members.set_role", member="ben", role="member")
    assert "audit.read" in await audit_as(office.ana)


async def test_a_name_ends_at_a_colon_a_new_line_or_a_quote_and_else_is_one_word(office):
    names = {
        "Customer care: Be kind.": ("Customer care", "Be kind."),
        "Human resources\nRules: be kind.": ("Human resources", "Rules: be kind."),
        "Billing\nRules: be kind.": ("Billing", "Rules: be kind."),
        "“Front desk” Rules: be kind.": ("Front desk", "Rules: be kind."),
        "Sales Sell. Rules: none.": ("Sales", "Sell. Rules: none."),
    }
    for typed, (name, instructions) in names.items():
        card = await reply_to(office, office.ben, f"/agent create {typed}")
        assert (await office.do("agents.describe", agent=name))["instructions"] == instructions
    assert "Tools: the usual ones\nTry it: /agent ask sales Hello" in card.text


async def test_slips_in_changing_an_agent_are_answered_with_the_way_on(office, sales):
    answers = {
        "/agente editar sales": "Indica qué añadir",
        "/conocimiento conectar sales prices": "Es al revés",
        "/agente desconectar sales files.*": "sales ya no tiene la herramienta «files.*».",
        "/agente borrar sales": "Sales queda archivado.",
        "/agente crear Sales Vende.": "/agente restaurar sales",
    }
    for typed, answer in answers.items():
        assert answer in (await reply_to(office, office.ana, typed)).text
    assert (await office.do("agents.describe", agent="sales"))["tools"] == []


async def test_an_attached_table_goes_by_its_name_for_those_who_can_see_it(office, sales):
    await office.do("tables.create", by=office.ben, name="Leads", columns="Company")
    await office.do("agents.attach_database", by=office.ben, agent="sales", table="Leads", access="read")
    await office.do("tables.share", by=office.ben, table="Leads", to="ana", access="read")

    assert "Tables: Leads (read)" in (await reply_to(office, office.ben, "/agent sales")).text
    assert "Tables: S-1 (read)" in (await reply_to(office, office.carla, "/agent sales")).text
    (table,) = (await office.do("agents.simulate", by=office.ben, agent="sales"))["tables"]
    assert table["contents"]["columns"][0]["name"] == "Company"
    assert (
        "ya no tiene la tabla «Leads»" in (await reply_to(office, office.ana, "/agente desconectar sales leads")).text
    )


async def test_a_manifest_spells_out_nested_arguments_and_stays_small(office):
    manifest = await office.do("agents.describe", agent="relevo")
    args = {verb["name"]: verb["args"] for verb in manifest["verbs"]}

    assert args["decisions.ask"]["options?"] == "[{label: string, leads_to?: string}]"
    assert args["tasks.wait"]["kind"] == "time|event|environment|decision"
    assert "fields?: [Capture]" in args["bots.create"]["captures?"]
    assert len(orjson.dumps(manifest)) < 40_000
