from conversations.cards import Button, Card
from conversations.commands import Command
from conversations.document import Block, Quote, bullets, paragraph
from conversations.features import ChatFeature, Scene
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.values import Page
from engine.tools.mail.readers import MailboxGrant
from engine.tools.mail.reading import MailSummary, MailView
from engine.tools.mail.sending import Sent, left_out

feature = ChatFeature()

MAX_SHOWN_CHARS = 3000
MAX_READ_BUTTONS = 20
_NO_SUBJECT = Phrase("(no subject)", "(sin asunto)")

feature.commands += [
    Command(
        Phrase("mail", "correo"),
        "mail.search",
        Phrase("Read and send mail", "Leer y enviar correo"),
        also=("email", "correos"),
    ),
    Command(
        Phrase("mail search", "correo buscar"),
        "mail.search",
        Phrase("Search the mailbox", "Buscar en el buzón"),
        takes="text...",
        example=Phrase("invoice", "factura"),
    ),
    Command(
        Phrase("mail read", "correo leer"),
        "mail.read",
        Phrase("Read one", "Leer uno"),
        takes="id",
        example=Phrase.literal("M-12-3fa9c1"),
    ),
    Command(
        Phrase("mail send", "correo enviar"),
        "mail.send",
        Phrase("Send one now", "Enviar uno ahora"),
        takes="to subject body...",
        example=Phrase('ana@example.com "Your order" It ships today.', 'ana@example.com "Tu pedido" Sale hoy.'),
    ),
    Command(
        Phrase("mail allow", "correo permitir"),
        "agents.attach_mailbox",
        Phrase(
            "Let an agent read the mailbox, for admins or for all members",
            "Dejar que un agente lea el buzón, para administradores o para todos los miembros",
        ),
        takes="agent readers",
        example=Phrase("sales members", "ventas miembros"),
    ),
    Command(
        Phrase("mail revoke", "correo revocar"),
        "agents.detach_mailbox",
        Phrase("Stop an agent from reading it", "Impedir que un agente lo lea"),
        takes="agent",
        example=Phrase("sales", "ventas"),
    ),
]


# Not noted: the agent in this chat would be told what the mailbox holds, which it may not have been granted.
@feature.result("mail.search", noted=False)
def _found(scene: Scene, page: Page[MailSummary]) -> Card:
    _ = scene.locale
    if not page.items:
        return Card.saying(_("No mail was found.", "No se encontró ningún correo."))
    lines, reads = [], []
    for number, mail in enumerate(page.items, 1):
        subject = shortened(mail.subject, 100) or _.say(_NO_SUBJECT)
        lines.append(f"{number}. {subject}\n{shortened(mail.sender, 80)} · {_.when(mail.at)}")
        reads.append(Button(_("Read {n}", "Leer {n}", n=number), "mail.read", {"id": mail.id}))
    buttons = (*reads[:MAX_READ_BUTTONS], *scene.more(page))
    return Card(_("Mailbox", "Buzón"), tuple(map(paragraph, lines)), buttons=buttons)


@feature.result("mail.read", noted=False)
def _one(scene: Scene, mail: MailView) -> Card:
    _ = scene.locale
    heading = _(
        "From: {sender}\nTo: {to}\n{at:when} · {id}",
        "De: {sender}\nPara: {to}\n{at:when} · {id}",
        sender=mail.sender,
        to=shortened(", ".join(mail.to + mail.cc), 200) or "—",
        at=mail.at,
        id=mail.id,
    )
    text: list[Block] = [paragraph(heading)]
    if mail.text:
        text.append(Quote((paragraph(mail.text[:MAX_SHOWN_CHARS] + ("…" if mail.text[MAX_SHOWN_CHARS:] else "")),)))
    if mail.attachments:
        text.append(bullets([f"📎 {file.path or file.name}" for file in mail.attachments]))
    save = Button(_("Save attachments", "Guardar adjuntos"), "mail.read", {"id": mail.id, "save": True})
    unsaved = any(file.path is None for file in mail.attachments)
    return Card(shortened(mail.subject, 120) or _.say(_NO_SUBJECT), tuple(text), buttons=(save,) if unsaved else ())


@feature.result("mail.send")
def _sent(scene: Scene, sent: Sent) -> Card:
    _ = scene.locale
    done = _("Sent to {to}.", "Enviado a {to}.", to=", ".join(sent.to))
    return Card.saying(f"{done} {_.say(left_out(sent.refused))}" if sent.refused else done)


_GRANTED = {
    None: Phrase("cannot read the mailbox.", "no puede leer el buzón."),
    "admins": Phrase(
        "can now read the mailbox when it works for an admin, in private.",
        "ya puede leer el buzón cuando trabaja para un administrador, en privado.",
    ),
    "members": Phrase(
        "can now read the mailbox for any member, in private. That includes any sign-in codes that arrive there.",
        "ya puede leer el buzón para cualquier miembro, en privado. Eso incluye los códigos de acceso que lleguen.",
    ),
}


@feature.result("agents.attach_mailbox", "agents.detach_mailbox")
def _granted(scene: Scene, grant: MailboxGrant) -> Card:
    return Card.saying(f"{grant.agent} {scene.locale.say(_GRANTED[grant.readers])}")
