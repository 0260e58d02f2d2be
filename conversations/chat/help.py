"""/help: the commands that a member can use, for them and for the agent that they ask."""

from dataclasses import dataclass
from typing import Any

from conversations.cards import Card
from conversations.channels import locale_at
from conversations.commands import Command, first_of_each_noun
from conversations.document import Items, Span, paragraph
from conversations.features import ChatFeature, Repertoire, Scene
from conversations.port import Message
from engine.agents.model import Model
from engine.kernel.phrases import Phrase, folded
from engine.kernel.roles import Permission, may
from engine.kernel.tx import Tx
from engine.kernel.values import Name
from engine.kernel.verbs import IN_PERSON, Call, Caller, Effect, Via
from storage.tables import Member

feature = ChatFeature()

_EVERYDAY = {
    "new",
    "stop",
    "review",
    "ask",
    "task",
    "remind",
    "watch",
    "job",
    "table",
    "agent",
    "usage",
    "member",
    "me",
}
"""The rest are only named, so that the list fits on a phone."""

feature.commands.append(
    Command(
        Phrase("help", "ayuda"),
        "commands.help",
        Phrase("What I can do", "Qué puedo hacer"),
        takes="command...",
        also=("start",),
    )
)


@dataclass(frozen=True)
class Topic:
    command: str | None
    lines: list[str]
    """As the member would type them here."""


@feature.verb("commands.help", needs=Permission.SELF, effect=Effect.READ, callers=IN_PERSON | {Via.AGENT})
def help_(call: Call, command: Name | None = None) -> Topic:
    """List the chat commands that the person can type, or with a `command` such as member, all its forms.

    Only people can invite, link accounts, make keys, enter secrets or raise the budget: tell them the command.
    """
    noun = call.tx.kernel.part(Repertoire).commands.noun_for(command.split()[0]) if command else None
    _ = locale_at(call.tx, call.member, call.caller.address or "")
    return Topic(noun, [f"{_.say(each.usage)} · {_.say(each.summary)}" for each in _usable(call.tx, call.member, noun)])


@feature.result("commands.help", noted=False)
def _card(scene: Scene, topic: Topic) -> Card:
    _, reader = scene.locale, scene.reader
    commands = _usable(scene.tx, reader, topic.command) if reader else []
    if not commands:
        return Card.saying(_("Your role cannot use it.", "Tu rol no puede usarlo."))
    if topic.command:
        forms = ((paragraph(Span(_.say(each.usage), code=True), f"\n{_.say(each.summary)}"),) for each in commands)
        return Card(text=(Items(tuple(forms)),))
    listed = [f"{_.slash}{_.say(each.name)} · {_.say(each.summary)}" for each in commands if each.noun in _EVERYDAY]
    others = [_.slash + _.say(each.name) for each in commands if each.noun not in {"help", *_EVERYDAY}]
    text = [
        _opening(scene) if reader and may(reader, Permission.AGENT_RUN) else "",
        "\n".join(listed),
        _("Also: {others}", "También: {others}", others=", ".join(others)) if others else "",
        _("For examples, name one: /help review", "Para ver ejemplos, nombra uno: /ayuda revisar"),
    ]
    return Card(title="Relevo", text=tuple(map(paragraph, filter(None, text))))


def _opening(scene: Scene) -> str:
    if scene.tx.kernel.part(Model).configured:
        return scene.locale(
            "Write to me in plain words and I'll get to work. I ask before doing anything that can't be undone.",
            "Escríbeme con tus palabras y me pongo a ello. Antes de hacer algo irreversible, pregunto.",
        )
    return scene.locale(
        "I have no model yet, so I only understand commands. Try:\n/remind tomorrow at 9 call the bank",
        "Aún no tengo modelo, así que solo entiendo comandos. Prueba:\n/recordar mañana a las 9 llamar al banco",
    )


def _usable(tx: Tx, member: Member, noun: str | None) -> list[Command]:
    """All the forms of one noun, or the first of each."""
    verb = tx.kernel.catalog.verb
    usable = [c for c in tx.kernel.part(Repertoire).commands.all if may(member, verb(c.verb).needs or Permission.SELF)]
    return [command for command in usable if command.noun == noun] if noun else first_of_each_noun(usable)


def _without_its_slash(tx: Tx, caller: Caller, message: Message) -> tuple[str, dict[str, Any]] | None:
    asks = folded(message.text[:20]).strip("¿?¡!.") in ("help", "ayuda")
    return ("commands.help", {}) if asks and message.addressed and not (message.quoted or message.attachments) else None


feature.shortcuts.append(_without_its_slash)
