"""Changing columns, and deleting a table."""

import pytest

from engine.kernel.refusals import Refusal
from storage.tables.sheets import SheetChange, SheetRow
from tests.tables.conftest import COMPANIES


async def alter(leads, column, **how):
    return await leads.do("tables.alter", table="Leads", column=column, **how)


@pytest.mark.every_storage
async def test_columns_are_added_renamed_and_retyped_with_their_values(leads):
    await alter(leads, "Importe", type="text")
    await leads.set("L-1", Importe="1.234,5")
    await leads.set("L-2", Importe="2.000")
    await alter(leads, "importe", type="number", rename="Total")
    await alter(leads, "Etapa", rename_options={"nuevo": "Por llamar"}, options=["Ganado"])
    table = await alter(leads, "Empresa", type="select")

    assert await leads.column("Total") == [1234.5, 2000, None, None, None]
    assert set(await leads.column("Etapa")) == {"Por llamar"}
    assert table["columns"][1]["options"] == ["Por llamar", "Calificado", "Descartado", "Ganado"]
    assert sorted(table["columns"][0]["options"]) == sorted(await leads.column("Empresa")) == sorted(COMPANIES)


@pytest.mark.parametrize(
    ("column", "how", "loss"),
    [
        ("Empresa", {"drop": True}, "perder 5 valores"),
        ("Empresa", {"type": "number"}, "perder valores como «Clínica del Mar»"),
        ("Etapa", {"drop_options": ["Nuevo"]}, "perder 5 valores"),
    ],
)
async def test_a_change_that_would_lose_values_asks_first(office, leads, column, how, loss):
    before = await leads.rows()
    assert (await alter(leads, column, **how))["state"] == "needs_review"
    card = await office.ana.next_card()
    assert loss in card.text
    assert await leads.rows() == before

    await office.ana.presses(card, "Aprobar")
    await office.quiet()
    assert {row["values"].get(column) for row in await leads.rows()} == {None}


async def test_what_loses_nothing_does_not_ask(leads):
    await alter(leads, "Etapa", drop_options="Descartado")
    table = await alter(leads, "Puntos", drop=True)
    assert [column["name"] for column in table["columns"]] == ["Empresa", "Etapa", "Alta", "Activo"]


async def test_a_new_column_does_not_show_the_values_of_a_dropped_one(leads):
    await alter(leads, "Empresa", drop=True, confirm=True)
    await alter(leads, "Ciudad", type="text")
    assert set(await leads.column("Ciudad")) == {None}


async def test_text_that_could_be_two_dates_is_not_retyped_until_told_which(leads):
    await alter(leads, "Cita", type="text")
    await leads.set(Cita="03/04/2027")
    with pytest.raises(Refusal, match="written=day-first"):
        await alter(leads, "Cita", type="date")
    await alter(leads, "Cita", type="date", written="day-first")
    assert (await leads.column("Cita"))[0] == "2027-04-03"


async def test_names_stay_distinct(leads):
    with pytest.raises(Refusal, match="already a column called Etapa"):
        await alter(leads, "Puntos", rename="ÉTAPA")
    with pytest.raises(Refusal, match="is taken"):
        await leads.do("tables.create", name="leads", columns=["a"])


@pytest.mark.every_storage
async def test_deleting_a_table_asks_and_then_leaves_nothing_of_it(office, leads):
    await leads.ready()
    await leads.assign(when="3h")
    card = await leads.command("/tabla borrar Leads")
    assert "Borrar para siempre Leads, con 5 filas" in card.text
    assert len(await leads.rows()) == 5

    await office.ana.presses(card, "Aprobar")
    await office.quiet()
    await office.later(4 * 3600)
    await office.quiet()
    assert (await leads.do("tables.list"))["items"] == []
    assert await office.rows(SheetRow) == await office.rows(SheetChange) == office.model.requests == []
