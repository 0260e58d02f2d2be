"""/flow, and the offer that a dropped document gets."""

from dataclasses import replace
from typing import Any

from conversations.browser.cards import listed
from conversations.browser.runs import card_of_values, is_news_to_the_agent, retry_button
from conversations.cards import Button, Card
from conversations.commands import Command
from conversations.document import bullets, paragraph
from conversations.features import ChatFeature, DropCall, Dropped, Scene
from conversations.port import Message
from engine.kernel import decisions, runs
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refs import decision_ref, run_ref
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, may
from engine.kernel.tx import Tx
from engine.kernel.values import Page
from engine.kernel.verbs import Caller
from jobs.browser import variables
from jobs.browser.finding import key_of
from jobs.browser.flows import extracting, reviewing
from jobs.browser.flows.verbs import FlowView, Offer
from storage.tables import Decision, Notice, Run
from storage.tables.bots import BotQuestion, Flow

feature = ChatFeature()
feature.names["flow"] = lambda call, name: call.tx.find(Flow, name_key=key_of(name))

MAX_CLEANUP_CHARS = 600
_NAME = Phrase("orders", "pedidos")


def _with_a_stored_file(args: dict[str, Any]) -> dict[str, Any]:
    if "file" not in args:
        raise Refusal(
            Code.INVALID,
            "Send me the document with no caption, and then press its flow.",
            "Envíame el documento sin comentario y pulsa después su flujo.",
        )
    return args


feature.commands += [
    Command(
        Phrase("flow", "flujo"),
        "flows.list",
        Phrase("Documents that start a bot", "Documentos que ponen en marcha un bot"),
        fixed={"limit": 8},
        also=("flows", "flujos"),
    ),
    Command(Phrase("flow", "flujo"), "flows.get", Phrase("What one does", "Qué hace uno"), "flow...", _NAME),
    Command(
        Phrase("flow create", "flujo crear"),
        "flows.create",
        Phrase("Make one", "Crear uno"),
        "name fields...",
        Phrase("orders part, quantity:number bot=prices", "pedidos pieza, cantidad:número bot=precios"),
        spaced=("cleanup", "reviewers"),
    ),
    Command(
        Phrase("flow edit", "flujo editar"),
        "flows.edit",
        Phrase("Change one", "Cambiar uno"),
        "flow",
        Phrase("orders cleanup=Parts in capitals", "pedidos limpieza=Piezas en mayúsculas"),
        spaced=("fields", "cleanup", "reviewers"),
    ),
    Command(
        Phrase("flow run", "flujo ejecutar"),
        "flows.run",
        Phrase("Give it a file; or just send me the document", "Darle un archivo; o envíame sin más el documento"),
        "flow file...",
        Phrase("orders F-12", "pedidos F-12"),
        refine=_with_a_stored_file,
    ),
    Command(
        Phrase("flow delete", "flujo eliminar"),
        "flows.delete",
        Phrase("Delete one", "Eliminar uno"),
        "flow...",
        _NAME,
        also=("borrar",),
    ),
]


def _offer_flows(tx: Tx, caller: Caller, dropped: Dropped) -> DropCall | None:
    is_document = dropped.media_type.startswith(("application/pdf", "image/")) or dropped.name.lower().endswith(".pdf")
    offers = is_document and may(caller.member, Permission.BOT_RUN) and tx.count(Flow)
    return DropCall("flows.offer", "file", instead=False) if offers else None


feature.drops.append(_offer_flows)


def _correction(tx: Tx, caller: Caller, message: Message) -> None:
    """`field=value` approves, so it counts only for a card that it names. Say so, or it would seem to be taken."""
    if not message.addressed or message.attachments or message.quoted or "=" not in message.text:
        return
    names = set(map(key_of, variables.pairs_in(message.text)))
    if not names or tx.find(BotQuestion, member_id=caller.member.id):
        return
    theirs = {"kind": reviewing.REVIEW, "requester_id": caller.member.id, "origin": message.address}
    reviews = tx.find_all(Decision, state=decisions.State.OPEN, **theirs)
    meant = [decision_ref(review.id) for review in reviews if names <= set(map(key_of, review.data))]
    if meant:
        raise Refusal(
            Code.INVALID,
            "Nothing was changed. Reply to the card that it is for, or begin with its id: {refs}.",
            "No se ha cambiado nada. Responde a su tarjeta o empieza por su código: {refs}.",
            refs=shortened(", ".join(meant), 100),
        )


feature.shortcuts.append(_correction)


@feature.result("flows.offer")
def _offer(scene: Scene, offer: Offer) -> Card:
    _ = scene.locale
    question = _(
        "Shall I give {name} to a flow? Or tell me what else to do with it.",
        "¿Paso {name} a un flujo? Si quieres otra cosa, dímelo.",
        name=offer.name,
    )
    buttons = [Button(name, "flows.run", {"flow": ref, "file": offer.file}) for ref, name in offer.flows.items()]
    return Card.saying(question, *buttons)


@feature.result("flows.list")
def _flows(scene: Scene, page: Page[FlowView]) -> Card:
    _ = scene.locale
    if not page.items:
        return Card.saying(
            _(
                "There are no flows yet. An admin can make one with /flow create.",
                "Aún no hay flujos. Un administrador puede hacer uno con /flujo crear.",
            )
        )
    lines = [" → ".join(filter(None, (f"{flow.id} · {flow.name}", flow.bot))) for flow in page.items]
    opens = [Button(flow.name, "flows.get", {"flow": flow.id}) for flow in page.items]
    return Card(_("Flows", "Flujos"), (bullets(lines),), buttons=(*opens, *scene.more(page)))


@feature.result("flows.get", "flows.create", "flows.edit")
def _flow(scene: Scene, flow: FlowView) -> Card:
    _ = scene.locale
    fields = (
        (_("Extracts", "Extrae"), listed(_, flow.fields)),
        (_("Cleanup", "Limpieza"), shortened(flow.cleanup, MAX_CLEANUP_CHARS)),
        (_("Review", "Revisión"), _("by a person", "por una persona") if flow.review else _("none", "ninguna")),
        (_("Starts the bot", "Inicia el bot"), flow.bot or ""),
    )
    how = _("To use it, send me a PDF or an image.", "Para usarlo, envíame un PDF o una imagen.")
    no_bot = _(
        "It only posts the fields. To have it start a bot: /bot edit BOT flow={ref}",
        "Solo publica los campos. Para que inicie un bot: /bot editar BOT flujo={ref}",
        ref=flow.id,
    )
    text = tuple(map(paragraph, (how,) if flow.bot else (how, no_bot)))
    return Card(f"{flow.id} · {flow.name}", text, tuple(field for field in fields if field[1]))


@feature.result("flows.delete")
def _deleted(scene: Scene, flow: FlowView) -> Card:
    return Card.saying(scene.locale("“{name}” is deleted.", "«{name}» se ha eliminado.", name=flow.name))


@feature.notice(extracting.RESULT, noted=is_news_to_the_agent)
def _result(scene: Scene, notice: Notice) -> Card:
    _, run = scene.locale, scene.tx.get(Run, notice.payload["run"])
    title = f"{run_ref(run.id)} · {run.input['flow']['name']} · {_.say(runs.STATE_NAMES[runs.State(run.state)])}"
    if reason := runs.reason_of(run):
        return Card(title, (paragraph(_.say(reason)),), buttons=tuple(retry_button(scene, run, run_ref(run.id))))
    return replace(card_of_values(_, run.output["values"]), title=title)
