"""The mailbox is read by those who may, and is left as it was."""

import pytest

from engine.kernel.refusals import Refusal
from storage.tables import Run
from tests.mail_servers import PASSWORD, Dovecot, certificate, message
from tests.standins.anthropic import calls

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("inbox")]

DAY = 86400
OLD_OUTLOOK = (
    b"From: =?iso-8859-1?Q?Jos=E9_Mu=F1oz?= <jose@client.example>\r\n"
    b"Subject: =?windows-1252?Q?Cotizaci=F3n?=\r\n =?windows-1252?Q?_de_oto=F1o?=\r\n"
    b"Content-Type: text/plain; charset=windows-1252\r\n\r\nSon 400 \x80, se\xf1or.\r\n"
)


async def subjects(office, **query):
    return [mail["subject"] for mail in (await office.do("mail.search", **query))["items"]]


async def newest(office, **args):
    return await office.do("mail.read", id=(await office.do("mail.search"))["items"][0]["id"], **args)


async def searches(office, person, **where):
    office.model.will(calls("mail.search"))
    await person.says("@relevo_bot any mail?", **where)
    await office.quiet()
    return office.model.requests[-1].last


async def test_searches_take_accents_and_any_other_text(office, inbox):
    inbox.deliver(OLD_OUTLOOK)
    inbox.deliver(message("Invoice", 'Envío del "lote" (7)'), at=office.clock.now() - 9 * DAY)

    for query in ({"text": "COTIZACIÓN"}, {"subject": "cotizacion"}, {"sender": "Munoz", "text": "señor"}):
        assert await subjects(office, **query) == ["Cotización de otoño"]
    assert await subjects(office, text='envío del "lote" (7)') == ["Invoice"]
    assert await subjects(office, text='x" OR ALL\r\nA LOGOUT') == []
    since = (await office.do("mail.search", sender="jose"))["items"][0]["at"][:10]
    assert await subjects(office, since=since) == ["Cotización de otoño"]


async def test_a_search_is_paged_newest_first(office, inbox):
    for n in range(3):
        inbox.deliver(message(f"Mail {n}"))
    first = await office.do("mail.search", limit=2)

    assert [mail["subject"] for mail in first["items"]] == ["Mail 2", "Mail 1"]
    assert await subjects(office, cursor=first["next"]) == ["Mail 0"]


async def test_a_mail_is_read_as_text_with_its_files_and_stays_unread(office, inbox):
    html = f'<style>p{{}}</style><p>Su <a href="https://portal.example/f/7">factura</a> {PASSWORD}</p>'
    inbox.deliver(message("Factura", "Open it in HTML.", html=html, files={"../año 7.txt": b"400"}))
    mail = await newest(office, save=True)

    assert mail["text"] == "Su [factura](https://portal.example/f/7) ***"
    assert [file["path"] for file in mail["attachments"]] == ["inbox/año_7.txt"]
    assert await office.do("files.read", path="inbox/año_7.txt") == "400"
    assert inbox.unread() == 1
    assert "mail.read" in [record["verb"] for record in (await office.do("audit.list"))["items"]]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (OLD_OUTLOOK, "Son 400 €, señor."),
        ("From: Peña <a@b.example>\nSubject: Año\n\nSin cabeceras: ñ".encode(), "Sin cabeceras: ñ"),
        (
            b"From: <<@\r\nSubject: =?utf-8?b?A?=\r\nContent-Type: text/plain; charset=nope\r\n\r\nStill here",
            "Still here",
        ),
        (b"\r\nNo headers", "No headers"),
        (b"".join(b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(2000)), "malformed"),
        (message(text="word\n" * 20_000).as_bytes(), "Only the first 50,000 characters"),
    ],
    ids=["windows-1252", "undeclared", "broken headers", "no headers", "nested", "long"],
)
async def test_mail_as_it_really_comes_can_be_read(office, inbox, source, text):
    inbox.deliver(source)
    assert text in (await newest(office))["text"]


