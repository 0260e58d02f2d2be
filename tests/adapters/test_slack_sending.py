import asyncio
from contextlib import suppress

import pytest

from conversations.cards import Card, File
from conversations.port import MAX_UPLOAD_BYTES, Attachment, Outgoing
from engine.kernel.refusals import Code, Refusal
from engine.kernel.sending import TryLater, Undeliverable
from tests.standins import slack_fixtures
from tests.standins.slack import Slack
from tests.standins.slack_fixtures import YES

bench, live, either = slack_fixtures.bench, slack_fixtures.live, slack_fixtures.either
HELLO = Card.saying("Hola")
REPORT = Card(files=(File("report.csv", "text/csv", b"a,b\n"),))

# Posting


async def test_a_reply_to_a_message_goes_in_its_thread_or_in_the_channel_if_it_is_gone(bench):
    said = await bench.ana.says("lunch?", in_=bench.team)
    await bench.post(bench.team.address, "Yes", reply_to=said.id)
    said.delete()
    await bench.post(bench.team.address, "Yes", reply_to=said.id)
    await bench.post(bench.team.address, "Yes", reply_to="")
    assert [each.thread for each in bench.team.shown] == [said.id, None, None]


async def test_a_card_is_replaced_whole_until_it_is_deleted(bench):
    (posted,) = await bench.post(bench.ana.account, Card.saying("Send it?", YES))
    card = await bench.ana.next_card()
    await bench.channel.replace(bench.ana.account, posted, Card.saying("Sent by @channel " + "&" * 5000))
    assert (card.text[:7], card.buttons, len(bench.calls("conversations.open"))) == ("Sent by", [], 1)

    card.delete()
    for message_id in (posted, ""):
        with pytest.raises(Undeliverable, match="deleted"):
            await bench.channel.replace(bench.ana.account, message_id, HELLO)


@pytest.mark.parametrize(
    ("address", "advice"),
    [
        ("slack:C0OUT", "/invite @Relevo"),
        ("slack:C0MISSING", "Check the address"),
        ("slack:C0OLD", "archived"),
        ("slack:U0NOBODY", "account does not exist"),
        ("slack:general", "not a Slack address"),
    ],
)
async def test_a_send_that_can_never_work_says_what_to_do(bench, address, advice):
    bench.slack.group("C0OUT", member=False)
    bench.slack.group("C0OLD").archived = True
    with pytest.raises(Undeliverable, match=advice):
        await bench.post(address, HELLO)
    assert bench.channel.fault is None


async def test_throttling_is_left_to_the_outbox_with_slacks_own_wait(bench):
    bench.slack.throttling = True
    for _ in range(5):
        await bench.post(bench.team.address, HELLO)
    outgoing = Outgoing(bench.team.address, HELLO, "1.0")
    with pytest.raises(TryLater) as wait:
        await bench.channel.send(outgoing)
    bench.clock.advance(wait.value.seconds)
    await bench.channel.send(outgoing)
    assert (len(bench.calls("chat.postMessage")), bench.calls("conversations.history")) == (7, [])


@pytest.mark.parametrize(
    ("error", "advice"), [(503, "SLACK_API_URL"), (404, "SLACK_API_URL"), ("token_revoked", "xoxb")]
)
async def test_an_outage_is_a_fault_until_a_send_works(bench, error, advice):
    bench.slack.fail("chat.postMessage", error)
    outgoing = Outgoing(bench.team.address, HELLO, "1.0")
    with pytest.raises(TryLater):
        await bench.channel.send(outgoing)
    assert advice in str(bench.channel.fault)
    await bench.channel.send(outgoing)
    assert (bench.channel.fault, len(bench.team.shown)) == (None, 1)


# Sending once


@pytest.mark.parametrize("where", ["direct", "channel", "thread"])
@pytest.mark.parametrize(("card", "method"), [(HELLO, "chat.postMessage"), (REPORT, "files.completeUploadExternal")])
async def test_a_post_whose_answer_is_lost_is_not_repeated(bench, where, card, method):
    place = {"direct": bench.ana.chat, "channel": bench.team, "thread": bench.team.topic(7)}[where]
    outgoing = Outgoing(place.address, card, "1.0", since=bench.clock.now())
    bench.slack.lose_answer(method)
    with pytest.raises(TryLater):
        await bench.channel.send(outgoing)
    for number in range(250):
        place.add({"user": "U0ANA", "text": str(number)})
    assert [await bench.channel.send(outgoing)] == [each.id for each in place.shown]


