import asyncio
import json
import logging
import traceback
from contextlib import asynccontextmanager, suppress

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from structlog.testing import capture_logs

from adapters.telegram.channel import TelegramChannel
from conversations.cards import Button, Card, File
from conversations.markup import parse
from conversations.port import Attachment, HookRequest, MenuEntry, Moved, Outgoing, Quoted, Sender
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.kernel.sending import TryLater, Undeliverable
from tests.clock import ControlledClock
from tests.standins.server import changed, until
from tests.standins.telegram import Telegram

SECRET = {"x-telegram-bot-api-secret-token": "s3cret"}
YES = Button("Sí", "decisions.answer", tone="primary")


class Door:
    menu = (MenuEntry(Phrase("session", "sesión"), Phrase("Your session", "Tu sesión")),)

    def __init__(self):
        self.events = []
        self.reply = None
        self.broken = False

    async def receive(self, events):
        if self.broken:
            raise OSError("The disk is full.")
        self.events += events
        changed()
        return [self.reply] * len(events)

    async def next(self):
        await until(lambda: self.events)
        return self.events.pop(0)


@pytest.fixture
def clock():
    return ControlledClock()


@pytest.fixture
def door():
    return Door()


@pytest.fixture
async def telegram():
    async with Telegram() as telegram:
        yield telegram
    assert telegram.violations == []


@pytest.fixture
def ana(telegram):
    return telegram.person(1001, "Ana", username="ana")


@pytest.fixture
async def channel(telegram, clock):
    channel = TelegramChannel(telegram.token, api_root=telegram.url, clock=clock)
    yield channel
    await channel.close()


@asynccontextmanager
async def listening(channel, door):
    task = asyncio.create_task(channel.listen(door))
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        await channel.close()


@pytest.fixture
async def heard(channel, door):
    """Waits for the next event from a channel that is polling."""
    async with listening(channel, door):
        yield door.next


async def post(channel, address, card, reply_to=None):
    card = Card(text=parse(card)) if isinstance(card, str) else card
    return [await channel.send(Outgoing(address, part, "key", reply_to)) for part in channel.split(card)]


def calls(telegram, method):
    return [call.params for call in telegram.calls if call.method == method]


def marked(message, kind):
    units = message.text.encode("utf-16-le")
    spans = [(each["offset"], each["length"]) for each in message.entities if each["type"] == kind]
    return [units[2 * offset : 2 * (offset + length)].decode("utf-16-le") for offset, length in spans]


def raw(person, **content):
    return {"message": {"message_id": 1, "date": 1, "chat": person.chat.raw, "from": person.raw} | content}


# Receiving


async def test_a_private_message_arrives_with_its_sender_and_the_same_key_each_time(telegram, ana, heard):
    said = await ana.says("hola")
    message = await heard()
    assert (message.text, message.address, message.private) == ("hola", "telegram:1001", True)
    assert message.sender == Sender("telegram:1001", "Ana", "telegram:1001", "ana", "es")

    await telegram.confirmed()
    telegram.redeliver(said)
    assert (await heard()).key == message.key
    await telegram.person(1002, "Luis").says("hola")
    assert (await heard()).key != message.key


async def test_an_update_is_not_confirmed_until_it_is_stored(telegram, ana, channel, door, clock, heard):
    door.broken = clock.hurry = True
    await ana.says("hola")
    await until(lambda: len(clock.slept) >= 3)
    assert telegram.updates.pending
    assert "cannot be stored" in str(channel.fault)

    door.broken = False
    assert (await heard()).text == "hola"
    await telegram.confirmed()
    assert channel.fault is None


async def test_the_offset_is_forgotten_once_it_has_confirmed_its_batch(telegram, ana, clock, heard):
    clock.hurry = True
    telegram.fail("getUpdates", 502, when=lambda params: "offset" in params)
    await ana.says("hola")
    await until(lambda: len(calls(telegram, "getUpdates")) == 4)
    assert ["offset" in poll for poll in calls(telegram, "getUpdates")] == [False, True, True, False]


async def test_a_conflict_that_lasts_forty_seconds_is_ridden_out(telegram, ana, channel, clock, heard):
    clock.hurry = True
    telegram.fail("getUpdates", 409, "Conflict: terminated by other getUpdates request", times=None)
    await until(lambda: clock.ahead >= 40)
    await post(channel, ana.account, "A send that works does not hide it.")
    assert "Another program" in str(channel.fault)
    assert max(clock.slept) == 5

    telegram.recover()
    await until(lambda: channel.fault is None)
    await ana.says("hola")
    assert (await heard()).text == "hola"


