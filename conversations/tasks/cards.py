"""A task's status card, which answers six questions from its row alone, and its closing note."""

from collections.abc import Mapping, Sequence
from typing import Any

from conversations.cards import Button, Card
from conversations.document import Block, Span, bullets, paragraph
from conversations.features import ChatFeature, Scene
from engine.kernel import runs
from engine.kernel.phrases import Locale, Phrase, shortened
from engine.kernel.refs import decision_ref, number_in
from engine.kernel.values import Page
from engine.tools.environments.presence import SERVER
from jobs.tasks import closing, records
from jobs.tasks.accounts import Outcome
from jobs.tasks.records import Result, State, task_ref
from jobs.tasks.views import Moment, TaskSummary
from storage.tables import Decision, Member, Notice
from storage.tables.tasks import Task

feature = ChatFeature()

MAX_FIELD_CHARS = 400
STATE_NAMES: Mapping[str, Phrase] = {
    State.ACCEPTED: Phrase("Accepted", "Aceptada"),
    State.WORKING: Phrase("Working", "En curso"),
    State.WAITING: Phrase("Waiting", "En espera"),
    State.NEEDS_REVIEW: runs.STATE_NAMES[runs.State.NEEDS_REVIEW],
    Result.DONE: Phrase("Done", "Hecha"),
    Result.BLOCKED: Phrase("Blocked", "Bloqueada"),
    Result.FAILED: Phrase("Failed", "Fallida"),
    Result.CANCELLED: Phrase("Cancelled", "Cancelada"),
}
OUTCOME_NAMES: Mapping[str, Phrase] = {
    Outcome.CARRIED_OUT: Phrase("carried out", "se ejecutó"),
    Outcome.UNDER_WAY: Phrase("under way", "en curso"),
    Outcome.UNKNOWN: Phrase("result unknown", "resultado desconocido"),
    Outcome.UNREVIEWED: Phrase("only prepared, NOT carried out", "solo se preparó, NO se ejecutó"),
    Outcome.DECLINED: Phrase("not approved, NOT carried out", "no se aprobó, NO se ejecutó"),
    Outcome.FAILED: Phrase("failed, NOT carried out", "falló, NO se ejecutó"),
}
_FALLBACKS = {
    "remind": Phrase("I send a reminder", "envío un recordatorio"),
    "ask": Phrase("I ask how to go on", "pregunto cómo seguir"),
    "block": Phrase("it closes as blocked", "se cierra como bloqueada"),
}


def _heading(_: Locale, ref: str, title: str, state: str) -> str:
    return f"{_.say(STATE_NAMES[state])} · {ref} · {title}"


def _status(scene: Scene, task: Task) -> Card:
    _, checkpoint, ref = scene.locale, task.checkpoint or {}, task_ref(task.id)
    told, is_open = task.closing or {}, task.state != State.CLOSED
    place = _("the server", "el servidor") if task.environment == SERVER else task.environment
    fields = {
        _("Owed", "Encargo"): task.outcome,
        _("Done", "Hecho"): told.get("produced") or checkpoint.get("last_action") or _("nothing yet", "nada aún"),
        _("Waiting for", "Espera"): _awaited(scene, task.wait) if task.wait else None,
        _("Where", "Dónde"): " · ".join([place, *(told.get("artifacts") or checkpoint.get("artifacts", []))]),
        _("Then", "Después"): checkpoint.get("next_action") if is_open else None,
        _("By", "Plazo"): _limits(scene, task) if is_open else None,
    }
    return Card(
        _heading(_, ref, task.title, task.result or task.state),
        fields=tuple((label, shortened(value, MAX_FIELD_CHARS)) for label, value in fields.items() if value),
        buttons=tuple(_buttons(_, task)),
        page=f"tasks/{ref}",
    )


def _awaited(scene: Scene, wait: dict[str, Any]) -> str:
    decision = wait.get("question") or wait.get("decision")
    whom = scene.tx.get(Member, wait["person"]).name if wait.get("person") else None
    source = None if str(wait.get("source")).startswith(records.CARD) else wait.get("source")
    names = ", ".join(filter(None, (whom, source, decision and decision_ref(decision))))
    return scene.locale.say(Phrase.load(wait["reason"])) + (f" ({names})" if names else "")


def _limits(scene: Scene, task: Task) -> str:
    _, wait, limits = scene.locale, task.wait or {}, []
    if wait.get("kind") in ("time", "budget"):
        limits.append(_("I resume on {at:when}.", "Sigo el {at:when}.", at=wait["until"]))
    elif wait:
        asking = scene.tx.find(Decision, id=wait.get("question"))
        at, fallback = (asking.deadline, "block") if asking else (wait["until"], wait["fallback"])
        limits.append(_("{at:when}, or {then}.", "{at:when}; si no, {then}.", at=at, then=_FALLBACKS[fallback]))
    if task.deadline:
        limits.append(_("The task is due on {at:when}.", "La tarea vence el {at:when}.", at=task.deadline))
    return " ".join(limits)


def _buttons(_: Locale, task: Task) -> list[Button]:
    it, wait = {"task": task_ref(task.id)}, task.wait or {}
    if task.state == State.CLOSED:
        return [] if task.result == Result.DONE else [Button(_("Reopen", "Reabrir"), "tasks.reopen", it)]
    buttons = [Button(_("Cancel", "Cancelar"), "tasks.cancel", it, "danger")]
    if wait.get("kind") == "environment" and task.environment != SERVER:
        buttons.insert(
            0, Button(_("Move to the server", "Llevar al servidor"), "tasks.move", it | {"environment": SERVER})
        )
    return buttons


