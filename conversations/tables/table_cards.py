from urllib.parse import urlencode

from conversations.cards import Button, Card
from conversations.document import Block, Heading, Items, Span, Table, bullets, paragraph
from conversations.features import ChatFeature, Scene
from conversations.tables import wording
from conversations.tables.commands import ROWS_A_CARD
from conversations.tables.wording import hint, value_text
from engine.kernel.addresses import is_address
from engine.kernel.phrases import Locale, Phrase, shortened
from engine.kernel.refs import number_in
from engine.kernel.values import Page
from jobs.tables.columns import CHOICES
from jobs.tables.exporting import Exported
from jobs.tables.importing.verbs import Imported
from jobs.tables.queries import Board, Group, Summary
from jobs.tables.questions import Asked
from jobs.tables.reach import ACCESS_NAMES, EVERYONE
from jobs.tables.views import ColumnView, TableSummary, TableView

feature = ChatFeature()

MAX_SHOWN_COLUMNS = 30
MAX_SHOWN_GROUPS = 25
MAX_SHOWN_PILES = 12
MAX_STATUS_OFFERS = 2
_STATUS_WORDS = ("etapa", "estado", "fase", "stage", "status")


def _heading(_: Locale, name: str, rows: int) -> str:
    return _("{name} · {n:# row|# rows}", "{name} · {n:# fila|# filas}", name=name, n=rows)


def _columns(_: Locale, columns: list[ColumnView]) -> Items:
    lines = [wording.column_text(_, column) for column in columns[:MAX_SHOWN_COLUMNS]]
    more = len(columns) - len(lines)
    return bullets(lines + [_("and {n} more", "y {n} más", n=more)] * bool(more))


def _see_rows(_: Locale, table: str) -> Button:
    return Button(_("See rows", "Ver filas"), "rows.list", {"table": table, "limit": ROWS_A_CARD}, "primary")


def _how_to_assign(_: Locale, name: str, ref: str) -> Block:
    command = _(
        "/table assign {table} INSTRUCTION", "/tabla asignar {table} INSTRUCCIÓN", table=wording.typed_name(name, ref)
    )
    return hint(_("To have an agent work on every row:", "Para que un agente trabaje en cada fila:"), command)


@feature.result("tables.list")
def _tables(scene: Scene, page: Page[TableSummary]) -> Card:
    _ = scene.locale
    how = _("To make one, send me an Excel or CSV file.", "Para crear una, envíame un archivo de Excel o un CSV.")
    if not page.items:
        sample = Button(_("Try a sample", "Probar un ejemplo"), "tables.sample")
        return Card.saying(_("There are no tables here yet. {how}", "Aquí aún no hay tablas. {how}", how=how), sample)
    lines = [f"{table.id} · {_heading(_, table.name, table.rows)}" for table in page.items]
    opens = [Button(shortened(t.name, 30), "rows.list", {"table": t.id, "limit": ROWS_A_CARD}) for t in page.items]
    return Card(_("Tables", "Tablas"), (bullets(lines), paragraph(how)), buttons=(*opens, *scene.more(page)))


@feature.result("tables.get", "tables.create", "tables.alter", "tables.enable_tasks", "tables.disable_tasks")
@feature.result("agents.attach_database", "agents.detach_database")
def _table(scene: Scene, table: TableView, *more: Block) -> Card:
    _ = scene.locale

    def accesses(by_name: dict[str, str]) -> str:
        names = {EVERYONE: _("everyone", "todos")} | {who: scene.place(who) for who in by_name if is_address(who)}
        return ", ".join(f"{names.get(who, who)} ({_.say(ACCESS_NAMES[has])})" for who, has in by_name.items())

    limits = table.tasks and _(
        "{n} at once, {minutes:number} min each",
        "{n} a la vez, {minutes:number} min cada una",
        n=table.tasks.max_concurrent,
        minutes=table.tasks.max_minutes,
    )
    fields = (
        (_("Shared with", "Compartida con"), accesses(table.shared_with) or _("nobody", "nadie")),
        (_("Agents", "Agentes"), accesses(table.agents) or _("none", "ninguno")),
        (_("Row tasks", "Tareas de fila"), limits or _("off", "desactivadas")),
    )
    buttons = [_see_rows(_, table.id), Button(_("Export", "Exportar"), "tables.export", {"table": table.id})]
    if any(column.type in CHOICES for column in table.columns):
        buttons.insert(1, Button(_("Board", "Tablero"), "tables.board", {"table": table.id}))
    title = f"{table.id} · {_heading(_, table.name, table.rows)}"
    return Card(title, (_columns(_, table.columns), *more), fields, buttons=tuple(buttons), page=f"tables/{table.id}")


@feature.result("tables.sample")
def _sample(scene: Scene, table: TableView) -> Card:
    _ = scene.locale
    command = _(
        "/table assign {table} Score this lead from 1 to 10",
        "/tabla asignar {table} Puntúa este lead del 1 al 10",
        table=table.name,
    )
    return _table(
        scene, table, hint(_("These leads are made up. Try:", "Estos leads son inventados. Prueba:"), command)
    )


