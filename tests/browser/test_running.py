"""Bots at work, in a real browser behind the real service."""

import io
import json

import pytest
from PIL import Image

from engine.kernel.masking import Mask
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from storage import files
from storage.tables import Run, StoredFile
from tests.browser.clerk import RUN_S, acts, clerk, ended, finishes, make_bot, on, ran, ref, row_of, signs_in
from tests.standins.anthropic import calls, fails, held, says, together, uses
from tests.standins.portal import PARTS, PASSWORD, invoice_pdf
from tests.standins.server import until

pytestmark = pytest.mark.slow

ORDERING = {"mission": "Sign in, find the part and place an order.", "captures": "order:number"}


async def content(office, file):
    return await office.kernel.read(files.load, number_in(file, "F"))


async def shown(place, words):
    return await until(lambda: next((one for one in place.shown if words in one.text), None), RUN_S, words)


async def test_a_command_asks_for_its_input_shows_progress_and_brings_the_result(office, portal):
    await make_bot(office, portal)
    await office.ana.says("/bot ejecutar prices")
    question = await office.ana.next_message()
    assert "part (texto)" in question.text
    await office.ana.says("AX-2210", reply_to=question)
    card = await office.ana.next_card()
    assert card.buttons == ["Cancelar", "Pasos"]

    await card.shows("prices · Hecha", RUN_S)
    await office.quiet()
    assert "8 pasos" in card.text
    assert card.buttons == ["Pasos"]
    result = office.ana.chat.shown[-1]
    assert f"price: {float(PARTS['AX-2210'][1])}" in result.text
    screenshot, invoice = (message.file for message in office.ana.chat.shown if message.file)
    assert Image.open(io.BytesIO(screenshot.data)).size == (1280, 720)
    assert invoice == ("invoice-AX-2210.pdf", invoice_pdf("AX-2210"))

    await office.ana.presses(card, "Pasos")
    assert "Escribe «***» en «Password»" in (await shown(office.ana.chat, "Tokens")).text
    report = await office.do("bots.report", by=office.ben, run=card.text.split()[0])
    assert all(step["screenshot"] for step in report["steps"])
    assert report["steps"][3]["said"] == "Click “Sign in”"
    assert (report["model_calls"], report["output_tokens"] > 0) == (5, True)
    assert (await office.do("runs.get", by=office.ben, run=report["id"]))["output"] == report["output"]


async def test_each_run_orders_its_own_part_once_whether_new_replayed_or_recovering_from_a_redesign(office, portal):
    await make_bot(office, portal, **ORDERING)
    parts, reports = ["AX-2210", "AX-2225", "AX-2203", "AX-2204"], []
    for part in parts:
        portal.redesigned = len(reports) >= 2
        reports.append(await ran(office, part=part))

    assert [order[0] for order in portal.orders] == parts
    assert [report["output"] for report in reports] == [{"order": number} for number in (1, 2, 3, 4)]
    assert [sum(step["replayed"] for step in report["steps"]) for report in reports] == [0, 8, 4, 8]
    assert [report["model_calls"] for report in reports] == [5, 1, 4, 1]


async def test_a_password_that_the_site_echoes_is_nowhere_and_goes_to_no_other_host(office, portal, logged):
    await office.restart(RELEVO_ALLOW_HOSTS="*.localhost")
    await make_bot(office, portal, start_url=portal.at("portal.localhost"), captures="seen")
    script = iter(
        [
            signs_in,
            lambda view: acts(on(view, "click", "Account"), {"do": "screenshot"}),
            lambda view: acts(on(view, "download", "Export settings"), on(view, "click", "Remind me")),
            lambda view: acts({"do": "goto", "text": "/account/link"}),
            lambda view: acts({"do": "goto", "text": portal.at("evilportal.localhost")}),
            signs_in,
            lambda view: finishes(seen=office.model.requests[2].last),
        ]
    )
    office.model.always(lambda request: next(script)(request.last))
    report = await ran(office, part="AX-2210")

    assert "Your password is ***" in report["output"]["seen"]
    assert "Secrets are typed only on" in report["steps"][-1]["error"]
    assert len(portal.logins) == 1
    assert await content(office, report["files"][0]["id"]) == b"password=***"
    assert '"type": "image"' in json.dumps(office.model.requests[2].body)
    await office.stop()
    requests = [json.dumps(request.body, ensure_ascii=False) for request in office.model.requests]
    written = [file.read_bytes() for file in office.home.glob("relevo.db*")]
    for data in (*written, *(text.encode() for text in (*requests, str(report), str(logged)))):
        assert Mask([PASSWORD]).data(data) == data


