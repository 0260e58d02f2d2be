"""The stand-ins refuse what the real services refuse, seen through the clients that we use."""

import asyncio

import anthropic
import pytest
from aiogram.types import Update
from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup, MessageEntity, ReplyParameters
from telegram.error import BadRequest, ChatMigrated, Conflict, Forbidden, InvalidToken, NetworkError, TimedOut

from tests.standins.anthropic import Anthropic, blocks, breaks, calls, cuts, fails, held, says, together
from tests.standins.server import until
from tests.standins.site import Site
from tests.standins.telegram import Telegram

CACHED = {"cache_control": {"type": "ephemeral"}}
CALL = {"type": "tool_use", "id": "toolu_1", "name": "execute", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "done"}


@pytest.fixture
async def telegram():
    async with Telegram() as telegram:
        yield telegram


@pytest.fixture
def ana(telegram):
    return telegram.person(1001, "Ana", username="ana")


@pytest.fixture
async def bot(telegram):
    async with connect(telegram, telegram.token) as bot:
        yield bot


def connect(telegram, token):
    return Bot(token, base_url=f"{telegram.url}/bot", base_file_url=f"{telegram.url}/file/bot")


def button(label, data):
    return InlineKeyboardMarkup([[InlineKeyboardButton(label, callback_data=data)]])


@pytest.mark.parametrize(
    ("params", "complaint"),
    [
        ({"text": " \n"}, "text is empty"),
        ({"text": "😀" * 2049}, "too long"),
        ({"entities": [MessageEntity("bold", 2, 9)]}, "bounds_invalid"),
        ({"entities": [MessageEntity("bold", 1, 2)]}, "middle of a utf-16"),
        ({"entities": [MessageEntity("bold", 0, 2)] * 101}, "entities_too_long"),
        ({"parse_mode": "HTML"}, "send entities"),
        ({"reply_markup": button("Sí", "ñ" * 33)}, "button_data_invalid"),
        ({"message_thread_id": 1}, "thread not found"),
        ({"reply_parameters": ReplyParameters(5)}, "replied not found"),
        ({"api_kwargs": {"colour": "red"}}, "unknown"),
    ],
)
async def test_a_malformed_message_is_refused_and_noted(telegram, bot, ana, params, complaint):
    with pytest.raises(BadRequest, match=f"(?i){complaint}"):
        await bot.send_message(ana.id, **{"text": "😀 hola"} | params)

    assert len(telegram.violations) == 1
    assert ana.chat.shown == []


async def test_what_a_correct_bot_can_meet_is_refused_without_being_a_violation(telegram, bot, ana):
    stranger = telegram.person(1002, "Bea", started=False)
    telegram.group(-42).migrate(-10042)
    sent = await bot.send_message(ana.id, "42")

    with pytest.raises(BadRequest, match="not modified"):
        await sent.edit_text("42")
    with pytest.raises(Forbidden, match="initiate"):
        await bot.send_message(stranger.id, "hola")
    with pytest.raises(ChatMigrated, match="-10042"):
        await bot.send_message(-42, "hola")
    with pytest.raises(InvalidToken):
        async with connect(telegram, "1:wrong"):
            pass
    await ana.blocks_bot()
    with pytest.raises(Forbidden, match="blocked"):
        await bot.send_message(ana.id, "hola")

    assert telegram.violations == []


async def test_an_update_comes_back_until_it_is_confirmed(telegram, bot, ana):
    said = await ana.says("hola")
    [update] = await bot.get_updates()
    assert await bot.get_updates() == (update,)
    assert await bot.get_updates(update.update_id + 1) == ()

    telegram.redeliver(said)
    assert await bot.get_updates(update.update_id + 1) == (update,)
    assert await bot.get_updates(update.update_id + 1) == ()
    await telegram.confirmed()


async def test_a_second_poller_ends_the_first(telegram, bot):
    first = asyncio.create_task(bot.get_updates(timeout=30))
    await until(lambda: telegram.calls[-1].method == "getUpdates")
    async with connect(telegram, telegram.token) as rival:
        await rival.get_updates()

    with pytest.raises(Conflict):
        await first


async def test_a_webhook_gets_an_update_until_it_accepts_it(telegram, bot, ana):
    async with Site() as site:
        site.page("/hook", "", status=500)
        await bot.set_webhook(f"{site.url}/hook", secret_token="s3cret")
        await ana.says("hola")
        await site.received(2)
        site.page("/hook", "")
        await telegram.confirmed()

    assert site.posts[0].headers["X-Telegram-Bot-Api-Secret-Token"] == "s3cret"
    with pytest.raises(Conflict):
        await bot.get_updates()


