"""The cards that show bots."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from conversations.cards import Button, Card
from conversations.document import Code, bullets, paragraph
from conversations.features import ChatFeature, Scene
from engine.kernel.phrases import Locale, Phrase, shortened
from engine.kernel.roles import Permission, may
from engine.kernel.values import Page
from jobs.browser import passwords, wording
from jobs.browser.views import BotSummary, BotView
from jobs.browser.webhooks import WebhookKey

feature = ChatFeature()

MAX_MISSION_CHARS = 1500
MAX_VALUE_CHARS = 60
_STATES = {"draft": Phrase("Draft", "Borrador"), "active": Phrase("Active", "Activo")}


def _heading(_: Locale, bot: BotSummary) -> str:
    return f"{bot.id} · {bot.name} · {_.say(_STATES[bot.state])}"


@feature.result("bots.list")
def _bots(scene: Scene, page: Page[BotSummary]) -> Card:
    _ = scene.locale
    if not page.items:
        return Card.saying(
            _(
                "There are no bots yet. An admin can tell me what one should do on a web site, or use /bot create.",
                "Aún no hay bots. Un administrador puede contarme qué debe hacer uno en una web o usar /bot crear.",
            )
        )
    lines = [f"{_heading(_, bot)}: {bot.about}" for bot in page.items]
    opens = [Button(bot.name, "bots.get", {"bot": bot.id}) for bot in page.items]
    return Card(_("Browser bots", "Bots de navegador"), (bullets(lines),), buttons=(*opens, *scene.more(page)))


@feature.result("bots.get", "bots.create", "bots.edit", "bots.duplicate", "bots.activate", "bots.pause")
def _bot(scene: Scene, bot: BotView) -> Card:
    _, this = scene.locale, {"bot": bot.id}
    run = _("Run", "Ejecutar") if bot.state == "active" else _("Test run", "Probar")
    unset = [item["name"] for item in bot.variables if item["secret"] and not item["value"]]
    buttons = [
        _to_enter(_, bot, name) for name in unset if scene.reader and may(scene.reader, Permission.SECRET_MANAGE)
    ]
    buttons.append(Button(run, "bots.run", this, "plain" if buttons else "primary"))
    buttons.append(Button(_("Runs", "Ejecuciones"), "bots.runs", this))
    if scene.reader and may(scene.reader, Permission.BOT_MANAGE):
        if bot.state == "draft":
            buttons.append(Button(_("Activate", "Activar"), "bots.activate", this))
        else:
            buttons.append(Button(_("Pause", "Pausar"), "bots.pause", this))
    # Said again here, where it is known how this chat spells a command.
    todo = [_.say(passwords.how_to_set(bot.id, name).phrase) for name in unset] + bot.todo[len(unset) :]
    text = tuple(map(paragraph, (shortened(bot.mission, MAX_MISSION_CHARS), *todo)))
    fields = tuple((label, value) for label, value in _facts(scene, bot) if value)
    return Card(_heading(_, bot), text, fields, buttons=tuple(buttons))


def _to_enter(_: Locale, bot: BotView, secret: str) -> Button:
    label = _("Enter {name}", "Introducir {name}", name=secret)
    return Button(label, "secrets.link", {"bot": bot.id, "name": secret}, "primary")


def _facts(scene: Scene, bot: BotView) -> Iterator[tuple[str, str | None]]:
    _ = scene.locale
    yield _("Starts at", "Empieza en"), bot.start_url
    yield _("Inputs", "Datos"), listed(_, [item for item in bot.variables if item["source"] != "static"])
    yield _("Fixed", "Fijos"), ", ".join(_fixed(_, item) for item in bot.variables if item["source"] == "static")
    yield _("Brings back", "Devuelve"), listed(_, bot.captures)
    off = _(" (off until it is activated)", " (inactivo hasta que se active)") if bot.state == "draft" else ""
    yield _("Schedule", "Horario"), bot.when and f"{bot.when}, {bot.timezone}{off}"
    table = bot.table and _("table {ref}", "tabla {ref}", ref=bot.table)
    chat = bot.to and scene.place(bot.to)
    places = (chat, table, *bot.email, bot.webhook_host and f"webhook ({bot.webhook_host})")
    yield _("Delivers to", "Entrega en"), ", ".join(filter(None, places))
    limits = (
        _("{n:# step|# steps}", "{n:# paso|# pasos}", n=bot.max_steps),
        f"{_.number(round(bot.timeout_s / 60, 1))} min",
        _("one at a time", "de una en una") * bot.serial,
        _("only reads", "solo lee") * bot.reads_only,
    )
    yield _("Limits", "Límites"), ", ".join(filter(None, limits))
    routine = _("{n:# step|# steps} with no model", "{n:# paso|# pasos} sin modelo", n=bot.routine_steps)
    yield _("Routine", "Rutina"), routine * bool(bot.routine_steps)


def listed(_: Locale, declared: Sequence[Mapping[str, Any]]) -> str:
    def kind(item: Mapping[str, Any]) -> str:
        return _.say(wording.TYPE_NAMES[item["type"]]) + (_(", optional", ", opcional") if item.get("optional") else "")

    return ", ".join(f"{item['name']} ({kind(item)})" for item in declared)


def _fixed(_: Locale, variable: Mapping[str, Any]) -> str:
    if not variable["secret"]:
        return f"{variable['name']} = {shortened(wording.of_value(_, variable['value']), MAX_VALUE_CHARS)}"
    state = _("set", "definido") if variable["value"] else _("not set", "sin definir")
    return _("{name} (secret, {state})", "{name} (secreto, {state})", name=variable["name"], state=state)


@feature.result("bots.delete")
def _deleted(scene: Scene, bot: BotView) -> Card:
    _ = scene.locale
    return Card.saying(
        _("“{name}” is deleted, with its secrets.", "«{name}» se ha eliminado, con sus secretos.", name=bot.name)
    )


@feature.result("bots.webhook_key")
def _key(scene: Scene, key: WebhookKey) -> Card:
    _ = scene.locale
    return Card(_("{bot} signs its webhooks with", "{bot} firma sus webhooks con", bot=key.bot), (Code(key.key),))
