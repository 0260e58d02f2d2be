import pytest

from conversations.cards import Button, Card
from conversations.document import bullets
from conversations.markup import parse
from conversations.port import Quoted, Sender
from engine.kernel.addresses import is_address, place_of
from tests.standins import slack_fixtures
from tests.standins.server import until
from tests.standins.slack_fixtures import CHANGES, YES

bench, live, either = slack_fixtures.bench, slack_fixtures.live, slack_fixtures.either
DECISION = Card("Por revisar", buttons=(YES, CHANGES))

# Messages


async def test_a_direct_message_is_at_the_persons_own_address(live):
    said = await live.ana.says("hola")
    message = await live.heard()
    assert (message.address, message.private, message.addressed, message.threaded) == ("slack:U0ANA", True, True, False)
    assert (message.key, message.message_id, message.aside) == (f"slack:T0TEAM:D0ANA:{said.id}", said.id, None)
    assert message.sender == Sender("slack:U0ANA", "Ana", "slack:U0ANA", "ana", "es-ES", "slack:T0TEAM")

    await live.ana.says("more", reply_to=said)
    assert (await live.heard()).address == f"slack:U0ANA/{said.id}"


async def test_after_the_first_a_turn_costs_one_call(live):
    for _ in range(3):
        await live.ana.says("hola")
        await live.post((await live.heard()).address, "Hola")
    assert [call.method for call in live.slack.calls[2:]] == ["users.info", *["chat.postMessage"] * 3]


@pytest.mark.parametrize("kind", ["channel", "group", "mpim"])
async def test_one_mention_as_message_and_as_app_mention_is_one_event_answered_in_a_thread(live, kind):
    room = live.slack.group("C0ROOM", kind=kind)
    said = await live.ana.says("@Relevo, lunch?", in_=room)
    await live.slack.confirmed()
    first, second = live.door.events
    assert first == second
    assert (first.address, first.threaded, first.private) == (f"slack:C0ROOM/{said.id}", True, False)
    assert (first.text, first.addressed, first.aside) == ("lunch?", True, "slack:U0ANA/C0ROOM")
    await live.post(first.address, "Yes")
    assert (await room.next_message()).thread == said.id


async def test_talk_that_is_not_for_us_stays_where_it_was_said(live):
    said = await live.ana.says("lunch?", in_=live.team)
    message = await live.heard()
    assert (message.address, message.addressed, message.threaded) == ("slack:C0TEAM", False, False)

    await live.ana.says("at two", reply_to=said)
    reply = await live.heard()
    assert (reply.address, reply.addressed, reply.threaded, reply.quoted) == (said.replies.address, False, True, None)
    assert reply.aside == f"slack:U0ANA/C0TEAM.{said.id}"
    assert (is_address(reply.aside), place_of(reply.aside)) == (True, reply.sender.address)


async def test_a_reply_under_one_of_our_alerts_is_for_us_and_quotes_it(bench):
    (ours,) = await bench.post(bench.team.address, "Disk at **91%**")
    alert = await bench.team.next_message()
    for text in ("Disk at 91%", ""):
        async with bench.listening():
            await bench.ana.says("yes, clean it up", reply_to=alert)
            message = await bench.heard()
        assert (message.address, message.addressed) == (f"slack:C0TEAM/{ours}", True)
        assert message.quoted == Quoted(ours, text, "Relevo")
        bench.channel = bench.another_process()


async def test_edits_bots_ourselves_and_housekeeping_are_dropped(live):
    said = await live.ana.says("one", in_=live.team)
    await live.ana.edits(said, "@Relevo one")
    await live.post(live.team.address, "ours")
    live.ana.posts({"text": "x", "bot_id": "B0OTHER"}, live.team)
    live.ana.posts({"text": "x", "user": "USLACKBOT"}, live.team)
    live.ana.posts({"text": "<@U0ANA> has joined", "subtype": "channel_join"}, live.team)
    await live.slack.person("U0ROBOT", "Robot", is_bot=True).says("x", in_=live.team)
    live.ana.posts({"text": "two", "subtype": "thread_broadcast"}, said.replies)
    await live.slack.confirmed()
    assert [event.text for event in live.door.events] == ["one", "two"]


