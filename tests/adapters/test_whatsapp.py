"""Receiving from WhatsApp. The other WhatsApp tests take their fixtures from here."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress

import pytest
from aiohttp import web
from structlog.testing import capture_logs

from adapters.whatsapp.channel import WhatsAppChannel
from conversations.cards import Button, Card
from conversations.markup import parse
from conversations.port import HookRequest, Message, Outgoing, Press, Quoted, Sender
from engine.kernel.addresses import is_address
from tests.clock import ControlledClock
from tests.standins.server import Server, changed, until
from tests.standins.whatsapp import WhatsApp
from tests.standins.whatsapp_rules import OPENAPI

YES = Button("Sí", "decisions.answer")


class Door:
    menu = ()

    def __init__(self):
        self.events = []
        self.commits = 0
        self.reply = None
        self.broken = False

    async def receive(self, events):
        if self.broken:
            raise OSError("The disk is full.")
        self.events += events
        self.commits += 1
        changed()
        return [self.reply] * len(events)

    async def next(self):
        await until(lambda: self.events)
        return self.events.pop(0)


class Route(Server):
    def __init__(self, channel):
        super().__init__()
        self.channel = channel

    async def handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        answer = await self.channel.webhook(HookRequest(request.method, headers, await request.read(), request.query))
        return web.Response(status=answer.status, body=answer.body, content_type=answer.media_type)

    def describe(self):
        yield f"fault: {self.channel.fault}"


@pytest.fixture
def clock():
    return ControlledClock()


@pytest.fixture
def door():
    return Door()


@pytest.fixture
async def whatsapp(clock):
    async with WhatsApp(now=clock.now) as whatsapp:
        yield whatsapp
    assert whatsapp.violations == []


@pytest.fixture
def ana(whatsapp):
    return whatsapp.person(34600111222, "Ana")


@pytest.fixture
async def configured(whatsapp, clock):
    """Makes a channel with the stand-in's settings, but for those given."""
    made = []

    def configured(**changes):
        names = ("token", "phone_id", "app_secret", "verify_token", "template")
        settings = {name: getattr(whatsapp, name) for name in names} | {"api_root": whatsapp.url}
        made.append(WhatsAppChannel(**settings | changes, clock=clock))
        return made[-1]

    yield configured
    for channel in made:
        await channel.close()


@pytest.fixture
def channel(configured):
    return configured()


@asynccontextmanager
async def listening(whatsapp, channel, door):
    task = asyncio.create_task(channel.listen(door))
    try:
        async with Route(channel) as route:
            await whatsapp.subscribe(f"{route.url}/hooks/whatsapp")
            yield
    finally:
        whatsapp.webhook_url = None
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


@pytest.fixture
async def heard(whatsapp, channel, door):
    """Waits for the next event from a channel that Meta posts to."""
    async with listening(whatsapp, channel, door):
        await until(lambda: calls(whatsapp, "number"))
        yield door.next


async def post(channel, address, card, reply_to=None):
    card = Card(text=parse(card)) if isinstance(card, str) else card
    parts = enumerate(channel.split(card))
    return [await channel.send(Outgoing(address, part, f"7.{number}", reply_to)) for number, part in parts]


def calls(whatsapp, method):
    return [call.params for call in whatsapp.calls if call.method == method]


async def status_for(whatsapp, channel, body, headers=None):
    answer = await channel.webhook(
        HookRequest("POST", whatsapp.webhooks.headers(body) if headers is None else headers, body)
    )
    return answer.status


async def test_the_handshake_echoes_the_challenge_only_to_whoever_knows_the_verify_token(whatsapp, configured):
    async def shake(channel, token, mode="subscribe"):
        query = {"hub.mode": mode, "hub.verify_token": token, "hub.challenge": "42"}
        answer = await channel.webhook(HookRequest("GET", {}, b"", query))
        return answer.status, answer.body

    assert await shake(configured(), whatsapp.verify_token) == (200, b"42")
    assert await shake(configured(), "contraseña") == (403, b"")
    assert await shake(configured(), whatsapp.verify_token, "unsubscribe") == (403, b"")
    assert await shake(configured(verify_token=""), "") == (403, b"")