@pytest.mark.parametrize("method", ["getMe", "getUpdates"])
@pytest.mark.parametrize(("status", "retry_after"), [(401, None), (429, 17), (502, None)])
async def test_an_outage_is_ridden_out(telegram, ana, channel, door, clock, method, status, retry_after):
    clock.hurry = True
    telegram.fail(method, status, retry_after=retry_after, times=3)
    await ana.says("hola")
    async with listening(channel, door):
        assert (await door.next()).text == "hola"
        await telegram.confirmed()
    assert clock.slept == ([17, 17, 17] if retry_after else [0.5, 1, 2])
    assert channel.fault is None


async def test_polling_deletes_a_webhook_and_keeps_what_was_waiting(telegram, ana, channel, door):
    async with TestServer(web.Application()) as old_service:
        telegram.updates.set_webhook({"url": str(old_service.make_url("/gone"))})
        await ana.says("hola")
        async with listening(channel, door):
            assert (await door.next()).text == "hola"
    assert telegram.updates.webhook is None


async def test_malformed_updates_do_not_hold_up_the_ones_after_them(telegram, ana, heard):
    telegram.push({"message": "nonsense"})
    telegram.push(raw(ana, text=["no"]))
    telegram.push(raw(ana, poll={"question": "?", "options": 3}))
    telegram.push(raw(ana, text="half an emoji \ud83d"))
    await ana.says("hola")
    assert [(await heard()).text for _ in range(2)] == ["half an emoji ?", "hola"]
    await telegram.confirmed()


async def test_edits_bots_chats_service_messages_and_others_commands_are_ignored(telegram, ana, heard):
    first = await ana.says("one")
    await ana.edits(first, "edited")
    telegram.push(raw(ana, text="x", **{"from": ana.raw | {"is_bot": True}}))
    telegram.push(raw(ana, text="x", sender_chat={"id": -1005, "type": "channel"}))
    telegram.push(raw(ana, new_chat_members=[ana.raw]))
    await ana.says("/help@other_bot")
    await ana.says("two")
    assert [(await heard()).text for _ in range(2)] == ["one", "two"]


@pytest.mark.parametrize(
    ("said", "text", "addressed"),
    [
        ("lunch?", "lunch?", False),
        ("@Relevo_Bot, lunch?", "lunch?", True),
        ("😀 ask @relevo_bot about it", "😀 ask about it", True),
        ("@relevo_bot2 or me@relevo_bot.com", "@relevo_bot2 or me@relevo_bot.com", False),
        ("/job@relevo_bot list", "/job list", True),
        ("@relevo_bot /job", "/job", True),
        ("/var/log is full", "/var/log is full", False),
    ],
)
async def test_in_a_group_our_name_addresses_us_and_is_removed(telegram, ana, heard, said, text, addressed):
    await ana.says(said, in_=telegram.group(-1007))
    message = await heard()
    assert (message.text, message.addressed, message.private) == (text, addressed, False)


async def test_a_reply_in_a_forums_general_topic_is_answered_there(telegram, ana, channel, heard):
    forum = telegram.group(-1007, forum=True)
    (ours,) = await post(channel, forum.address, "Disk at 91%")
    await ana.says("clean it", reply_to=await forum.next_message())
    message = await heard()
    assert (message.address, message.threaded, message.addressed) == ("telegram:-1007", False, True)
    assert message.quoted == Quoted(ours, "Disk at 91%", "Relevo")

    await post(channel, message.address, "Done", reply_to=message.message_id)
    assert (await forum.next_message()).reply_to == int(message.message_id)


async def test_a_topic_has_its_own_address_and_being_in_it_is_no_reply(telegram, ana, channel, heard):
    topic = telegram.group(-1007, forum=True).topic(7)
    await ana.says("hola", in_=topic)
    message = await heard()
    assert (message.address, message.threaded, message.quoted) == ("telegram:-1007/7", True, None)
    await post(channel, message.address, "Hola")
    assert (await topic.next_message()).text == "Hola"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (
            {
                "text": "😀 this one",
                "entities": [{"type": "text_link", "offset": 3, "length": 4, "url": "https://example.com"}],
            },
            "😀 this (https://example.com) one",
        ),
        ({"location": {"latitude": 40.4, "longitude": -3.7}}, "📍 40.4, -3.7"),
        ({"contact": {"first_name": "Luis", "phone_number": "+34600"}}, "👤 Luis +34600"),
        ({"poll": {"question": "Day?", "options": [{"text": "Mon"}]}}, "📊 Day?\n• Mon"),
    ],
)
async def test_hidden_links_places_contacts_and_polls_arrive_as_text(telegram, ana, heard, content, text):
    telegram.push(raw(ana, **content))
    assert (await heard()).text == text


