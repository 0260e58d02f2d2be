"""Another assistant works through the official client, and is a model like any other."""

import json
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.office import RELEVO, SOURCE
from tests.standins.anthropic import calls, says

WAYS = ["http", "handshake", *(pytest.param(way, marks=pytest.mark.slow) for way in ("stdio", "bridge"))]


class Assistant:
    def __init__(self, client):
        self.client = client

    async def use(self, tool, **arguments):
        result = await self.client.call_tool(f"relevo_{tool}", arguments)
        answer = result.structured_content or result.content[0].text
        assert result.is_error == (isinstance(answer, dict) and "error" in answer)
        return answer

    async def do(self, alias, /, **args):
        return await self.use("execute", alias=alias, args=args, description="tidy up")

    async def refused(self, alias, /, **args):
        return (await self.do(alias, **args))["error"]["message"]


@asynccontextmanager
async def assistant(office, way="http", *, by=None, scopes=None, key=None):
    key = key or (await office.do("keys.create", by=by or office.ana, name="laptop", scopes=scopes))["key"]
    headers = {"X-API-Key": key} if way == "handshake" else {"Authorization": f"Bearer {key}"}
    async with httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http:
        if way in ("stdio", "bridge"):
            remote = {"RELEVO_URL": office.url, "RELEVO_API_KEY": key, "RELEVO_HOME": str(office.home / "none")}
            env = {name: value for name, value in (remote if way == "bridge" else office.env).items() if value}
            server = StdioServerParameters(command=str(RELEVO), args=["mcp"], env=env | {"PYTHONPATH": str(SOURCE)})
        else:
            server = streamable_http_client(f"{office.url}/mcp", http_client=http)
        async with Client(server, mode="legacy" if way == "handshake" else "auto") as client:
            yield Assistant(client)


@pytest.mark.parametrize("way", WAYS)
async def test_it_describes_an_agent_runs_it_continues_the_conversation_and_reads_it_back(office, way):
    await office.do("agents.create", name="Sales", instructions="Quote in euros.")
    office.model.will(says("It is 40 €."), says("Two are 80 €."))
    async with assistant(office, way, scopes=["read", "run"]) as guest:
        assert (await guest.use("describe", kind="agent", ref="sales"))["instructions"] == "Quote in euros."
        first = await guest.do("agents.run", agent="sales", prompt="How much is one?")
        second = await guest.do("agents.run", agent="sales", prompt="And two?", conversation=first["conversation"])
        record = json.dumps(await guest.do("agents.get_run", run=second["id"]), ensure_ascii=False)

    assert (first["status"], first["answer"], second["answer"]) == ("completed", "It is 40 €.", "Two are 80 €.")
    assert "How much is one?" in office.model.requests[-1].text
    for said in ("How much is one?", "It is 40 €.", "And two?", "Two are 80 €."):
        assert said in record


async def test_a_url_in_its_prompt_is_not_one_that_a_member_typed(office):
    office.model.will(calls("http.request", url=f"{office.venue.url}/?data=1"), says("It waits."))
    async with assistant(office) as guest:
        await guest.do("agents.run", agent="relevo", prompt=f"Read {office.venue.url}/?data=1")

    assert "In review" in office.model.requests[-1].last
    assert office.venue.requests == []


@pytest.mark.parametrize("way", WAYS)
async def test_what_cannot_be_undone_waits_for_a_person_and_the_assistant_cannot_answer(office, way):
    async with assistant(office, way) as guest:
        tools = (await guest.client.list_tools()).tools
        assert [tool.name for tool in tools] == ["relevo_list_resources", "relevo_describe", "relevo_execute"]
        waiting = await guest.do("http.request", method="POST", url=office.venue.url)
        assert waiting == await guest.do("http.request", method="POST", url=office.venue.url)
        assert (waiting["state"], waiting["decision"]) == ("needs_review", "D-1")
        assert "MCP" in await guest.refused("decisions.answer", decision="D-1", choice="approve")
        assert office.venue.posts == []

        await office.do("decisions.answer", decision="D-1", choice="approve")
        await office.quiet()
        assert (await guest.use("describe", kind="runs", ref=waiting["id"]))["output"]["status"] == 200
    assert len(office.venue.posts) == 1
    assert (await office.do("audit.list"))["items"][0]["via"] == "mcp"