async def test_while_slack_cannot_be_asked_a_post_in_doubt_waits(bench):
    outgoing = Outgoing(bench.team.address, HELLO, "1.0")
    bench.slack.lose_answer("chat.postMessage")
    bench.slack.fail("conversations.history", 429, retry_after=9)
    for seconds in (None, 9):
        with pytest.raises(TryLater) as wait:
            await bench.channel.send(outgoing)
        assert wait.value.seconds == seconds
    await bench.channel.send(outgoing)
    assert len(bench.team.shown) == 1


async def test_a_post_by_a_process_that_was_killed_is_not_repeated_and_the_next_one_goes(bench):
    queued_at = bench.clock.now()
    hold = bench.slack.hold("chat.postMessage", after=True)
    sending = asyncio.create_task(bench.channel.send(Outgoing(bench.ana.account, HELLO, "1.0", since=queued_at)))
    await hold.reached()
    sending.cancel()
    with suppress(asyncio.CancelledError):
        await sending

    bench.clock.advance(5)
    channel = bench.another_process()
    attempts = [("1.0", queued_at), ("1.1", queued_at), ("1.0", queued_at + 1)]
    ids = [await channel.send(Outgoing(bench.ana.account, HELLO, key, since=since)) for key, since in attempts]
    assert ids == [each.id for each in bench.ana.chat.shown]


# Asides, and channels that we are not in


async def test_an_aside_is_ephemeral_and_its_file_goes_in_private(live):
    thread = live.team.topic(7)
    await live.ana.says("/job", in_=thread)
    aside = (await live.heard()).aside
    assert await live.post(aside, Card("Your jobs", files=REPORT.files, buttons=(YES,))) == ["", ""]
    file, card = await live.ana.next_message(), await live.ana.next_message()
    assert (file.place, card.place, card.ephemeral, live.team.shown) == (live.ana.chat, thread, True, [])

    await live.ana.presses(card, "Sí")
    assert (await live.heard()).aside == aside


@pytest.mark.parametrize("kind", ["channel", "group"])
async def test_a_slash_command_in_a_channel_that_we_are_not_in_is_answered(either, kind):
    outside = either.slack.group("C0OUT", kind=kind, member=False)
    await either.ana.says("/job", in_=outside)
    command = await either.heard()
    await either.post(command.address, Card.saying("For all: https://x.example", YES))
    await either.post(command.aside, "For Ana")
    assert [each.text for each in outside.shown] == ["For all: https://x.example"]
    assert [(each.text, each.place) for each in either.ana.ephemeral] == [("For Ana", outside)]

    either.door.reply = "Done"
    assert await either.slack.person("U0LUIS", "Luis").presses(await outside.next_card(), "Sí") == "Done"


@pytest.mark.parametrize(("uses", "seconds"), [(5, 0), (0, 1801)])
async def test_a_response_url_is_used_within_its_limits_and_then_an_aside_goes_in_private(live, uses, seconds):
    await live.ana.says("/job", in_=live.slack.group("C0OUT", member=False))
    command = await live.heard()
    for _ in range(uses):
        await live.post(command.address, HELLO)
    live.clock.advance(seconds)
    with pytest.raises(Undeliverable, match="/invite @Relevo"):
        await live.post(command.address, HELLO)
    await live.post(command.aside, "For Ana")
    assert (await live.ana.next_message()).place == live.ana.chat


async def test_an_aside_never_goes_through_someone_elses_response_url(live):
    luis = live.slack.person("U0LUIS", "Luis")
    await luis.says("/job", in_=live.slack.group("C0OUT", member=False))
    await live.heard()
    await live.post("slack:U0ANA/C0OUT", "For Ana")
    assert (luis.ephemeral, (await live.ana.next_message()).text) == ([], "For Ana")


async def test_a_response_url_on_another_server_is_not_used(live):
    outside = live.slack.group("C0OUT", member=False)
    async with Slack() as other:
        command = await live.ana.says("/job", in_=outside)
        command.update.payload["response_url"] = other.messages.response_url(outside, live.ana)
        with pytest.raises(Undeliverable):
            await live.post((await live.heard()).address, HELLO)
        assert other.calls == []


# Files


