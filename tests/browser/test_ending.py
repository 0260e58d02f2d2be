"""However a bot's run is cut short, its browser goes, and nothing is delivered or done again."""

import asyncio

import pytest

from tests.browser.clerk import PRICES, RUN_S, clerk, ended, make_bot
from tests.browser.leftovers import left_of, started_in
from tests.standins.anthropic import held, uses
from tests.standins.portal import PASSWORD
from tests.standins.server import until

pytestmark = pytest.mark.slow


async def under_way(office, portal):
    """Its card, and the model's first reply, which is held."""
    await make_bot(office, portal, webhook=f"{office.venue.url}/hook", to="carla")
    office.model.will(thinking := held(uses("act", actions=[{"do": "view"}])))
    await office.ben.says("/bot run prices part=AX-2210")
    await thinking.reached(RUN_S)
    return await office.ben.next_card(), thinking


async def test_a_cancel_closes_the_browser_and_delivers_nothing(office, portal, folder):
    card, _ = await under_way(office, portal)
    assert len(started_in(folder)) > 4
    await office.ben.presses(card, "Cancel")
    await card.shows("Ben stopped it.")
    assert await left_of(folder) == []
    await office.quiet()
    assert (office.venue.posts, office.carla.chat.shown) == ([], [])


async def test_a_timeout_closes_the_browser_and_offers_a_retry(office, portal, folder):
    await under_way(office, portal)
    await office.later(15 * 60 + 1)
    result = await office.ben.next_card()
    assert ("Timed out" in result.text, result.buttons) == (True, ["Retry"])
    assert (await office.venue.received()).json()["status"] == "timeout"
    assert await left_of(folder) == []


async def test_a_browser_that_crashes_ends_the_run_without_asking_the_model(office, portal, folder):
    card, thinking = await under_way(office, portal)
    for process in started_in(folder):
        if "--no-startup-window" in " ".join(process.cmdline()):
            process.kill()
    thinking.release()
    assert "browser crashed" in (await ended(office, card.text.split()[0]))["reason"]
    assert len(office.model.requests) == 1
    assert await left_of(folder) == []


async def test_after_a_kill_an_order_is_not_placed_again_and_a_retry_is_told_of_it(real_office, portal, folder):
    office = real_office
    office.model.always(clerk)
    await office.start(RELEVO_ALLOW_HOSTS=portal.host, TMPDIR=str(folder))
    ordering = {"mission": "Sign in, find the part and place an order.", "captures": "order:number"}
    await office.do("bots.create", start_url=portal.url, **PRICES | ordering)
    code, output, _ = await office.shell("secret", "password", "--bot", "prices", typed=f"{PASSWORD}\n")
    assert (code, output) == (0, "password is stored.\n")
    ordered = portal.hold_order()
    await office.ben.says("/bot run prices part=AX-2210")
    await ordered.reached(RUN_S)

    await office.kill()
    assert await left_of(folder) == []
    assert await asyncio.to_thread(lambda: list(folder.glob("relevo-web-*")))
    await office.start()
    failure = await until(lambda: next((one for one in office.ben.chat.shown if "Retry" in one.buttons), None), RUN_S)
    assert "after the bot had acted" in failure.text
    assert await asyncio.to_thread(lambda: list(folder.glob("relevo-web-*"))) == []

    office.model.will(uses("finish", output={"order": 1}))
    await office.ben.presses(failure, "Retry")
    await until(lambda: any("order: 1" in one.text for one in office.ben.chat.shown), RUN_S)
    assert "An earlier attempt did this" in office.model.requests[-1].text
    assert len(portal.orders) == 1
    assert PASSWORD not in office.log
