import asyncio

import jsonschema
import pytest

from bot.web.api import BURST_CALLS
from tests.office import eventually


@pytest.fixture
async def post(office):
    key = (await office.do("keys.create", by=office.ben, name="ci"))["key"]

    async def post(verb, json=None, *, key=key, once=None, **request):
        headers = {"X-API-Key": key} | ({"Idempotency-Key": once} if once else {})
        async with office.http.post(f"/v1/verbs/{verb}", json=json, headers=headers, **request) as response:
            return response.status, await response.json()

    return post


async def test_a_key_acts_as_its_member_and_cannot_answer_a_decision(office, post):
    status, asked = await post("decisions.ask", {"question": "Deploy v2?", "to": "ben"})
    assert (status, asked["id"], asked["state"]) == (200, "D-1", "open")
    assert (await post("decisions.answer", {"decision": "D-1", "choice": "approve"}))[0] == 403

    await office.ben.presses(await office.ben.next_card(), "Approve")
    _, answered = await post("decisions.get", {"decision": "D-1"})
    assert (answered["state"], answered["choice"], answered["by"]) == ("answered", "approve", "ben")


@pytest.mark.parametrize(
    ("verb", "request_", "status", "told"),
    [
        ("me.get", {"key": "rlv_wrong"}, 401, "X-API-Key"),
        ("audit.list", {}, 403, "audit.read"),
        ("me.gte", {}, 404, "me.get"),
        ("decisions.get", {"json": {"decision": "D-9"}}, 404, "D-9"),
        ("decisions.ask", {"json": {"question": "x" * 2**20}}, 413, "1 MB"),
        ("decisions.ask", {"json": {"questoin": "?"}}, 422, "Use: question"),
        ("decisions.ask", {"data": b"{'question': 1}"}, 422, "line 1, column 2"),
        ("decisions.ask", {"data": b"[" * 5000 + b"]" * 5000}, 413, "64 levels"),
        ("decisions.ask", {"data": b'{"question":' + b"[" * 900 + b"]" * 900 + b"}"}, 413, "nested"),
    ],
)
async def test_a_refusal_has_its_status_and_names_its_cause(post, verb, request_, status, told):
    answered, body = await post(verb, **request_)

    assert answered == status
    assert told in body["error"]["message"]


@pytest.mark.every_storage
async def test_a_call_sent_again_with_its_idempotency_key_happens_once(office, post):
    request = {"method": "POST", "url": office.venue.url}
    answers = await asyncio.gather(*(post("http.request", request, once="order-7") for _ in range(3)))
    await office.restart()

    assert answers == [await post("http.request", request, once="order-7")] * 3
    assert len(office.venue.posts) == 1
    assert (await post("me.get", once="order-7"))[0] == 422


async def test_a_key_can_be_scoped_and_revoked_and_is_stored_only_as_a_hash(office, post):
    _, made = await post("keys.create", {"name": "narrow", "scopes": ["decisions.*"]}, once="k")
    assert (await post("decisions.list", key=made["key"]))[0] == 200
    assert (await post("me.get", key=made["key"]))[0] == 403
    await post("keys.revoke", {"key": "narrow"})
    assert (await post("decisions.list", key=made["key"]))[0] == 401

    await office.stop()
    assert not [file for file in office.home.iterdir() if made["key"].encode() in file.read_bytes()]


async def test_a_flood_of_calls_is_slowed(office, post, monkeypatch):
    began, taken = office.clock.now(), 0
    # Time stands still, so that a slow machine earns no calls back meanwhile.
    monkeypatch.setattr(office.clock, "now", lambda: began + office.clock.ahead)
    while (await post("me.get", data=b"{"))[0] != 429:
        taken += 1
        assert taken < 2 * BURST_CALLS
    assert taken >= BURST_CALLS - 1

    office.clock.advance(1)
    assert (await post("me.get"))[0] == 200


async def test_the_openapi_document_describes_the_verbs_and_their_answers(office, post):
    document = await (await office.http.get("/openapi.json")).json()
    operation = document["paths"]["/v1/verbs/decisions.ask"]["post"]
    args = {"question": "Deploy?", "to": ["ana"]}

    for value, content in (
        (args, operation["requestBody"]),
        ((await post("decisions.ask", args))[1], operation["responses"]["200"]),
    ):
        jsonschema.validate(
            value, content["content"]["application/json"]["schema"] | {"components": document["components"]}
        )
    assert "/v1/verbs/decisions.answer" not in document["paths"]


async def test_telegram_can_come_by_webhook(closed_office):
    office = closed_office
    await office.start(TELEGRAM_WEBHOOK_SECRET="hook-secret", RELEVO_PUBLIC_URL=office.url)
    await office.ben.says("/review")

    assert (await office.ben.next_message()).text == "You have nothing to review."
    assert (await office.http.post("/hooks/telegram", json={"update_id": 1})).status == 403


async def test_while_the_database_is_down_nothing_is_acknowledged_and_nothing_is_lost(closed_office, postgres):
    office, url = closed_office, postgres.new_database()
    name = url.rpartition("/")[2]
    await office.start(DATABASE_URL=url)
    postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    postgres.execute(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")
    await office.ben.says("/review")

    async def is_down():
        """It stops polling too, since it can no longer be sure that it is the only one."""
        return (await office.http.get("/healthz")).status == 503 and not office.kernel.duties.holds("telegram")

    await eventually(is_down, "the outage to be noticed")
    assert office.telegram.updates.pending
    postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert (await office.ben.next_message()).text == "You have nothing to review."


async def test_a_key_is_taken_as_a_bearer_token_too(office):
    key = (await office.do("keys.create", by=office.ben, name="ci"))["key"]

    async with office.http.post("/v1/verbs/me.get", headers={"Authorization": f"Bearer {key}"}) as response:
        assert (await response.json())["id"] == "ben"
