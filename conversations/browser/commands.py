"""/bot, and the answer to its question for inputs."""

import re
from typing import Any

from conversations.cards import Card
from conversations.commands import Command
from conversations.copies import copy_quoted
from conversations.document import bullets, paragraph
from conversations.features import ChatFeature, Scene
from conversations.port import Message
from engine.kernel.addresses import place_of
from engine.kernel.phrases import Locale, Phrase, folded
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller
from jobs.browser import starting, variables, wording
from jobs.browser.finding import bot_ref, key_of
from storage.tables import Notice
from storage.tables.bots import Bot, BotQuestion

feature = ChatFeature()
feature.names["bot"] = lambda call, name: call.tx.find(Bot, name_key=key_of(name))

UNQUOTED_ANSWER_S = 3600
_NAME = Phrase("prices", "precios")
_SETTINGS = ("mission", "variables", "captures", "schedule", "table", "email", "flow")


def _of_one(name: Phrase, verb: str, summary: Phrase, **more: Any) -> Command:
    return Command(name, verb, summary, "bot...", _NAME, **more)


def _named_up_to_its_address(args: dict[str, Any]) -> dict[str, Any]:
    after_name = f"{args.get('start_url', '')} {args.get('mission', '')}"
    if found := re.fullmatch(r"([^:]+?) (https?://\S+)\s+(.+)", after_name, re.DOTALL):
        return args | {"name": f"{args.get('name', '')} {found[1]}", "start_url": found[2], "mission": found[3]}
    return args


feature.commands += [
    Command(
        Phrase("bot", "bot"),
        "bots.list",
        Phrase("Bots that work on web sites for you", "Bots que trabajan por ti en sitios web"),
        fixed={"limit": 8},
        also=("bots",),
    ),
    _of_one(Phrase("bot", "bot"), "bots.get", Phrase("What one does", "Qué hace uno")),
    Command(
        Phrase("bot run", "bot ejecutar"),
        "bots.run",
        Phrase("Run one", "Ejecutar uno"),
        "bot inputs=",
        Phrase("prices part=AX-2210", "precios pieza=AX-2210"),
        also=("test", "probar", "lanzar"),
    ),
    Command(
        Phrase("bot row", "bot fila"),
        "bots.run",
        Phrase("Run one with a table's row", "Ejecutar uno con una fila de una tabla"),
        "bot row inputs=",
        Phrase("prices L-12", "precios L-12"),
    ),
    _of_one(
        Phrase("bot runs", "bot ejecuciones"),
        "bots.runs",
        Phrase("How its runs went", "Cómo fueron sus ejecuciones"),
        fixed={"limit": 8},
        also=("history", "historial"),
    ),
    Command(
        Phrase("bot steps", "bot pasos"),
        "bots.report",
        Phrase("A run's steps and screen", "Los pasos y la pantalla de una ejecución"),
        "run",
        Phrase("R-12", "R-12"),
        also=("report", "informe"),
    ),
    Command(
        Phrase("bot create", "bot crear"),
        "bots.create",
        Phrase("Make one, or just describe it to me", "Crear uno; también puedes describírmelo"),
        "name start_url mission...",
        Phrase(
            "prices https://portal.example Sign in and find the part variables=part, user=ana, password:secret "
            "captures=price:number",
            "precios https://portal.example Entra y busca la pieza variables=pieza, usuario=ana, clave:secreto "
            "capturas=precio:número",
        ),
        refine=_named_up_to_its_address,
        spaced=_SETTINGS,
    ),
    Command(
        Phrase("bot edit", "bot editar"),
        "bots.edit",
        Phrase(
            "Change one: mission=, variables=, captures=, schedule=, to=, table=, email=",
            "Cambiar uno: misión=, variables=, capturas=, horario=, para=, tabla=, correo=",
        ),
        "bot",
        Phrase("prices schedule=weekdays at 8 to=here", "precios horario=laborables a las 8 para=aquí"),
        spaced=_SETTINGS,
    ),
    _of_one(
        Phrase("bot activate", "bot activar"), "bots.activate", Phrase("Turn its schedule on", "Activar su horario")
    ),
    _of_one(Phrase("bot pause", "bot pausar"), "bots.pause", Phrase("Turn its schedule off", "Desactivar su horario")),
    Command(
        Phrase("bot duplicate", "bot duplicar"), "bots.duplicate", Phrase("Copy one", "Copiar uno"), "bot name", _NAME
    ),
    _of_one(
        Phrase("bot key", "bot firma"),
        "bots.webhook_key",
        Phrase("The key that signs its webhooks", "La clave que firma sus webhooks"),
    ),
    _of_one(
        Phrase("bot delete", "bot eliminar"), "bots.delete", Phrase("Delete one", "Eliminar uno"), also=("borrar",)
    ),
]


def _wanted(_: Locale, variable: dict[str, Any]) -> str:
    kind = " / ".join(variable["options"] or ()) or _.say(wording.TYPE_NAMES[variable["type"]])
    return f"{variable['name']} ({kind}){': ' * bool(variable['description'])}{variable['description']}"


@feature.notice(starting.QUESTION, copy="prompt")
def _question(scene: Scene, notice: Notice) -> Card:
    _, missing = scene.locale, notice.payload["missing"]
    pairs = " ".join(f"{variable['name']}=…" for variable in missing)
    how = _("Reply to this message with: {pairs}", "Responde a este mensaje con: {pairs}", pairs=pairs)
    needs = _("To run “{name}” I need:", "Para ejecutar «{name}» necesito:", name=notice.payload["name"])
    text = (paragraph(needs), bullets([_wanted(_, variable) for variable in missing]), paragraph(how))
    return Card(text=text, asks_reply=True)


def _answer(tx: Tx, caller: Caller, message: Message) -> tuple[str, dict[str, Any]] | None:
    """A run acts on a site, so words count only as a reply to the question, or if they name what it asked for."""
    if message.attachments or not (message.quoted or "=" in message.text):
        return None
    question = tx.find(BotQuestion, member_id=caller.member.id, place=place_of(message.address))
    if question is None:
        return None
    copy, text = copy_quoted(tx, message), tx.mask(message.text).strip()
    replies = copy is not None and copy.subject == starting.question_subject(question.bot_id)
    pairs = variables.pairs_in(text)
    names_one = not set(map(folded, pairs)).isdisjoint(map(folded, question.missing))
    if not (replies or (names_one and tx.now - question.asked_at < UNQUOTED_ANSWER_S)):
        return None
    inputs = question.args["inputs"] | (pairs or {question.missing[0]: text})
    return "bots.run", question.args | {"bot": bot_ref(question.bot_id), "inputs": inputs}


feature.shortcuts.append(_answer)
