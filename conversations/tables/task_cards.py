"""The cards of row tasks. An assignment's is drawn from its present state each time it is shown."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from conversations.cards import Button, Card
from conversations.document import Block, Quote, bullets, paragraph
from conversations.features import ChatFeature, Scene
from conversations.markup import parse
from conversations.tables import wording
from conversations.tables.commands import ROWS_A_CARD
from conversations.tables.wording import hint
from engine.kernel import runs
from engine.kernel.phrases import Locale, Phrase, shortened
from engine.kernel.refs import number_in, run_ref
from engine.kernel.runs import STATE_NAMES, UNFINISHED, State
from engine.kernel.values import Page
from jobs.tables.questions import Asked
from jobs.tables.sheets import row_ref
from jobs.tables.tasks import progress
from jobs.tables.tasks.assignments import Stage, subject_of
from jobs.tables.tasks.progress import Progress
from jobs.tables.tasks.rules import RuleView
from jobs.tables.tasks.steering import Moved, TaskLine
from storage.tables import Notice, Run
from storage.tables.sheets import Assignment

feature = ChatFeature()

BAR_CELLS = 10
MAX_ANSWER_CHARS = 3000
MAX_TRIAL_ANSWER_CHARS = 400
_COUNTED: Mapping[State, Callable[[int], Phrase]] = {
    State.COMPLETED: lambda n: Phrase("{n:number} done", "{n:# hecha|# hechas}", n=n),
    State.FAILED: lambda n: Phrase("{n:number} failed", "{n:# fallida|# fallidas}", n=n),
    State.TIMEOUT: lambda n: Phrase("{n:number} timed out", "{n:number} sin tiempo", n=n),
    State.NEEDS_REVIEW: lambda n: Phrase("{n:number} to review", "{n:number} por revisar", n=n),
    State.RUNNING: lambda n: Phrase("{n:number} running", "{n:number} en curso", n=n),
    State.QUEUED: lambda n: Phrase("{n:number} queued", "{n:number} en cola", n=n),
    State.PENDING: lambda n: Phrase("{n:number} pending", "{n:# pendiente|# pendientes}", n=n),
    State.CANCELLED: lambda n: Phrase("{n:number} cancelled", "{n:# cancelada|# canceladas}", n=n),
}


def _unfinished(now: Progress) -> int:
    return sum(count for state, count in now.states.items() if state in UNFINISHED)


def _card(scene: Scene, now: Progress) -> Card:
    _ = scene.locale
    if now.state == Stage.OFFERED:
        text, buttons = _offer(scene, now)
    elif now.state == Stage.SAVED and now.count:
        text, buttons = _saved(_, now)
    else:
        text, buttons = _going(_, now)
    what = now.rows[0] if now.count == len(now.rows) == 1 else _("{n:# row|# rows}", "{n:# fila|# filas}", n=now.count)
    title = " · ".join([now.id, now.table_name, *[what] * bool(now.count), now.agent])
    text = [Quote((paragraph(now.instruction),)), *text, *map(paragraph, now.notes)]
    return Card(title, tuple(text), buttons=tuple(buttons), page=f"tables/{now.table}")


def _saved(_: Locale, now: Progress) -> tuple[list[Block], list[Button]]:
    if now.count > 1:
        how = _("Saved. To start it, assign it with when=now.", "Guardada. Para iniciarla, asígnala con cuando=ahora.")
        return [paragraph(how)], []
    command = _("/row assign {row} when=COLUMN=VALUE", "/fila asignar {row} cuando=COLUMNA=VALOR", row=now.rows[0])
    how = _(
        "Saved. When should it start? For a date or a value:", "Guardada. ¿Cuándo empieza? Para una fecha o un valor:"
    )
    return [hint(how, command)], wording.trigger_buttons(_, now.rows[0])


def _offer(scene: Scene, now: Progress) -> tuple[list[Block], list[Button]]:
    _, which = scene.locale, {"assignment": now.id}
    cancel = Button(_("Cancel", "Cancelar"), "assignments.cancel", which, "danger")
    if _unfinished(now):
        return [paragraph(_("Trying one row…", "Probando con una fila…"))], [cancel]
    trial = scene.tx.get(Run, number_in(now.runs[-1], "R")) if now.runs else None
    text: list[Block] = []
    buttons = [
        Button(_("Start {n:number}", "Iniciar {n:number}", n=now.offered), "assignments.start", which, "primary")
    ]
    if trial:
        row, outcome = row_ref(trial.input["row"]), shortened(_outcome(scene, trial), MAX_TRIAL_ANSWER_CHARS)
        tried = _(
            "Trial on {row}: {state}.", "Prueba con {row}: {state}.", row=row, state=STATE_NAMES[State(trial.state)]
        )
        text.append(paragraph(f"{tried} {outcome}".strip()))
        buttons.append(Button(_("See {row}", "Ver {row}", row=row), "rows.get", {"row": row}))
    if now.estimate_usd is None:
        cost = _(
            "Try one first, to see the result and what it costs.",
            "Prueba antes con una para ver el resultado y el coste.",
        )
        buttons.insert(0, Button(_("Try one first", "Probar con una"), "assignments.start", which | {"trial": True}))
    else:
        cost = _(
            "The trial cost {spent:usd}, so {n:the other row|the other # rows} would cost about {estimate:usd}.",
            "La prueba costó {spent:usd}, así que {n:la otra fila costaría|las otras # filas costarían} unos "
            "{estimate:usd}.",
            spent=now.cost_usd,
            n=now.offered,
            estimate=now.estimate_usd,
        )
    when = wording.trigger_text(_, now.when)
    starts = _("They would start {when}.", "Empezarían {when}.", when=when) if when else ""
    return [*text, paragraph(f"{cost} {starts}".strip())], [*buttons, cancel]


def _going(_: Locale, now: Progress) -> tuple[list[Block], list[Button]]:
    which, unfinished, total = {"assignment": now.id}, _unfinished(now), sum(now.states.values())
    if not total:
        return [paragraph(_("Nothing was started.", "No se ha iniciado nada."))], []
    lines = [" · ".join(_.say(words(now.states[s])) for s, words in _COUNTED.items() if s in now.states)]
    if total == 1:
        lines = [_.say(STATE_NAMES[next(iter(now.states))])]
    else:
        filled = BAR_CELLS * (total - unfinished) // total
        lines.insert(0, f"{'▰' * filled}{'▱' * (BAR_CELLS - filled)} {_.number(total - unfinished)}/{_.number(total)}")
    if State.PENDING in now.states:
        lines.append(_("It starts {when}.", "Empieza {when}.", when=wording.trigger_text(_, now.when)))
    if now.cost_usd:
        lines.append(_("Cost: {usd:usd}", "Coste: {usd:usd}", usd=now.cost_usd))
    buttons = [Button(_("Cancel", "Cancelar"), "assignments.cancel", which, "danger")] * bool(unfinished)
    if total > 1 and now.states.keys() & {State.FAILED, State.TIMEOUT}:
        failed = {"table": now.table, "where": {"task": ["failed", "timeout"]}, "limit": ROWS_A_CARD}
        buttons.append(Button(_("Retry failed", "Reintentar fallidas"), "assignments.retry", which, "primary"))
        buttons.append(Button(_("See failed", "Ver fallidas"), "rows.list", failed))
    elif total > 1:
        buttons.append(Button(_("See rows", "Ver filas"), "rows.list", {"table": now.table, "limit": ROWS_A_CARD}))
        buttons += [Button(_("Export", "Exportar"), "tables.export", {"table": now.table})] * (not unfinished)
    return [paragraph("\n".join(lines))], buttons


def _outcome(scene: Scene, run: Run) -> str:
    """An answer may draw on tables that others cannot see, so it shows only where the run reports."""
    answer, reason = run.output if run.address == scene.address else None, runs.reason_of(run)
    return str(answer or (scene.locale.say(reason) if reason else ""))


def _subject(result: dict[str, Any]) -> str:
    return subject_of(number_in(result["id"], "G") or 0) if "id" in result else ""


@feature.result("rows.assign", "assignments.get", subject=_subject)
@feature.result("assignments.start", "assignments.cancel", "assignments.retry", subject=_subject, quiet="after_press")
def _assigned(scene: Scene, result: Progress | Asked) -> Card:
    if isinstance(result, Asked):
        return wording.asking(scene, result)
    now = progress.view(scene.tx, scene.locale, number_in(result.id, "G") or 0)
    return _card(scene, replace(now, notes=result.notes))


def _progress(scene: Scene, notice: Notice) -> Card:
    return _card(scene, progress.view(scene.tx, scene.locale, notice.payload["id"]))


def _once_it_rests(scene: Scene, notice: Notice) -> Card | None:
    """A single row's end has a message of its own."""
    assignment = scene.tx.get(Assignment, notice.payload["id"])
    if assignment.unfinished or not notice.refresh:
        return None
    return _progress(scene, notice) if assignment.bulk else Card()


