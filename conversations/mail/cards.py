from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

from conversations.agents.parts import joined
from conversations.cards import Button, Card
from conversations.commands import Command, IsName
from conversations.document import Block, Quote, bullets, paragraph
from conversations.features import ChatFeature, Scene
from conversations.words import Word, option_at
from engine.kernel.phrases import Locale, Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.values import Page
from engine.kernel.verbs import Verb
from engine.tools.mail.feeding import Feed
from engine.tools.mail.readers import MailboxGrant
from engine.tools.mail.reading import MailSummary, MailView
from engine.tools.mail.sending import Sent, left_out

feature = ChatFeature()

MAX_SHOWN_CHARS = 3000
MAX_READ_BUTTONS = 20
_NO_SUBJECT = Phrase("(no subject)", "(sin asunto)")


class _Sending(Command):
    """A mail cannot be called back, so where its subject ends is never guessed."""

    def arguments(self, verb: Verb, words: Sequence[Word], is_name: IsName) -> dict[str, Any]:
        options, to, text = _taken_apart(verb, list(words))
        if "subject" in options:
            subject, value = list[Word](), options["subject"][-1]
            is_bare = value.raw.split() == [value.text] and "\n" not in value.raw
            runs_on = bool(text) and not text[0].quoted and (value, text[0]) in pairwise(words)
            is_plain = not (is_bare and runs_on)
        elif len(text) < 2:
            subject, is_plain = [], True  # Something is missing, or the body is an option.
        else:
            first_line = next((n for n, word in enumerate(text[:-1], 1) if "\n" in word.raw), 0)
            is_marked = text[0].quoted or (len(text) == 2 and text[1].quoted)  # A shell drops one word's quotes.
            size = 1 if is_marked else first_line
            subject, text = text[:size], text[size:]
            is_plain = bool(size) and (is_marked or "@" not in subject[0].text)  # It may be one more recipient.
        if not is_plain:
            raise Refusal(
                Code.INVALID,
                "Nothing was sent. Put commas between addresses, and the subject in quotes or on a line of its own. "
                "For example: {usage}",
                "No se ha enviado nada. Separa las direcciones con comas y pon el asunto entre comillas o en su propia "
                "línea. Por ejemplo: {usage}",
                usage=self.usage,
            )
        parts = [joined(part) for part in (to, subject, text) if part]
        return super().arguments(verb, [*chain.from_iterable(options.values()), *parts], is_name)


def _taken_apart(verb: Verb, words: list[Word]) -> tuple[dict[str, list[Word]], list[Word], list[Word]]:
    """The options around the text, by name, the addresses before it, and the text."""
    options, to = dict[str, list[Word]](), list[Word]()

    def take_option(some: list[Word]) -> int:
        found = option_at(some, verb.parameters, (), strict=True) if some else None
        if found is None or found[1] is True or found[2] != len(some):
            return 0
        options[found[0]] = some
        return len(some)

    while words:
        if size := take_option(words[:1]) or take_option(words[:2]):
            del words[:size]
        elif to[-1].text.endswith((",", ";")) if to else "to" not in options:
            to.append(words.pop(0))
        else:
            break
    while size := take_option(words[-1:]) or take_option(words[-2:]):
        del words[-size:]
    return options, to, words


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
    _Sending(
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
    Command(
        Phrase("mail watch", "correo vigilar"),
        "mail.watch",
        Phrase("Give a flow the PDFs that come from a sender", "Pasar a un flujo los PDF que lleguen de un remitente"),
        takes="flow sender subject...",
        example=Phrase("orders @example.com", "pedidos @example.com"),
    ),
    Command(
        Phrase("mail watches", "correo vigilados"),
        "mail.watches",
        Phrase("The flows that get mail", "Los flujos que reciben correo"),
    ),
    Command(
        Phrase("mail unwatch", "correo parar"),
        "mail.unwatch",
        Phrase("Stop giving a flow mail", "Dejar de pasarle correo a un flujo"),
        takes="flow...",
        example=Phrase("orders", "pedidos"),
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


def _feed_line(_: Locale, feed: Feed) -> str:
    return _(
        "“{name}” gets each PDF that comes from {sender}{subject}.",
        "«{name}» recibe cada PDF que llegue de {sender}{subject}.",
        name=feed.name,
        sender=feed.sender or Phrase("any sender", "cualquier remitente"),
        subject=_(", with “{it}” in the subject", ", con «{it}» en el asunto", it=feed.subject) if feed.subject else "",
    )


@feature.result("mail.watch")
def _watching(scene: Scene, feed: Feed) -> Card:
    _ = scene.locale
    return Card.saying(_feed_line(_, feed), Button(_("Stop", "Parar"), "mail.unwatch", {"flow": feed.flow}))


@feature.result("mail.watches")
def _watches(scene: Scene, page: Page[Feed]) -> Card:
    _ = scene.locale
    none = _(
        "No flow gets mail. To give one the PDFs that come: /mail watch FLOW SENDER",
        "Ningún flujo recibe correo. Para pasarle a uno los PDF que lleguen: /correo vigilar FLUJO REMITENTE",
    )
    return Card(text=(bullets([_feed_line(_, feed) for feed in page.items]),)) if page.items else Card.saying(none)


@feature.result("mail.unwatch")
def _unwatched(scene: Scene, feed: Feed) -> Card:
    return Card.saying(scene.locale("“{name}” gets no more mail.", "«{name}» ya no recibe correo.", name=feed.name))
