"""Signing in, staying in, and entering a secret."""

import asyncio
import html
import re

import aiohttp
import pytest

from storage.tables import Audit, Notice, Secret
from storage.tables.sessions import WebLink, WebSession
from tests.agents.steps import agent_calls, api_for, last_shown, reply_to
from tests.pages.browsing import checked, link_in, press, text_of
from tests.standins.anthropic import says

DAY = 86400


async def fetch(office, path, session=None, form=None, **headers):
    headers |= {"Cookie": f"relevo_session={session}"} if session else {}
    async with aiohttp.request(
        "GET" if form is None else "POST", office.url + path, data=form, headers=headers, allow_redirects=False
    ) as response:
        response.page = await response.text()
        return response


async def a_link(office, person, verb="sessions.link", **args):
    return re.search(r"(/link/\w+)#(.*)", (await office.do(verb, by=person, **args))["url"]).groups()


async def a_session(office, person):
    path, token = await a_link(office, person)
    return (await fetch(office, path, form={"token": token})).cookies["relevo_session"].value


def first_form(page):
    fields = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.partition("<main")[2].split("</form>")[0])
    return {name: html.unescape(value) for name, value in fields}


@pytest.mark.slow
async def test_a_link_asked_for_in_a_group_comes_in_private_and_leads_to_the_page_they_wanted(office, browsers):
    page, sent = await browsers.stranger(locale="es-ES"), []
    page.on("request", lambda request: sent.append(f"{request.url} {request.headers}"))
    assert (await page.goto("/tasks?closed=1")).status == 401
    assert "/yo web" in await checked(page, "signed-out")

    assert "/link/" not in (await reply_to(office, office.ben, "/me web", in_=office.group)).text
    link = link_in(await last_shown(office, office.ben.chat))
    await page.goto(link)
    await page.reload()
    await checked(page, "sign-in")
    async with page.expect_navigation():
        await page.keyboard.press("Enter")

    assert page.url == f"{office.url}/tasks?closed=1"
    assert link.partition("#")[2] not in str(sent)
    assert await page.evaluate("document.cookie") == ""
    assert (await press(page, "Sign out")).status == 401
    assert await office.rows(WebSession) == []
    assert (await page.goto(link)).status == 404


@pytest.mark.slow
async def test_without_scripts_the_link_is_pasted(office, browsers):
    page, link = await browsers.stranger(java_script_enabled=False), (await office.do("sessions.link", by=office.ben))
    await page.goto(link["url"])
    await page.get_by_label("Paste the whole link").fill(link["url"])
    await press(page, "Continue as Ben")

    assert "Nothing waits for you." in await text_of(page)


@pytest.mark.slow
async def test_the_command_line_prints_a_link_that_works_with_no_public_url(closed_office):
    await closed_office.start()
    _, printed, _ = await closed_office.shell("me", "web", COLUMNS="80")
    path, token = re.search(rf"{closed_office.url}(/link/\w+)#(\S+)", printed).groups()

    assert (await fetch(closed_office, path, form={"token": token})).status == 303


@pytest.mark.every_storage
async def test_a_link_works_once_for_ten_minutes_and_only_whole(office, logged):
    (path, token), (late_path, late_token) = await a_link(office, office.ben), await a_link(office, office.ben)
    stored = str([vars(row) for row in await office.rows(WebLink)])
    assert [(await fetch(office, path)).status for _ in range(2)] == [200, 200]
    assert (await fetch(office, path, form={"token": token[:-1]})).status == 403
    assert (await fetch(office, path, form={"token": token}, Origin="https://other.example")).status == 403

    session = (await fetch(office, path, form={"token": token})).cookies["relevo_session"].value

    assert (await fetch(office, path, form={"token": token})).status == 404
    stored += str([vars(row) for model in (WebSession, Audit, Notice) for row in await office.rows(model)] + logged)
    assert token not in stored
    assert session not in stored
    await office.later(601)
    assert (await fetch(office, late_path, form={"token": late_token})).status == 404


@pytest.mark.parametrize("ending", ["time", "themselves", "an admin", "removal"])
async def test_a_session_outlives_a_restart_and_ends(office, ending):
    session, others = await a_session(office, office.ben), await a_session(office, office.carla)
    unused, _ = await a_link(office, office.ben)
    await office.restart()
    assert (await fetch(office, "/review", session)).status == 200

    if ending == "time":
        await office.later(14 * DAY + 1)
    elif ending == "themselves":
        assert "Signed out of 1 browser." in (await reply_to(office, office.ben, "/me signout")).text
    else:
        await office.do("members.remove" if ending == "removal" else "sessions.end", by=office.ana, member="ben")

    assert (await fetch(office, "/review", session)).status == 401
    assert (await fetch(office, unused)).status == 404
    assert (await fetch(office, "/review", others)).status == (401 if ending == "time" else 200)