@feature.notice(records.CARD)
def _posted(scene: Scene, notice: Notice) -> Card:
    return _status(scene, scene.tx.get(Task, notice.payload["task"]))


@feature.result("tasks.get", subject=lambda view: f"{records.CARD}:{number_in(view['id'], 'T')}")
@feature.result("tasks.reopen", "tasks.extend", "tasks.move", quiet="after_press")
def _shown(scene: Scene, view: TaskSummary) -> Card:
    return _status(scene, scene.tx.get(Task, number_in(view.id, "T")))


@feature.result("tasks.cancel", quiet="after_press")
def _cancelled(scene: Scene, task: TaskSummary) -> Card:
    return Card() if _posts_here(scene, task) else _shown(scene, task)


def _posts_here(scene: Scene, task: TaskSummary) -> bool:
    """Then its own card or closing note is the answer."""
    return task.to == scene.address and scene.tx.kernel.serving


@feature.result("tasks.create")
def _accepted(scene: Scene, task: TaskSummary) -> Card:
    if _posts_here(scene, task):
        return Card()
    return Card.saying(
        scene.locale("{id} is accepted, and reports to {to}.", "{id} está aceptada e informa en {to}.", **vars(task))
    )


@feature.result("tasks.say", "tasks.hand_in", noted=False)
def _heard(scene: Scene, task: TaskSummary) -> Card:
    return Card.saying(scene.locale("{id}: got it.", "{id}: recibido.", id=task.id))


@feature.result("tasks.list")
def _tasks(scene: Scene, page: Page[TaskSummary]) -> Card:
    _ = scene.locale
    if not page.items:
        hint = _(
            "There are none. Hand one over with /task and what you want.",
            "No hay ninguna. Encarga una con /tarea y lo que quieres.",
        )
        return Card(_("Tasks", "Tareas"), (paragraph(hint),))
    lines = [_heading(_, task.id, task.title, task.result or task.state) for task in page.items]
    opens = [Button(task.id, "tasks.get", {"task": task.id}) for task in page.items]
    return Card(_("Tasks", "Tareas"), (bullets(lines),), buttons=(*opens, *scene.more(page)), page="tasks")


@feature.result("tasks.timeline")
def _timeline(scene: Scene, page: Page[Moment]) -> Card:
    _ = scene.locale
    if not page.items:
        return Card.saying(_("It has not begun yet.", "Aún no ha empezado."))
    lines = [
        " · ".join(shortened(part, 120) for part in (moment.run, _.when(moment.at), moment.did, moment.then) if part)
        for moment in page.items
    ]
    return Card(_("History", "Historial"), (bullets(lines),), buttons=scene.more(page))


@feature.notice(records.LINE, copy="prompt")
def _line(scene: Scene, notice: Notice) -> Card:
    return Card.saying(
        f"{task_ref(notice.payload['task'])} · {scene.locale.say(Phrase.load(notice.payload['phrase']))}"
    )


@feature.notice(closing.NOTE, copy="prompt")
def _closing_note(scene: Scene, notice: Notice) -> Card:
    _, task, told = scene.locale, scene.tx.get(Task, notice.payload["task"]), notice.payload["closing"]
    text: list[Block] = [paragraph(Span(_.say(Phrase.load(told["reason"])), bold=True))] if told["reason"] else []
    text.append(_labelled(_("Asked", "Se pidió"), shortened(task.outcome, MAX_FIELD_CHARS)))
    text += findings(_, told)
    actions = [f"{_.say(Phrase.load(a['summary']))}: {_.say(OUTCOME_NAMES[a['outcome']])}" for a in told["actions"]]
    if told["earlier_actions"]:
        actions.insert(0, _("And {n:number} earlier ones.", "Y {n:number} anteriores.", n=told["earlier_actions"]))
    nothing = _("None. Nothing was sent or changed outside.", "Ninguna. No se envió ni se cambió nada fuera.")
    text += _section(
        _("Outside actions, by Relevo's own record", "Acciones externas, según el registro de Relevo"),
        actions or [nothing],
    )
    title = _heading(_, task_ref(task.id), task.title, notice.payload["result"])
    return Card(
        title,
        tuple(text),
        files=tuple(map(scene.file, told["files"])),
        buttons=tuple(_buttons(_, task)) if task.closed_at else (),
    )


def findings(_: Locale, told: Mapping[str, Any]) -> list[Block]:
    text: list[Block] = []
    if told["produced"]:
        label = _("Done so far", "Hecho hasta ahora") if told["unfinished"] else _("Produced", "Resultado")
        text.append(_labelled(label, told["produced"]))
    text += _section(_("Artifacts", "Entregables"), told["artifacts"])
    text += _section(_("Checks made", "Comprobaciones"), told["checks"])
    text += _section(_("Verified", "Verificado"), told["facts"])
    text += _section(_("Assumed", "Supuestos"), told["assumptions"])
    text += _section(_("Open risks", "Riesgos abiertos"), told["risks"])
    return text


def _labelled(label: str, text: str) -> Block:
    return paragraph(Span(f"{label}: ", bold=True), text)


def _section(label: str, lines: Sequence[str]) -> list[Block]:
    return [paragraph(Span(label, bold=True)), bullets(list(lines))] if lines else []
