"""Runs, tasks, bots, files and spending, in a real browser."""

from dataclasses import replace

import pytest
from playwright.async_api import expect

from storage import files
from tests.agents.steps import reply_to
from tests.browser.clerk import PRICES, clerk, ended
from tests.pages.browsing import MARKUP, checked, downloaded, follow, link_in, press, text_of
from tests.standins.anthropic import calls, held, says
from tests.standins.portal import PASSWORD
from tests.tasks.script import closes, hand_over, settle, waits

pytestmark = pytest.mark.slow


async def last_run(office, person):
    return (await office.do("runs.list", by=person))["items"][0]["id"]


async def test_a_runs_log_grows_as_it_happens_and_a_models_markup_stays_text(office, browsers):
    page = await browsers.of(office.ben)
    answer = held(says(f"You have **no tables**.\n\n| Name | Rows |\n|---|---|\n| none | 0 |\n\n{MARKUP}"))
    office.model.will(calls("tables.list"), calls("rows.get", row="L-9"), answer)
    await office.ben.says("Which tables do I have?")
    await answer.reached()
    assert "Running" in await checked(page, "runs", "/runs")
    run = await last_run(office, office.ben)
    await page.goto(f"/runs/{run}")
    await page.get_by_text("Run tables.list").click()

    answer.release()
    await expect(page.get_by_role("status")).to_have_text("Done", timeout=20_000)

    log = await checked(page, "run")
    assert "Ben Which tables do I have?" in log
    assert "Run tables.list {}" in log
    assert "There is no row L-9" in log
    assert MARKUP in log
    assert await page.locator("main strong").all_inner_texts() == ["no tables"]
    assert (await (await browsers.of(office.carla)).goto(f"/runs/{run}")).status == 404


async def test_a_tasks_timeline_shows_each_leg_and_takes_a_correction(office, browsers):
    await hand_over(office, waits("event", person="carla", until="Friday at noon"), constraints=["Name no client."])
    page = await browsers.of(office.ben)
    assert "T-1 Write the board report Waiting" in await checked(page, "tasks", "/tasks")
    await follow(page, "Write the board report")
    assert "Waiting for the month-end figures (Carla)" in await checked(page, "task")

    office.model.will(closes(produced="The report, in euros.", checks=["Totals match the ledger."]))
    await page.get_by_text("Tell it something").click()
    await page.get_by_role("textbox").fill("Figures in euros.")
    await press(page, "Send")
    await settle(office)

    assert "Figures in euros." in office.model.requests[-1].text
    assert "Totals match the ledger." in await checked(page, "task-closed", "/tasks/T-1")
    assert await page.locator(".timeline li").count() == 2


async def test_spending_is_shown_by_day_and_a_member_sees_only_their_own(office, browsers):
    for person, tokens in ((office.ben, 2000), (office.carla, 6000), (office.ben, 4000)):
        await office.later(2 * 86400)
        office.model.will(says("Hello.", output_tokens=tokens))
        await reply_to(office, person, "hello")
    owner, member = await browsers.of(office.ana), await browsers.of(office.ben)

    assert "en 3 llamadas" in await checked(owner, "usage", "/usage")
    assert "Carla" not in await checked(member, "usage-own", "/usage?days=7")
    days = await member.locator("rect title").all_text_contents()
    assert [day.partition(":")[0] for day in days] == ["15 Jan", "19 Jan"]


async def test_a_stored_file_is_a_download_for_its_runs_people_by_browser_or_key(office, browsers):
    office.model.will(says("Hello."))
    await reply_to(office, office.ben, "hello")
    run_id = int((await last_run(office, office.ben))[2:])
    await office.do("secrets.set", name="CRM", value="hunter2-hunter2")
    await office.kernel.write(
        lambda tx: files.save(tx, 'año\r\n".html', "text/html", b"<b>hunter2-hunter2", run_id=run_id, now=tx.now)
    )

    async def with_key(person, **scopes):
        key = (await office.do("keys.create", by=person, name="test", **scopes))["key"]
        return await office.http.get("/files/F-1", headers={"X-API-Key": key})

    response = await with_key(office.ben)
    assert (await response.read(), response.content_type) == (b"<b>***", "application/octet-stream")
    assert response.headers["Content-Disposition"] == "attachment; filename*=UTF-8''a%C3%B1o%0D%0A%22.html"
    assert (await with_key(office.carla)).status == 404
    assert (await with_key(office.ben, scopes="tables.*")).status == 403
    assert (await office.http.get("/files/F-1")).status == 401
    assert await (await (await browsers.of(office.ben)).request.get("/files/F-1")).body() == b"<b>***"


async def test_a_bot_gets_its_secret_from_a_page_is_watched_live_and_then_replayed(office, browsers, portal):
    await office.restart(RELEVO_ALLOW_HOSTS=portal.host)
    await office.do("bots.create", by=office.ana, start_url=portal.url, **PRICES)
    page = await browsers.of(office.ana)
    missing = await reply_to(office, office.ana, "/bot ejecutar prices part=AX-2210")
    assert "/yo secreto password bot=B-1" in missing.text
    await page.goto(link_in(await reply_to(office, office.ana, "/yo secreto password bot=B-1")))
    await page.get_by_label("Valor").fill(PASSWORD)
    await press(page, "Guardar")
    pause = held(says("One moment."))

    def pausing(request):
        return replace(clerk(request), hold=pause.hold) if len(office.model.requests) == 2 else clerk(request)

    office.model.always(pausing)
    run = (await office.do("bots.run", by=office.ana, bot="prices", inputs={"part": "AX-2210"}))["id"]
    await page.goto(f"/runs/{run}")
    await page.wait_for_function("() => document.querySelector('#screen img')?.naturalWidth", timeout=60_000)
    assert "En directo" in await text_of(page)
    pause.release()
    report = await ended(office, run)
    await expect(page.get_by_role("status")).to_have_text("Hecha", timeout=20_000)

    watcher = await browsers.of(office.ben)
    assert "Replay" in await checked(watcher, "bot-run", f"/runs/{run}")
    assert PASSWORD not in await watcher.content()
    assert (await downloaded(watcher, report["files"][0]["name"]))[1].startswith(b"%PDF")
    await watcher.get_by_role("button", name="Play").click()
    await expect(watcher.locator("figcaption")).to_contain_text("2. ")
    await follow(page, "Registro del modelo")
    assert PASSWORD not in await checked(page, "bot-log") + await page.content()