async def test_people_produce_updates_with_the_quirks_of_real_ones(telegram, bot, ana):
    forum = telegram.group(-100123, forum=True)
    await ana.says("😀 /jobs@relevo_bot @bea https://example.com/a.", in_=forum.topic(7))
    await ana.says("sí", reply_to=await ana.says("¿vale?", in_=forum, forwarded=True))
    album = await ana.sends_album([("a.png", b"one", "image/png"), ("b.csv", b"two", "text/csv")], "mira")
    await ana.edits(album[0], "mira esto")
    await ana.sends("nota.ogg", b"three", "audio/ogg")
    await ana.blocks_bot()

    for raw in telegram.updates.pending.values():
        Update.model_validate(raw)
    in_topic, _, in_general, photo, *_ = [update.message for update in await bot.get_updates()]
    assert list(in_topic.parse_entities().values()) == ["/jobs@relevo_bot", "@bea", "https://example.com/a"]
    assert in_topic.is_topic_message
    assert in_topic.reply_to_message.forum_topic_created
    assert in_general.message_thread_id
    assert not in_general.is_topic_message
    assert await (await photo.photo[-1].get_file()).download_as_bytearray() == b"one"


async def test_a_button_can_be_pressed_after_an_edit_removed_it(bot, ana):
    await bot.send_document(ana.id, b"a,b", filename="año.csv")
    sent = await bot.send_message(ana.id, "¿Envío?", reply_markup=button("Enviar ahora", "yes"))
    card = await ana.next_card()
    await sent.edit_text("Enviado")

    press = asyncio.create_task(ana.presses(card, "Enviar"))
    [update] = await bot.get_updates(timeout=5)
    await update.callback_query.answer("Ya está decidido")

    assert await press == "Ya está decidido"
    assert (card.text, card.buttons) == ("Enviado", [])
    assert ana.chat.shown[0].file == ("año.csv", b"a,b")


@pytest.mark.parametrize(("after", "texts"), [(False, ["next"]), (True, ["held", "next"])])
async def test_an_abandoned_request_counts_only_if_held_after_its_effect(telegram, bot, ana, after, texts):
    hold = telegram.hold("sendMessage", after=after)
    with pytest.raises(TimedOut):
        await bot.send_message(ana.id, "held", read_timeout=0.05)
    await hold.reached()
    await bot.get_me()  # A round trip, by which time the server has seen the other connection close.
    hold.release()
    await bot.send_message(ana.id, "next")

    assert [message.text for message in ana.chat.shown] == texts


async def test_a_lasting_fault_ends_with_recovery(telegram, bot, ana):
    telegram.fail("sendMessage", 502, times=None, when=lambda params: params["chat_id"] == ana.id)
    for _ in range(2):
        with pytest.raises(NetworkError, match="Bad Gateway"):
            await bot.send_message(ana.id, "hola")
    telegram.recover()
    await bot.send_message(ana.id, "hola")

    assert telegram.violations == []


async def test_a_failed_wait_shows_what_was_there(bot, ana):
    await bot.send_message(ana.id, "sin botones")

    with pytest.raises(AssertionError, match="sin botones"):
        await ana.next_card(timeout=0)


@pytest.fixture
async def model():
    async with Anthropic() as model:
        yield model


@pytest.fixture
async def client(model):
    async with anthropic.AsyncAnthropic(base_url=model.url, api_key=model.key, max_retries=0) as client:
        yield client


def text(words, **more):
    return {"type": "text", "text": words, **more}


def user(*content):
    return {"role": "user", "content": list(content)}


def assistant(*content):
    return {"role": "assistant", "content": list(content)}


def image(data, media_type="image/png"):
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def tool(name="execute", **properties):
    return {"name": name, "input_schema": {"type": "object", "properties": properties}}


HELLO = user(text("hola"))
USUAL = {"model": "claude-sonnet-5-6", "max_tokens": 1000, "messages": [HELLO]}


