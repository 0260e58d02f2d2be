"""Past a limit there is a quick, clear refusal, and the service goes on."""

import asyncio
import json
import resource

import aiohttp
import psutil
import pytest

from bot.web.server import MAX_HEAD_BYTES
from conversations.floods import BURST_COMMANDS, BURST_STRANGERS
from engine.kernel.values import MAX_NESTING_LEVELS
from storage.tables import Stranger
from tests.agents.steps import reply_to
from tests.office import ProcessOffice, eventually
from tests.standins.anthropic import fails, says
from tests.standins.server import until


def nested(levels):
    return '{"a":' * levels + "1" + "}" * levels


@pytest.mark.parametrize("levels", [MAX_NESTING_LEVELS + 1, 1000, 100_000])
async def test_json_that_is_too_deep_is_refused_at_every_door(office, levels):
    key = {"X-API-Key": (await office.do("keys.create", name="test"))["key"]}
    hook = await office.do("hooks.create", by=office.ben, name="ops")
    bearer = {"Authorization": f"Bearer {hook['token']}"}
    mcp = key | {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    call = {"name": "relevo_execute", "arguments": {"alias": "http.request", "args": "ARGS"}}
    call = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})

    assert (await office.http.post(hook["url"], data=nested(MAX_NESTING_LEVELS), headers=bearer)).status == 200
    for url, headers in ((hook["url"], bearer), ("/v1/verbs/http.request", key)):
        response = await office.http.post(url, data=nested(levels), headers=headers)
        assert (response.status, "64 levels" in await response.text()) == (413, True)
    response = await office.http.post("/mcp", data=call.replace('"ARGS"', nested(levels)), headers=mcp)
    assert response.status == 400 or "too deeply nested" in await response.text()


async def test_a_request_whose_headers_never_end_is_cut_off(office):
    reader, writer = await asyncio.open_connection("127.0.0.1", office.settings.port)
    writer.write(b"GET /healthz HTTP/1.1\r\nX-Long: " + b"x" * MAX_HEAD_BYTES)

    assert b"64 kB" in await asyncio.wait_for(reader.read(), 10)
    writer.close()
    for _ in range(30):  # The count begins again with each request of a connection.
        assert (await office.http.get("/healthz", headers={"X-Long": "x" * 8000})).status == 200


async def test_a_flood_of_commands_is_refused_and_holds_up_nobody_else(office):
    await office.stop()
    for _ in range(BURST_COMMANDS + 200):
        await office.ben.says("/stop")
    await office.start()
    await office.carla.says("/review")
    assert "nothing to review" in (await office.carla.next_message()).text
    await office.quiet()

    refused = [shown for shown in office.ben.chat.shown if "the limit is 5 a second" in shown.text]
    assert refused
    assert BURST_COMMANDS <= len(office.ben.chat.shown) < BURST_COMMANDS + 100
    await office.later(60)
    assert "nothing to review" in (await reply_to(office, office.ben, "/review")).text


async def test_a_flood_of_strangers_is_passed_over_until_it_ends(office):
    strangers = [office.telegram.person(5000 + n, "Someone", "en") for n in range(BURST_STRANGERS + 100)]
    for stranger in strangers:
        await stranger.says("hello")
    await office.telegram.confirmed()

    assert BURST_STRANGERS <= len(await office.rows(Stranger)) < len(strangers)
    await office.later(600)
    await strangers[-1].says("hello")
    assert "private" in (await strangers[-1].next_message(60)).text


@pytest.mark.slow
async def test_a_full_disk_stops_acknowledging_and_loses_nothing(home):
    async def health():
        return (await office.http.get("/healthz")).status

    async def is_down():
        return await health() == 503

    async with ProcessOffice(home) as office:
        hook = await office.do("hooks.create", name="ops", post=False)
        await office.start()
        office.model.always(lambda request: says("Noted."))
        service = psutil.Process(office.process.pid)
        usual = service.rlimit(resource.RLIMIT_FSIZE)
        service.rlimit(resource.RLIMIT_FSIZE, (8192, usual[1]))

        said = await office.ben.says("hello")
        await eventually(is_down, "the health check to fail")
        bearer = {"Authorization": f"Bearer {hook['token']}", "Idempotency-Key": "1"}
        assert (await office.http.post(hook["url"], json={}, headers=bearer)).status == 503
        assert office.model.requests == []
        assert said.update["update_id"] in office.telegram.updates.pending

        service.rlimit(resource.RLIMIT_FSIZE, usual)
        assert await health() == 200
        assert (await office.ben.next_message(60)).text == "Noted."
        assert len(office.model.requests) == 1


@pytest.mark.slow
async def test_the_log_names_the_run_and_no_secret(real_office):
    office, secret = real_office, 'hunter2 "hunter2"/é'
    await office.do("secrets.set", name="CRM", value=secret)
    key = (await office.do("keys.create", name="test"))["key"]
    await office.start()
    told = f"bad {secret} {office.model.key} {office.telegram.token}"
    office.model.always(lambda request: fails(400, "invalid_request_error", told))
    await office.ben.says("hello")
    await office.ben.next_message()
    with pytest.raises(aiohttp.ClientResponseError):
        await office.http.get(f"/nothing?key={key}", headers={"X-API-Key": key}, raise_for_status=True)
    await until(lambda: "run.failed" in office.log)
    await office.stop()

    entries = [json.loads(line) for line in office.log.splitlines()]
    about_it = [entry for entry in entries if entry["event"].startswith(("model.", "run."))]
    assert len({entry["run"] for entry in about_it}) == 1 < len(about_it)
    assert "bad " in office.log
    assert [word for word in ("hunter2", key, office.model.key, office.telegram.token) if word in office.log] == []
