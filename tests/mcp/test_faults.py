"""A server harms only its own calls, sees none of ours, and does not outlive us."""

import asyncio
import json

import psutil
import pytest

from engine.kernel.refusals import Code, Refusal
from engine.tools.mcp.connections import IDLE_S
from storage.tables.mcp import McpServer
from tests.mcp.talk import last_card, told
from tests.standins.anthropic import calls

pytestmark = pytest.mark.slow

TOKEN = "s3cr3t-of-the-shop"
BEARER = "Authorization: Bearer {{secret:SHOP}}"


@pytest.fixture
async def added(office, shop):
    await office.do("secrets.set", name="SHOP", value=TOKEN)
    await office.do("mcp.add", server="shop", command=shop.command, env={"SHOP_TOKEN": "{{secret:SHOP}}"})
    await office.do("agents.edit", agent="relevo", tools=["shop.*"])


async def refusal_of(call):
    with pytest.raises(Refusal) as raised:
        await call
    return raised.value


async def test_dying_in_mid_call_is_an_unknown_result_that_is_not_repeated(office, shop, added):
    await told(office, office.ben, calls("shop.misbehave", how="die"))
    await office.ben.presses(last_card(office.ben), "Approve")
    await office.quiet()

    doubt = last_card(office.ben)
    assert "Unknown result" in doubt.text
    assert "out of paper, with the token ***" in doubt.text
    assert "nobody knows yet" in await told(office, office.ben, calls("shop.misbehave", how="die"))
    assert (await office.do("shop.stock", item="tea"))["text"] == "7 tea left"
    assert [name for name, _ in shop.calls] == ["misbehave", "stock"]


async def test_a_server_that_died_while_idle_is_started_again_and_leaves_no_doubt(office, shop, added):
    psutil.Process(shop.running[0]).kill()

    assert (await office.do("shop.order", item="tea", units=1))["text"] == "done"
    assert len(shop.calls) == 1


async def test_a_server_that_will_not_start_leaves_no_doubt(office, shop, added):
    await office.restart()
    (shop.folder / "tools.json").unlink()

    assert (await refusal_of(office.do("shop.order", item="tea", units=1))).code == Code.UNAVAILABLE
    assert (await office.do("decisions.list", everyone=True))["items"] == []


async def test_a_server_that_hangs_holds_up_nothing_else_and_is_replaced(office, shop):
    await office.do("mcp.add", server="slow", command=shop.command, timeout_s=2)
    hung = asyncio.create_task(refusal_of(office.do("slow.misbehave", how="hang")))
    await shop.has_processes(2)
    await office.do("mcp.add", server="other", command=shop.command)

    assert (await office.do("other.stock", item="tea"))["text"] == "7 tea left"
    assert "did not answer in time" in str(await hung)
    assert (await office.do("slow.stock", item="tea"))["text"] == "7 tea left"
    await shop.has_processes(2)


async def test_calls_share_one_process_which_stops_once_it_is_idle(office, shop, added):
    await office.restart()
    answers = await asyncio.gather(*(office.do("shop.stock", item=str(n)) for n in range(8)))
    assert [answer["text"] for answer in answers] == [f"7 {n} left" for n in range(8)]
    assert len(shop.running) == 1

    await office.later(IDLE_S)
    await shop.has_processes(0)
    assert (await office.do("shop.stock", item="tea"))["text"] == "7 tea left"
    await office.stop()
    assert shop.running == []


async def test_a_stubborn_server_and_its_children_end_when_the_service_is_killed(office, real_office, shop):
    await office.do("mcp.add", server="shop", command=shop.command)
    key = (await office.do("keys.create", name="ops"))["key"]
    await office.stop()
    await real_office.start()
    call = asyncio.ensure_future(
        real_office.http.post("/v1/verbs/shop.misbehave", json={"how": "hang"}, headers={"X-API-Key": key})
    )
    await shop.has_processes(2)
    await real_office.kill()
    await asyncio.gather(call, return_exceptions=True)
    await office.start()
    await office.quiet()

    await shop.has_processes(0)
    assert [decision["title"] for decision in (await office.do("decisions.list"))["items"]] == ["Unknown result"]
    assert len(shop.calls) == 1