@feature.result("tables.import")
def _imported(scene: Scene, result: Imported | Asked) -> Card:
    if isinstance(result, Asked):
        return wording.asking(scene, result)
    _ = scene.locale
    counts = _("I imported {n:# row|# rows}.", "He importado {n:# fila|# filas}.", n=result.added)
    if result.updated or "key" in scene.args:
        counts = _(
            "I added {added:# row|# rows} and updated {updated:number}.",
            "He añadido {added:# fila|# filas} y actualizado {updated:number}.",
            added=result.added,
            updated=result.updated,
        )
    text: list[Block] = [
        paragraph(counts),
        _columns(_, result.columns),
        *[paragraph("\n".join(result.notes))] * bool(result.notes),
    ]
    likeliest = [name for name in result.status_candidates if name.lower() in _STATUS_WORDS] or result.status_candidates
    if likeliest:
        why = _(
            "A column with few values can be a status, which gives it a board and lets it start tasks.",
            "Una columna con pocos valores puede ser un estado: así tiene tablero y puede iniciar tareas.",
        )
        text.append(paragraph(why))
    offers = [_as_status(_, result.id, name) for name in likeliest[:MAX_STATUS_OFFERS]]
    return Card(
        f"{result.id} · {_heading(_, result.name, result.rows)}",
        (*text, _how_to_assign(_, result.name, result.id)),
        buttons=(_see_rows(_, result.id), *offers),
    )


def _as_status(_: Locale, table: str, column: str) -> Button:
    label = _("{name} as status", "{name} como estado", name=shortened(column, 20))
    if column.lower() == _("status", "estado"):
        label = _("Convert {name}", "Convertir {name}", name=column)
    return Button(label, "tables.alter", {"table": table, "column": column, "type": "status"})


@feature.result("tables.export")
def _exported(scene: Scene, exported: Exported) -> Card:
    heading = _heading(scene.locale, exported.table, exported.rows)
    if exported.file is None:
        return Card.saying(f"{heading} → {exported.path}")
    return Card(text=(paragraph(heading),), files=(scene.file(number_in(exported.file, "F") or 0),))


@feature.result("tables.share")
def _shared(scene: Scene, share: dict[str, str]) -> Card:
    _ = scene.locale
    to = Phrase("this chat", "este chat") if share["to"].lower() in ("here", "aquí", "aqui") else share["to"]
    if share["access"] == "none":
        return Card.saying(
            _(
                "{table} is no longer shared with {to}.",
                "{table} ya no se comparte con {to}.",
                table=share["name"],
                to=to,
            )
        )
    line = Phrase(
        "{table} is shared with {to} ({access}).",
        "{table} se comparte con {to} ({access}).",
        table=share["name"],
        to=to,
        access=ACCESS_NAMES[share["access"]],
    )
    return Card.saying(_.say(line))


@feature.result("tables.delete")
def _deleted(scene: Scene, table: TableSummary) -> Card:
    return Card.saying(scene.locale("{name} is deleted.", "Se ha borrado {name}.", name=table.name))


@feature.result("tables.board")
def _board(scene: Scene, board: Board) -> Card:
    _, text, buttons = scene.locale, list[Block](), []
    piles = board.piles if len(board.piles) <= MAX_SHOWN_PILES else [pile for pile in board.piles if pile.count]
    for pile in piles[:MAX_SHOWN_PILES]:
        label = f"{pile.value or _('Empty', 'Sin valor')} · {_.number(pile.count)}"
        lines = [(wording.row_line(_, row, {}, brief=True),) for row in pile.rows]
        if more := pile.count - len(lines):
            lines.append((paragraph(_("and {n:number} more", "y {n:number} más", n=more)),))
        text += [Heading((Span(label),)), Items(tuple(lines))] if lines else [paragraph(Span(label, bold=True))]
        where = {"table": board.table.id, "where": {board.column: pile.value}, "limit": ROWS_A_CARD}
        buttons += [Button(label, "rows.list", where)] * bool(pile.count)
    page = f"tables/{board.table.id}/board?{urlencode({'column': board.column})}"
    return Card(f"{board.table.name} · {board.column}", tuple(text), buttons=tuple(buttons), page=page)


@feature.result("rows.summary")
def _summary(scene: Scene, summary: Summary) -> Card:
    _ = scene.locale

    def cells(group: Group) -> tuple[tuple[Span], ...]:
        return tuple(
            (Span(shortened(value_text(_, v), 40)),) for v in (*group.by.values(), group.count, *group.sum.values())
        )

    text: list[Block] = []
    if groups := summary.groups[:MAX_SHOWN_GROUPS]:
        names = (*groups[0].by, _("Rows", "Filas"), *summary.sum)
        text.append(Table(tuple((Span(name),) for name in names), tuple(map(cells, groups))))
    if len(summary.groups) > len(groups):
        text.append(paragraph(_("These are the {n} largest groups.", "Son los {n} grupos más grandes.", n=len(groups))))
    fields = tuple(
        (
            name,
            _(
                "{sum} in all, {mean} on average",
                "{sum} en total, {mean} de media",
                sum=value_text(_, total),
                mean=_.number(float(mean), "#,##0.##"),
            ),
        )
        for name, total in summary.sum.items()
        if (mean := summary.average[name]) is not None
    )
    return Card(_heading(_, summary.table, summary.count), tuple(text), fields)
