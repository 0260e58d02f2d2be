from sqlmodel import col

from conversations.cards import Button, Card
from conversations.commands import Command
from conversations.document import Block, Code, Span, bullets, paragraph
from conversations.features import ChatFeature, Scene
from engine.kernel.phrases import Phrase, folded, shortened
from engine.kernel.refs import number_in
from engine.kernel.values import Page
from jobs.hooks import alerts
from jobs.hooks.handling import AlertView
from jobs.hooks.payloads import State
from jobs.hooks.receiving import hook_ref
from jobs.hooks.verbs import HookView, NewHook, runbooks_of
from jobs.schedules.finding import job_ref
from storage.tables import Member, Notice
from storage.tables.jobs import Alert, Hook

feature = ChatFeature()

STORM_SAMPLE = 5
_MARKS = {State.FIRING: "🔴", State.RESOLVED: "✅", State.NEWS: "🔔"}

feature.commands += [
    Command(
        Phrase("hook", "hook"),
        "hooks.list",
        Phrase(
            "URLs that turn other systems' alerts into cards",
            "URL que convierten alertas de otros sistemas en tarjetas",
        ),
        also=("hooks", "webhook"),
    ),
    Command(
        Phrase("hook", "hook"),
        "alerts.list",
        Phrase("What one has reported", "Lo que ha recibido uno"),
        "hook...",
        Phrase("H-1", "H-1"),
        fixed={"limit": 8},
    ),
    Command(
        Phrase("hook create", "hook crear"),
        "hooks.create",
        Phrase(
            "Make one that posts here. runbooks= adds buttons; job=, bot= or message= starts work instead",
            "Crear uno que publique aquí. runbooks= añade botones; job=, bot= o mensaje= inicia un trabajo",
        ),
        takes="name...",
        example=Phrase("alerts", "alertas"),
        also=("new", "nuevo", "add"),
        spaced=("message", "runbooks"),
    ),
    Command(
        Phrase("hook edit", "hook editar"),
        "hooks.edit",
        Phrase("Set its runbooks=, or to= for where it posts", "Fijar sus runbooks=, o para= dónde publica"),
        "hook...",
        Phrase("H-1 runbooks=restart", "H-1 runbooks=reiniciar"),
        spaced=("runbooks",),
    ),
    Command(
        Phrase("hook delete", "hook eliminar"),
        "hooks.delete",
        Phrase("Delete one", "Eliminar uno"),
        "hook...",
        Phrase("H-1", "H-1"),
        also=("remove", "borrar"),
    ),
]


@feature.result("hooks.create")
def _new_hook(scene: Scene, hook: NewHook) -> Card:
    _ = scene.locale
    how = _(
        "Post JSON to this address with the token below, as a bearer token or as GitHub's secret. The token is shown "
        "only this once.",
        "Envía JSON a esta dirección con el token de abajo, como bearer o como secreto de GitHub. El token solo se "
        "muestra esta vez.",
    )
    text: list[Block] = [paragraph(how), Code(hook.url), Code(hook.token)]
    if not scene.tx.kernel.config.public_url:
        root = _(
            "Put this Relevo's own address before that path. With RELEVO_PUBLIC_URL set, it is shown in full.",
            "Pon delante de esa ruta la dirección de este Relevo. Con RELEVO_PUBLIC_URL definida, sale completa.",
        )
        text.append(paragraph(root))
    return Card(f"{hook.id} · {hook.name}", tuple(text))


def _summary(scene: Scene, hook: HookView) -> str:
    runbooks = [f"▶ {ref}" for ref in hook.runbooks]
    return " · ".join(filter(None, (hook.id, hook.name, hook.to and scene.place(hook.to), hook.starts, *runbooks)))


@feature.result("hooks.edit")
def _edited(scene: Scene, hook: HookView) -> Card:
    return Card.saying(_summary(scene, hook))


@feature.result("hooks.list")
def _hooks(scene: Scene, page: Page[HookView]) -> Card:
    _ = scene.locale
    if not page.items:
        return Card.saying(
            _("There are no hooks. Try: /hook create alerts", "No hay hooks. Prueba: /hook crear alertas")
        )
    lines = [_summary(scene, hook) for hook in page.items]
    opens = [Button(hook.id, "alerts.list", {"hook": hook.id, "limit": 8}) for hook in page.items]
    return Card("Hooks", (bullets(lines),), buttons=(*opens, *scene.more(page)))


@feature.result("hooks.delete")
def _deleted(scene: Scene, hook: HookView) -> Card:
    return Card.saying(scene.locale("{id} ({name}) is deleted.", "{id} ({name}) se ha eliminado.", **vars(hook)))


@feature.result("alerts.list")
def _alerts(scene: Scene, page: Page[AlertView]) -> Card:
    _ = scene.locale
    if not page.items:
        return Card.saying(_("It has reported nothing yet.", "Aún no ha recibido nada."))
    lines = [f"{_MARKS[alert.state]} {alert.id} · {alert.title} · {_.when(alert.at)}" for alert in page.items]
    opens = [Button(alert.id, "alerts.get", {"alert": alert.id}) for alert in page.items]
    return Card(text=(bullets(lines),), buttons=(*opens, *scene.more(page)))


@feature.result("alerts.get", subject=lambda view: f"{alerts.CARD}:{number_in(view['id'], 'E')}")
def _opened(scene: Scene, view: AlertView) -> Card:
    return _card(scene, scene.tx.find(Alert, id=number_in(view.id, "E")))