async def test_an_album_arrives_file_by_file_with_the_largest_photo(ana, channel, heard):
    await ana.sends_album([("a.jpg", b"big", "image/jpeg"), ("b.pdf", b"pdf", "application/pdf")], "look")
    photo, pdf = await heard(), await heard()
    assert (photo.text, photo.album, pdf.attachments[0].name) == ("look", True, "b.pdf")
    assert await channel.download(photo.attachments[0]) == b"big"


async def test_what_cannot_be_fetched_is_refused_in_words(telegram, ana, channel, heard):
    await ana.sends("big.zip", bytes(21 * 2**20), "application/zip")
    telegram.push(raw(ana, story={"id": 1}))
    (big,), (story,) = (await heard()).attachments, (await heard()).attachments
    for attachment in (big, Attachment(big.ref, big.name, big.media_type, size=None)):
        with pytest.raises(Refusal, match="over the 20 MB"):
            await channel.download(attachment)
    with pytest.raises(Refusal, match="cannot read that kind"):
        await channel.download(story)


async def test_a_press_is_answered_without_holding_up_polling(telegram, ana, channel, door, heard):
    (card_id,) = await post(channel, ana.account, Card.saying("Send?", YES))
    door.reply = "No " * 100
    slow_answer = telegram.hold("answerCallbackQuery")
    pressed = await ana.presses(await ana.next_card(), "Sí", wait=False)
    press = await heard()
    assert (press.token, press.message_id) == (YES.token, card_id)

    await slow_answer.reached()
    await ana.says("next")
    assert (await heard()).text == "next"
    slow_answer.release()
    assert (await until(lambda: telegram.answers[pressed.id])).endswith("…")
    assert calls(telegram, "answerCallbackQuery")[0]["show_alert"]


async def test_a_press_that_means_nothing_is_still_answered(telegram, ana, door, heard):
    telegram.push({"callback_query": {"id": "9", "from": ana.raw, "chat_instance": "1"}})
    await until(lambda: telegram.answers["9"] == "")
    assert door.events == []


async def test_the_menu_is_set_in_both_languages_even_after_a_failure(telegram, clock, heard):
    clock.hurry = True
    telegram.fail("setMyCommands", 502)
    await until(lambda: len(telegram.commands) == 2)
    assert telegram.commands == {
        "": [{"command": "session", "description": "Your session"}],
        "es": [{"command": "sesion", "description": "Tu sesión"}],
    }


async def test_a_group_that_becomes_a_supergroup_moves_once(telegram, heard):
    telegram.group(-7).migrate(-1007)
    move = await heard()
    assert (move.old, move.new) == ("telegram:-7", "telegram:-1007")
    assert await heard() == move


async def test_a_send_follows_a_migration_and_an_edit_does_not(telegram, ana, channel, heard):
    await ana.says("hola")
    await heard()
    group = telegram.group(-7).migrate(-1007, announce=False)
    (sent,) = await post(channel, "telegram:-7", "Hello")
    assert isinstance(await heard(), Moved)
    with pytest.raises(Undeliverable):
        await channel.replace("telegram:-7", sent, Card.saying("Some older card"))
    assert [message.text for message in group.shown] == ["Hello"]


async def test_the_webhook_says_200_only_with_the_secret_and_once_stored(telegram, ana, door, clock):
    url = f"{telegram.url}/hook"  # Nothing is queued, so nothing is posted to it.
    channel = TelegramChannel(
        telegram.token, api_root=telegram.url, clock=clock, webhook_url=url, webhook_secret="s3cret"
    )
    body = json.dumps({"update_id": 1} | raw(ana, text="hola")).encode()

    async def status(headers, body):
        return (await channel.webhook(HookRequest("POST", headers, body))).status

    assert await status(SECRET, body) == 503
    async with listening(channel, door):
        assert (await until(lambda: telegram.updates.webhook))["secret_token"] == "s3cret"
        assert await status({}, body) == 403
        assert await status(dict.fromkeys(SECRET, "señal"), body) == 403
        assert await status(SECRET, b"<html>") == 400
        door.broken = True
        assert await status(SECRET, body) == 503
        door.broken = False
        assert await status(SECRET, body) == 200
    assert [event.text for event in door.events] == ["hola"]
    assert calls(telegram, "getUpdates") == []


# Sending


async def test_text_that_looks_like_markup_goes_as_it_is_with_no_link_preview(ana, channel):
    await post(channel, ana.account, "lote_7 < 3 😀 **ok** <b>")
    message = await ana.next_message()
    assert (message.text, marked(message, "bold")) == ("lote_7 < 3 😀 ok <b>", ["ok"])
    assert message.params["link_preview_options"] == {"is_disabled": True}


