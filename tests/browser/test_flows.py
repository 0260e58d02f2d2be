"""From a document to a bot, and from the bot to everywhere that its result goes."""

import asyncio
import base64
import hmac
import io

import pytest
from PIL import Image

from conversations.chat import uploads
from engine.kernel.refusals import Refusal
from storage.tables import Run
from tests.browser.clerk import RUN_S, ended, finishes, make_bot, ran
from tests.mail_servers import Dovecot, Smtp, message
from tests.office import eventually
from tests.standins.anthropic import calls, says
from tests.standins.portal import PARTS, invoice_pdf
from tests.standins.server import until

PDF = "application/pdf"
ORDERS = {"name": "orders", "fields": "part, quantity:number", "cleanup": "Parts in capitals."}


async def extracted(office, person, **values):
    """The review's card."""
    office.model.will(finishes(**values))
    await person.sends("order.pdf", invoice_pdf(values["part"]), PDF)
    await person.presses(await person.next_card(RUN_S), "orders")
    return await person.next_card(RUN_S)


async def bot_runs(office):
    return await office.rows(Run, kind="bot")


@pytest.mark.slow
@pytest.mark.every_storage
async def test_a_purchase_order_ends_in_a_thread_a_table_a_mail_and_a_webhook(office, portal):
    smtp, inbox = await office.add(Smtp()), await office.add(Dovecot(now=office.clock.now))
    await office.restart(**smtp.env, **inbox.env, RELEVO_PUBLIC_URL="https://relevo.example")
    inbox.deliver(message("Sign in", "Your code is 111111."), at=office.clock.now() - 60)
    portal.send_code = lambda code: inbox.deliver(message("Sign in", f"Your code is {code}. © 2027"))
    thread = office.telegram.group(-1005678, forum=True).topic(7)
    await office.do("tables.create", by=office.ana, name="Prices", columns="Part, Price:number, Invoice")
    await office.do("flows.create", **ORDERS)
    await make_bot(
        office,
        portal,
        variables="user=compras, password:secret",
        flow="orders",
        to=thread.address,
        table="Prices",
        email="buying@example.com",
        webhook=f"{office.venue.url}/hook",
        include_inputs=True,
    )

    review = await extracted(office, office.ben, part="AX-2210", quantity=3)
    assert "Invoice for AX-2210" in office.model.requests[0].text
    assert "Parts in capitals." in office.model.requests[0].text
    assert ("part: AX-2210\nquantity: 3" in review.text, portal.requests) == (True, [])
    await office.ben.presses(review, "Approve")
    hook = await office.venue.received(timeout=RUN_S)
    mail = await smtp.receives()
    await office.quiet()

    price, body = float(PARTS["AX-2210"][1]), hook.json()
    link = body["output"]["invoice"]["url"]
    assert link.startswith("https://relevo.example/files/F-")
    assert (body["bot_id"], body["status"], body["output"]["price"]) == ("B-1", "completed", price)
    assert body["inputs"] == {"part": "AX-2210", "quantity": 3}
    assert (await office.do("runs.get", run=body["flow_run_id"]))["output"]["bot_run"] == body["bot_run_id"]
    key = base64.b64decode((await office.do("bots.webhook_key", bot="prices"))["key"].removeprefix("whsec_"))
    signed = f"{hook.headers['webhook-id']}.{hook.headers['webhook-timestamp']}.".encode() + hook.body
    assert hook.headers["webhook-signature"] == f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}"
    for place in (thread, office.ben.chat):
        assert any(f"price: {price}" in one.text for one in place.shown)
    assert (f"price: {price}" in mail.text, "part: AX-2210" in mail.text) == (True, True)
    assert mail.files == {"invoice-AX-2210.pdf": invoice_pdf("AX-2210")}
    (row,) = (await office.do("rows.list", by=office.ana, table="Prices"))["items"]
    assert (row["values"], row["body"]) == ({"Part": "AX-2210", "Price": price, "Invoice": link}, "- quantity: 3")

    # With the webhook down, and a new code for a run that is replayed.
    office.venue.page("/hook", "down", status=503)
    run = (await ran(office, part="AX-2222", quantity=1))["id"]
    await smtp.receives(2)
    await until(lambda: any("part: AX-2222" in one.text for one in thread.shown))
    assert len((await office.do("rows.list", by=office.ana, table="Prices"))["items"]) == 2

    async def warnings():
        return (await office.do("runs.get", run=run))["warnings"]

    assert "being retried" in (await eventually(warnings))[0]
    await office.later(3601)
    await until(lambda: any("no llegó a su webhook" in one.text for one in office.ana.chat.shown))
    report = await office.do("bots.report", run=run)
    assert (report["state"], report["model_calls"]) == ("completed", 1)
    assert report["output"]["price"] == float(PARTS["AX-2222"][1])
    assert smtp.received[1].files == {"invoice-AX-2222.pdf": invoice_pdf("AX-2222")}
    assert report["warnings"] == [f"The result did not reach the webhook. {office.venue.host} answered HTTP 503."]
    assert len({post.headers["webhook-id"] for post in office.venue.posts[1:]}) == 1 < len(office.venue.posts[1:])


