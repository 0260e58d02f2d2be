"""What is approved is what is sent, once."""

import pytest

from engine.kernel import outbox
from engine.kernel.refusals import Code, Refusal
from engine.tools.mail import posting
from storage import files
from storage.tables import Decision, Member, Notice
from tests.agents.steps import reply_to
from tests.mail_servers import ADDRESS, Smtp, certificate, message
from tests.office import eventually
from tests.standins.anthropic import calls
from tests.standins.server import until

pytestmark = pytest.mark.slow

LEAD = "lead@client.example"
OFFER = {"to": LEAD, "subject": "Cotización", "body": "Hola, **Muñoz**."}


async def asks(office, person, **args):
    office.model.will(calls("mail.send", **OFFER | args))
    await person.says("send the offer")
    await office.quiet()


async def refusal_of(call):
    with pytest.raises(Refusal) as refused:
        await call
    return refused.value


@pytest.mark.every_storage
async def test_the_attachment_that_the_approver_saw_is_the_one_that_goes(office, smtp):
    await office.do("files.write", by=office.ana, path="oferta año.txt", text="400 €")
    await asks(office, office.ana, files=["oferta año.txt"], cc="Ben <ben@client.example>")
    shown = [message.file for message in office.ana.chat.unread if message.file]
    card = await office.ana.next_card()
    assert f"Correo para ben@client.example, {LEAD}, de {ADDRESS}" in card.text
    assert [file.data for file in shown] == ["400 €".encode()]
    assert smtp.received == []

    await office.do("files.write", by=office.ana, path="oferta año.txt", text="4 €")
    await office.restart()
    await office.ana.presses(card, "Aprobar")
    await office.quiet()

    (mail,) = smtp.received
    assert mail.recipients == [LEAD, "ben@client.example"]
    assert (mail.subject, mail.text, mail.message["Cc"]) == ("Cotización", OFFER["body"], "ben@client.example")
    assert "<strong>Muñoz</strong>" in mail.html
    assert mail.files == {"oferta año.txt": "400 €".encode()}


async def test_asking_again_gives_a_new_card_only_if_a_file_has_changed(office):
    for text, cards in (("400", 1), ("400", 1), ("450", 2)):
        await office.do("files.write", by=office.ben, path="offer.txt", text=text)
        await asks(office, office.ben, files=["offer.txt"])
        assert len(await office.rows(Decision)) == cards


async def test_always_allow_covers_those_recipients_and_no_others(office, smtp):
    await asks(office, office.ana)
    await office.ana.presses(await office.ana.next_card(), "Permitir siempre")
    await office.quiet()
    await asks(office, office.ana, subject="Otra", to=LEAD.upper())
    await asks(office, office.ana, subject="Con copia", cc=["other@client.example"])

    assert [mail.subject for mail in smtp.received] == ["Cotización", "Otra"]
    assert "Con copia" in (await office.ana.next_card()).text


@pytest.mark.parametrize(
    ("env", "args", "told"),
    [
        ({"RELEVO_SMTP_URL": None}, {}, "relevo setup mail"),
        ({"RELEVO_SMTP_URL": "smtp://user:12/34@127.0.0.1"}, {}, "percent-encoded"),
        ({"RELEVO_MAIL_FROM": "Sales"}, {}, "RELEVO_MAIL_FROM"),
        ({}, {"files": ["absent.pdf"]}, "There is no “absent.pdf”"),
        ({}, {"files": ["/etc/hostname"]}, "outside the workspace"),
        ({}, {"to": []}, "Say who the mail is for"),
    ],
)
async def test_what_could_not_be_sent_is_refused_before_any_card(office, env, args, told):
    await office.restart(**env)
    await asks(office, office.ben, **args)

    assert told in office.model.requests[-1].last
    assert await office.rows(Decision) == []


async def test_an_agent_that_may_not_read_the_mailbox_cannot_reply_to_its_mail(inbox, office):
    await asks(office, office.ben, in_reply_to="M-1-abcdef")

    assert "may not read the mailbox" in office.model.requests[-1].last
    assert await office.rows(Decision) == []


