import re
from pathlib import PurePosixPath
from typing import Any

from conversations.commands import Command
from conversations.features import ChatFeature, DropCall, Dropped
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller
from jobs.tables import reach

feature = ChatFeature()
# A private table is named in a group in order to share it there. Whether it may be used there is for the verb to say.
feature.names["table"] = lambda call, name: reach.find(call, name) or reach.find(reach.in_private(call), name)

ROWS_A_CARD = 8
_SPREADSHEETS = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
_PAGE = {"limit": ROWS_A_CARD}


def _command(name: str, verb: str, takes: str, en: str, es: str, **more: Any) -> Command:
    """`name` is `english/spanish`. Each text is a summary, and after ` | ` an example."""
    summary, _, example = map(Phrase, en.partition(" | "), es.partition(" | "))
    return Command(Phrase(*name.split("/")), verb, summary, takes, example if example.en else None, **more)


def _grouped(args: dict[str, Any]) -> dict[str, Any]:
    by = re.fullmatch(r"(?:by|por) (.+)", args.get("where", ""), re.IGNORECASE)
    return args | {"where": None, "group_by": by[1]} if by else args


def _with_or_without_a_file(args: dict[str, Any]) -> dict[str, Any]:
    """As a file's caption, the command names only the table."""
    if "path" in args and not re.search(r"[./]|^F-\d+$", args["path"], re.IGNORECASE):
        args["table"] = f"{args.pop('path')} {args.get('table', '')}".strip()
    return args


def _with_its_format(args: dict[str, Any]) -> dict[str, Any]:
    named = re.fullmatch(r"""["“«]?(.+?)["”»]? (?:(csv)|xlsx|excel)""", args.get("table", ""), re.IGNORECASE)
    return args | {"table": named[1], "format": "csv" if named[2] else "xlsx"} if named else args


def _only_a_row(args: dict[str, Any]) -> dict[str, Any]:
    if "values" in args:
        raise Refusal(
            Code.INVALID,
            "To change it, write: /row set {row} {values}",
            "Para cambiarla, escribe: /fila cambiar {row} {values}",
            row=args["row"],
            values=shortened(args["values"], 200) if "=" in args["values"] else Phrase("COLUMN=VALUE", "COLUMNA=VALOR"),
        )
    return args