async def test_a_long_answer_is_split_with_its_emoji_and_code_whole(ana, channel):
    prose = "Todo bien 👨‍👩‍👧‍👦. " * 150
    code = "\n".join(f"    print({number}, '😀')" for number in range(220))
    answer = f"{prose}\n```python\n{code}\n```\n**Fin** {prose}"
    assert len(answer) > 9000
    await post(channel, ana.account, Card(text=parse(answer), buttons=(YES,)))

    parts = ana.chat.shown
    blocks = [block for part in parts for block in marked(part, "pre")]
    assert len(blocks) > 1
    assert "\n".join(blocks) == code
    assert sum(part.text.count("👨‍👩‍👧‍👦") for part in parts) == 300
    assert [part.buttons for part in parts] == [[]] * (len(parts) - 1) + [["Sí"]]


async def test_no_style_is_lost_to_the_limit_on_entities(ana, channel):
    await post(channel, ana.account, "> " + " ".join(f"**{number}**" for number in range(250)))
    assert [word for part in ana.chat.shown for word in marked(part, "bold")] == list(map(str, range(250)))


async def test_a_link_too_long_for_a_message_is_spelt_out(ana, channel):
    await post(channel, ana.account, f"[here](https://example.com/{'z' * 5000})")
    assert [part.text.count("z") for part in ana.chat.shown] == [4070, 930]


async def test_names_do_not_ping_while_addresses_and_code_stay_exact(ana, channel):
    await post(channel, ana.account, "@ana @**luis** a@example.com https://example.com/@ana `@cache`")
    text = (await ana.next_message()).text
    assert text == "@\u2060ana @\u2060luis a@example.com https://example.com/@ana @cache"


async def test_the_plain_text_goes_when_the_styles_are_refused(telegram, ana, channel):
    telegram.fail("sendMessage", 400, "Bad Request: wrong HTTP URL")
    await post(channel, ana.account, "[plan](http://intranet) `@ana`")
    message = await ana.next_message()
    assert (message.text, message.entities) == ("plan (http://intranet) @\u2060ana", [])


async def test_short_buttons_share_a_row_and_long_ones_do_not(ana, channel):
    labels = ["Enviar", "Esperar", "Pedir cambios", "Permitir siempre en este destino"]
    await post(channel, ana.account, Card(buttons=tuple(Button(label, label) for label in labels)))
    rows = (await ana.next_card()).params["reply_markup"]["inline_keyboard"]
    assert [[button["text"] for button in row] for row in rows] == [labels[:2], labels[2:3], labels[3:]]


async def test_a_question_opens_the_reply_box_only_in_private(telegram, ana, channel):
    group = telegram.group(-1007)
    for address in (ana.account, group.address):
        await post(channel, address, Card("What should change?", asks_reply=True))
    assert (await ana.next_message()).params["reply_markup"] == {"force_reply": True}
    assert "reply_markup" not in (await group.next_message()).params


async def test_files_go_first_and_a_refused_photo_goes_as_a_document(telegram, ana, channel):
    telegram.fail("sendPhoto", 400, "Bad Request: PHOTO_INVALID_DIMENSIONS")
    files = (File("año 1.png", "image/png", b"tall"), File("b.png", "image/png", b"png"))
    await post(channel, ana.account, Card("Report", files=files))
    tall, photo, text = ana.chat.shown
    assert ("document" in tall.raw, tall.file) == (True, ("año 1.png", b"tall"))
    assert ("photo" in photo.raw, text.text) == (True, "Report")


async def test_an_edit_may_change_nothing_but_needs_its_message(ana, channel):
    (sent,) = await post(channel, ana.account, Card.saying("Send?", YES))
    for _ in range(2):
        await channel.replace(ana.account, sent, Card("Sent"))
    message = await ana.next_message()
    assert (message.edits, message.buttons, marked(message, "bold")) == (["Sent"], [], ["Sent"])

    ana.chat.remove(message)
    await post(channel, ana.account, "A reply to it still goes.", reply_to=sent)
    with pytest.raises(Undeliverable, match="was deleted"):
        await channel.replace(ana.account, sent, Card("Again"))