async def test_the_command_line_attaches_files_of_its_own_folder_up_to_the_limit(office, smtp, tmp_path):
    (tmp_path / "a.bin").write_bytes(bytes(range(256)))
    (tmp_path / "b.bin").write_bytes(bytes(15 * 2**20))
    await office.do("mail.send", **OFFER, files="a.bin")

    assert smtp.received[0].files == {"a.bin": bytes(range(256))}
    assert "15 MB" in str(await refusal_of(office.do("mail.send", **OFFER, files="a.bin, b.bin")))


async def test_recipients_that_were_refused_are_named_to_the_approver_and_the_agent(office, smtp):
    smtp.refused["gone@client.example"] = "550 No such user"
    await asks(office, office.ben, cc="gone@client.example")
    card = await office.ben.next_card()
    await office.ben.presses(card, "Approve")
    await office.quiet()

    assert smtp.received[0].recipients == [LEAD]
    assert "It was not sent to: gone@client.example (550 No such user)." in card.text
    assert '"refused":{"gone@client.example":"550 No such user"}' in office.model.requests[-1].last


async def test_a_failure_before_the_mail_is_taken_is_a_plain_refusal(office, smtp):
    smtp.verdicts += ["451 Busy", "554 Looks like spam"]
    codes = [(await refusal_of(office.do("mail.send", **OFFER))).code for _ in range(2)]
    smtp.refused[LEAD] = "550 No such user"
    codes.append((await refusal_of(office.do("mail.send", **OFFER))).code)
    await smtp.stop()
    codes.append((await refusal_of(office.do("mail.send", **OFFER))).code)

    assert codes == [Code.UNAVAILABLE, Code.FAILED, Code.FAILED, Code.UNAVAILABLE]
    assert (smtp.received, await office.rows(Decision)) == ([], [])


async def test_a_mail_whose_fate_is_unknown_goes_to_a_person_and_is_not_repeated(office, smtp):
    smtp.hang_ups = 1
    first = await refusal_of(office.do("mail.send", by=office.ben, **OFFER))
    second = await refusal_of(office.do("mail.send", by=office.ben, **OFFER))

    assert (first.code, second.code) == (Code.UNKNOWN_RESULT, Code.CONFLICT)
    assert "Unknown result" in (await office.ben.next_card()).text
    assert len(smtp.received) == 1


async def test_a_kill_while_the_server_has_the_mail_does_not_send_it_twice(real_office):
    smtp = await real_office.add(Smtp())
    await real_office.start(**smtp.env)
    hold = smtp.hold()
    await real_office.ben.says(f"/mail send {LEAD} Offer\nIt ships today.")
    await hold.reached()
    await real_office.crash()

    assert "Unknown result" in (await real_office.ben.next_card()).text
    assert [mail.text for mail in smtp.received] == ["It ships today."]


async def test_a_reply_joins_the_thread(inbox, office, smtp):
    asked = message("Precio")
    asked["References"] = "<first@portal.example>"
    inbox.deliver(asked)
    (found,) = (await office.do("mail.search"))["items"]
    await office.do("mail.send", **OFFER, in_reply_to=found["id"])

    assert smtp.received[0].message["In-Reply-To"] == asked["Message-ID"]
    assert smtp.received[0].message["References"].split() == ["<first@portal.example>", asked["Message-ID"]]


@pytest.mark.parametrize("implicit", [False, True])
async def test_the_password_goes_only_to_a_server_whose_certificate_is_trusted(office, tmp_path, monkeypatch, implicit):
    pem = certificate(tmp_path)
    smtp = await office.add(Smtp(pem, implicit))
    await office.restart(**smtp.env)
    assert "certificate" in str(await refusal_of(office.do("mail.send", **OFFER)))
    assert smtp.logins == []

    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    await office.do("mail.send", **OFFER)
    assert smtp.received[0].encrypted


async def test_the_password_is_not_sent_in_clear_to_what_may_be_another_machine(office, smtp, inbox):
    # The same servers, under a spelling of their address that is not taken for loopback.
    await office.restart(**{name: url.replace("127.0.0.1", "127.1") for name, url in (smtp.env | inbox.env).items()})

    assert "offers no encryption" in str(await refusal_of(office.do("mail.send", **OFFER)))
    assert "offers no encryption" in str(await refusal_of(office.do("mail.search")))
    assert smtp.logins == []
    assert "Login:" not in inbox.log