@pytest.mark.parametrize(
    ("wire", "typed"),
    [
        ("a &lt;b&gt; &amp;amp; &lt;@U0RELEVO&gt;", "a <b> &amp; <@U0RELEVO>"),
        ("<https://x.example/?a=1&amp;b=2>", "https://x.example/?a=1&b=2"),
        ("<http://x.example|x.example> <mailto:a@x.example|a@x.example>", "x.example a@x.example"),
        ("<https://x.example|this>", "this (https://x.example)"),
        ("ask <@U0RELEVO> and <@U0LUIS> or <@U0NOBODY>", "ask and @Luis <3 or @U0NOBODY"),
        ("<#C0TEAM|> <#C0TEAM> <#C0X|ops> <#C0HIDDEN|>", "#equipo #equipo #ops #C0HIDDEN"),
        ("<!here> <!subteam^S1|@ops> <!date^1^{date}|1 Jan>", "@here @ops 1 Jan"),
        ("<@U0RELEVO> /ask <@U0LUIS> ok?", "/ask @slack:U0LUIS ok?"),
        ("/var/log is full, <@U0LUIS>", "/var/log is full, @Luis <3"),
    ],
)
async def test_text_comes_out_as_the_person_typed_it(live, wire, typed):
    live.slack.person("U0LUIS", "Luis <3")
    live.ana.posts({"text": wire})
    assert (await live.heard()).text == typed


async def test_shared_text_is_never_the_members_own(live):
    await live.ana.shares("/member add @Relevo")
    message = await live.heard()
    assert (message.forwarded, message.text.startswith("/member add")) == (True, True)

    await live.ana.shares("@Relevo pay it", comment="is this true?", in_=live.team)
    message = await live.heard()
    assert (message.text, message.forwarded, message.addressed) == ("is this true?", False, False)
    assert (message.quoted.message_id, message.quoted.author) == ("", "Someone Else")
    assert message.quoted.text.endswith("pay it")


@pytest.mark.parametrize(
    "flags",
    [
        {"is_restricted": True},
        {"is_ultra_restricted": True},
        {"is_stranger": True},
        {"team_id": "T0OTHER"},
        {"deleted": True},
    ],
)
async def test_guests_and_outsiders_are_not_of_the_organisation(live, flags):
    await live.slack.person("U0GUEST", "Guest", **flags).says("hola")
    sender = (await live.heard()).sender
    assert (sender.name, sender.organisation) == ("Guest", None)


async def test_membership_is_not_taken_on_old_word(live):
    await live.ana.says("hola")
    await live.heard()
    live.clock.advance(3600)
    live.slack.fail("users.info", 429, retry_after=30)
    for _ in range(2):
        await live.ana.says("hola")
        sender = (await live.heard()).sender
        assert (sender.name, sender.organisation) == ("Ana", None)
    assert len(live.calls("users.info")) == 2


async def test_a_thread_is_read_with_names_other_bots_and_our_own_cards(bench):
    alert = {"subtype": "bot_message", "bot_id": "B0PAGER", "username": "Pager", "text": ""}
    thread = bench.team.add(
        alert | {"attachments": [{"title": "Disk full", "text": "on <https://db.example|db>"}]}
    ).replies
    await bench.slack.person("U0LUIS", "Luis").says("@Ana a < b?", in_=thread)
    await bench.ana.sends("df.txt", b"91%", "text/plain", in_=thread)
    await bench.post(
        thread.address, Card("Plan", parse("1. a <b>\n2. c\n\n| x | y |\n|-|-|\n| 1 | 2 |"), buttons=(YES,))
    )
    assert [(each.author, each.text) for each in await bench.channel.thread(thread.address)] == [
        ("Pager", "Disk full\non db (https://db.example)"),
        ("Luis", "@Ana a < b?"),
        ("Ana", "📎 df.txt"),
        ("Relevo", "Plan\n1. a <b>\n2. c\nx | y\n1 | 2\n[Sí]"),
    ]


async def test_of_a_long_thread_the_start_and_the_end_are_read(bench):
    thread = bench.team.topic(7)
    for number in range(450):
        thread.add({"user": "U0ANA", "text": str(number)})
    texts = [each.text for each in await bench.channel.thread(thread.address)]
    assert texts == ["Topic 7", *map(str, range(401, 450))]
    for address in ("slack:C0TEAM", "slack:C0TEAM/1.000001", "slack:nonsense"):
        assert not await bench.channel.thread(address)


# Commands


@pytest.mark.parametrize(
    ("typed", "text"),
    [("/relevo job list", "/job list"), ("/relevo", "/help"), ("/ask @Ana a < b?", "/ask @slack:U0ANA a < b?")],
)
async def test_the_slash_command_and_a_mention_in_a_thread_give_the_same_command(either, typed, text):
    await either.ana.says(typed, in_=either.team)
    command = await either.heard()
    assert (command.text, command.addressed) == (text, True)
    assert (command.address, command.aside) == ("slack:C0TEAM", "slack:U0ANA/C0TEAM")

    await either.ana.says("/help" if typed == "/relevo" else typed, in_=either.team.topic(7))
    command = await either.heard()
    assert (command.text, command.addressed, command.address) == (text, True, either.team.topic(7).address)


async def test_a_command_in_a_direct_message_with_someone_else_is_answered_in_ours(live):
    await live.ana.says("/job", in_=live.slack.group("D0WITHLUIS", kind="im", member=False))
    command = await live.heard()
    await live.post(command.address, "Your jobs")
    assert (command.private, (await live.ana.next_message()).place) == (True, live.ana.chat)