@pytest.mark.slow
async def test_a_row_starts_a_bot_and_gets_its_result_and_a_late_webhook_leaves_no_warning(office, portal):
    await office.do("tables.create", by=office.ana, name="Prices", columns="Ref, Price:number")
    row = await office.do("rows.add", by=office.ana, table="Prices", values={"Ref": "AX-2210"})
    variables = [{"name": "part", "field": "Ref"}]
    hook = f"{office.venue.url}/hook"
    await make_bot(office, portal, variables=variables, captures="price:number", table="Prices", webhook=hook)
    office.venue.page("/hook", "busy", status=429)
    office.model.always(lambda request: finishes(price=7))

    with pytest.raises(Refusal):
        await office.do("bots.run", by=office.ben, bot="prices", row=row["id"])  # The table is not shared with him.
    report = await ended(office, (await office.do("bots.run", by=office.ana, bot="prices", row=row["id"]))["id"])
    assert report["inputs"] == {"part": "AX-2210"}
    assert (await office.do("rows.get", by=office.ana, row=row["id"]))["values"] == {"Ref": "AX-2210", "Price": 7}
    await office.venue.received()
    office.venue.page("/hook", "ok")
    await office.restart()
    await office.quiet()
    assert (await office.do("runs.get", run=report["id"]))["warnings"] == []

    await office.do("tables.delete", by=office.ana, table="Prices", confirm=True)
    report = await ran(office, part="AX-2210")
    assert (report["state"], "did not reach the table" in report["warnings"][0]) == ("completed", True)
    await office.venue.received(3)


async def test_corrections_are_checked_and_the_bot_starts_with_them(office, portal):
    await office.do("flows.create", **ORDERS | {"fields": "part, quantity:number, due:date?"})
    await make_bot(office, portal, variables=[], flow="orders")
    review = await extracted(office, office.ana, part="AX-2210", quantity=None)
    assert "No encontré: quantity" in review.text
    await office.restart(RELEVO_DAILY_BUDGET_USD="0")  # So that no browser opens.

    assert "falta: quantity" in await office.ana.presses(review, "Aprobar")
    for words, complaint in (
        ("son tres", "campo=valor"),
        ("quantity=tres", "debe ser un"),
        ("qantity=3", "Usa: quantity"),
    ):
        await office.ana.says(words, reply_to=review)
        assert complaint in (await office.ana.next_message()).text
    assert await bot_runs(office) == []
    await office.ana.says("quantity=3")
    assert "empieza por su código: D-1" in (await office.ana.next_message()).text
    await office.ana.says("D-1 Quantity=3, part=AX-2211")
    await office.quiet()
    assert [run.input["inputs"] for run in await bot_runs(office)] == [{"part": "AX-2211", "quantity": 3}]