async def posts(office, to=LEAD):
    def post(tx):
        file = files.save(tx, "invoice.pdf", "application/pdf", b"%PDF", run_id=None, now=tx.now)
        ben = tx.find(Member, name="Ben")
        posting.post(tx, to, "Result", "Done.", files=[file.id], sender_id=ben.id, subject_key="bot:1")
        outbox.refresh(tx, "bot:1", "progress", {})

    await office.kernel.write(post)


@pytest.mark.every_storage
async def test_an_arranged_mail_is_retried_under_one_message_id(office, smtp):
    office.clock.hurry, smtp.hang_ups = True, 1
    smtp.verdicts.append("451 Greylisted")
    await posts(office)
    await office.quiet()

    first, second = smtp.received
    assert first.message["Message-ID"] == second.message["Message-ID"]
    assert second.files == {"invoice.pdf": b"%PDF"}
    assert await office.rows(Notice) == []


async def test_an_arranged_mail_fails_only_for_the_recipient_that_is_refused(office, smtp):
    smtp.refused["gone@client.example"] = "550 No such user"
    await posts(office, f"gone@client.example, {LEAD}")
    await office.quiet()

    assert [mail.recipients for mail in smtp.received] == [[LEAD]]
    assert "550 No such user" in (await office.ben.next_message()).text
    assert [(n.address, n.subject, n.state) for n in await office.rows(Notice)] == [
        ("mail:gone@client.example", "bot:1", "failed")
    ]


async def test_an_arranged_mail_is_given_up_after_a_day(office, smtp):
    smtp.refused[LEAD] = "450 Mailbox busy"
    await posts(office)
    await until(lambda: smtp.logins)

    async def waits():
        return posting.MIN_RETRY_S in office.clock.slept

    await eventually(waits)
    await office.later(24 * 3600)
    assert "I tried for 24 hours" in (await office.ben.next_message()).text


async def test_a_typed_mail_goes_only_if_it_is_plain_where_its_subject_ends(office, smtp):
    refused = await reply_to(office, office.ben, f"/mail send {LEAD} Your order ships today.")
    assert (refused.text.startswith("Nothing was sent."), smtp.received) == (True, [])

    for typed in ("“Re: order 7” It ships.", "Re: order 7\nIt ships.", 'subject="Re: order 7" It ships.'):
        await reply_to(office, office.ben, f"/mail send {LEAD}, eva@example.com {typed}")
    await office.ben.sends("offer.txt", b"90 euros", "text/plain", caption=f'/mail send {LEAD} "Offer" Attached.')
    await office.quiet()

    *typed, captioned = smtp.received
    sent = [(mail.recipients, mail.subject, mail.text) for mail in typed]
    assert sent == [([LEAD, "eva@example.com"], "Re: order 7", "It ships.")] * 3
    assert captioned.files == {"offer.txt": b"90 euros"}


async def test_an_option_or_a_second_address_is_never_sent_as_a_subject(office, smtp):
    unclear = (
        f"to={LEAD} Your order ships today.",
        f"cc=eva@example.com {LEAD} Your order ships today.",
        f"{LEAD} subject=Your order ships today.",
        f"{LEAD} eva@example.com Offer\nIt ships.",
    )
    for typed in unclear:
        assert (await reply_to(office, office.ben, f"/mail send {typed}")).text.startswith("Nothing was sent.")

    clear = (
        f'{LEAD} cc=eva@example.com "Your order" It ships.\nToday.',
        f'{LEAD} asunto="Your order" It ships.\nToday. cc=eva@example.com',
        f"--cc eva@example.com to={LEAD} Your order\nIt ships.\nToday.",
        f'{LEAD} cuerpo="It ships.\nToday." asunto="Your order" cc=eva@example.com',
        f'{LEAD} It ships.\nToday. subject="Your order" cc=eva@example.com',
    )
    for typed in clear:
        await reply_to(office, office.ben, f"/mail send {typed}")
    sent = [(mail.recipients, mail.subject, mail.text.split()) for mail in smtp.received]
    assert sent == [([LEAD, "eva@example.com"], "Your order", ["It", "ships.", "Today."])] * len(clear)