@feature.result("alerts.ask", quiet="in_chat")
@feature.result("alerts.acknowledge", "alerts.snooze", quiet="after_press")
def _handled(scene: Scene, view: AlertView) -> Card:
    alert = scene.tx.find(Alert, id=number_in(view.id, "E"))
    return Card.saying(" · ".join([view.title or view.id, *_handling(scene, alert)])) if alert else Card()


def _resolved(scene: Scene, notice: Notice) -> Card | None:
    alert = scene.tx.find(Alert, id=notice.payload["alert"])
    if alert is None or alert.state != State.RESOLVED:
        return None
    return Card.saying(scene.locale("✅ Resolved: {title}", "✅ Resuelta: {title}", title=alert.content["title"]))


@feature.notice(alerts.CARD, ending=_resolved)
def _posted(scene: Scene, notice: Notice) -> Card:
    return _card(scene, scene.tx.find(Alert, id=notice.payload["alert"]))


def _card(scene: Scene, alert: Alert | None) -> Card:
    if alert is None:
        return Card()
    _, hook, content = scene.locale, scene.tx.get(Hook, alert.hook_id), alert.content
    if alert.state == State.STORM:
        return _storm(scene, hook, alert)
    text: list[Block] = [bullets(content["lines"])] if content["lines"] else []
    if content["more"]:
        text.append(paragraph(_("And {n:number} more.", "Y {n:number} más.", n=content["more"])))
    if content["raw"]:
        text.append(Code(content["raw"], "json"))
    if content["labels"]:
        text.append(
            paragraph(Span(" ".join(f"{name}={value}" for name, value in content["labels"].items()), code=True))
        )
    if content["url"]:
        text.append(paragraph(Span(shortened(content["url"], 80), url=content["url"])))
    history = [hook.name, _.when(alert.created_at), *_handling(scene, alert)]
    if alert.state == State.RESOLVED and alert.changed_at > alert.created_at:
        history.append(_("resolved on {at:when}", "resuelta el {at:when}", at=alert.changed_at))
    if alert.repeats:
        history.append(_("{n:number} times", "{n:number} veces", n=alert.repeats + 1))
    text.append(paragraph(Span(" · ".join(history), italic=True)))
    buttons = [*_actions(scene, alert), *_runbooks(scene, hook, alert)] if alert.state == State.FIRING else []
    return Card(f"{_MARKS[State(alert.state)]} {content['title'] or hook.name}", tuple(text), buttons=tuple(buttons))


def _storm(scene: Scene, hook: Hook, storm: Alert) -> Card:
    _, tx, inside = scene.locale, scene.tx, col(Alert.storm_id) == storm.id
    total, firing = tx.count(Alert, inside), tx.count(Alert, inside, col(Alert.state) == State.FIRING)
    sample = tx.select(Alert, inside, *([col(Alert.state) == State.FIRING] * bool(firing)), limit=STORM_SAMPLE)
    title = _("{hook}: {n:number} more in a burst", "{hook}: {n:number} más de golpe", hook=hook.name, n=total)
    notes = [_("{n:number} firing", "{n:number} activas", n=firing)] * bool(firing) + _handling(scene, storm)
    text: list[Block] = [bullets([_line(each) for each in sample])]
    if notes:
        text.append(paragraph(Span(" · ".join(notes), italic=True)))
    listing = Button(_("List them", "Ver la lista"), "alerts.list", {"hook": hook_ref(hook.id), "limit": 8})
    mark = _MARKS[State.FIRING if firing else State(sample[0].state) if sample else State.NEWS]
    return Card(f"{mark} {title}", tuple(text), buttons=(listing, *(_actions(scene, storm) if firing else ())))


def _line(alert: Alert) -> str:
    content = alert.content
    detail = content["lines"][0] if content["lines"] else content["raw"]
    return shortened(" · ".join(filter(None, (content["title"], *list(content["labels"].values())[:3], detail))), 120)


def _handling(scene: Scene, alert: Alert) -> list[str]:
    _, notes = scene.locale, []
    if alert.acknowledged_by:
        name = scene.tx.get(Member, alert.acknowledged_by).name
        notes.append(_("{name} is on it", "{name} se encarga", name=name))
    if alert.snoozed_until > scene.tx.now:
        notes.append(_("snoozed until {at:when}", "pospuesta hasta el {at:when}", at=alert.snoozed_until))
    return notes


def _actions(scene: Scene, alert: Alert) -> list[Button]:
    _, it, buttons = scene.locale, {"alert": f"E-{alert.id}"}, []
    if not alert.acknowledged_by:
        buttons.append(Button(_("Acknowledge", "Me encargo"), "alerts.acknowledge", it, "primary"))
    buttons.append(Button(_("Snooze 4 h", "Posponer 4 h"), "alerts.snooze", it))
    return [*buttons, Button(_("Ask the agent", "Preguntar al agente"), "alerts.ask", it)]


def _runbooks(scene: Scene, hook: Hook, alert: Alert) -> list[Button]:
    """A runbook's inputs come from the alert's labels of the same names, and its button shows them."""
    labels, buttons = {folded(name): value for name, value in alert.content["labels"].items()}, []
    for job in runbooks_of(scene.tx, hook):
        inputs = {item["name"]: labels[folded(item["name"])] for item in job.inputs if folded(item["name"]) in labels}
        if all(item["name"] in inputs or item["default"] is not None for item in job.inputs):
            label = shortened(" ".join([f"▶ {job.name}", *inputs.values()]), 60)
            buttons.append(Button(label, "jobs.run", {"job": job_ref(job.id), "inputs": inputs}))
    return buttons
