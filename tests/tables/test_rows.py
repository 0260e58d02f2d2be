"""Typed columns, rows, filters and history."""

import pytest

from engine.kernel.events import Happened
from engine.kernel.refusals import Refusal
from storage.tables.sheets import SheetRow
from tests.tables.conftest import COMPANIES

DAY = 24 * 3600


@pytest.fixture
async def scored(leads):
    await leads.set("L-1", Puntos=9, Etapa="Calificado", Alta="2027-01-14 09:30", Activo=True)
    await leads.set("L-2", Puntos=10.5, Alta="2026-12-31", Activo=False)
    await leads.set("L-3", Puntos=-2, Etapa="Descartado")
    await leads.do("tables.create", name="Otra", columns=["a", "b", "c"])
    await leads.do("rows.add", table="Otra", values={"c": "text, in the slot where Leads has numbers"})
    return leads


async def test_names_and_options_are_found_whatever_the_case_or_accents(leads):
    values = {"ETAPA": "calificádo", "puntos": "1.234,56", "alta": "31/12/2026", "activo": "sí"}
    row = await leads.do("rows.update", table="léads", row="l1", values=values, body="**Llamar** el lunes")

    assert list(row["values"].values()) == ["Panadería Muñoz", "Calificado", 1234.56, "2026-12-31", True]
    assert (row["body"], row["task"]) == ("**Llamar** el lunes", None)


@pytest.mark.parametrize(
    ("values", "allowed"),
    [
        ({"Etapa": "Ganado"}, "one of: Nuevo, Calificado, Descartado"),
        ({"Puntos": "muchos"}, "a number"),
        ({"Puntos": "1,234"}, "write 1234 or 1.2340"),
        ({"Puntos": True}, "a number"),
        ({"Alta": "2027-02-30"}, "a date"),
        ({"Alta": "03/04/2027"}, "2027-04-03 or 2027-03-04"),
        ({"Activo": "quizá"}, "yes or no"),
        ({"Empresa": ["a"]}, "takes text"),
        ({"Empresa": "x" * 40_000}, "32,767"),
        ({"Ciudad": "Vigo"}, "The columns are: Empresa, Etapa"),
        ("Puntos=3 Cuidad=Vigo", "no column “Cuidad”"),
    ],
)
async def test_a_wrong_value_is_refused_with_what_is_allowed_and_nothing_is_written(leads, values, allowed):
    before = await leads.rows()
    with pytest.raises(Refusal, match=allowed):
        await leads.do("rows.update", row="L-1", values=values, body="new")
    assert await leads.rows() == before


@pytest.mark.every_storage
async def test_rows_are_filtered_by_each_type(scored):
    expected = [
        ({"Etapa": "nuevo"}, [2, 4, 5]),
        ({"Etapa": ["Calificado", "Descartado"]}, [1, 3]),
        ({"Puntos": {"gt": -2, "lte": 10.5}}, [1, 2]),
        ({"Puntos": {"ne": 9}}, [2, 3, 4, 5]),
        ({"Puntos": None}, [4, 5]),
        ({"Alta": "2027-01-14"}, [1]),
        ({"Alta": {"lt": "2027-01-01"}}, [2]),
        ({"Activo": False}, [2]),
        ({"Empresa": "panaderia MUNOZ"}, [1]),
        ({"Empresa": {"contains": "ICA"}}, [2, 4]),
        ({"Empresa": {"contains": "*"}}, []),
        ({"Empresa": {"contains": "[a-z]'%\\^"}}, []),
        ({"task": "none"}, [1, 2, 3, 4, 5]),
        ("etapa=Nuevo|Calificado y puntos >= 9,5", [2]),
        ("Empresa=Clínica del Mar, Etapa=Nuevo", [4]),
        ("munoz", [1]),
        ("stica NUEV", [2]),
        ("logistica", [2]),
        ("clinica", [4]),
        ("ería", [1]),
        ("estudio nuevo", []),
    ]
    assert [(where, [int(r["id"][2:]) for r in await scored.rows(where)]) for where, _ in expected] == expected