async def test_output_that_does_not_fit_goes_back_and_a_mission_that_cannot_be_done_fails(office, portal):
    lines = {"name": "lines", "type": "list", "fields": [{"name": "part"}, {"name": "price", "type": "number"}]}
    await make_bot(office, portal, captures=[lines, {"name": "proof", "type": "file", "optional": True}])
    office.model.will(
        finishes(lines=[{"part": "A", "price": "cheap"}], proof="F-1"),
        says("I am done."),
        finishes(lines=[{"part": "A", "price": "2,50"}]),
    )
    report = await ran(office, part="AX-2210")
    assert "lines.0.price" in office.model.requests[1].last
    assert "a file that you downloaded" in office.model.requests[1].last
    assert report["output"] == {"lines": [{"part": "A", "price": 2.5}], "proof": None}
    assert report["screenshot"]

    report = await ran(office, part="ZZ-1")
    assert (report["state"], report["output"]) == ("failed", None)
    assert "No se pudo hacer: The portal has no part ZZ-1." in (await shown(office.ana.chat, "Fallida")).text


async def test_a_run_stops_at_its_limit_of_steps(office, portal):
    await make_bot(office, portal, max_steps=4)
    report = await ran(office, part="AX-2210")
    assert (report["state"], len(report["steps"])) == ("failed", 4)
    assert "within its 4 steps" in report["reason"]


async def test_a_long_run_goes_on_from_its_mission_actions_notes_and_page_with_no_summary(office, portal):
    def wordy(request):
        first = len(office.model.requests) == 1
        return together(says("The login was easy.", input_tokens=50_000), clerk(request)) if first else clerk(request)

    await make_bot(office, portal)
    office.model.always(wordy)
    report = await ran(office, part="AX-2210")

    fresh = office.model.requests[1]
    assert (report["state"], report["model_calls"], len(fresh.body["messages"])) == ("completed", 5, 1)
    for words in ("download its invoice", 'click button "Sign in"', "The login was easy.", 'textbox "Part number"'):
        assert words in fresh.text


async def test_a_restart_before_it_has_acted_begins_again(office, portal):
    await make_bot(office, portal)
    office.model.will(thinking := held(says("Never sent.")))
    run = await office.do("bots.run", bot="prices", inputs={"part": "AX-2210"})
    await thinking.reached(RUN_S)
    await office.restart()
    assert (await ended(office, run["id"]))["state"] == "completed"
    assert len(portal.logins) == 1


async def test_a_model_outage_after_it_has_acted_fails_it_and_the_next_run_waits_untouched(office, portal):
    def down_after_login(request):
        office.clock.hurry = bool(portal.logins)
        return fails(529, "overloaded_error", "Overloaded", retry_after=200) if portal.logins else clerk(request)

    await make_bot(office, portal)
    office.model.always(down_after_login)
    report = await ran(office, part="AX-2210")
    office.clock.hurry = False
    assert (report["state"], "after the bot had acted" in report["reason"]) == ("failed", True)

    visits, waiting = len(portal.requests), await office.do("bots.run", bot="prices", inputs={"part": "AX-2210"})
    await office.quiet()
    assert ((await row_of(office, waiting["id"])).state, len(portal.requests)) == ("needs_review", visits)
    office.model.always(clerk)
    await office.later(301)
    assert (await ended(office, waiting["id"]))["state"] == "completed"


