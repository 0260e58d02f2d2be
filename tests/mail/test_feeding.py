"""PDFs that come by mail start a flow."""

import pytest

from bot import app
from engine.kernel import gate
from storage.tables import Run, StoredFile
from tests.agents.steps import last_shown, reply_to
from tests.browser.clerk import PRICES, finishes
from tests.mail.test_watching import polled
from tests.mail_servers import message
from tests.standins.portal import invoice_pdf

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("inbox")]


def order(sender="ana@acme.example"):
    return message("Order 7", sender=sender, files={"order.pdf": invoice_pdf("AX-2210"), "logo.png": b"\x89PNG"})


@pytest.mark.every_storage
async def test_each_pdf_from_that_sender_is_read_by_the_flow_and_reviewed_until_it_is_stopped(office, inbox):
    await office.do("flows.create", name="orders", fields="part")
    assert "mail.read" in (await reply_to(office, office.ben, "/mail watch orders")).text
    await reply_to(office, office.ana, "/correo vigilar orders")
    watching = await reply_to(office, office.ana, "/correo vigilar orders @acme.example")
    assert watching.text.startswith("«orders» recibe cada PDF que llegue de @")

    office.model.will(finishes(part="AX-2210"))
    inbox.deliver(order("eve@other.example"))
    inbox.deliver(order())
    await polled(office)

    review = await last_shown(office, office.ana.chat)
    assert "part: AX-2210" in review.text
    assert "ana@acme.example: Order 7" in review.text.replace("\u2060", "").replace("\u200b", "")
    assert [file.name for file in await office.rows(StoredFile)] == ["order.pdf"]
    await office.ana.presses(watching, "Parar")
    assert "Ningún flujo" in (await reply_to(office, office.ana, "/correo vigilados")).text


async def test_a_flow_with_no_review_waits_for_a_yes_and_a_deleted_one_ends_its_watch(office, inbox):
    await office.do("bots.create", start_url=office.venue.url, **PRICES)
    await office.do("flows.create", name="orders", fields="part", bot="prices", review=False)
    await office.do("mail.watch", by=office.ana, flow="orders")
    inbox.deliver(order())
    await polled(office)
    card = await office.ana.next_card()
    assert ("ana@acme.example: Order 7" in card.text, office.model.requests) == (True, [])

    office.model.will(finishes(failure="It is no order."))
    await office.ana.presses(card, "Aprobar")
    await office.quiet()
    assert "Invoice for AX-2210" in office.model.requests[0].text

    await office.do("flows.delete", flow="orders")
    inbox.deliver(order())
    await polled(office)
    assert "El correo ya no va al flujo" in (await last_shown(office, office.ana.chat)).text
    assert await office.rows(Run, kind="mail_poll", state="pending") == []


async def test_a_mail_does_not_hand_its_file_unasked_to_a_bot_that_only_reads(office, inbox):
    await office.do("bots.create", start_url=office.venue.url, reads_only=True, **PRICES)
    await office.do("flows.create", name="orders", fields="part", bot="prices", review=False)
    await office.do("mail.watch", by=office.ana, flow="orders")
    inbox.deliver(order())
    await polled(office)

    assert await office.rows(Run, kind="flow") == []
    assert "Aprobar" in (await office.ana.next_card()).buttons


async def test_the_fields_of_a_flow_with_no_bot_reach_whoever_set_up_its_watch(office, inbox):
    await office.do("flows.create", name="orders", fields="part", review=False)
    await office.do("mail.watch", by=office.ana, flow="orders")
    office.model.will(finishes(part="AX-2210"))
    inbox.deliver(order())
    await polled(office)

    assert ["part: AX-2210" in message.text for message in office.ana.chat.shown] == [True]


async def test_two_approved_documents_with_the_same_values_both_reach_the_bot(office, inbox):
    await office.do("bots.create", name="prices", mission="Upload it.", start_url=office.venue.url, variables="part")
    await office.do("flows.create", name="orders", fields="part", bot="prices")
    await office.do("mail.watch", by=office.ana, flow="orders")
    for number in ("AX-2210", "AX-2211"):
        office.model.will(finishes(part="AX-2210"))
        inbox.deliver(message(number, files={"order.pdf": invoice_pdf(number)}))
    await polled(office)

    def approve_both(tx):
        for decision in ("D-1", "D-2"):
            gate.submit(tx, app.operator(tx), "decisions.answer", {"decision": decision, "choice": "approve"})
        started = [run.state for run in tx.find_all(Run, kind="bot")]
        gate.submit(tx, app.operator(tx), "bots.delete", {"bot": "prices"})  # So that no browser opens.
        return started

    assert await office.kernel.write(approve_both) == ["queued", "queued"]