async def test_files_go_first_and_in_order_even_when_slack_is_slow_to_post_them(bench):
    bench.clock.hurry, bench.slack.files.share_lag = True, 2
    thread = bench.team.topic(7)
    ids = await bench.post(thread.address, Card("Report", files=REPORT.files, buttons=(YES,)))
    file, card = thread.shown
    assert (file.file, card.text, card.buttons) == (("report.csv", b"a,b\n"), "Report", ["Sí"])
    assert (ids, len(bench.clock.slept)) == ([file.id, card.id], 2)


async def test_a_file_whose_caption_is_refused_goes_without_it(bench):
    bench.slack.fail("files.completeUploadExternal", "invalid_blocks")
    await bench.post(bench.team.address, REPORT)
    assert ((await bench.team.next_message()).file.data, len(bench.calls("upload"))) == (b"a,b\n", 1)


@pytest.mark.parametrize(("status", "outcome"), [(413, Undeliverable), (429, TryLater), (502, TryLater)])
async def test_an_upload_that_fails_posts_nothing(bench, status, outcome):
    bench.slack.fail("upload", status)
    with pytest.raises(outcome):
        await bench.post(bench.team.address, REPORT)
    assert bench.team.shown == []


async def test_an_empty_file_is_undeliverable(bench):
    with pytest.raises(Undeliverable, match="empty"):
        await bench.post(bench.team.address, Card(files=(File("a.txt", "text/plain", b""),)))


async def test_the_files_of_a_message_are_attachments_that_download(live):
    await live.ana.sends_album([("a.png", b"png", "image/png"), ("a.html", b"<p>", "text/html")], "two files")
    message = await live.heard()
    assert [(each.name, each.media_type, each.size) for each in message.attachments] == [
        ("a.png", "image/png", 3),
        ("a.html", "text/html", 3),
    ]
    assert [await live.channel.download(each) for each in message.attachments] == [b"png", b"<p>"]


@pytest.mark.parametrize(("labelled", "media_type"), [("audio/webm", "audio/webm"), ("video/mp4", "audio/mp4")])
async def test_a_voice_clip_is_audio(live, labelled, media_type):
    clip = live.slack.files.attach("audio_message", b"clip", labelled, subtype="slack_audio")
    live.ana.posts({"subtype": "file_share", "text": "", "files": [clip]})
    assert (await live.heard()).attachments == (Attachment(clip["id"], "audio_message", media_type, 4),)


async def test_a_download_that_cannot_work_says_why(bench):
    async def refused(file):
        with pytest.raises(Refusal) as raised:
            await bench.channel.download(Attachment(file["id"], "a.pdf", "application/pdf"))
        return raised.value.code

    attach = bench.slack.files.attach
    assert await refused(attach("a.pdf", bytes(MAX_UPLOAD_BYTES + 1), "application/pdf", size=1)) == Code.TOO_LARGE
    assert await refused({"id": "F0GONE"}) == Code.NOT_FOUND
    assert await refused(attach("a.pdf", b"x", "application/pdf", is_external=True)) == Code.INVALID
    bench.slack.scopes.remove("files:read")
    assert await refused({"id": "F0GONE"}) == Code.FORBIDDEN


@pytest.mark.parametrize(("status", "seconds"), [(429, 7), (503, None)])
async def test_a_download_during_an_outage_can_be_tried_later(bench, status, seconds):
    file = bench.slack.files.attach("a.pdf", b"x", "application/pdf")
    bench.slack.fail("download", status, retry_after=seconds)
    with pytest.raises(TryLater) as wait:
        await bench.channel.download(Attachment(file["id"], "a.pdf", "application/pdf"))
    assert wait.value.seconds == seconds


async def test_a_download_never_takes_our_token_to_another_server(bench):
    files = bench.slack.files
    async with Slack() as other:
        foreign = other.files.attach("a.pdf", b"x", "application/pdf")["url_private"]
        direct = files.attach("a.pdf", b"x", "application/pdf", url_private_download=foreign)
        redirected, moved = (files.attach("a.pdf", b"x", "application/pdf") for _ in range(2))
        files.redirects = {redirected["id"]: foreign, moved["id"]: f"/files-pri/{direct['id']}"}
        for file in (direct, redirected):
            with pytest.raises(Refusal, match="outside Slack"):
                await bench.channel.download(Attachment(file["id"], "a.pdf", "application/pdf"))
        assert other.calls == []
    assert await bench.channel.download(Attachment(moved["id"], "a.pdf", "application/pdf")) == b"x"