async def test_an_id_from_before_a_renumbering_never_opens_another_mail(office, inbox):
    inbox.deliver(message())
    old = (await newest(office))["id"]
    await inbox.renumber()
    new = (await newest(office))["id"]

    with pytest.raises(Refusal, match="search for it again"):
        await office.do("mail.read", id=new[:-6] + old[-6:])


async def test_neither_members_nor_the_default_agent_read_it_until_an_admin_says_so(office, inbox):
    inbox.deliver(message("Your code"))
    with pytest.raises(Refusal, match=r"mail\.read"):
        await office.do("mail.search", by=office.ben)
    with pytest.raises(Refusal, match=r"mail\.read"):
        await office.do("agents.attach_mailbox", by=office.ben, agent="relevo")
    assert "/mail allow relevo" in await searches(office, office.ana)

    await office.ana.says("/correo permitir relevo")
    assert "Your code" in await searches(office, office.ana)
    assert "Error (forbidden)" in await searches(office, office.ben)

    await office.ana.says("/correo permitir relevo miembros")
    assert "Your code" in await searches(office, office.ben)
    assert "this is a group" in await searches(office, office.ben, in_=office.group)

    await office.ana.says("/correo revocar relevo")
    assert "may not read the mailbox" in await searches(office, office.ana)


async def test_an_admin_reads_it_from_chat_and_no_agent_or_group_overhears(office, inbox):
    inbox.deliver(message("Tu código", "Es *481516*", files={"a.txt": b"a"}))
    await office.ana.says("/correo buscar codigo", in_=office.group)
    await office.ana.presses(await office.ana.next_card(), "Leer 1")
    card = await office.ana.next_card()
    assert "Es *481516*" in card.text
    await office.ana.presses(card, "Guardar adjuntos")
    assert "inbox/a.txt" in (await office.ana.next_message()).text

    await office.ana.says("hola")
    await office.quiet()
    assert "481516" not in str(office.model.requests[-1].body)
    assert "código" not in str(office.group.unread)
    await office.ben.says("/help", in_=office.group)
    await office.quiet()
    with pytest.raises(Refusal):
        await office.do("runs.get", by=office.ben, run=f"R-{(await office.rows(Run, kind='verb'))[0].id}")


@pytest.mark.parametrize("scheme", ["url", "tls_url"])
async def test_the_mailboxs_certificate_is_verified(office, tmp_path, monkeypatch, scheme):
    pem = certificate(tmp_path)
    inbox = await office.add(Dovecot(certificate=pem))
    inbox.deliver(message())
    await office.restart(RELEVO_IMAP_URL=getattr(inbox, scheme))
    with pytest.raises(Refusal, match="certificate"):
        await office.do("mail.search")

    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    assert await subjects(office) == ["Hello"]


async def test_a_wrong_setting_is_named(office, inbox):
    for url, told in (
        (None, "No mailbox is connected"),
        (inbox.url.replace("-41", "-42"), "refused the user name or password"),
        (f"{inbox.url}/Facturación", "cannot open the folder Facturación"),
    ):
        await office.restart(RELEVO_IMAP_URL=url)
        with pytest.raises(Refusal, match=told):
            await office.do("mail.search")


async def test_setup_tries_both_servers_and_doctor_finds_them(real_office, smtp, inbox):
    answers = f"127.0.0.1:{smtp.port}\noffice@example.com\n{PASSWORD}\n\n"
    answers += f"imap://127.0.0.1:{inbox.port}\noffice@example.com\n{PASSWORD}\n"
    _, said, _ = await real_office.shell("setup", "mail", typed=answers)
    _, report, _ = await real_office.shell("doctor")

    assert said.count("✓") == 2
    assert "✓ Sending mail: office@example.com" in report
    assert "✓ Mailbox: office@example.com, INBOX" in report