async def test_a_server_gets_its_own_secret_and_none_of_our_environment(office, shop, added):
    seen = json.loads((await office.do("shop.surroundings"))["text"])

    assert set(seen["env"]) - {"__CF_USER_TEXT_ENCODING"} == {"PATH", "HOME", "LANG", "SHOP_TOKEN"}
    assert seen["env"]["SHOP_TOKEN"] == "***"
    assert seen["folder"] == seen["env"]["HOME"] == str(office.home / "mcp" / "shop")
    assert TOKEN not in str(vars((await office.rows(McpServer))[0]))


async def test_a_secret_that_is_set_again_is_used_at_once_and_only_by_its_agents(office, shop, added):
    await office.do("agents.create", name="Buyer", instructions="Buy.")
    await office.do("secrets.set", name="SHOP", value="another-secret", agents="buyer")

    assert "only for certain agents" in await told(office, office.ana, calls("shop.stock", item="tea"))
    await office.do("shop.stock", item="tea")
    assert psutil.Process(shop.running[-1]).environ()["SHOP_TOKEN"] == "another-secret"


async def test_results_are_bounded_and_no_cut_shows_half_a_secret(office, added):
    long = await office.do("shop.misbehave", how="ramble")
    assert (long["truncated"], len(long["text"]), long["text"][-7:]) == (True, 200_000, "aa***bb")

    assert "8 MB" in str(await refusal_of(office.do("shop.misbehave", how="flood")))
    assert (await office.do("shop.misbehave", how="draw"))["text"] == '[Not shown: image image/png]\n{"width":1}'


@pytest.mark.parametrize(
    ("how", "shown"), [("complain", "carried out, and it reported an error"), ("refuse", "not done. The MCP server")]
)
async def test_the_card_says_when_a_server_answers_with_an_error(office, added, how, shown):
    await told(office, office.ben, calls("shop.misbehave", how=how))
    card = last_card(office.ben)
    await office.ben.presses(card, "Approve")

    await card.shows(shown)


async def test_a_server_at_a_url_gets_its_secret_and_a_lost_session_is_made_again(office, web_shop):
    await office.ana.says(f"/mcp añadir shop {web_shop.url}/mcp cabeceras=“{BEARER}”")
    assert "Servidor MCP · shop" in (await office.ana.next_message()).text
    web_shop.session = "second"

    assert (await office.do("shop.order", item="tea", units=1))["text"] == "done"
    assert web_shop.calls == [["order", {"item": "tea", "units": 1}]]


async def test_a_connection_cut_in_mid_call_is_an_unknown_result(office, web_shop):
    await office.do("mcp.add", server="shop", url=web_shop.url, headers=BEARER)

    assert (await refusal_of(office.do("shop.misbehave", how="die"))).code == Code.UNKNOWN_RESULT
    assert web_shop.calls == ["cut"]
    assert "8 MB" in str(await refusal_of(office.do("shop.misbehave", how="flood")))
    assert (await office.do("shop.stock", item="tea"))["text"] == "7 tea left"


async def test_a_url_obeys_the_rules_for_private_addresses_secrets_and_redirects(office, web_shop):
    async def why_not(**args):
        return str(await refusal_of(office.do("mcp.add", server="shop", **args)))

    assert "refused the credentials (HTTP 401)" in await why_not(url=web_shop.url)
    assert "RELEVO_ALLOW_HOSTS" in await why_not(url=office.venue.url)
    assert "RELEVO_ALLOW_HOSTS" in await why_not(url=office.venue.url.replace("127.0.0.1", "localhost"))
    assert "can be sent only" in await why_not(url=office.venue.url, headers=BEARER)
    web_shop.redirect = office.venue.url
    assert "HTTP 307" in await why_not(url=web_shop.url, headers=BEARER)
    assert office.venue.requests == []
