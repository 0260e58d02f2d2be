"""The same bot from each channel and from the API, and with a link in place of a code."""

import asyncio

import pytest

from tests.browser.clerk import PRICES, RUN_S, acts, clerk, finishes, make_bot, ran
from tests.mail_servers import Dovecot, message
from tests.standins.portal import invoice_pdf
from tests.standins.server import until

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("channel", ["slack", "whatsapp"])
async def test_a_bot_runs_from_a_channel_with_one_progress_card(closed_office, portal, channel):
    office = closed_office
    await getattr(office, f"add_{channel}")()
    office.model.always(clerk)
    await office.start(RELEVO_ALLOW_HOSTS=portal.host)
    await office.introduce(office.ana)
    await make_bot(office, portal)
    person = office.sara if channel == "slack" else office.walt
    chat = getattr(person, "chat", person)

    await person.says("/bot run prices")
    assert "part=…" in (await person.next_message()).text
    await person.says("part=AX-2210")
    await until(lambda: any("45.5" in one.text for one in chat.shown), RUN_S)
    await office.quiet()
    assert sum("Steps" in one.buttons for one in chat.shown) == 1
    assert [one.file.data for one in chat.shown if one.file][1:] == [invoice_pdf("AX-2210")]


async def test_a_bot_runs_from_the_terminal(real_office, portal):
    office = real_office
    office.model.will(finishes(price=45.5))
    office.env["RELEVO_ALLOW_HOSTS"] = portal.host
    await office.do("bots.create", start_url=portal.url, **PRICES | {"variables": "part", "captures": "price:number"})
    terminal = await office.spawn()
    terminal.stdin.write(b"/bot run prices part=AX-2210\n")
    await asyncio.wait_for(terminal.stdout.readuntil(b"price: 45.5"), RUN_S)
    code, output, _ = await office.shell("bot", "runs", "prices")
    assert (code, "Done" in output) == (0, True)


async def test_the_api_starts_a_run_and_answers_429_past_the_queue(office, portal):
    await office.restart(RELEVO_DAILY_BUDGET_USD="0")
    await make_bot(office, portal, serial=True)
    key = await office.do("keys.create", by=office.ben, name="erp", scopes=["bots.run"])
    statuses, headers = [], {"X-API-Key": key["key"]}
    for part in range(22):
        args = {"bot": "prices", "inputs": {"part": part}}
        async with office.http.post("/v1/verbs/bots.run", json=args, headers=headers) as response:
            statuses.append(response.status)
    assert statuses == [200] * 21 + [429]


async def test_a_mailed_link_is_followed_from_the_right_sender_and_the_model_is_told_when_none_comes(office, portal):
    inbox = await office.add(Dovecot(now=office.clock.now))
    await office.restart(**inbox.env)
    await make_bot(office, portal, mail_from="@portal.example", captures=[])
    waits = {"do": "wait_for_mail", "text": "sign in"}

    def model(request):
        if len(office.model.requests) == 1:
            inbox.deliver(message("Sign in", f"Open {office.venue.url}/verify?t=1"))
            inbox.deliver(message("Sign in", f"Open {office.venue.url}/verify?t=2", sender="bank@bank.example"))
            return acts(waits, {"do": "goto", "text": "{mail_link}"})
        office.clock.hurry = len(office.model.requests) == 2
        return acts(waits) if office.clock.hurry else finishes()

    office.model.always(model)
    assert (await ran(office, part="AX-2210"))["state"] == "completed"
    assert [visit.query for visit in office.venue.requests if visit.path == "/verify"] == [{"t": "1"}]
    assert "No such mail came in time" in office.model.requests[-1].last
