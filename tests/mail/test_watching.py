"""Each mail wakes what watches for it once, and is used by one waiting run."""

import asyncio

import pytest

from engine.kernel import runs
from engine.kernel.catalog import RunKind
from engine.kernel.claims import Claim
from engine.kernel.events import Happened, Tidying
from engine.kernel.refusals import Code, Refusal
from engine.tools.mail import watching
from engine.tools.mail.waiting import wait_for
from engine.tools.mail.watching import POLL_EVERY_S, unwatch, watch
from storage.tables import Run, StoredFile
from storage.tables.mail import MailUse
from tests.mail_servers import message
from tests.office import eventually

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("inbox")]

DAY = 86400


@pytest.fixture
def heard(office):
    return listen(office, [])


def listen(office, heard):
    office.kernel.catalog.handlers[Happened].append(lambda tx, event: tx.after_commit(heard.append, event))
    return heard


async def polled(office, seconds=POLL_EVERY_S):
    await office.quiet()  # A poll that is under way sets the next one from when it ends.
    await office.later(seconds)
    await office.quiet()


def topics(heard):
    return [(event.topic, event.data["subject"]) for event in heard]


@pytest.mark.every_storage
async def test_a_match_is_reported_once_across_restarts_and_renumbering(office, inbox, heard):
    inbox.deliver(message("Pedido antiguo"), at=office.clock.now() - 60)
    await office.kernel.write(watch, "orders", subject="PEDIDO", containing="numero 7")
    await polled(office)
    inbox.deliver(message("Pedido nuevo", "El número\n7.", files={"pedido.pdf": b"%PDF"}))
    inbox.deliver(message("Pedido ajeno", "El número 8."))
    await polled(office)
    (event,) = heard
    assert (event.topic, event.data["from"]) == ("mail:orders", "Portal <no-reply@portal.example>")
    assert "Subject: Pedido nuevo\nAttachments: pedido.pdf\n\nEl número" in event.text
    assert (event.data["files"], await office.rows(StoredFile)) == (["pedido.pdf"], [])

    await office.stop()
    await inbox.renumber()
    await office.start()
    listen(office, heard)
    await polled(office)
    inbox.deliver(message("Pedido último", "Número 7"))
    await polled(office)
    assert topics(heard) == [("mail:orders", "Pedido nuevo"), ("mail:orders", "Pedido último")]


async def test_a_late_watch_catches_up_without_repeating_anything_for_the_others(office, inbox, heard):
    asked_at = office.clock.now()
    await office.kernel.write(watch, "early")
    inbox.deliver(message("Too old"), at=asked_at - 5)
    inbox.deliver(message("Reply"))
    await polled(office)
    await office.kernel.write(watch, "late", since=asked_at)
    await office.kernel.write(watch, "early", since=asked_at)
    await polled(office)

    assert topics(heard) == [("mail:early", "Reply"), ("mail:late", "Reply")]


async def test_a_backlog_larger_than_one_poll_is_worked_through(office, inbox, heard):
    for n in range(watching.MAILS_A_POLL + 2):
        inbox.deliver(message("Wanted" if n >= watching.MAILS_A_POLL - 1 else "Noise"))
    await office.kernel.write(watch, "k", subject="wanted", since=office.clock.now() - 60)

    async def all_three():
        return len(heard) == 3

    await eventually(all_three)
    assert len({event.data["id"] for event in heard}) == 3


async def test_a_sender_with_an_at_sign_is_matched_by_address_only(office, inbox, heard):
    await office.kernel.write(watch, "domain", sender="@Client.example")
    await office.kernel.write(watch, "address", sender="ana@client.example")
    for n, sender in enumerate(
        ("ana@client.example", "x@eu.client.example", '"ana@client.example" <x@y.example>', "ana@client.example.test")
    ):
        inbox.deliver(message(str(n), sender=sender))
    await polled(office)

    assert topics(heard) == [("mail:domain", "0"), ("mail:address", "0"), ("mail:domain", "1")]