async def test_a_turn_that_is_cut_does_not_make_its_files_call_again(office, monkeypatch):
    await office.do("flows.create", **ORDERS)
    with monkeypatch.context() as stalled:
        stalled.setattr(uploads, "read_file", lambda name, data: asyncio.Event().wait())
        await office.ben.sends("order.pdf", invoice_pdf("AX-2210"), PDF)
        await office.ben.next_card()
        await office.stop()
    await office.start()
    await office.quiet()

    assert [message.buttons for message in office.ben.chat.shown] == [["orders"]]


async def test_a_correction_that_could_be_for_two_documents_changes_neither(office):
    await office.do("flows.create", **ORDERS)
    for part in ("AX-2210", "AX-2211"):
        await extracted(office, office.ben, part=part, quantity=3)
    await office.ben.says("quantity=4")
    assert "begin with its id: D-1, D-2" in (await office.ben.next_message()).text
    assert [run.state for run in await office.rows(Run, kind="flow")] == ["needs_review"] * 2


@pytest.mark.parametrize("answer", ["Reject", None])
async def test_a_rejection_or_silence_starts_nothing(office, portal, answer):
    await office.do("flows.create", **ORDERS)
    await make_bot(office, portal, variables=[], flow="orders")
    review = await extracted(office, office.ben, part="AX-2210", quantity=3)
    await (office.ben.presses(review, answer) if answer else office.later(5 * 86400))
    await office.quiet()
    assert [run.state for run in await office.rows(Run, kind="flow")] == ["cancelled" if answer else "failed"]
    assert await bot_runs(office) == []


async def test_a_flow_with_no_bot_and_no_review_reads_a_photo_and_posts_its_fields(office):
    photo = io.BytesIO()
    Image.new("RGB", (8064, 6048)).save(photo, "JPEG")
    await office.ana.says("/flujo crear tickets total:número, fecha:fecha revisión=no")
    assert "total (número), fecha (fecha)" in (await office.ana.next_message()).text
    office.model.will(finishes(total="12,50", fecha="2027-01-02"))
    await office.ana.sends("ticket.jpg", photo.getvalue(), "image/jpeg")
    await office.ana.presses(await office.ana.next_card(RUN_S), "tickets")
    await until(lambda: "total: 12.5" in office.ana.chat.shown[-1].text, RUN_S)
    assert office.model.requests[0].body["messages"][0]["content"][0]["type"] == "image"
    assert 'language="es"' in office.model.requests[0].text


async def test_an_agent_cannot_start_a_bot_unasked_through_a_flow_with_no_review(office, portal):
    await make_bot(office, portal, variables="part")
    with pytest.raises(Refusal, match="needs part"):
        await office.do("flows.create", name="orders", fields="number", bot="prices")
    await office.do("flows.create", **ORDERS, bot="prices", review=False)
    office.model.will(
        calls("files.write", path="order.txt", text="Part AX-2210"),
        calls("flows.run", flow="orders", file="order.txt"),
        says("It waits for you."),
    )
    await office.ben.says("order it")
    assert "Run the bot “prices”" in (await office.ben.next_card()).text
    await office.quiet()
    assert await office.rows(Run, kind="flow") == []


@pytest.mark.slow
async def test_with_no_review_a_second_press_does_not_start_the_bot_again_unasked(office, portal):
    await make_bot(office, portal, variables="part", captures="price:number")
    await office.do("flows.create", **ORDERS, bot="prices", review=False)
    extraction, result = finishes(part="AX-2210", quantity=3), finishes(price=1)
    office.model.will(extraction, result, extraction)
    await office.ben.sends("order.pdf", invoice_pdf("AX-2210"), PDF)
    offer = await office.ben.next_card(RUN_S)
    for _ in range(2):
        await office.ben.presses(offer, "orders")
        await office.quiet(RUN_S)

    assert "already started the bot" in office.ben.chat.shown[-1].text
    assert len(await bot_runs(office)) == 1
