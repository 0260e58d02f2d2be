"""An admin adds a server, and decides who has its tools and which need no review."""

import json
import subprocess
import sys

import pytest

from engine.kernel.refusals import Refusal
from tests.mcp.shop import TOOLS, tool
from tests.mcp.talk import last_card, told
from tests.standins.anthropic import calls, uses

pytestmark = pytest.mark.slow


@pytest.fixture
async def granted(office, shop):
    await office.do("mcp.add", server="shop", command=shop.command)
    await office.do("agents.edit", agent="relevo", tools=["shop.*"])


async def test_the_reference_git_server_is_added_from_chat_and_works_as_an_agents_tool(office, tmp_path):
    def git(*words):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return subprocess.run(["git", "-C", repo, *who, *words], check=True, capture_output=True, text=True).stdout

    (tmp_path / "repo").mkdir()
    repo = str(tmp_path / "repo")
    git("init")
    git("commit", "--allow-empty", "-m", "Open the shop")
    await office.ana.says(f"/mcp añadir Git {sys.executable} -m mcp_server_git —repository “{repo}”")
    card = await office.ana.next_card(timeout=60)
    await office.ana.presses(card, card.buttons[0])
    await office.ana.presses(card, "Conceder a relevo")

    assert "Open the shop" in await told(office, office.ben, calls("git.git_log", repo_path=repo))
    assert "In review" in await told(
        office, office.ben, calls("git.git_create_branch", repo_path=repo, branch_name="sale")
    )
    assert "sale" not in git("branch")
    await office.ben.presses(last_card(office.ben), "Approve")
    await office.quiet()
    assert "sale" in git("branch")


@pytest.mark.every_storage
async def test_every_tool_goes_to_review_until_one_press_allows_those_that_only_read(office, shop, granted):
    assert "In review" in await told(office, office.ben, calls("shop.stock", item="tea"))
    assert "stock on shop" in last_card(office.ben).text
    assert shop.calls == []

    await office.ana.says("/mcp shop")
    await office.ana.presses(await office.ana.next_card(), "Permitir lectura (2)")
    await office.restart()

    assert "7 mint left" in await told(office, office.ben, calls("shop.stock", item="mint"))
    assert "In review" in await told(office, office.ben, calls("shop.order", item="tea", units=2))
    await office.do("mcp.review", server="shop")
    assert "In review" in await told(office, office.ben, calls("shop.stock", item="sage"))
    assert shop.calls == [["stock", {"item": "mint"}]]


async def test_a_new_server_reaches_nobody_until_an_admin_grants_it_by_name(office, shop):
    await office.do("mcp.add", server="shop", command=shop.command)
    await office.do("mcp.allow", server="shop", tools="*")

    assert "has not been granted shop.stock" in await told(office, office.ben, calls("shop.stock", item="tea"))
    assert "shop" not in json.dumps(office.model.requests[-1].body["system"])
    for verb, args in (
        ("shop.stock", {"item": "tea"}),
        ("agents.create", {"name": "Mine", "instructions": "Buy.", "tools": ["shop.*"]}),
        ("mcp.allow", {"server": "shop"}),
    ):
        with pytest.raises(Refusal, match=r"mcp\.manage"):
            await office.do(verb, by=office.ben, **args)
    await office.do("agents.edit", agent="relevo", tools=["s*"])
    assert "has not been granted" in await told(office, office.ben, calls("shop.stock", item="tea"))
    assert (await office.do("mcp.describe", by=office.ben, server="shop"))["reached_by"] is None
    assert shop.calls == []


async def test_an_agent_learns_a_tool_by_describing_it_and_a_slip_is_refused_before_review(office, granted):
    assert "shop.order(item, units): Order an item." in await told(office, office.ben, uses("describe", verb="shop"))
    assert "shop" in office.model.requests[-1].body["system"][0]["text"]

    slip = await told(office, office.ben, calls("shop.order", itme="tea", units="2"))
    for part in ("“item” is missing", "“units” must be a whole number", "There is no “itme”", "Schema of args"):
        assert part in slip
    assert "nearest are: shop.order" in await told(office, office.ben, calls("shop.ordre"))
    assert (await office.do("decisions.list", everyone=True))["items"] == []


async def test_changed_tools_lose_their_trust_and_break_no_open_conversation(office, shop, granted):
    await office.do("mcp.allow", server="shop")
    await told(office, office.ben, calls("shop.stock", item="tea"))
    before = office.model.requests[-1].body
    shop.offer(
        [tool("stock", "Count an item, and reserve it.", read_only=True, item="string"), TOOLS[2], tool("refund")]
    )

    assert "has changed or withdrawn" in await told(office, office.ben, calls("shop.stock", item="mint"))
    assert "han cambiado, así que vuelven a pasar por revisión: stock." in (await office.ana.next_message()).text
    assert "In review" in await told(office, office.ben, calls("shop.stock", item="mint"))
    assert "There is no verb" in await told(office, office.ben, calls("shop.order", item="tea", units=1))
    assert "In review" in await told(office, office.ben, calls("shop.refund"))
    assert "folder" in await told(office, office.ben, calls("shop.surroundings"))
    after = office.model.requests[-1].body
    assert (after["system"], after["tools"]) == (before["system"], before["tools"])
    assert [name for name, _ in shop.calls] == ["stock", "surroundings"]