feature.commands += [
    _command(
        "table/tabla",
        "tables.list",
        "",
        "Your tables, and agents' work on their rows",
        "Tus tablas y el trabajo de los agentes en sus filas",
        fixed=_PAGE,
        also=("tables", "tablas"),
    ),
    _command(
        "table/tabla",
        "rows.list",
        "table where...",
        "Show its rows, all or some | Leads Stage=New Score>5 sort=-Score",
        "Ver sus filas, todas o algunas | Leads Etapa=Nuevo Puntos>5 orden=-Puntos",
        fixed=_PAGE,
        spaced=("sort",),
    ),
    _command(
        "table sample/tabla ejemplo",
        "tables.sample",
        "",
        "Make a table of leads to try things on",
        "Crear una tabla de leads para probar",
    ),
    _command(
        "table board/tabla tablero",
        "tables.board",
        "table column...",
        "Show it by status | Leads",
        "Verla por estados | Leads",
    ),
    _command(
        "table summary/tabla resumen",
        "rows.summary",
        "table where...",
        "Count and sum | Leads by Stage",
        "Contar y sumar | Leads por Etapa",
        refine=_grouped,
        spaced=("group_by", "sum"),
    ),
    _command(
        "table info/tabla info",
        "tables.get",
        "table...",
        "Its columns, people and agents | Leads",
        "Sus columnas, personas y agentes | Leads",
    ),
    _command(
        "table create/tabla crear",
        "tables.create",
        "name columns...",
        "Create one | Leads Company, Score:number, Stage:status(New|Qualified)",
        "Crear una | Leads Empresa, Puntos:número, Etapa:estado(Nuevo|Calificado)",
        also=("new", "nueva"),
    ),
    _command(
        "table import/tabla importar",
        "tables.import",
        "path table...",
        "As a file's caption, to add its rows to a table or update them | Leads key=Email",
        "Como comentario de un archivo, para añadir sus filas a una tabla o actualizarlas | Leads clave=Correo",
        refine=_with_or_without_a_file,
        spaced=("key", "sheet"),
    ),
    _command(
        "table export/tabla exportar",
        "tables.export",
        "table...",
        "Get it as xlsx or csv | Leads",
        "Descargarla en xlsx o csv | Leads",
        refine=_with_its_format,
    ),
    _command(
        "table column/tabla columna",
        "tables.alter",
        "table column...",
        "Add or change a column: type=, rename=, options=, drop_options=, drop=yes | Leads Score type=number",
        "Añadir o cambiar una columna: tipo=, renombrar=, opciones=, quitar_opciones=, quitar=sí | Leads Puntos "
        "tipo=número",
        spaced=("rename", "options", "drop_options"),
    ),
    _command(
        "table rename/tabla renombrar",
        "tables.alter",
        "table rename...",
        "Change its name | Leads Clients",
        "Cambiarle el nombre | Leads Clientes",
    ),
    _command(
        "table share/tabla compartir",
        "tables.share",
        "table to access",
        "With a member, everyone or here: read, write, full or none | Leads everyone read",
        "Con un miembro, todos o aquí: lectura, escritura, total o ninguno | Leads todos lectura",
    ),
    _command(
        "table attach/tabla conectar",
        "agents.attach_database",
        "table agent access",
        "Let an agent use it: read, write or full | Leads relevo write",
        "Dejar que un agente la use: lectura, escritura o total | Leads relevo escritura",
    ),
    _command(
        "table detach/tabla desconectar",
        "agents.detach_database",
        "table agent",
        "Take it away from an agent | Leads relevo",
        "Quitársela a un agente | Leads relevo",
    ),
    _command(
        "table assign/tabla asignar",
        "rows.assign",
        "table instruction...",
        "Have an agent work on every row: where=, agent=, when= | Leads Score this lead from 1 to 10",
        "Que un agente trabaje en cada fila: donde=, agente=, cuando= | Leads Puntúa este lead del 1 al 10",
        refine=lambda args: args if "rows" in args else {"where": ""} | args,
    ),
    _command(
        "table progress/tabla progreso",
        "assignments.get",
        "assignment",
        "How an assignment is going | G-1",
        "Cómo va un encargo | G-1",
    ),
    _command(
        "table tasks/tabla tareas",
        "rows.tasks",
        "table...",
        "Row tasks, of a table or of an agent | agent=relevo",
        "Las tareas de fila, de una tabla o de un agente | agente=relevo",
        fixed=_PAGE,
    ),
    _command(
        "table rule/tabla regla",
        "tables.add_rule",
        "table instruction...",
        "Assign a task to every new row (when=new) or on a value | Leads when=Stage=Qualified Draft a first mail",
        "Asignar una tarea a cada fila nueva (cuando=nueva) o con un valor | Leads cuando=Etapa=Calificado Redacta "
        "un primer correo",
    ),
    _command(
        "table rules/tabla reglas", "tables.rules", "table...", "List its rules | Leads", "Ver sus reglas | Leads"
    ),
    _command(
        "table remove-rule/tabla quitar-regla",
        "tables.remove_rule",
        "rule",
        "Remove a rule | G-2",
        "Quitar una regla | G-2",
    ),
    _command(
        "table enable/tabla activar",
        "tables.enable_tasks",
        "table...",
        "Switch on row tasks, or set their limits | Leads max_concurrent=5 max_minutes=30",
        "Activar las tareas de fila o fijar sus límites | Leads a_la_vez=5 minutos=30",
    ),
    _command(
        "table disable/tabla desactivar",
        "tables.disable_tasks",
        "table...",
        "Switch off row tasks | Leads",
        "Desactivar las tareas de fila | Leads",
    ),
    _command(
        "table history/tabla historial",
        "tables.history",
        "table...",
        "Its imports and changes of columns | Leads",
        "Sus importaciones y cambios de columnas | Leads",
        fixed=_PAGE,
    ),
    _command("table delete/tabla borrar", "tables.delete", "table...", "Delete it | Leads", "Borrarla | Leads"),
    _command("row/fila", "rows.get", "row values...", "See a row | L-12", "Ver una fila | L-12", refine=_only_a_row),
    _command(
        "row add/fila añadir",
        "rows.add",
        "table values...",
        "Add one | Leads Company=Acme Stage=New",
        "Añadir una | Leads Empresa=Acme Etapa=Nuevo",
        also=("new", "nueva", "agregar"),
    ),
    _command(
        "row set/fila cambiar",
        "rows.update",
        "row values...",
        "Change its fields | L-12 Stage=Qualified Score=8",
        "Cambiar sus campos | L-12 Etapa=Calificado Puntos=8",
        also=("edit", "editar", "update", "actualizar", "change", "modificar", "poner"),
    ),
    _command(
        "row notes/fila notas",
        "rows.update",
        "row body...",
        "Replace its notes | L-12 Call on Monday",
        "Sustituir sus notas | L-12 Llamar el lunes",
    ),
    _command(
        "row assign/fila asignar",
        "rows.assign",
        "rows instruction...",
        "Give it a task: agent=, when=now, 3h or Stage=Qualified | L-12 Find their website",
        "Darle una tarea: agente=, cuando=ahora, 3h o Etapa=Calificado | L-12 Busca su web",
    ),
    _command("row cancel/fila cancelar", "rows.cancel", "rows...", "Stop its task | L-12", "Detener su tarea | L-12"),
    _command(
        "row retry/fila reintentar",
        "rows.retry",
        "rows...",
        "Try its failed task again | L-12",
        "Repetir su tarea fallida | L-12",
    ),
    _command(
        "row history/fila historial",
        "rows.history",
        "row",
        "Who changed what | L-12",
        "Quién cambió qué | L-12",
        fixed=_PAGE,
    ),
    _command("row delete/fila borrar", "rows.delete", "row", "Delete it | L-12", "Borrarla | L-12"),
    _command(
        "row restore/fila restaurar",
        "rows.restore",
        "row",
        "Bring it back, within 30 days | L-12",
        "Recuperarla, durante 30 días | L-12",
    ),
]


def _import_a_spreadsheet(tx: Tx, caller: Caller, dropped: Dropped) -> DropCall | None:
    is_one = PurePosixPath(dropped.name).suffix.lower() in _SPREADSHEETS or dropped.media_type == "text/csv"
    return DropCall("tables.import", "path", {"agent": dropped.agent.handle}) if is_one else None


feature.drops.append(_import_a_spreadsheet)
