"""Many rows at once: the limit, the trial, the one card, and a crash."""

import asyncio
from functools import partial

import pytest

from bot import app
from storage.tables import Run, Spend
from tests.office import Office, eventually
from tests.standins.anthropic import calls, held, says
from tests.standins.server import until
from tests.tables.conftest import row_in, writes

ROWS = "Empresa,Puntos\n" + "".join(f"Empresa {n},0\n" for n in range(200))


@pytest.fixture
async def do(real_office):
    """As `relevo do`, without a process for each call."""
    async with app.opened(real_office.settings) as real_office.kernel:
        yield partial(Office.do, real_office)


@pytest.mark.slow
@pytest.mark.every_storage
async def test_two_hundred_rows_with_a_limit_of_three_never_have_a_fourth_running(office, blank):
    await blank.load(ROWS)
    await blank.ready()
    office.model.always(writes(Puntos=7))
    await blank.assign()
    await until(lambda: len(office.model.requests) == 400, 60)
    await office.quiet()

    runs = await office.rows(Run, kind="row_task")
    assert max(sum(other.started_at <= run.started_at < other.ended_at for other in runs) for run in runs) == 3
    assert [run.started_at for run in runs] == sorted(run.started_at for run in runs)
    assert set(await blank.column("Puntos")) == {7}
    assert all(spend.cache_read_tokens for spend in (await office.rows(Spend))[3:])


@pytest.mark.slow
async def test_killed_halfway_every_row_completes_and_no_write_is_applied_twice(real_office, do):
    office = real_office
    (office.home.parent / "leads.csv").write_text(ROWS)
    await do("tables.import", table="Leads", path="leads.csv")
    await do("tables.create", name="Done", columns=["Row"])
    await do("agents.attach_database", agent="relevo", table="Done")
    await do("rows.assign", table="Leads", where={}, instruction="Log it.", when="now", setup=True)
    office.model.always(
        lambda request: (
            says("Ok.") if request.results else calls("rows.add", table="Done", values={"Row": row_in(request)})
        )
    )
    await office.start()
    await office.model.asked(201, timeout=60)
    await office.crash()

    async def all_done():
        return (await do("assignments.get", assignment="G-1"))["states"] == {"completed": 200}

    await eventually(all_done, "every row", seconds=90)
    logged = await do("rows.summary", table="Done", group_by=["Row"])
    assert (logged["count"], len(logged["groups"])) == (200, 200)


async def test_many_rows_from_chat_get_a_trial_an_estimate_and_one_card(office, leads):
    office.model.always(writes(Puntos=7))
    await office.ana.presses(await leads.command("/tabla asignar Leads Puntúa este lead"), "Preparar y seguir")
    card = await leads.latest()
    assert (card.buttons, office.model.requests) == (["Probar con una", "Iniciar 5", "Cancelar"], [])

    await office.ana.presses(card, "Probar con una")
    await card.shows("las otras 4 filas costarían")
    offer = await leads.do("assignments.get", assignment="G-1")
    assert offer["estimate_usd"] == pytest.approx(4 * offer["cost_usd"])
    assert offer["cost_usd"] > 0

    office.model.will(says("", stop="refusal"))
    await office.ana.presses(card, "Iniciar 4")
    await card.shows("4 hechas · 1 fallida")
    assert "ya está en marcha" in await office.ana.presses(card, "Iniciar 4")
    await office.ana.presses(card, "Reintentar fallidas")
    await card.shows("5 hechas")
    assert await leads.latest() is card
    assert set(await leads.column("Puntos")) == {7}


async def test_the_card_is_paced_and_cancel_stops_what_is_left(office, blank):
    await blank.load(ROWS)
    await blank.ready(max_concurrent=1)
    stuck = held(says("Ya."))
    office.model.will(*[says("Ya.")] * 30, stuck)
    await office.ana.says("/tabla asignar Leads Mira cuando=ahora confirmar=sí")
    card = await office.ana.next_card()
    await stuck.reached()
    await office.later(5)
    await card.shows("30/200")
    assert len(card.edits) < 4

    await office.ana.presses(card, "Cancelar")
    await card.shows("30 hechas · 170 canceladas")
    assert len(office.model.requests) == 31


async def test_an_agent_in_a_chat_starts_many_rows_only_with_a_yes(office, blank):
    await blank.load(ROWS)
    await blank.ready()
    told = await blank.agent_tries("rows.assign", table="Leads", where={}, instruction="Mira.", when="now")
    assert '"state":"offered"' in told
    assert "Iniciar 200" in (await office.ana.next_card()).buttons
    assert await office.rows(Run, kind="row_task") == []


async def test_alike_decisions_from_one_bulk_share_a_card(office, leads):
    def books(request):
        is_first = len(request.body["messages"]) == 1
        return (
            calls("http.request", method="POST", url=f"{office.venue.url}/{row_in(request)}")
            if is_first
            else says("Ya.")
        )

    await leads.ready()
    office.model.always(books)
    await leads.assign()
    card = await leads.latest()
    assert len(office.ana.chat.shown) == 1

    await office.ana.presses(card, "Aprobar (5)")
    await asyncio.gather(*(leads.reaches("completed", f"L-{n}") for n in range(1, 6)))
    assert len(office.venue.posts) == 5
