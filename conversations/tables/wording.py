"""How values, rows and triggers read."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlmodel import col

from conversations.cards import Button, Card
from conversations.document import Paragraph, Span, paragraph
from conversations.features import Scene
from engine.kernel.phrases import Locale, shortened
from engine.kernel.refs import number_in
from engine.kernel.runs import STATE_NAMES
from jobs.tables.columns import CHOICES, TYPE_NAMES, Value, listed
from jobs.tables.questions import Asked
from jobs.tables.sheets import columns_of
from jobs.tables.views import ColumnView, RowView, TaskView, Trigger, column_view
from storage.tables.sheets import Sheet, SheetChange

MAX_TITLE_CHARS = 40
MAX_BRIEF_CHARS = 24
FIELDS_A_LINE = 3
DELAYS_H = (1, 3, 6, 12)

Columns = Mapping[str, ColumnView]


def columns_in(scene: Scene, table: str) -> Columns:
    sheet = scene.tx.get(Sheet, number_in(table, "S"))
    return {column.name: column_view(column) for column in columns_of(sheet)}


def last_changed(scene: Scene, table: str, row: str) -> list[str]:
    """The columns that the row's latest change wrote, such as a task's result."""
    sheet = scene.tx.get(Sheet, number_in(table, "S"))
    its = (col(SheetChange.sheet_id) == sheet.id, col(SheetChange.row_id) == number_in(row, "L"))
    latest = scene.tx.select(SheetChange, *its, order_by=[col(SheetChange.id).desc()], limit=1)
    written = [key for change in latest if change.kind == "changed" for key in change.detail]
    return [column.name for column in columns_of(sheet) if str(column.id) in written]


def value_text(_: Locale, value: Value, column: ColumnView | None = None) -> str:
    if value is None:
        return "—"
    if isinstance(value, bool):
        return _("yes", "sí") if value else "no"
    if not isinstance(value, str):
        # Four digits are as often a year or a number in a series.
        figure = _.number(value, "#,##0.######" if abs(value) >= 10_000 else "0.######")
        return f"{figure} {column.unit}".strip() if column else figure
    if column and column.type == "date" and value[:4].isdigit():
        from babel.dates import format_datetime

        return format_datetime(datetime.fromisoformat(value), "d MMM y" + ", HH:mm" * ("T" in value), locale=_.language)
    return value


def title_of(_: Locale, row: RowView) -> tuple[str | None, str]:
    """The column that names the row, and its text."""
    filled = {name: value for name, value in row.values.items() if value is not None}
    worded = (name for name, value in filled.items() if isinstance(value, str) and any(map(str.isalpha, value[:9])))
    name = next(worded, next(iter(filled), None))
    return name, shortened(value_text(_, filled[name]), MAX_TITLE_CHARS) if name else ""


def row_line(_: Locale, row: RowView, columns: Columns, first: Sequence[str] = (), *, brief: bool = False) -> Paragraph:
    """Its name, a few fields, and its task. After those in `first` come its statuses."""
    titled, title = title_of(_, row)

    def rank(name: str) -> tuple[int, bool]:
        return [*first, name].index(name), name not in columns or columns[name].type not in CHOICES

    names = sorted((name for name, value in row.values.items() if value is not None and name != titled), key=rank)
    fields = [
        ": ".join(
            shortened(part, MAX_BRIEF_CHARS) for part in (name, value_text(_, row.values[name], columns.get(name)))
        )
        for name in names[: 0 if brief else FIELDS_A_LINE]
    ]
    below = [" · ".join(fields), f"↳ {task_text(_, row.task)}" if row.task else ""]
    return paragraph(f"{row.id} ", Span(title, bold=True), "".join(f"\n{line}" for line in below if line))


def task_text(_: Locale, task: TaskView) -> str:
    return f"{task.agent} · {_.say(STATE_NAMES[task.state]) if task.state else _('Saved', 'Guardada')}"


def trigger_text(_: Locale, when: Trigger) -> str:
    if when.column:
        return _(
            "when {column} becomes {value}", "cuando {column} pase a {value}", column=when.column, value=when.value
        )
    return _("on {at:when}", "el {at:when}", at=when.at) if when.at else ""


def column_text(_: Locale, column: ColumnView) -> str:
    more = f" ({listed(column.options)})" if column.options else f" ({column.unit})" if column.unit else ""
    return f"{column.name}: {_.say(TYPE_NAMES[column.type])}{more}"


def trigger_buttons(_: Locale, row: str) -> list[Button]:
    """The card that has them has said whether the agent can only read."""
    labels = {"now": _("Now", "Ahora")} | {f"{n}h": _("In {n} h", "En {n} h", n=n) for n in DELAYS_H}
    return [
        Button(
            label,
            "rows.assign",
            {"rows": [row], "when": when, "confirm": True},
            "primary" if when == "now" else "plain",
        )
        for when, label in labels.items()
    ]


def asking(scene: Scene, asked: Asked) -> Card:
    again = (Button(choice.label, scene.verb, {**scene.args, **choice.args}) for choice in asked.choices)
    return Card.saying(asked.question, *again)


def typed_name(name: str, ref: str) -> str:
    """What to type for a table in a command."""
    return name if name.replace("-", "").isalnum() else ref


def hint(label: str, command: str) -> Paragraph:
    return paragraph(f"{label} ", Span(command, code=True))