async def test_a_serial_bot_keeps_twenty_waiting_for_a_day_at_most(office, portal):
    await make_bot(office, portal, serial=True)
    office.model.will(thinking := held(says("Never sent.")))
    started = [(await office.do("bots.run", bot="prices", inputs={"part": n}))["id"] for n in range(21)]
    with pytest.raises(Refusal, match="20 runs waiting") as refused:
        await office.do("bots.run", bot="prices", inputs={"part": "one more"})
    assert refused.value.code == Code.RATE_LIMITED
    await thinking.reached(RUN_S)
    assert [run.state for run in await office.rows(Run, kind="bot")] == ["running"] + ["queued"] * 20
    assert (await office.do("runs.cancel", run=started[1]))["state"] == "cancelled"

    first = await row_of(office, started[0])
    await office.kernel.write(lambda tx: tx.update(first, wake_at=tx.now + 2 * 86400))
    await office.later(86400 + 1)
    assert "waited 24 hours" in (await ended(office, started[-1]))["reason"]


async def test_runs_overlap_by_default(office, portal):
    await make_bot(office, portal)
    office.model.will(*(both := [held(uses("finish", failure="Enough.")) for _ in range(2)]))
    for part in ("AX-2201", "AX-2202"):
        await office.do("bots.run", bot="prices", inputs={"part": part})
    for thinking in both:
        await thinking.reached(RUN_S)
    assert [run.state for run in await office.rows(Run, kind="bot")] == ["running", "running"]


@pytest.mark.parametrize("reads_only", [False, True])
async def test_an_agent_needs_a_yes_unless_the_bot_only_reads_and_is_told_the_result(office, portal, reads_only):
    def agent_or_clerk(request):
        if request.body["tools"][0]["name"] == "act":
            return clerk(request)
        if request.results:
            return says("It says Invoice." if "Invoice for" in request.last else "On it.")
        if "ended: completed" in request.last:
            return calls("results.read", ref=json.loads(request.last.splitlines()[-2])["invoice"]["id"])
        return says("Started.")

    await make_bot(office, portal, reads_only=reads_only)
    office.model.always(agent_or_clerk)
    office.model.will(calls("bots.run", bot="prices", inputs={"part": "AX-2210"}))
    await office.ben.says("how much is AX-2210?")
    if not reads_only:
        card = await office.ben.next_card()
        assert ("Run the bot “prices”" in card.text, portal.requests) == (True, [])
        await office.ben.presses(card, "Approve")
    await shown(office.ben.chat, "It says Invoice.")


async def test_a_job_that_tells_its_agent_to_run_a_bot_waits_for_the_result(office, portal):
    def agent_or_clerk(request):
        if request.body["tools"][0]["name"] == "act":
            return finishes(price=7)
        return says("The price is in." if "ended: completed" in request.last else "Waiting.")

    await make_bot(office, portal, reads_only=True, captures="price:number")
    office.model.always(agent_or_clerk)
    office.model.will(calls("bots.run", bot="prices", inputs={"part": "AX-2210"}))
    await office.do("jobs.create", by=office.ben, name="check", message="Check the price.")
    await office.do("jobs.run", by=office.ben, job="check")
    await shown(office.ben.chat, "The price is in.")
    assert not any("Waiting." in message.text for message in office.ben.chat.shown)


async def test_a_file_of_several_megabytes_goes_down_and_up_whole_and_old_screenshots_go(office, portal):
    data = bytes(range(256)) * 10_001
    office.venue.page("/", "<a href=/big.bin>Get</a>")
    office.venue.page("/big.bin", data, content_type="application/octet-stream")
    await make_bot(office, portal, captures=[])
    script = iter(
        [
            signs_in,
            lambda view: acts({"do": "goto", "text": office.venue.url}),
            lambda view: acts(on(view, "download", "Get"), {"do": "goto", "text": f"{portal.url}/documents"}),
            lambda view: acts(on(view, "upload", "Choose a file", "big.bin"), on(view, "click", "Send")),
            lambda view: finishes(summary="Sent." * bool(ref(view, "Documents"))),
        ]
    )
    office.model.always(lambda request: next(script)(request.last))
    assert (await ran(office, part="AX-2210"))["output"] == {"summary": "Sent."}
    assert portal.uploads == [("big.bin", data)]

    await office.later(31 * 86400)
    await office.quiet()
    assert [file.name for file in await office.rows(StoredFile)] == ["big.bin"]