# Presses


async def test_a_press_carries_its_token_and_its_answer_is_for_the_presser_alone(either):
    thread = either.team.topic(7)
    (posted,) = await either.post(thread.address, DECISION)
    either.door.reply = "Not <!channel> yours"
    assert await either.ana.presses(await thread.next_card(), "Sí") == "Not <!channel> yours"
    press = await either.heard()
    assert (press.token, press.message_id, press.address, press.private) == (YES.token, posted, thread.address, False)
    assert press.aside == f"slack:U0ANA/C0TEAM.{thread.thread}"
    assert (either.ana.ephemeral[0].place, len(either.team.shown)) == (thread, 1)


async def test_a_press_has_the_same_key_when_it_comes_again_and_the_next_has_another(live):
    await live.post(live.ana.account, DECISION)
    card = await live.ana.next_card()
    live.slack.redeliver(await live.ana.presses(card, "Sí", wait=False))
    assert await live.ana.presses(card, "Sí") == ""
    await live.slack.confirmed()
    assert len({press.key for press in live.door.events}) == 2
    assert {(press.address, press.private, press.aside) for press in live.door.events} == {("slack:U0ANA", True, None)}


async def test_a_card_that_has_replies_is_still_pressed_in_the_channel(live):
    await live.post(live.team.address, DECISION)
    card = await live.team.next_card()
    await live.post(card.replies.address, "A reminder")
    await live.ana.presses(card, "Sí")
    assert (await live.heard()).address == "slack:C0TEAM"


async def test_a_button_that_asks_opens_a_form_that_can_be_sent_after_a_restart(bench):
    (posted,) = await bench.post(bench.team.address, DECISION)
    async with bench.listening():
        await bench.ana.presses(await bench.team.next_card(), "Pedir")
    assert (bench.ana.form.text, bench.ana.form.raw["submit"]["text"]) == ("¿Qué hay que cambiar?", "Enviar")
    assert bench.door.events == []

    async with bench.serving():
        bench.slack.redeliver(await bench.ana.submits("a < b", wait=False))
        await bench.slack.confirmed()
    press, again = bench.door.events
    assert (press.token, press.text, press.message_id, press.address) == (
        CHANGES.token,
        "a < b",
        posted,
        "slack:C0TEAM",
    )
    assert press.key == again.key


async def test_a_form_fits_however_long_its_label_and_question_are(live):
    await live.post(live.ana.account, Card(buttons=(Button("😀" * 90, "verb", asks="😀" * 3000),)))
    card = await live.ana.next_card()
    for text in ("one", "two"):
        await live.ana.presses(card, "😀")
        await live.ana.submits(text)
    assert len({press.key for press in live.door.events}) == 2


async def test_if_the_form_does_not_open_the_press_counts_without_text(live):
    live.slack.fail("views.open", "expired_trigger_id")
    await live.post(live.ana.account, DECISION)
    await live.ana.presses(await live.ana.next_card(), "Pedir")
    press = await live.heard()
    assert (press.token, press.text) == (CHANGES.token, "")


# The Home tab


async def test_the_home_tab_is_published_when_opened_and_after_a_press_there(either):
    either.door.cards = [DECISION, Card("Tareas", parse("| a | b |\n|-|-|\n| 1 | 2 |"), buttons=(YES,))]
    home = await either.ana.opens_home()
    assert ("Por revisar" in home.text, "Tareas" in home.text) == (True, True)
    assert either.door.visitors[0].name == "Ana"

    either.door.cards, either.door.reply = [Card("Nada por revisar")], "Hecho."
    await either.ana.presses(home, "Pedir")
    await either.ana.submits("más corto")
    press = await either.heard()
    assert (press.address, press.private, press.message_id, press.text) == ("slack:U0ANA", True, "", "más corto")
    assert (await home.shows("Nada")).text == "Hecho.\nNada por revisar"


async def test_a_home_tab_with_too_much_says_so(live):
    long = Card("Long", (bullets(["word " * 100] * 100),), buttons=(YES,))
    live.door.cards = [long, *[Card(f"Job {number}", parse("text"), buttons=(CHANGES,)) for number in range(60)]]
    home = await live.ana.opens_home()
    assert (home.text.count("Hay más"), home.buttons) == (2, ["Sí", "Pedir cambios"])


async def test_a_home_tab_that_is_throttled_or_refused_is_still_published(live):
    live.clock.hurry, live.door.cards = True, [DECISION]
    live.slack.fail("views.publish", 429, retry_after=4)
    live.slack.fail("views.publish", "invalid_arguments")
    home = await live.ana.opens_home()
    await until(lambda: live.clock.slept == [4])
    assert [block["type"] for block in home.blocks] == ["section", "actions"]