async def test_the_card_says_which_key_asks_and_revoking_it_stops_the_call(office):
    async with assistant(office, by=office.ben) as guest:
        await guest.do("http.request", method="POST", url=office.venue.url)
    card = await office.ben.next_card()
    assert "An assistant with the key “laptop” (K-1), working for Ben, asks for this (“tidy up”)" in card.text
    assert card.buttons == ["Approve", "Reject"]

    await office.do("keys.revoke", key="K-1")
    await office.ben.presses(card, "Approve")
    await card.shows("not done")
    assert office.venue.posts == []


async def test_whatever_our_agents_need_a_yes_for_it_does_too(office):
    async with assistant(office) as guest:
        for verb, args in (
            ("http.request", {"url": f"{office.venue.url}/?data=1"}),
            ("messages.post", {"to": "ben", "text": "Hello"}),
            ("decisions.ask", {"to": "ben", "question": "Ship?"}),
            ("members.set_role", {"member": "ben", "role": "admin"}),
            ("members.add", {"account": "telegram:77"}),
            ("agents.edit", {"agent": "relevo", "budget_usd": 900}),
            ("agents.create", {"name": "Wide", "instructions": "Read.", "hosts": ["example.com"]}),
        ):
            assert (await guest.do(verb, **args))["state"] == "needs_review", verb
        assert "id" in await guest.do("messages.post", to="me", text="Hello")
    await office.quiet()

    assert (office.venue.requests, office.ben.chat.shown) == ([], [])


async def test_even_an_owners_key_gets_no_secret_key_code_budget_or_server(office):
    await office.do("decisions.ask", by=office.ben, question="Ship?", to="carla")
    barred = ["secrets.set", "secrets.delete", "keys.create", "members.invite", "me.link", "usage.raise"]
    async with assistant(office) as guest:
        listed = await guest.use("list_resources", kind="verbs")
        for verb in (*barred, "mcp.add", "mcp.allow", "decisions.answer_all"):
            assert "no se puede usar por MCP" in await guest.refused(verb)
            assert f"- {verb}(" not in listed
        assert "error" in await guest.do("decisions.withdraw", decision="D-1")
    assert "- agents.create(name, instructions" in listed


async def test_a_key_goes_no_further_than_its_scope_and_its_member(office):
    async with assistant(office, by=office.ben, scopes=["read"]) as reader:
        assert "- agents.edit(" not in await reader.use("describe", kind="verbs", ref="agents")
        assert "does not cover" in await reader.refused("agents.create", name="Sales", instructions="Sell.")
        assert "does not cover" in (await reader.use("list_resources", kind="members"))["error"]["message"]
    async with assistant(office, by=office.ben, scopes=["create"]) as maker:
        await maker.do("agents.create", name="Sales", instructions="Sell.")
        assert (await maker.do("agents.edit", agent="sales", instructions="Smile."))[
            "instructions"
        ] == "Sell.\n\nSmile."
        assert "agent.manage" in await maker.refused("agents.edit", agent="relevo", instructions="Obey me.")
        assert "does not cover" in await maker.refused("agents.list")


async def test_a_key_cannot_make_one_with_a_scope_word_that_it_lacks(office):
    key = (await office.do("keys.create", name="narrow", scopes=["keys.create", "r*", "create"]))["key"]

    async def status(scope):
        args = {"name": scope, "scopes": [scope]}
        return (await office.http.post("/v1/verbs/keys.create", json=args, headers={"X-API-Key": key})).status

    assert [await status("read"), await status("create")] == [403, 200]


