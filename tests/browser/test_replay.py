import json

import pytest

from jobs.browser.driver import Limits, Mail
from jobs.browser.driver.variables import Variables
from tests.browser.operating import operating, serve

slow = pytest.mark.slow
IMPATIENT = Limits(action_s=2)


def kept(operator):
    return json.loads(json.dumps(operator.browser.recording))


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
        await first.does(first.on("type", 'textbox "Part number"', "AX-2203"), routine=True)
        await first.clicks('button "Search"', routine=True)
        await first.clicks('link "Open"', routine=True)
        await first.does({"do": "goto", "text": "/parts/AX-2203"}, routine=True)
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
async def test_replay_stops_at_each_kind_of_doubt_and_says_what_it_did(site):
    def page(rest):
        sending = "fetch('/' + this.innerText, {method: 'POST'})"
        serve(site, f'<div>Basket <button onclick="{sending}">Order</button></div>' + rest.replace("SEND", sending))

    row = '<p>AX-2203 <button onclick="SEND">Pay</button>'
    doubts = {
        row * 2: "is on the page 2 times",
        row.replace("AX-2203", "AX-2203-B"): 'The routine stopped. button "Pay" is not on the page.',
        row.replace("SEND", "if (confirm('Paid before. Again?')) SEND"): "a dialog that is new",
        row.replace("<button", "<button disabled"): "was tried and failed: It is not enabled",
    }
    page(row)
    unreadable = {"version": 9, "steps": "?"}
    async with operating(site, recording=unreadable, variables={"part": "AX-2203"}, limits=IMPATIENT) as operator:
        assert (operator.view[:5], operator.browser.recording) == ("Page:", None)
        await operator.does(*(operator.on("click", f'button "{name}"') for name in ("Order", "Pay")), routine=True)
        recording = kept(operator)

        for rest, doubt in doubts.items():
            page(rest)
            site.requests.clear()
            operator.browser.steps.clear()
            view = operator.note(await operator.browser.start(recording))
            assert 'Do not repeat:\n1. click button "Order"' in view
            assert doubt in view
            assert [visit.path for visit in site.posts] == ["/Order"]