feature.notice(progress.CARD, ending=_once_it_rests)(_progress)


@feature.notice(progress.ENDED)
def _ended(scene: Scene, notice: Notice) -> Card:
    _, run = scene.locale, scene.tx.get(Run, notice.payload["run"])
    row, outcome = row_ref(run.input["row"]), _outcome(scene, run)
    text = [*parse(outcome[:MAX_ANSWER_CHARS])] if run.output else [paragraph(outcome)] * bool(outcome)
    text += [paragraph(_.say(Phrase.load(warning))) for warning in run.warnings]
    if notice.folded:
        more = _("{n:One more has|# more have} failed.", "{n:Ha fallado otra|Han fallado # más}.", n=notice.folded)
        text.append(paragraph(more))
    buttons = [
        *[Button(_("Retry", "Reintentar"), "rows.retry", {"rows": [row]}, "primary")] * bool(run.reason),
        Button(_("See row", "Ver fila"), "rows.get", {"row": row}),
        Button(_("Log", "Registro"), "runs.get", {"run": run_ref(run.id)}),
    ]
    title = f"{_.say(Phrase.load(run.input['summary']))} · {_.say(STATE_NAMES[State(run.state)])}"
    return Card(title, tuple(text), buttons=tuple(buttons))


@feature.result("rows.cancel")
def _cancelled(scene: Scene, moved: Moved) -> Card:
    _ = scene.locale
    if not moved.count:
        return Card.saying(_("There was no unfinished task.", "No había ninguna tarea sin terminar."))
    return Card.saying(
        _("{n:The task is|# tasks are} cancelled.", "{n:Tarea cancelada|# tareas canceladas}.", n=moved.count)
    )