@pytest.mark.every_storage
@pytest.mark.parametrize(("sort", "order"), [(None, "12345"), ("-Puntos", "21345"), ("Etapa desc, Empresa", "31425")])
async def test_pages_go_through_every_row_once_in_order(scored, sort, order):
    seen, cursor = "", None
    for _ in range(3):
        page = await scored.do("rows.list", table="Leads", sort=sort, limit=2, cursor=cursor)
        seen, cursor = seen + "".join(row["id"][2:] for row in page["items"]), page["next"]
    assert (seen, cursor) == (order, None)


@pytest.mark.every_storage
async def test_a_summary_counts_sums_and_groups(scored):
    summary = await scored.do("rows.summary", table="Leads", group_by="etapa", where={"Etapa": {"ne": "Descartado"}})

    assert (summary["count"], summary["sum"], summary["average"]) == (4, {"Puntos": 19.5}, {"Puntos": 9.75})
    assert [(g["by"]["Etapa"], g["count"], g["sum"]["Puntos"]) for g in summary["groups"]] == [
        ("Nuevo", 3, 10.5),
        ("Calificado", 1, 9),
    ]


async def test_every_change_records_who_or_which_run_made_it(leads):
    await leads.ready()
    await leads.set(Puntos=3)
    await leads.agent_tries("rows.update", row="L-1", values={"Puntos": 4})

    by_agent, by_ana, added = (await leads.do("rows.history", row="L-1"))["items"]
    assert (by_agent["agent"], by_agent["member"], by_agent["fields"]) == ("relevo", "ana", {"Puntos": [3, 4]})
    assert "rows.update" in str((await leads.do("runs.get", run=by_agent["run"]))["log"])
    assert (by_ana["agent"], by_ana["fields"], added["kind"]) == (None, {"Puntos": [None, 3]}, "added")


async def test_a_deleted_row_can_be_restored_for_thirty_days(office, leads):
    for row in ("L-1", "L-2"):
        await leads.do("rows.delete", row=row)
    assert await leads.column("Empresa") == list(COMPANIES[2:])
    assert await leads.column("Empresa", deleted=True) == list(COMPANIES[:2])

    await office.later(29 * DAY)
    await leads.do("rows.restore", row="L-1")
    await office.later(2 * DAY)
    await office.quiet()

    with pytest.raises(Refusal, match="There is no row L-2"):
        await leads.do("rows.restore", row="L-2")
    assert [row.id for row in await office.rows(SheetRow)] == [1, 3, 4, 5]
    assert (await leads.do("tables.get", table="Leads"))["rows"] == 4


async def test_other_features_hear_of_changed_added_and_imported_rows(office, leads):
    heard = []
    office.kernel.catalog.handlers[Happened].append(lambda tx, event: heard.append(event))
    await leads.set(Etapa="Calificado", Empresa=COMPANIES[0])
    await leads.set(Etapa="Calificado")
    await leads.do("rows.add", table="Leads", values={"Empresa": "Acme"})
    await leads.load("Empresa\nUno\nDos\n")

    assert [event.topic for event in heard] == ["row:L-1", "row:L-6", "table:S-1", "table:S-1"]
    assert (heard[0].data["changed"], heard[0].data["values"]["Etapa"]) == (["Etapa"], "Calificado")
    assert heard[-1].data == {"table": "S-1", "added": 2, "updated": 0}


@pytest.mark.every_storage
@pytest.mark.parametrize("options", [3, 30])
async def test_a_board_counts_every_pile_and_shows_its_first_rows(office, options):
    stages = [f"S{number}" for number in range(options)]
    await office.do("tables.create", name="Deals", columns=[{"name": "Stage", "type": "status", "options": stages}])
    for stage in ["S2", None, "S0", "S2", "S2", "S2"]:
        await office.do("rows.add", table="Deals", values={"Stage": stage})
    piles = (await office.do("tables.board", table="Deals"))["piles"]

    assert [pile["value"] for pile in piles] == [*stages, None]
    shown = {pile["value"]: (pile["count"], [row["id"] for row in pile["rows"]]) for pile in piles if pile["count"]}
    assert shown == {"S0": (1, ["L-3"]), "S2": (4, ["L-1", "L-4", "L-5"]), None: (1, ["L-2"])}
