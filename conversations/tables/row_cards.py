from conversations.cards import Button, Card
from conversations.document import Block, Items, bullets, paragraph
from conversations.features import ChatFeature, Scene
from conversations.markup import parse
from conversations.tables import wording
from conversations.tables.commands import ROWS_A_CARD
from conversations.tables.wording import hint, value_text
from engine.kernel.phrases import Locale, Phrase, folded, shortened
from engine.kernel.runs import UNFINISHED, State
from engine.kernel.values import Page
from jobs.tables.columns import BODY, Value
from jobs.tables.queries import RowPage
from jobs.tables.row_verbs import ChangeView
from jobs.tables.upkeep import RESTORABLE_DAYS
from jobs.tables.views import RowRecord, RowView, TaskView

feature = ChatFeature()

MAX_VALUE_CHARS = 300
MAX_BODY_CHARS = 2000
MAX_STATUS_BUTTONS = 5
MAX_CHANGED_FIELDS = 4
_KINDS = {
    "added": Phrase("added it", "la añadió"),
    "deleted": Phrase("deleted it", "la borró"),
    "restored": Phrase("restored it", "la recuperó"),
}


@feature.result("rows.list")
def _rows(scene: Scene, page: RowPage) -> Card:
    _, columns = scene.locale, wording.columns_in(scene, page.table)
    if not page.items and (scene.args.get("where") or scene.args.get("deleted")):
        none = _(
            "No row of {table} matches. Look for words, or filter with COLUMN=VALUE.",
            "Ninguna fila de {table} coincide. Busca palabras o filtra con COLUMNA=VALOR.",
            table=page.table_name,
        )
        return Card.saying(none)
    if not page.items:
        command = _(
            "/row add {table} COLUMN=VALUE",
            "/fila añadir {table} COLUMNA=VALOR",
            table=wording.typed_name(page.table_name, page.table),
        )
        return Card(
            page.table_name,
            (hint(_("It has no rows yet. To add one:", "Aún no tiene filas. Para añadir una:"), command),),
        )
    asked_for = folded(f"{scene.args.get('where', '')} {scene.args.get('sort', '')}")

    def telling(row: RowView) -> list[str]:
        texts = {name: folded(value) for name, value in row.values.items() if isinstance(value, str)}
        found = [name for name, text in texts.items() if any(word in text for word in asked_for.split())]
        named = [name for name in columns if folded(name) in asked_for]
        return [*named, *found, *wording.last_changed(scene, page.table, row.id)]

    lines = Items(tuple((wording.row_line(_, row, columns, telling(row)),) for row in page.items))
    verb = "rows.restore" if scene.args.get("deleted") else "rows.get"
    opens = [Button(f"↩ {row.id}" if verb == "rows.restore" else row.id, verb, {"row": row.id}) for row in page.items]
    buttons = (*opens[: 2 * ROWS_A_CARD], *scene.more(page))
    return Card(f"{page.table} · {page.table_name}", (lines,), buttons=buttons, page=f"tables/{page.table}")


@feature.result("rows.get", "rows.add", "rows.update", "rows.restore")
def _row(scene: Scene, row: RowRecord) -> Card:
    _, columns = scene.locale, wording.columns_in(scene, row.table)
    text: list[Block] = [
        bullets(
            [
                f"{name}: {shortened(value_text(_, value, columns.get(name)), MAX_VALUE_CHARS)}"
                for name, value in row.values.items()
            ]
        )
    ]
    if row.body:
        text += parse(row.body[:MAX_BODY_CHARS] + "…" * (len(row.body) > MAX_BODY_CHARS))
    if row.task:
        text.append(paragraph("\n".join(_task_lines(_, row.task))))
    text += map(paragraph, row.notes)
    if scene.verb != "rows.update":
        change = _("/row set {row} COLUMN=VALUE", "/fila cambiar {row} COLUMNA=VALOR", row=row.id)
        text.append(hint(_("To change it:", "Para cambiarla:"), change))
    if scene.verb != "rows.update" and not row.task:
        assign = _("/row assign {row} INSTRUCTION", "/fila asignar {row} INSTRUCCIÓN", row=row.id)
        text.append(hint(_("To give it a task:", "Para darle una tarea:"), assign))
    status = next((column for column in columns.values() if column.type == "status"), None)
    moves = [
        Button(f"→ {option}", "rows.update", {"row": row.id, "values": {status.name: option}})
        for status in filter(None, [status])
        for option in status.options
        if option != row.values.get(status.name)
    ]
    history = Button(_("History", "Historial"), "rows.history", {"row": row.id, "limit": ROWS_A_CARD})
    buttons = (*(task_buttons(_, row.id, row.task) if row.task else ()), *moves[:MAX_STATUS_BUTTONS], history)
    title = " · ".join(filter(None, (row.id, wording.title_of(_, row)[1])))
    return Card(title, tuple(text), buttons=buttons, page=f"rows/{row.id}")


def _task_lines(_: Locale, task: TaskView) -> list[str]:
    waits = wording.trigger_text(_, task.when) if task.when and task.state == State.PENDING else ""
    state = " · ".join(filter(None, (wording.task_text(_, task), waits)))
    instruction = _("“{text}”", "«{text}»", text=task.instruction)
    return [_("Task: {state}", "Tarea: {state}", state=state), instruction, *filter(None, [task.reason])]


def task_buttons(_: Locale, row: str, task: TaskView) -> list[Button]:
    if task.state is None:
        return wording.trigger_buttons(_, row)
    buttons = [Button(_("Log", "Registro"), "runs.get", {"run": task.run})] * (task.state != State.PENDING)
    if task.state in UNFINISHED:
        buttons.append(Button(_("Cancel task", "Cancelar tarea"), "rows.cancel", {"rows": [row]}, "danger"))
    if task.state in (State.FAILED, State.TIMEOUT):
        buttons.append(Button(_("Retry", "Reintentar"), "rows.retry", {"rows": [row]}, "primary"))
    return buttons


@feature.result("rows.delete")
def _deleted(scene: Scene, row: RowRecord) -> Card:
    _ = scene.locale
    line = _(
        "{row} is deleted. It can be restored for {days} days.",
        "Se ha borrado {row}. Se puede recuperar durante {days} días.",
        row=f"{row.id} {wording.title_of(_, row)[1]}".strip(),
        days=RESTORABLE_DAYS,
    )
    return Card.saying(line, Button(_("Restore", "Recuperar"), "rows.restore", {"row": row.id}))


@feature.result("rows.history", "tables.history")
def _history(scene: Scene, page: Page[ChangeView]) -> Card:
    _ = scene.locale

    def field(name: str, pair: list[Value]) -> str:
        before, after = (shortened(value_text(_, value), 40) for value in pair)
        return f"{_('Notes', 'Notas') if name == BODY else name}: {before} → {after}"

    def line(change: ChangeView) -> str:
        who = (
            _("{agent} for {member}", "{agent} para {member}", agent=change.agent, member=change.member)
            if change.agent
            else change.member
        )
        head = " · ".join(filter(None, (_.when(change.at), who, change.run)))
        if change.kind in _KINDS:
            return f"{head} · {_.say(_KINDS[change.kind])}"
        fields = [field(*each) for each in change.fields.items()]
        shown = fields[:MAX_CHANGED_FIELDS] + ["…"] * (len(fields) > MAX_CHANGED_FIELDS)
        return "\n".join(filter(None, (head, change.what, *shown)))

    return Card(_("History", "Historial"), (bullets(list(map(line, page.items))),), buttons=scene.more(page))