@pytest.mark.parametrize(
    ("status", "description", "fix"),
    [
        (403, "Forbidden: bot was blocked by the user", "unblock it"),
        (403, "Forbidden: bot can't initiate conversation with a user", "press Start"),
        (403, "Forbidden: bot was kicked from the supergroup chat", "Add it again"),
        (400, "Bad Request: chat not found", "Check the address"),
        (400, "Bad Request: message thread not found", "Choose another topic"),
        (400, "Bad Request: something new", "Something new"),
    ],
)
async def test_a_send_that_can_never_work_gives_the_fix(telegram, ana, channel, status, description, fix):
    telegram.fail("sendMessage", status, description, times=None)
    with pytest.raises(Undeliverable, match=fix):
        await post(channel, ana.account, "**hola**")
    assert channel.fault is None


@pytest.mark.parametrize(("status", "seconds"), [(429, 12), (502, None), (401, None)])
async def test_a_send_that_may_work_later_says_when(telegram, ana, channel, status, seconds):
    telegram.fail("sendMessage", status, retry_after=seconds)
    with pytest.raises(TryLater) as later:
        await post(channel, ana.account, "hola")
    assert (later.value.seconds, channel.fault is None) == (seconds, status == 429)
    await post(channel, ana.account, "hola")
    assert channel.fault is None


@pytest.mark.parametrize("trouble", ["page", "json", "redirect", "hang up"])
async def test_the_token_is_in_no_error_or_log(clock, caplog, trouble):
    async def answer(request):
        if trouble == "hang up":
            request.transport.close()
        if trouble == "redirect":
            raise web.HTTPTemporaryRedirect(request.path)
        if trouble == "json":
            return web.json_response({"ok": False, "description": f"No {request.url}"}, status=500)
        return web.Response(status=403, text=f"Blocked: {request.url}")

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.WARNING, "aiohttp.access")  # The test server's own.
    caplog.handler.setLevel(logging.DEBUG)
    async with TestServer(app) as server:
        channel = TelegramChannel(Telegram.token, api_root=str(server.make_url("")), clock=clock)
        texts = []
        with capture_logs() as logs:
            await channel.preview("telegram:1", 1, None, None)
            file = Attachment("id", "a.pdf", "application/pdf")
            for attempt in (channel.check(), post(channel, "telegram:1", "hola"), channel.download(file)):
                with pytest.raises((Refusal, TryLater)) as failure:
                    await attempt
                texts += traceback.format_exception(failure.value)
        await channel.close()
    assert Telegram.token.partition(":")[2] not in f"{texts} {channel.fault} {logs} {caplog.text}"


async def test_checking_learns_our_name_or_gives_the_fix(telegram, channel):
    assert channel.invitation("AB-12") is None
    assert await channel.check() == "@relevo_bot"
    assert channel.invitation("AB-12") == "https://t.me/relevo_bot?start=AB-12"

    telegram.fail("getMe", 401)
    with pytest.raises(Refusal, match="TELEGRAM_BOT_TOKEN") as refusal:
        await channel.check()
    assert refusal.value.code == Code.UNAUTHENTICATED


# Previews


async def test_typing_is_shown_at_most_every_four_seconds(ana, channel, clock):
    for _ in range(6):
        assert await channel.preview(ana.account, 1, None, None) is None
        clock.advance(1)
    assert ana.chat.typing == ["typing", "typing"]


async def test_a_private_chat_sees_the_end_of_a_draft_and_can_stop_it(telegram, ana, channel, heard):
    assert await channel.preview(ana.account, 41, Card.saying("word " * 2000 + "end"), None) is None
    (draft,) = calls(telegram, "sendMessageDraft")
    assert (draft["text"][0], draft["text"][-3:], draft["can_stop"]) == ("…", "end", True)

    telegram.push({"stopped_message_generation": {"chat": ana.chat.raw, "draft_id": draft["draft_id"]}})
    stop = await heard()
    assert (stop.text, stop.sender.account, stop.address) == ("/stop", ana.account, ana.account)
    await post(channel, stop.address, "Stopped.", reply_to=stop.message_id)


async def test_a_group_sees_one_message_edited_within_the_flood_limit(telegram, channel, clock):
    group, shown = telegram.group(-1007), None
    for second in range(60):
        shown = await channel.preview(group.address, 1, Card.saying(f"Step {second}", YES), shown)
        clock.advance(1)
    (message,) = group.shown
    assert (str(message.id), message.buttons) == (shown, ["Sí"])
    assert 5 < len(message.edits) < 20


async def test_a_throttled_preview_is_dropped_and_the_next_ones_wait(telegram, ana, channel, clock):
    telegram.fail("sendMessageDraft", 429, retry_after=15)
    for text in ("one", "two", "three"):
        assert await channel.preview(ana.account, 1, Card.saying(text), None) is None
        clock.advance(10)
    assert (ana.chat.drafts, channel.fault) == (["three"], None)