@feature.result("rows.retry")
def _retried(scene: Scene, moved: Moved) -> Card:
    return Card.saying(
        scene.locale(
            "{n:The task is|# tasks are} queued again.",
            "{n:La tarea vuelve|# tareas vuelven} a la cola.",
            n=moved.count,
        )
    )


@feature.result("rows.tasks")
def _tasks(scene: Scene, page: Page[TaskLine]) -> Card:
    _ = scene.locale
    if not page.items:
        return Card.saying(_("There are no row tasks yet.", "Aún no hay tareas de fila."))

    def line(task: TaskLine) -> str:
        head = (task.run, task.table, task.row, _.say(STATE_NAMES[task.state]), _.duration(task.duration_s))
        return f"{' · '.join(filter(None, head))}\n{task.instruction}"

    logs = [Button(task.run, "runs.get", {"run": task.run}) for task in page.items]
    lines = bullets(list(map(line, page.items)))
    return Card(_("Row tasks", "Tareas de fila"), (lines,), buttons=(*logs, *scene.more(page)), page="row-tasks")


def _rule_text(_: Locale, rule: RuleView) -> str:
    when = wording.trigger_text(_, rule.when) or _("for every new row", "con cada fila nueva")
    return f"{rule.id} · {rule.agent}, {when}: {shortened(rule.instruction, 200)}"


def _remove(_: Locale, rule: RuleView) -> Button:
    return Button(_("Remove {ref}", "Quitar {ref}", ref=rule.id), "tables.remove_rule", {"rule": rule.id})


@feature.result("tables.add_rule")
def _rule(scene: Scene, rule: RuleView | Asked) -> Card:
    if isinstance(rule, Asked):
        return wording.asking(scene, rule)
    _ = scene.locale
    text = tuple(map(paragraph, (_rule_text(_, rule), *rule.notes)))
    return Card(_("Rule in {table}", "Regla en {table}", table=rule.table), text, buttons=(_remove(_, rule),))


@feature.result("tables.rules")
def _rules(scene: Scene, page: Page[RuleView]) -> Card:
    _ = scene.locale
    if not page.items:
        return Card.saying(
            _(
                "It has no rules. /help table shows how to add one.",
                "No tiene reglas. Con /ayuda tabla ves cómo añadir una.",
            )
        )
    lines = bullets([_rule_text(_, rule) for rule in page.items])
    return Card(_("Rules", "Reglas"), (lines,), buttons=tuple(_remove(_, rule) for rule in page.items[:20]))


@feature.result("tables.remove_rule")
def _removed(scene: Scene, rule: RuleView) -> Card:
    return Card.saying(scene.locale("The rule {ref} is removed.", "Se ha quitado la regla {ref}.", ref=rule.id))