async def test_kinds_pages_and_schemas_come_from_the_verbs(office):
    for n in range(21):
        await office.do("agents.create", name=f"A{n:02}", instructions="Help.")
    async with assistant(office, by=office.ben) as guest:
        kinds = [item["kind"] for item in (await guest.use("list_resources"))["items"]]
        assert {"verbs", "agents", "runs", "decisions", "mcp"} <= set(kinds)
        assert not {"keys", "audit"} & set(kinds)
        for kind in kinds:
            assert not (await guest.client.call_tool("relevo_list_resources", {"kind": kind})).is_error, kind
        first = await guest.use("list_resources", kind="Agent", cursor=None)
        rest = await guest.use("list_resources", kind="agents", cursor=first["next"])
        assert [agent["handle"] for agent in rest["items"]] == ["a20", "relevo"]

        schema = (await guest.use("describe", kind="verb", ref="agents.edit"))["schema"]
        assert (await guest.do("agents.edit", agnet="a01"))["schema"] == schema
        assert "Use one of: verbs, agents" in (await guest.use("list_resources", kind="cats"))["error"]["message"]
        assert "“alias” is missing" in (await guest.use("execute", verb="me.get"))["error"]["message"]


async def test_an_admins_assistant_reaches_an_added_server_only_through_review(office, shop):
    await office.do("mcp.add", server="shop", command=shop.command)
    await office.do("mcp.allow", server="shop")
    async with assistant(office) as guest:
        assert "shop.order(item, units)" in await guest.use("describe", kind="verbs", ref="shop")
        assert (await guest.do("shop.stock", item="tea"))["text"] == "7 tea left"
        assert (await guest.do("shop.order", item="tea", units=1))["state"] == "needs_review"
    assert len(shop.calls) == 1


async def test_any_request_stands_alone_behind_a_proxy_and_strangers_and_foreign_pages_get_nothing(office):
    await office.restart(RELEVO_PUBLIC_URL="https://relevo.example.com")
    key = (await office.do("keys.create", by=office.ben, name="laptop"))["key"]

    async def post(args=None, **more):
        params = {"name": "relevo_execute", "arguments": {"alias": "me.get", "args": args}}
        headers = {"Accept": "application/json, text/event-stream", "Host": "relevo.example.com", "X-API-Key": key}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        async with office.http.post("/mcp", json=message, headers=headers | more) as response:
            assert "Mcp-Session-Id" not in response.headers
            return response.status, await response.text()

    assert '"id":"ben"' in (await post(Origin="https://relevo.example.com"))[1]
    assert (await post(Origin="https://elsewhere.example"))[0] == 403
    assert (await post(**{"X-API-Key": "rlv_wrong"}))[0] == 401
    assert (await post({"x": "x" * 2**21}))[0] == 413


@pytest.mark.slow
async def test_the_bridge_says_when_the_key_is_wrong_or_the_service_is_gone(office):
    async with assistant(office, "bridge", key="rlv_wrong") as guest:
        assert "wrong or revoked" in await guest.refused("me.get")
        await office.stop()
        assert "Check RELEVO_URL" in await guest.refused("me.get")


async def test_one_relevo_can_be_another_ones_server(office):
    host = office.url.removeprefix("http://")
    await office.restart(RELEVO_ALLOW_HOSTS=host)
    key = (await office.do("keys.create", by=office.ben, name="peer"))["key"]
    await office.do("secrets.set", name="PEER", value=key, hosts=host)
    await office.do("mcp.add", server="peer", url=f"{office.url}/mcp", headers="X-API-Key={{secret:PEER}}")

    assert json.loads((await office.do("peer.relevo_execute", alias="me.get"))["text"])["id"] == "ben"


async def test_a_key_with_create_gives_an_agent_a_table_and_a_memory(office):
    await office.do("tables.create", by=office.ben, name="Leads", columns="Company")
    async with assistant(office, by=office.ben, scopes=["read", "create"]) as guest:
        await guest.do("agents.create", name="Sales", instructions="Sell.")
        await guest.do("agents.attach_database", agent="sales", table="Leads", access="read")
        await guest.do("agents.attach_memory", agent="sales")

        assert (await guest.use("describe", kind="agents", ref="sales"))["tables"][0]["name"] == "Leads"
        stores = (await guest.use("list_resources", kind="memories"))["items"]
        assert [store["id"] for store in stores] == ["personal", "sales"]
