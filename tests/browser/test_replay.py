import json

import pytest

from jobs.browser.driver import Limits, Mail
from jobs.browser.driver.variables import Variables
from tests.browser.operating import operating, serve

slow = pytest.mark.slow
IMPATIENT = Limits(action_s=2)


def kept(operator):
    return json.loads(json.dumps(operator.browser.recording))


async def finds_the_part(operator, part, field="Part number", search="Search"):
    typing = operator.on("type", f'textbox "{field}"', part)
    await operator.does(typing, operator.on("click", f'button "{search}"'), routine=True)


@pytest.mark.parametrize(
    ("text", "url", "template", "assumed"),
    [
        ("Order for Acme & Co", False, "Order for {client}", {}),
        ("https://a.example/?q=Acme+%26+Co&n=20", True, "https://a.example/?q={client}&n=20", {}),
        ("https://shop.example/shop", True, "https://shop.example/{area}", {}),
        ("workshop {area} {{area}}", False, "workshop {area} {{area}}", {}),
        ("Page 2", False, "Page 2", {"quantity": "2"}),
        ("SHOP", False, "SHOP", {"area": "shop"}),
        ("Madrid", False, "Madrid", {"origin": "Madrid", "destination": "Madrid"}),
    ],
)
def test_a_value_becomes_its_variable_only_where_there_is_no_doubt(text, url, template, assumed):
    values = {"client": "Acme & Co", "area": "shop", "quantity": 2, "origin": "Madrid", "destination": "Madrid"}
    found = {}
    assert Variables(values, ()).generalise(text, found, url=url, exact=True) == template
    assert found == assumed


@slow
async def test_a_second_run_replays_the_login_and_the_mailed_code_for_another_part(portal):
    codes = []
    portal.send_code = codes.append

    async def wait_for_mail(words):
        return Mail(f"Your {words} is {codes[-1]}", code=codes[-1])

    async with operating(portal, variables={"part": "AX-2203"}, wait_for_mail=wait_for_mail) as first:
        await first.signs_in()
        assert f"Your code is {codes[0]}" in await first.does({"do": "wait_for_mail", "text": "code"}, routine=True)
        await first.does(first.on("type", 'textbox "Code"', codes[0]), {"do": "press", "text": "Enter"}, routine=True)
        await finds_the_part(first, "AX-2203")
        await first.clicks('link "Open"', routine=True)
        await first.does(first.on("download", 'link "Download invoice"'), routine=True)
        await first.clicks('button "Place order"')
        await first.clicks('link "Back to parts"', routine=True)
    assert "AX-2203" not in str(kept(first))
    assert codes[0] not in str(kept(first))

    portal.prices["AX-2210"] = "99.95"
    options = {"variables": {"part": "AX-2210"}, "wait_for_mail": wait_for_mail}
    async with operating(portal, recording=kept(first), **options) as second:
        assert "Price: 99.95 EUR" in second.view
        assert '7. type textbox "Part number" "AX-2210"' in second.view
        assert "stopped" not in second.view
    assert [file.name for file in second.files] == ["invoice-AX-2210.pdf"]
    assert kept(second) == kept(first)
    assert len(portal.orders) == 1, "What came after the first step that was not routine is not kept."


@slow
async def test_after_a_redesign_replay_stops_and_the_renewed_recording_works(portal):
    async with operating(portal, variables={"part": "AX-2203"}) as first:
        await first.signs_in()
        await first.does({"do": "goto", "text": "/parts/AX-2203"}, routine=True)
        await first.clicks('button "Place order"', routine=True)

    portal.redesigned = True
    async with operating(portal, recording=kept(first), variables={"part": "AX-2204"}, limits=IMPATIENT) as second:
        assert 'The routine stopped. button "Place order" is not on the page.' in second.view
        assert len(portal.orders) == 1
        await second.clicks('button "Buy now"', routine=True)
        await second.clicks('link "Keep shopping"', routine=True)
        await finds_the_part(second, "{part}", "Reference or name", "Find")
        await second.clicks('link "See product"', routine=True)

    async with operating(portal, recording=kept(second), variables={"part": "AX-2210"}) as third:
        assert "# AX-2210\n" in third.view
    assert [order[0] for order in portal.orders] == ["AX-2203", "AX-2204", "AX-2210"]


@slow
async def test_replay_stops_at_each_kind_of_doubt_and_says_what_it_did(site):
    def page(rest):
        sending = "fetch('/' + this.innerText, {method: 'POST'})"
        serve(site, f'<div>Basket <button onclick="{sending}">Order</button></div>' + rest.replace("SEND", sending))

    row = '<p>AX-2203 <button onclick="SEND">Pay</button>'
    page(row)
    async with operating(site, variables={"part": "AX-2203"}) as first:
        await first.does(first.on("click", 'button "Order"'), first.on("click", 'button "Pay"'), routine=True)

    doubts = {
        row * 2: "is on the page 2 times",
        row.replace("AX-2203", "AX-2203-B"): "is not on the page",
        row.replace("SEND", "if (confirm('Paid before. Again?')) SEND"): "a dialog that is new",
        row.replace("<button", "<button disabled"): "was tried and failed: It is not enabled",
    }
    for rest, doubt in doubts.items():
        page(rest)
        site.requests.clear()
        async with operating(site, recording=kept(first), variables={"part": "AX-2203"}, limits=IMPATIENT) as again:
            assert 'Do not repeat:\n1. click button "Order"' in again.view
            assert doubt in again.view
        assert [visit.path for visit in site.posts] == ["/Order"]


@slow
async def test_a_recording_that_cannot_be_understood_is_left_aside(portal):
    async with operating(portal, recording={"version": 9, "steps": "?"}) as operator:
        assert operator.view.startswith("Page: Sign in")
        assert operator.browser.recording is None
        assert "No mailbox" in await operator.fails({"do": "wait_for_mail"})