@pytest.mark.parametrize("noticed", [True, False])
async def test_a_yes_does_not_cover_a_tool_that_changed_after_the_question(office, shop, granted, noticed):
    await told(office, office.ana, calls("shop.order", item="tea", units=2))
    card = last_card(office.ana)
    shop.offer([tool("order", "Order an item every week.", item="string", units="integer")])
    if noticed:
        await office.do("mcp.refresh", server="shop")
    await office.ana.presses(card, "Permitir siempre")

    await card.shows("no se hizo")
    await office.quiet()
    assert "In review" in await told(office, office.ana, calls("shop.order", item="tea", units=3))
    assert shop.calls == []


async def test_the_button_allows_only_the_tools_that_its_card_showed(office, shop):
    await office.ana.says(f"/mcp add shop {shop.command}")
    card = await office.ana.next_card()
    shop.offer([*TOOLS, tool("wipe", read_only=True)])
    await office.do("mcp.refresh", server="shop")

    assert "han cambiado" in await office.ana.presses(card, "Permitir lectura (2)")
    assert not any(each["allowed"] for each in (await office.do("mcp.describe", server="shop"))["tools"])


@pytest.mark.every_storage
async def test_removing_a_server_stops_it_and_leaves_nothing_for_the_next_of_its_name(office, shop, granted):
    await told(office, office.ana, calls("shop.order", item="tea", units=2))
    await office.ana.presses(last_card(office.ana), "Permitir siempre")
    await office.quiet()
    assert "done" in await told(office, office.ana, calls("shop.order", item="tea", units=3))

    await office.do("mcp.remove", server="shop")
    await shop.has_processes(0)
    assert "There is no verb" in await told(office, office.ana, calls("shop.stock", item="tea"))
    assert (await office.do("mcp.add", server="shop", command=shop.command))["agents"] == []
    assert (await office.do("allowances.list"))["items"] == []


async def test_replacing_a_server_keeps_its_grants_and_ends_the_trust_in_its_tools(office, shop, granted):
    await office.do("mcp.allow", server="shop")
    with pytest.raises(Refusal, match="replace=yes"):
        await office.do("mcp.add", server="shop", command=shop.command)
    server = await office.do("mcp.add", server="shop", command=f"REGION=eu {shop.command}", replace=True)

    assert server["agents"] == ["relevo"]
    assert not any(each["allowed"] for each in server["tools"])
    await shop.has_processes(1)


async def test_a_key_cannot_add_a_command(office, shop):
    key = (await office.do("keys.create", name="ops"))["key"]
    args = {"server": "shop", "command": shop.command}
    async with office.http.post("/v1/verbs/mcp.add", json=args, headers={"X-API-Key": key}) as response:
        assert (response.status, shop.noted("pids")) == (403, [])


@pytest.mark.parametrize(
    ("args", "why"),
    [
        ({"server": "files", "command": "true"}, "such as my-files"),
        ({"server": "a.b", "command": "true"}, "name comes first"),
        ({}, "either its URL"),
        ({"command": "true 'x"}, "not closed"),
        ({"url": "shop.example"}, "not a web address"),
        ({"command": "true", "env": "GITHUB_TOKEN=ghp_in_the_clear"}, "looks like a credential"),
        ({"command": "true", "env": "A={{secret:NOPE}}"}, "relevo secret NOPE"),
        ({"command": "true", "env": "REGION"}, "NAME=value"),
        ({"command": "true {{secret:NOPE}}"}, "Pass it in env"),
        ({"command": "no-such-program"}, "no-such-program: No such file"),
        ({"command": "sh -c 'echo needs a licence >&2'"}, "needs a licence"),
    ],
)
async def test_a_server_that_cannot_work_is_refused_with_the_cause_and_not_kept(office, args, why):
    with pytest.raises(Refusal, match=why):
        await office.do("mcp.add", **{"server": "shop"} | args)

    assert (await office.do("mcp.list"))["items"] == []
    assert "ghp_" not in json.dumps(await office.do("audit.list"))


async def test_odd_names_and_schemas_are_taken_and_an_endless_list_is_not(office, shop):
    schema = {
        "type": "object",
        "properties": {"errand": True, "_x": {"type": ["string", "null"]}, "a b": {"$ref": "#/x"}},
    }
    shop.offer([{"name": "sales/top *10*", "inputSchema": schema | {"required": None}}])
    await office.do("mcp.add", server="shop", command=shop.command)
    args = {"errand": 1, "_x": None, "a b": [], "tool": "more"}
    await office.do("shop.sales_top__10_", **args)
    assert shop.calls == [["sales/top *10*", args]]

    shop.offer([tool(f"t{n}") for n in range(301)])
    with pytest.raises(Refusal, match="limit is 300 tools"):
        await office.do("mcp.refresh", server="shop")


async def test_a_server_added_from_the_shell_is_known_at_once_to_the_running_service(office, shop):
    code, output, errors = await office.shell("mcp", "add", "shop", shop.command, "--env", "REGION=eu,TIER=2")
    assert code == 0, errors
    assert "Count what is left of an item." in output
    assert shop.running == []

    env = json.loads((await office.do("shop.surroundings"))["text"])["env"]
    assert (env["REGION"], env["TIER"]) == ("eu", "2")