async def ask(client, **params):
    async with client.messages.stream(**USUAL | params) as stream:
        return await stream.get_final_message()


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"temperature": 0}, "temperature: Extra inputs"),
        ({"context_management": {}}, "context_management: Extra inputs"),
        ({"tool_choice": {"type": "any"}}, "tool_choice"),
        ({"tools": [tool("jobs.pause")]}, "should match pattern"),
        ({"tools": [tool(job={"type": "string", "nullable": True})]}, "nullable"),
        ({"system": [text("a", **CACHED)] * 4, **CACHED}, "Found 5"),
        ({"messages": [assistant(text("hola")), HELLO]}, "first message"),
        ({"messages": [HELLO, assistant(text("Pues"))]}, "prefill"),
        ({"messages": [user()]}, "non-empty content"),
        ({"messages": [user(text(" "))]}, "non-whitespace"),
        ({"messages": [user({"type": "video"})]}, "expected tags"),
        ({"messages": [user(text("hola", parsed_output=None))]}, "parsed_output: Extra inputs"),
        ({"messages": [HELLO, assistant(CALL), user(text("and"), RESULT)]}, "without `tool_result`"),
        ({"messages": [user(RESULT)]}, "unexpected `tool_use_id`"),
        ({"messages": [HELLO, *[assistant(CALL), user(RESULT)] * 2]}, "must be unique"),
        ({"messages": [user(image("not base64"))]}, "invalid base64"),
        ({"messages": [user(image("AAAA", "image/heic"))]}, "media_type"),
        ({"messages": [user(image("AAAA" * 1_400_000))]}, "exceeds 5 MB"),
        ({}, "no reply left"),
    ],
)
async def test_a_malformed_request_is_refused_and_noted(model, client, fields, complaint):
    with pytest.raises(anthropic.BadRequestError, match=complaint):
        await ask(client, extra_body=fields)

    assert len(model.violations) == 1


async def test_what_a_correct_client_can_meet_is_refused_without_being_a_violation(model, client):
    model.context_tokens = 10

    with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
        await ask(client)
    with pytest.raises(anthropic.AuthenticationError):
        await ask(client.with_options(api_key="wrong"))
    with pytest.raises(anthropic.NotFoundError):
        await client.models.retrieve("claude-nobody")

    assert (await client.models.retrieve("claude-sonnet-5-6")).max_input_tokens == 10
    assert model.violations == []


async def test_thinking_is_bound_to_what_came_before_it(model, client):
    model.will(together(says("Un momento."), calls("jobs.pause", job="año")), says("Hecho."), says("Sí."))
    first = await ask(client, system="Be brief.", tools=[tool()])
    call = first.content[-1]
    messages = [
        user(text("hola", **CACHED)),
        assistant(*first.content),
        user(RESULT | {"tool_use_id": call.id}),
    ]

    await ask(client, system="Be brief.", tools=[tool()], messages=messages)
    with pytest.raises(anthropic.BadRequestError, match="Invalid `signature`"):
        await ask(client, system="Be brief. It is 12:01.", tools=[tool()], messages=messages)
    await client.beta.messages.create(
        **USUAL | {"messages": messages},
        betas=["thinking-binding-controls-2026-08-01"],
        thinking={"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}},
    )

    assert (first.stop_reason, call.input["args"]) == ("tool_use", {"job": "año"})
    assert (model.requests[1].text, model.requests[1].last) == ("hola\ndone", "done")


async def test_a_paused_search_can_be_continued(model, client):
    search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "x"}}
    found = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
    model.will(blocks(search, found, stop="pause_turn"), says("Nada."))
    tools = [{"type": "web_search_20250305", "name": "web_search", "max_uses": 3}]

    paused = await ask(client, tools=tools)
    finished = await ask(client, tools=tools, messages=[HELLO, assistant(*paused.content)])

    assert paused.usage.server_tool_use.web_search_requests == 1
    assert finished.content[-1].text == "Nada."


async def test_a_prefix_is_written_to_the_cache_once_and_then_read(model, client):
    model.always(lambda request: says(request.last))

    first = await ask(client, **CACHED)
    second = await ask(client, messages=[HELLO, assistant(*first.content), HELLO], **CACHED)

    assert first.usage.cache_read_input_tokens == 0
    assert second.usage.cache_read_input_tokens == first.usage.cache_creation_input_tokens > 0


async def test_scripted_failures_look_like_real_ones(model, client):
    model.will(fails(429, "rate_limit_error", "Slow down", retry_after=7), breaks("Empiezo"), cuts("Empiezo"))

    with pytest.raises(anthropic.RateLimitError) as limited:
        await ask(client)
    with pytest.raises(anthropic.APIStatusError, match="overloaded_error"):
        await ask(client)
    events = [event.type async for event in await client.messages.create(**USUAL, stream=True)]

    assert limited.value.response.headers["retry-after"] == "7"
    assert events[-1] == "content_block_delta"
    assert model.violations == []


async def test_a_held_reply_waits_to_be_released(model, client):
    reply = held(says("Empiezo"), after_text=True)
    model.will(reply)

    async with client.messages.stream(**USUAL) as stream:
        assert await anext(stream.text_stream) == "Empiezo"
        await reply.reached()
        ending = asyncio.create_task(stream.get_final_message())
        assert stream.current_message_snapshot.stop_reason is None
        reply.release()
        assert (await ending).stop_reason == "end_turn"