async def test_no_agent_or_key_gets_a_link_not_even_by_being_shown_one(office):
    for verb, args in (("sessions.link", {}), ("secrets.link", {"name": "A"})):
        assert "cannot be called" in await agent_calls(office, office.ana, verb, **args)
        assert (await (await api_for(office, office.ana))(verb, **args))[0] == 403
    assert (await (await api_for(office, office.ben))("sessions.end", member="ana"))[0] == 403

    card = await reply_to(office, office.ana, "/yo web")
    office.model.will(says("Un enlace."))
    await reply_to(office, office.ana, "¿qué es esto?", reply_to=card)

    assert link_in(card).partition("#")[2] not in str(office.model.requests[-1].body)


async def test_a_form_counts_only_unchanged_from_its_own_session_and_site(office):
    await office.do("decisions.ask", by=office.ana, question="Go?", to="ben")
    session, other = await a_session(office, office.ben), await a_session(office, office.ana)
    shown = await fetch(office, "/decisions/D-1", session)
    form = first_form(shown.page)
    assert "default-src 'none'" in shown.headers["Content-Security-Policy"]
    assert "unsafe" not in shown.headers["Content-Security-Policy"]

    refused = [
        await fetch(office, "/do", session, form | {"proof": "ñ"}),
        await fetch(office, "/do", session, form | {"action": form["action"].replace("approve", "reject")}),
        await fetch(office, "/do", session, form, Origin="https://other.example"),
        await fetch(office, "/do", session, form, Origin="null"),
        await fetch(office, "/do", other, form),
        await fetch(office, "/signout", session, {}),
    ]
    assert {response.status for response in refused} == {403}
    assert (await office.do("decisions.get", decision="D-1"))["state"] == "open"

    done = await fetch(office, "/do", session, form | {"back": "//other.example"}, Origin=office.url)
    assert done.headers["Location"] == "/review"
    (record, *_) = (await office.do("audit.list"))["items"]
    assert (record["verb"], record["member"], record["via"]) == ("decisions.answer", "ben", "web")


@pytest.mark.every_storage
async def test_pages_go_as_far_as_the_role_and_odd_addresses_get_a_page_that_explains(office):
    await office.do("tables.create", by=office.ana, name="Hers", columns="A")
    await office.do("tables.create", by=office.ben, name="His", columns="A, B:date, C:status(x|y)")
    await office.do("rows.add", by=office.ben, table="His", values={"A": "One", "B": "2027-01-14", "C": "x"})
    office.model.will(says("Hello."))
    await reply_to(office, office.ben, "hello")
    await office.do("members.set_role", by=office.ana, member="carla", role="reviewer")
    ben, carla = await a_session(office, office.ben), await a_session(office, office.carla)
    expected = {
        404: "/tables/S-1 /tables/S-1/board /tables/S-1/calendar /rows/L-9 /runs/R-99999999999999999999 /tasks/x "
        "/proposals/P-1 /decisions/D-1 /files/F-1 /link/%00 /row-tasks?agent=nobody",
        422: "/runs?cursor=x /usage?days=0 /tasks?closed=maybe /tables/S-2/calendar?month=2027-13 /tables/%00 "
        "/tables/S-2?q=B%3Esoon /tables/S-2/board?column=A /tables/S-2/calendar?column=A",
        200: "/review /runs /tasks /usage /tables /row-tasks /tables/S-2 /tables/his/board /tables/S-2/calendar",
    }

    for status, paths in expected.items():
        for path in paths.split():
            response = await fetch(office, path, ben)
            assert (path, response.status, response.content_type) == (path, status, "text/html")
    for path in ("/tables/S-2", "/tables/S-2/board", "/tables/S-2/calendar"):
        assert ">One<" in (await fetch(office, path, ben)).page
    assert "13 Jan: 0.0" in (await fetch(office, "/usage", ben)).page
    assert (await fetch(office, "/tables", carla)).status == 403
    assert 'href="/tables"' not in (await fetch(office, "/review", carla)).page


async def test_with_a_public_url_cards_link_to_their_pages_and_the_cookie_is_secure(office):
    await office.do("decisions.ask", by=office.ana, question="Go?", to="ben")
    assert "browser" not in (await last_shown(office, office.ben.chat)).text
    await office.restart(RELEVO_PUBLIC_URL="https://relevo.example.com")
    await office.do("tables.create", by=office.ben, name="His", columns="A, C:status(x|y)")
    await office.do("rows.add", by=office.ben, table="His")
    path, token = await a_link(office, office.ben)
    entered = await fetch(office, path, form={"token": token}, Origin="https://relevo.example.com")
    cookie = entered.cookies["relevo_session"]
    assert (cookie["secure"], cookie["httponly"], cookie["samesite"]) == (True, True, "lax")

    pages = {"/review": "/review", "D-1": "/decisions/D-1", "/row L-1": "/rows/L-1", "/usage": "/usage"}
    for command, page in (pages | {"/table board His": "/tables/S-1/board?column=C"}).items():
        card = await reply_to(office, office.ben, command)
        assert [it["url"] for it in card.raw["entities"] if "url" in it] == [f"https://relevo.example.com{page}"]
        assert (await fetch(office, page, cookie.value)).status == 200


