"""A table as a grid, a board and a calendar, in a real browser."""

from functools import partial

import pytest
from playwright.async_api import expect

from tests.pages.browsing import MARKUP, checked, follow, press, text_of
from tests.standins.anthropic import held, says

pytestmark = pytest.mark.slow

COLUMNS = "Company, City, Score:number, Stage:status(New|Qualified|Proposal|Won), Call:date"
LEADS = (
    ("Panadería Muñoz", "Vigo", 8, "Qualified", "2027-01-14"),
    ("Northside Logistics", "Leeds", 6, "Qualified", "2027-01-14"),
    ("Estudio Norte", "Bilbao", None, "New", "2027-01-19"),
    ("Harbour Clinic", "Cork", None, "New", "2027-01-21"),
    ("Talleres Ebro", "Zaragoza", None, "New", "2027-02-02"),
    ("Fieldhouse Foods", "York", 9, "Proposal", "2027-01-08"),
    ("Librería Sur", "Lima", 7, "Proposal", "2027-01-26"),
    ("Atlas Print", "Porto", 10, "Won", None),
)


@pytest.fixture
async def do(office):
    do = partial(office.do, by=office.ben)
    await do("tables.create", name="Leads", columns=COLUMNS)
    for lead in LEADS:
        await do(
            "rows.add",
            table="Leads",
            values=dict(zip(("Company", "City", "Score", "Stage", "Call"), lead, strict=True)),
        )
    await do("tables.enable_tasks", table="Leads", max_concurrent=1)
    await do("agents.attach_database", agent="relevo", table="Leads", access="write")
    return do


async def column(page, selector):
    return [" ".join(text.split()) for text in await page.locator(selector).all_inner_texts()]


async def test_every_view_shows_each_rows_agent_and_state_and_follows_them(office, browsers, do):
    page, third = await browsers.of(office.ben), held(says("Scored."))
    await page.clock.install()
    office.model.will(says("Scored."), says("Scored."), third, says("Scored."))
    await do("rows.assign", rows="L-1,L-2,L-3,L-4", instruction="Score this lead from 1 to 10", when="now")
    await do("rows.assign", rows="L-6", instruction="Follow up", when="2d")
    await third.reached()

    assert "Leads Company, City" in await checked(page, "tables", "/tables")
    await follow(page, "Leads")
    assert "L-3 Estudio Norte Running relevo Bilbao New 19 Jan 2027" in await checked(page, "grid")
    await follow(page, "Calendar")
    await checked(page, "calendar")
    assert "Thursday 14 Panadería Muñoz Done relevo Northside Logistics Done relevo" in await column(page, ".busy")
    await follow(page, "Next")
    assert await column(page, ".busy") == ["Tuesday 2 Talleres Ebro"]
    listed = await checked(page, "row-tasks", "/row-tasks?agent=relevo")
    assert "Score this lead from 1 to 10 Leads · L-4 Queued" in listed
    await checked(page, "board", "/tables/S-1/board")
    assert await column(page, ".board h2") == ["New 3", "Qualified 2", "Proposal 2", "Won 1"]

    await page.get_by_role("link", name="Atlas Print").focus()
    third.release()
    await office.quiet()
    await page.clock.fast_forward(30_000)
    await expect(page.locator(".badge.completed")).to_have_count(4, timeout=20_000)
    await expect(page.get_by_role("link", name="Atlas Print")).to_be_focused()


async def test_the_grid_is_searched_sorted_and_paged_and_a_pile_opens_in_it(office, browsers, do):
    for n in range(55):
        await do("rows.add", table="Leads", values={"Company": f"Shop {n}"})
    page = await browsers.of(office.ben)
    await page.goto("/tables/S-1")
    for _ in range(2):
        await follow(page, "Score")
    assert (await column(page, "tbody th"))[:3] == ["L-8", "L-6", "L-1"]
    await follow(page, "More")
    assert len(await column(page, "tbody th")) == 13

    for typed, rows in {"munoz": ["L-1"], "Score>8": ["L-8", "L-6"], "Score>lots": []}.items():
        await page.get_by_role("searchbox").fill(typed)
        await press(page, "Search")
        assert await column(page, "tbody th") == rows
    assert "a number" in await page.get_by_role("alert").inner_text()

    await page.goto("/tables/S-1/board")
    await follow(page, "See all 55")
    assert (await column(page, "tbody th"))[0] == "L-9"


async def test_a_row_is_moved_and_its_task_started_and_cancelled_by_those_who_may_write(office, browsers, do):
    await do("rows.update", row="L-1", body="Met at the **trade fair**.")
    await do("rows.assign", rows="L-1", instruction="Score this lead")
    await do("tables.share", table="Leads", to="ana", access="read")
    page, reader = await browsers.of(office.ben), await browsers.of(office.ana)
    await page.goto("/rows/L-1")
    await press(page, "→ Won")
    await press(page, "In 3 h")
    assert "Stage: Qualified → Won" in await checked(page, "row")
    assert "Pendiente relevo" in await checked(reader, "row-read", "/rows/L-1")
    assert await column(reader, "main button") == []

    await press(page, "Cancel task")

    assert "Cancelled relevo" in await text_of(page)


async def test_markup_in_names_options_and_values_stays_text(office, browsers):
    do, long = partial(office.do, by=office.ana), "W" * 90
    columns = [{"name": MARKUP}, {"name": long, "type": "status", "options": [MARKUP, long]}, "<b>:date"]
    await do("me.set", name="<b>Ana</b>")
    await do("tables.create", name=MARKUP, columns=columns)
    for text in (MARKUP, long):
        values = {MARKUP: text, long: text, "<b>": "2027-01-13"}
        await do("rows.add", table="S-1", values=values, body=f"{MARKUP} [x](javascript:alert(1))")
    page = await browsers.of(office.ana)

    for path in ("/tables", "/tables/S-1", "/tables/S-1/board", "/tables/S-1/calendar", "/rows/L-1", "/rows/L-2"):
        assert MARKUP in await checked(page, "markup" + path.replace("/", "-"), path)
        assert await page.locator("b, a[href^=javascript]").count() == 0