async def test_a_post_counts_only_with_the_signature_of_its_exact_bytes(whatsapp, ana, channel, door, heard):
    whatsapp.webhook_url = None
    body = (await ana.says("mañana")).update.body
    signed = whatsapp.webhooks.headers(body)
    with capture_logs() as logs:
        for headers in ({}, {"x-hub-signature-256": "sha256=ñ"}, whatsapp.webhooks.headers(b"other")):
            assert await status_for(whatsapp, channel, body, headers) == 403
        assert await status_for(whatsapp, channel, body + b" ", signed) == 403
    assert (door.events, channel.fault, len(logs)) == ([], None, 1)
    assert await status_for(whatsapp, channel, body, signed) == 200
    assert (await heard()).text == "mañana"


async def test_with_no_app_secret_no_post_counts(whatsapp, configured):
    unkeyed = {"x-hub-signature-256": "sha256=b613679a0814d9ec772f95d778c35fc5ff1697c493715653c6c712144292c5ad"}
    assert await status_for(whatsapp, configured(app_secret=""), b"", unkeyed) == 403


async def test_three_messages_in_one_post_delivered_twice_keep_their_keys_and_their_senders(whatsapp, ana, door, heard):
    luis = whatsapp.person(34600333444, "Luis")
    with whatsapp.batch() as batch:
        for person, text in ((ana, "uno"), (luis, "dos"), (ana, "tres")):
            await person.says(text)
    whatsapp.redeliver(batch)
    await whatsapp.confirmed()

    first, second = door.events[:3], door.events[3:]
    assert [(each.sender.name, each.text) for each in first] == [("Ana", "uno"), ("Luis", "dos"), ("Ana", "tres")]
    assert (second, len({each.key for each in first}), door.commits) == (first, 3, 2)


async def test_a_post_is_not_confirmed_until_it_is_stored(whatsapp, ana, channel, door, heard):
    door.broken = True
    await ana.says("hola")
    with capture_logs():
        await until(lambda: whatsapp.webhooks.statuses == [503])
    assert "cannot be stored" in str(channel.fault)

    door.broken = False
    assert (await heard()).text == "hola"
    await whatsapp.confirmed()
    assert channel.fault is None


async def test_a_post_that_comes_before_we_listen_is_left_with_meta(whatsapp, ana, channel):
    assert await status_for(whatsapp, channel, (await ana.says("hola")).update.body) == 503


async def test_what_is_malformed_or_not_for_us_does_not_hold_up_its_batch(whatsapp, ana, door, heard):
    good = {"from": ana.phone, "id": "wamid.1", "timestamp": "1", "type": "text", "text": {"body": "no"}}
    broken = [None, {}, good | {"text": 7}, good | {"from": "a b"}, good | {"timestamp": "nan"}]
    with whatsapp.batch() as batch:
        await ana.says("antes \ud83d")
        whatsapp.push({"contacts": [3, {"profile": 4}], "messages": [*broken, good | {"group_id": "Y2Fw"}]})
        whatsapp.push({"statuses": [{"status": "failed"}], "messages": "none"})
        whatsapp.push({"metadata": {"phone_number_id": "999"}, "messages": [good]})
        batch.payload["entry"][:0] = [5, {"changes": [{"field": "messages", "value": None}, {"field": "calls"}]}]
        await ana.says("después")
    await whatsapp.confirmed()
    assert [each.text for each in door.events] == ["antes ?", "después"]


@pytest.mark.parametrize(("body", "status"), [(b"{", 400), (b"[]", 200), (b'{"entry": null}', 200)])
async def test_a_signed_post_with_nothing_in_it_reaches_no_door(whatsapp, channel, door, heard, body, status):
    assert (await status_for(whatsapp, channel, body), door.commits) == (status, 0)


async def test_someone_with_no_phone_number_is_heard_and_answered(whatsapp, channel, heard):
    eva = whatsapp.person("ES.13491208655302741918", "Eva", username="eva")
    await eva.says("hola")
    message = await heard()
    assert message.sender == Sender(eva.account, "Eva", eva.account, "eva")
    assert is_address(message.address)

    await post(channel, message.address, "Hola, Eva")
    assert (await eva.next_message()).params["recipient"] == eva.user_id