async def test_our_own_mail_starts_nothing(office, smtp, inbox, heard):
    await office.kernel.write(watch, "k")
    await office.do("mail.send", to="office@example.com", subject="Result", body="Done.")
    inbox.deliver(smtp.received[0].source)
    inbox.deliver(message("Theirs"))
    await polled(office)

    assert topics(heard) == [("mail:k", "Theirs")]


async def test_nothing_polls_without_a_watch_and_polls_leave_no_pile_of_runs(office):
    assert await office.rows(Run, kind="mail_poll") == []
    await office.kernel.write(watch, "k")
    for _ in range(4):
        await polled(office)
    assert [run.state for run in await office.rows(Run, kind="mail_poll")] == ["completed", "pending"]

    await office.kernel.write(unwatch, "k")
    assert all(map(runs.is_over, await office.rows(Run, kind="mail_poll")))


async def test_an_outage_is_told_once_and_waited_out(office, inbox, heard):
    await inbox.stop()
    await office.kernel.write(watch, "k")
    inbox.deliver(message("Meanwhile"))
    await polled(office)
    assert office.ana.chat.unread == []
    for _ in range(3):
        await polled(office, watching.TELL_OUTAGE_AFTER_S)
    await inbox.start()
    await polled(office)

    down, back = office.ana.chat.unread
    assert down.text.startswith("No puedo consultar el buzón.")
    assert back.text == "Ya puedo volver a consultar el buzón."
    assert topics(heard) == [("mail:k", "Meanwhile")]


async def test_a_mail_that_cannot_be_acted_on_does_not_hold_up_the_next(office, inbox, heard):
    def choosy(tx, event):
        if event.data["subject"] == "Bad":
            raise Refusal(Code.INVALID, "No such table.", "No existe esa tabla.")

    office.kernel.catalog.handlers[Happened].append(choosy)
    await office.kernel.write(watch, "k")
    inbox.deliver(message("Bad"))
    inbox.deliver(message("Good"))
    await polled(office)

    assert topics(heard) == [("mail:k", "Good")]
    assert "No existe esa tabla." in (await office.ana.next_message()).text


async def test_old_records_go_and_their_mail_is_not_reported_again(office, inbox, heard):
    await office.kernel.write(watch, "k")
    inbox.deliver(message())
    await polled(office)
    await polled(office, 61 * DAY)
    await office.kernel.write(lambda tx: tx.emit(Tidying()))
    await inbox.renumber()
    await polled(office)

    assert (await office.rows(MailUse), len(heard)) == ([], 1)


async def claim_in(office):
    kind = office.kernel.catalog.kinds["browsing"] = RunKind("browsing", lambda tx, run: None)

    def begin(tx):
        return runs.claim(tx, runs.create(tx, kind))

    return Claim(office.kernel, await office.kernel.write(begin))


@pytest.mark.every_storage
async def test_parallel_runs_each_get_a_different_code_newest_first(office, inbox):
    began = office.clock.now() - 30
    for code, after_s in (("0000", -5), ("1111", 5), ("2222", 10), ("3333", 15)):
        inbox.deliver(message("Tu código", f"{code} https://portal.example/in/{code}."), at=began + after_s)
    inbox.deliver(message("News"))

    async def waits():
        return await wait_for(await claim_in(office), since=began, subject="codigo", timeout_s=0)

    assert (await waits()).links == ("https://portal.example/in/3333",)
    got = await asyncio.gather(waits(), waits(), waits())
    assert sorted(mail.text[:4] if mail else "none" for mail in got) == ["1111", "2222", "none"]


async def test_a_wait_outlasts_an_outage(office, inbox):
    await inbox.stop()
    waiting = asyncio.create_task(wait_for(await claim_in(office), since=office.clock.now(), containing="code"))

    async def sleeps():
        return 10 in office.clock.slept

    await eventually(sleeps)
    await inbox.start()
    inbox.deliver(message(text="Your code is 4815."))
    office.clock.advance(10)
    assert (await waiting).text == "Your code is 4815."


async def test_a_wait_looks_every_ten_seconds_and_ends_after_five_minutes(office):
    began, office.clock.hurry = office.clock.now(), True

    assert await wait_for(await claim_in(office), since=began) is None
    assert max(office.clock.slept) == 10
    assert 300 <= office.clock.now() - began < 330
