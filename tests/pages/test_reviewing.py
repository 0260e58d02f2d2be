"""Decisions and proposals, in a real browser."""

import pytest
from playwright.async_api import expect

from tests.agents.steps import agent_calls
from tests.pages.browsing import MARKUP, checked, downloaded, follow, press, text_of
from tests.standins.anthropic import calls, says

pytestmark = pytest.mark.slow


async def test_a_decision_is_read_with_its_files_and_answered_with_the_keyboard(office, browsers):
    await office.do("files.write", by=office.ana, path="señal <b>.html", text="<script>alert(1)</script>")
    await office.do(
        "decisions.ask",
        by=office.ana,
        to="ben",
        title="Venue booking",
        question="Shall I send the booking?",
        changed="The venue holds the date only until Thursday.",
        done=f"Checked the cancellation terms. {MARKUP}",
        options=[{"label": "Send", "leads_to": "commits the €400 deposit."}, {"label": "Wait"}],
        files=["señal <b>.html"],
    )
    others = {
        "Refund for order 4471": "The parcel arrived damaged. Refund the full €182, or send a replacement?",
        "Renewal of the hosting contract": "The price goes up 12% in February. Renew for a year?",
        "Reply to the auditors": "The draft answers all six questions. Shall I send it?",
    }
    for days, (title, question) in enumerate(others.items(), 2):
        await office.do("decisions.ask", by=office.ana, to="ben", title=title, question=question, deadline=f"{days}d")
    await office.do("agents.propose", by=office.ben, agents=[{"name": "Collections", "instructions": "Chase."}])
    card, page = await office.ben.next_card(), await browsers.of(office.ben)
    assert "D-1 Venue booking Shall I send the booking?" in await checked(page, "review")

    await follow(page, "Venue booking")
    assert MARKUP in await checked(page, "decision")
    assert (await downloaded(page, "señal <b>.html"))[1] == b"<script>alert(1)</script>"
    async with page.expect_navigation():
        await page.get_by_role("link", name="señal").press("Tab")
        await page.keyboard.press("Enter")
    await office.quiet()

    assert "Ben chose “Send”" in await text_of(page)
    assert "Ben chose “Send”" in card.text
    outsider = await browsers.of(office.carla)
    for path in ("/decisions/D-1", "/decisions/D-1/files/1"):
        assert (await outsider.goto(path)).status == 403
    assert "for someone else to decide" in await checked(outsider, "refused")


async def test_an_action_is_sent_back_with_changes_and_then_approved_once(office, browsers):
    page = await browsers.of(office.ana)
    await agent_calls(office, office.ana, "http.request", method="POST", url=office.venue.url, body={"day": "Friday"})
    office.model.will(calls("http.request", method="POST", url=office.venue.url, body={"day": "Monday"}))
    office.model.always(lambda request: says("Vale."))
    await page.goto("/decisions/D-1")
    await page.get_by_text("Pedir cambios").last.click()
    await page.get_by_label("¿Qué hay que cambiar?").fill("Mejor el lunes")
    await checked(page, "decision-changes")
    await press(page, "Enviar")
    await office.quiet()
    assert "Mejor el lunes" in office.model.requests[-1].text

    await page.goto("/decisions/D-2")
    await press(page, "Aprobar")

    await expect(page.locator("main")).to_contain_text("se ejecutó (HTTP 200)", timeout=20_000)
    assert [post.json() for post in office.venue.posts] == [{"day": "Monday"}]


async def test_a_proposal_is_read_whole_and_confirmed(office, browsers):
    draft = {"name": "Ventas", "instructions": f"{MARKUP} {'Vende. ' * 300}Fin.", "tools": ["files.re*", "shell.run"]}
    await office.do("agents.propose", by=office.ben, agents=[draft])
    card, page = await office.ben.next_card(), await browsers.of(office.ben)
    assert "Tools: files (read); shell (run)" in await checked(page, "proposal", "/proposals/P-1")
    await page.get_by_text("All of Ventas's instructions").click()
    assert "Fin." in await text_of(page)

    await press(page, "Create")
    await office.quiet()

    assert [agent["handle"] for agent in (await office.do("agents.list"))["items"]] == ["relevo", "ventas"]
    assert "Created ✓" in await text_of(page)
    assert card.text.startswith("Created ✓")