async def test_someone_whose_number_stops_coming_was_already_known_by_their_user_id(ana, heard):
    await ana.says("hola")
    before = (await heard()).sender
    ana.shares_phone = False
    await ana.says("hola")
    assert (before.account, before.aliases) == ("whatsapp:34600111222", ((await heard()).sender.account,))


async def test_a_quoted_reply_names_its_message_and_a_forward_is_marked(ana, channel, heard):
    await post(channel, ana.account, "¿Lo borro?")
    question = await ana.next_message()
    own = await ana.says("sí", reply_to=question)
    assert (await heard()).quoted == Quoted(question.id, "", "Relevo")
    await ana.says("digo, no", reply_to=own)
    assert (await heard()).quoted == Quoted(own.id, "", "Ana")
    await ana.says("/stop", forwarded=True)
    forward = await heard()
    assert (forward.forwarded, forward.quoted) == (True, None)


async def test_a_press_says_when_it_was_made_and_the_answer_to_it_is_a_message(whatsapp, ana, channel, door, heard):
    await post(channel, ana.account, Card.saying("¿Sigo?", YES))
    card = await ana.next_card()
    door.reply = "Luis ya eligió *No*."
    hold = whatsapp.hold("send")
    await ana.presses(card, "Sí", sent_at=1_700_000_000)  # Confirmed while the answer is still on its way.
    press = await heard()
    assert (press.token, press.message_id, press.sent_at) == (YES.token, card.id, 1_700_000_000)
    hold.release()
    assert await ana.told() == "Luis ya eligió *No*."


async def test_the_answer_to_a_press_outlasts_a_hiccup(whatsapp, ana, channel, door, clock, heard):
    await post(channel, ana.account, Card.saying("¿Sigo?", YES))
    door.reply, clock.hurry = "No es para ti.", True
    whatsapp.fail("send", 503, times=2)
    await ana.presses(await ana.next_card(), "Sí")
    assert await ana.told() == "No es para ti."


async def test_a_plain_turn_costs_one_commit_and_one_call(whatsapp, ana, channel, door, heard):
    whatsapp.calls.clear()
    await ana.says("hola")
    await post(channel, (await heard()).address, "Hola")
    await whatsapp.confirmed()
    assert (door.commits, [call.method for call in whatsapp.calls]) == (1, ["send"])


async def test_a_slow_turn_shows_typing_and_posts_nothing(whatsapp, ana, channel, heard):
    assert await channel.preview(ana.account, 1, None, None) is None
    said = await ana.says("piensa")
    await whatsapp.confirmed()
    whatsapp.fail("typing", 500)
    for _ in range(2):
        assert await channel.preview(ana.account, 1, Card.saying("Pensando…", YES), None) is None
    assert (ana.typing, ana.shown, channel.fault) == ([said.id], [], None)


async def test_every_example_in_metas_own_file_is_read_for_what_it_is(whatsapp, channel, door, heard):
    read = {}
    with capture_logs() as logs:
        for name, payload in json.loads((OPENAPI / "webhooks.json").read_bytes()).items():
            assert await status_for(whatsapp, channel, json.dumps(payload).encode()) == 200
            if door.events:
                read[name.removesuffix(" Message")] = door.events.pop()
    assert logs == []
    assert {event.sender.account for event in read.values()} == {"whatsapp:16505551234"}
    assert not [name for name in read if name.startswith(("Reaction", "System", "Group"))]
    assert read["Text"].text == "Does it come in another color?"
    assert (read["Image"].text, read["Image"].attachments[0].media_type) == ("Taj Mahal", "image/jpeg")
    assert read["Location"].text.startswith("📍 Philz Coffee, 101 Forest Ave, Palo Alto, CA 94301 (37.442")
    assert read["Contact Sharing"].text.startswith("👤 Lucía Gómez +1")
    assert [type(read[f"Interactive {kind} Reply"]) for kind in ("List", "Button")] == [Press, Press]
    assert (type(read["Button"]), read["Button"].text) == (Message, "")
    assert [len(read[name].attachments) for name in ("Unsupported", "Order")] == [1, 1]