@pytest.mark.slow
async def test_a_missing_secret_leads_to_a_page_that_takes_it_once(office, browsers):
    request = {"method": "GET", "url": office.venue.url, "headers": {"X-Key": "{{secret:CRM}}"}}
    await agent_calls(office, office.ana, "http.request", **request)
    command = next(filter(None, (re.search("/yo secreto .*", said.text) for said in office.ana.chat.shown)))[0]
    assert "permission" in (await reply_to(office, office.ben, command)).text
    link, page = link_in(await reply_to(office, office.ana, command)), await browsers.stranger()
    await page.goto(link)
    assert "Nombre CRM Se envía a 127.0.0.1" in await checked(page, "secret")

    await page.get_by_label("Valor").fill("abc")
    assert (await press(page, "Guardar")).status == 422
    await page.get_by_label("Valor").fill("line-one\nline-two\n")
    await press(page, "Guardar")

    assert "CRM está guardado" in await checked(page, "secret-stored")
    (secret,) = await office.rows(Secret)
    assert office.kernel.vault.open(secret.sealed) == "line-one\nline-two"
    assert (await page.goto("/review")).status == 401
    assert (await page.goto(link)).status == 404


async def test_a_secret_is_not_taken_from_chat_nor_from_someone_who_is_no_longer_an_admin(office):
    for typed in ("CRM hunter2-hunter2", "CRM=hunter2-hunter2", "CRM value=hunter2-hunter2"):
        answer = await reply_to(office, office.ana, f"/yo secreto {typed}")
        assert "borra ese mensaje" in answer.text
        assert "hunter2" not in answer.text
    await office.do("members.set_role", by=office.ana, member="ben", role="admin")
    path, token = await a_link(office, office.ben, "secrets.link", name="crm")
    await office.do("members.set_role", by=office.ana, member="ben", role="member")

    assert (await fetch(office, path, form={"token": token, "value": "hunter2-hunter2"})).status == 403
    assert await office.rows(Secret) == []


async def test_an_address_that_is_no_page_gets_a_page_in_a_browser_and_json_elsewhere(office):
    answers = [await fetch(office, "/agents", Accept=wanted) for wanted in ("text/html", "*/*")]

    assert [(it.status, it.content_type) for it in answers] == [(404, "text/html"), (404, "application/json")]


async def test_an_admin_who_watches_anothers_run_is_audited_once_and_again_later(office):
    office.model.will(says("Hello."))
    await reply_to(office, office.ben, "hello")
    run, session = (await office.do("runs.list", by=office.ben))["items"][0]["id"], await a_session(office, office.ana)

    for seconds, records in ((0, 1), (3, 1), (3600, 2)):
        await office.later(seconds)
        assert (await fetch(office, f"/runs/{run}", session)).status == 200
        assert len(await office.rows(Audit, verb="runs.get")) == records


@pytest.mark.every_storage
async def test_a_proposal_confirmed_on_the_card_and_the_page_at_once_creates_one_agent(office):
    await office.do("agents.propose", by=office.ben, agents=[{"name": "Sales", "instructions": "Sell."}])
    card, session = await office.ben.next_card(), await a_session(office, office.ben)
    assert (await fetch(office, "/proposals/P-1", await a_session(office, office.ana))).status == 404
    form = first_form((await fetch(office, "/proposals/P-1", session)).page)

    pressed, _ = await asyncio.gather(office.ben.presses(card, "Create"), fetch(office, "/do", session, form))

    assert pressed == ""
    assert [agent["handle"] for agent in (await office.do("agents.list"))["items"]] == ["relevo", "sales"]


async def test_a_press_that_needs_a_choice_gets_a_page_with_its_buttons(office):
    await office.do("tables.create", by=office.ben, name="Leads", columns="A")
    await office.do("rows.add", by=office.ben, table="Leads")
    session = await a_session(office, office.ben)
    action = '["rows.assign",{"rows":"L-1","instruction":"Score it.","when":"3h"},""]'
    proof = office.kernel.vault.sign(f"page\n{session}\n{action}".encode())

    asked = await fetch(office, "/do", session, {"action": action, "proof": proof, "back": "/rows/L-1"})
    assert "Set up and go on" in asked.page
    assert (await fetch(office, "/do", session, first_form(asked.page))).headers["Location"] == "/rows/L-1"
    assert (await office.do("rows.get", by=office.ben, row="L-1"))["task"]["state"] == "pending"
