"""Who reaches a table: people, groups and agents."""

import pytest

from engine.kernel.refusals import Refusal
from engine.kernel.verbs import Effect
from tests.standins.anthropic import calls, says


async def test_a_table_is_private_until_it_is_shared(office, leads):
    await office.do("tables.create", by=office.ben, name="Mine", columns=["a"])
    assert [table["name"] for table in (await leads.do("tables.list"))["items"]] == ["Leads"]
    for verb, args in (("rows.list", {"table": "S-1"}), ("rows.get", {"row": "L-1"})):
        with pytest.raises(Refusal, match="There is no"):
            await office.do(verb, by=office.ben, **args)

    await leads.do("tables.share", table="Leads", to="ben", access="read")
    assert (await office.do("rows.get", by=office.ben, row="L-1"))["id"] == "L-1"
    with pytest.raises(Refusal, match="needs “write” access"):
        await office.do("rows.update", by=office.ben, row="L-1", values={"Puntos": 1})
    await leads.do("tables.share", table="Leads", to="ben", access="none")
    assert len((await office.do("tables.list", by=office.ben))["items"]) == 1


async def test_a_table_shows_in_a_group_only_once_it_is_shared_with_that_group(office, leads):
    await leads.ready()
    await leads.do("tables.share", table="Leads", to="everyone")
    for command in ("/tabla", "/tabla Leads", "/fila L-1", "/tabla exportar Leads", "/tabla tareas"):
        await leads.command(command, in_=office.group)
    assert "There is no table" in await leads.agent_tries("rows.list", in_=office.group, table="Leads")
    assert not any("Muñoz" in shown.text or "S-1" in shown.text or shown.file for shown in office.group.shown)

    await leads.command("/tabla compartir Leads aquí lectura", in_=office.group)
    assert "Muñoz" in (await leads.command("/table Leads", office.ben, office.group)).text


async def test_a_file_dropped_in_a_group_is_for_that_group_and_its_agent(office, blank):
    await office.ben.sends("venues.csv", b"Venue,Seats\nLa Nave,120\n", "text/csv", "@relevo_bot", in_=office.group)
    office.model.always(lambda request: says("Seen."))
    await office.quiet()

    await blank.command("/row set L-1 Seats=90", office.carla, office.group)
    assert '"Seats":90' in await blank.agent_tries("rows.list", office.carla, office.group, table="venues")
    assert "no hay ninguna tabla" in (await blank.command("/tabla venues")).text
    assert "There is no" in (await blank.command("/table venues", office.ben, office.telegram.group(-1009))).text


async def test_an_agent_goes_no_further_than_its_attachment_or_its_member(office, leads):
    assert "Muñoz" not in await leads.agent_tries("rows.get", row="L-1")
    await leads.ready("write")
    assert "Muñoz" in await leads.agent_tries("rows.get", row="L-1")
    assert "needs “full”" in await leads.agent_tries("rows.delete", row="L-1")
    assert "Muñoz" not in await leads.agent_tries("rows.get", office.ben, row="L-1")
    assert "Leads" not in str(office.model.requests[-1].body)

    await leads.do("tables.share", table="Leads", to="ben", access="read")
    assert "needs “write”" in await leads.agent_tries("rows.update", office.ben, row="L-1", values={"Puntos": 1})


async def test_a_read_only_agent_cannot_write_by_any_verb(office, leads):
    await leads.ready("read")
    await leads.assign("L-2", when="3h")
    await leads.do("tables.add_rule", table="Leads", when="new", instruction="Mira.")
    await leads.agent_tries("files.write", path="more.csv", text="Empresa\nAcme\n")
    table, task = {"table": "Leads"}, {"instruction": "Escribe.", "when": "now"}
    attempts = {
        "rows.add": table,
        "rows.update": {"row": "L-1", "body": "x"},
        "rows.delete": {"row": "L-1"},
        "rows.restore": {"row": "L-1"},
        "rows.assign": {"rows": ["L-1"], "setup": True, **task},
        "rows.cancel": {"rows": ["L-2"]},
        "rows.retry": {"rows": ["L-2"]},
        "assignments.start": {"assignment": "G-1"},
        "assignments.cancel": {"assignment": "G-1"},
        "assignments.retry": {"assignment": "G-1"},
        "tables.alter": table | {"column": "Nueva", "type": "text"},
        "tables.import": table | {"path": "more.csv"},
        "tables.delete": table | {"confirm": True},
        "tables.share": table | {"to": "everyone"},
        "tables.enable_tasks": table | {"max_concurrent": 9},
        "tables.disable_tasks": table | {"confirm": True},
        "tables.add_rule": table | task,
        "tables.remove_rule": {"rule": "G-2"},
        "tables.sample": {},
    }
    verbs = office.kernel.catalog.verbs
    writing = {n for n, verb in verbs.items() if verb.needs == "table.write" and verb.effect != Effect.READ}
    assert writing - set(attempts) == {"tables.create", "agents.attach_database", "agents.detach_database"}
    before = await leads.rows(), await leads.do("tables.get", table="Leads")

    for verb, args in attempts.items():
        assert "Error (forbidden)" in await leads.agent_tries(verb, **args), verb
    assert (await leads.rows(), await leads.do("tables.get", table="Leads")) == before


async def test_a_person_decides_when_an_agent_asks_for_a_table(office, leads):
    office.model.will(calls("agents.attach_database", agent="relevo", table="Leads", access="full"))
    office.model.always(lambda request: says("Vale."))
    await office.ana.says("conéctate a Leads")
    card = await office.ana.next_card()
    assert "Dar a Relevo acceso «total» a Leads" in card.text
    assert (await leads.do("tables.get", table="Leads"))["agents"] == {}

    await office.ana.presses(card, "Aprobar")
    await office.quiet()
    assert (await leads.do("tables.get", table="Leads"))["agents"] == {"relevo": "full"}


async def test_the_tables_of_someone_who_leaves_pass_to_the_admins(office, blank):
    await office.do("tables.create", by=office.ben, name="Mine", columns=["a"])
    await blank.do("members.remove", member="ben")
    assert (await blank.do("tables.get", table="Mine"))["access"] == "full"
