"""Standing rules, and chains of tasks."""

import pytest

from storage.tables import Run
from tests.standins.anthropic import calls, held, says, together
from tests.standins.server import until
from tests.tables.conftest import row_in, writes


@pytest.fixture
async def leads(office, leads):
    await leads.ready()
    office.model.always(writes(Puntos=7))
    return leads


def new_rows(count, stage="Nuevo"):
    return "Empresa,Etapa\n" + "".join(f"Empresa {n},{stage}\n" for n in range(count))


async def rule(leads, when="Etapa=Calificado"):
    return await leads.do("tables.add_rule", table="Leads", when=when, instruction="Redacta un correo.")


async def test_a_rule_fires_for_every_new_row_until_it_is_removed(office, leads):
    made = await rule(leads, "new")
    await leads.do("rows.add", table="Leads", values={"Empresa": "Acme"})
    await leads.set(Etapa="Calificado")
    await leads.load(new_rows(2))
    await leads.do("tables.remove_rule", rule=made["id"])
    await leads.do("rows.add", table="Leads", values={"Empresa": "Tarde"})
    await office.quiet()
    assert await leads.states() == [None] * 5 + ["completed"] * 3 + [None]


async def test_a_rule_fires_each_time_and_not_for_an_agents_change_to_its_own_row(office, leads):
    await rule(leads)
    for _ in range(2):
        office.model.will(*(calls("rows.update", row="L-1", values={"Etapa": to}) for to in ("Nuevo", "Calificado")))
        await leads.set(Etapa="Nuevo")
        await leads.set(Etapa="Calificado")
        await office.quiet()

    assert len(await office.rows(Run, kind="row_task")) == 2
    assert "La regla G-1 no se inició para L-1" in (await leads.task())["reason"]


@pytest.mark.every_storage
async def test_an_import_that_changes_values_fires_rules_and_triggers_for_those_rows_only(office, leads):
    await leads.set("L-3", Etapa="Calificado")
    await rule(leads)
    await leads.assign("L-2", when="Etapa=Descartado")
    changes = (
        "Panadería Muñoz,Calificado,1\nLogística Sur,Descartado,1\nEstudio Norte,Calificado,1\nAcme,Calificado,1\n"
    )
    await leads.load(f"Empresa,Etapa,Puntos\n{changes}", key="Empresa")
    await office.quiet()
    assert await leads.states() == ["completed", "completed", None, None, None, "completed"]


@pytest.mark.parametrize(("answer", "done"), [("Iniciar todas", 21), ("Probar con una", 1), ("No iniciar", 0)])
async def test_an_import_that_would_fire_more_than_twenty_asks_first(office, leads, answer, done):
    await rule(leads, "new")
    await leads.load(new_rows(21))
    card = await leads.latest()
    assert "iniciaría 21 tareas" in card.text
    assert office.model.requests == []

    await office.ana.presses(card, answer)
    await office.quiet()
    assert (await leads.states()).count("completed") == done


async def test_two_rows_that_trigger_each_other_stop_with_a_reason(office, leads):
    await leads.ready(max_concurrent=1)
    await leads.command("/tabla regla Leads cuando=Etapa=Calificado Pásasela a la otra fila")

    def pass_it_on(request):
        other = {"L-1": "L-2", "L-2": "L-1"}[row_in(request)]
        moves = (calls("rows.update", row=other, values={"Etapa": to}) for to in ("Nuevo", "Calificado"))
        return says("Hecho.") if request.results else together(*moves)

    office.model.always(pass_it_on)
    await leads.set(Etapa="Calificado")
    notice = await leads.latest()

    assert [run.state for run in await office.rows(Run, kind="row_task")] == ["completed"] * 11 + ["failed"]
    assert "Se detuvo esta cadena de trabajo: admite 10 niveles" in notice.text
    assert "Se detuvo esta cadena" in (await leads.task("L-2"))["reason"]


async def test_a_chain_stops_at_a_hundred_runs_and_no_task_waits_for_those_it_assigns(office, leads):
    await leads.load(new_rows(110))

    def assigns(first, last):
        return calls("rows.assign", rows=[f"L-{n}" for n in range(first, last + 1)], instruction="Tú.", when="1h")

    office.model.will(assigns(2, 101), assigns(102, 102), says("Hecho."))
    await leads.assign("L-1")
    await leads.reaches("completed")

    assert "start 100 runs" in office.model.requests[-1].last
    assert (await leads.states()).count("pending") == 100


async def test_a_rule_that_an_agent_wants_waits_for_a_person(office, leads):
    assert "In review" in await leads.agent_tries("tables.add_rule", table="Leads", when="new", instruction="Mira.")
    assert (await leads.do("tables.rules", table="Leads"))["items"] == []


async def test_a_person_is_told_when_a_rule_passes_over_a_busy_row(office, leads):
    await rule(leads)
    office.model.will(held(says("Ya.")))
    await leads.assign("L-1")
    await until(lambda: office.model.requests)
    assert (await leads.set(Etapa="Calificado"))["notes"] == [
        "La regla G-1 no se inició para L-1, por tener una tarea sin terminar."
    ]
