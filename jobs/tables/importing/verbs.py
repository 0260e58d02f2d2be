"""Importing a file: into a new table, or into one that is there."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

import orjson
from pydantic import Field

from engine.agents import definitions
from engine.kernel import members
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase, joined, shortened
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import Name
from engine.kernel.verbs import IN_PERSON, Call, Caller, Effect, Errand, Stakes
from engine.tools.files import sources
from engine.tools.files.parsing import TooCostly, Unparsable, parse_in_child
from engine.tools.files.verbs import FilePath
from jobs.tables import columns, questions, reach, sheets, upkeep, views
from jobs.tables.columns import MAX_NAME_CHARS, Column
from jobs.tables.importing.loading import Load
from jobs.tables.questions import Asked
from jobs.tables.sheets import Title, columns_of, table_ref
from jobs.tables.views import ColumnView
from storage.tables import Run
from storage.tables.sheets import Sheet, SheetChange

feature = Feature()

MAX_FILE_BYTES = 150 * 2**20
MAX_NOTES = 10
_COPY_NUMBER = re.compile(r" ?\(\d\d?\)\Z")
"""What a browser or a phone adds to the name of a file that is saved again."""
_KEY_WORDS = {"id", "email", "e-mail", "mail", "correo", "codigo", "code", "ref", "referencia", "sku", "nif", "dni"}


@dataclass(frozen=True)
class Imported:
    id: str
    name: str
    added: int
    updated: int
    rows: int
    """In the table now."""
    columns: list[ColumnView]
    status_candidates: list[str]
    """Text columns with few values. `tables.alter` with type `status` makes them usable in boards and triggers."""
    notes: list[str]


def _stakes(call: Call, table: str | None, agent: str | None) -> Stakes:
    if table and (found := reach.find(call, table)):
        reach.require(call, found, "write")
    if agent and definitions.named(call.tx, agent) and call.caller.via not in IN_PERSON:
        raise Refusal(
            Code.FORBIDDEN,
            "Only a person can attach a table as they import it. Use agents.attach_database.",
            "Solo una persona puede conectar una tabla al importarla. Usa agents.attach_database.",
        )
    return Stakes(Effect.REVERSIBLE, Phrase("Import a spreadsheet", "Importar una hoja de cálculo"))


@feature.verb("tables.import", needs=Permission.TABLE_WRITE, effect=_stakes)
async def import_(
    errand: Errand,
    path: FilePath | None = None,
    table: Title | None = None,
    key: Name | None = None,
    sheet: Name | None = None,
    header_row: Annotated[int, Field(ge=0)] | None = None,
    dates: Literal["day-first", "month-first"] | None = None,
    decimal: Literal["comma", "point"] | None = None,
    agent: Name | None = None,
) -> Imported | Asked:
    """Import the CSV or Excel file at `path`, all of it or nothing, into a table that is made if it is not there.

    In a table that is there, rows are added, or updated if they match on the column `key`. `dates`, `decimal`,
    `sheet` and `header_row` (0 for none) are needed only if the file is ambiguous. `agent` is attached at `write`.
    """
    claim, caller = errand.claim, errand.caller
    if path is None:
        raise Refusal(
            Code.INVALID,
            "There is no file to import. Send one with this command as its caption, or give its `path`.",
            "No hay ningún archivo que importar. Envía uno con este comando como comentario o indica su `path`.",
        )
    file_name, data = await sources.named(errand, path, most_bytes=MAX_FILE_BYTES)
    name = table or shortened(_COPY_NUMBER.sub("", PurePosixPath(file_name).stem), MAX_NAME_CHARS) or file_name
    target = await claim.kernel.read(lambda tx: _target(Call(tx, caller), name, path, is_meant=bool(table or key)))
    if isinstance(target, Asked):
        return target
    target = await upkeep.hold(claim, target.id) if target else None
    locale = await claim.kernel.read(members.locale_of, caller.member)
    wishes = {"sheet": sheet, "header_row": header_row, "dates": dates, "decimal": decimal}
    found = await _parsed(data, known=target.columns if target else [], unnamed=locale("Column", "Columna"), **wishes)
    del data
    if "problem" in found:
        return await claim.kernel.read(lambda tx: _not_imported(Call(tx, caller), file_name, found))
    mask = await claim.kernel.read(lambda tx: tx.mask)
    given = [Column(**column) for column in mask.deep(found["columns"])]
    load = Load(caller, target or await claim.write(_hidden, caller, name), mask(file_name), path, given, key)
    await load.stage(claim, found["batches"])
    return await claim.write(_reveal, load, found, agent)


def _target(call: Call, name: str, path: str, *, is_meant: bool) -> Sheet | Asked | None:
    """A file that merely has a table's name is not put into it unasked."""
    found = reach.find(call, name)
    if found is None:
        return None if is_meant or reach.is_name_free(call, name) else _ask_where(call, name, None)
    if not is_meant:
        return _ask_where(call, name, found)
    earlier = call.tx.find_all(SheetChange, sheet_id=found.id, row_id=None, kind="imported")
    if path.startswith("F-") and any(change.detail.get("source") == path for change in earlier):
        raise Refusal(
            Code.CONFLICT,
            "That file is already in {table}. To import it once more, send it again.",
            "Ese archivo ya está en {table}. Para importarlo otra vez, vuelve a enviarlo.",
            table=found.name,
        )
    return reach.require(call, found, "write")


def _ask_where(call: Call, name: str, twin: Sheet | None) -> Asked:
    ways: list[tuple[Phrase, dict[str, Any]]] = []
    if twin and twin.columns:
        whole, into = columns_of(twin), {"table": table_ref(twin.id)}
        key = next((c for c in whole if _KEY_WORDS & set(columns.name_key(c.name).split())), whole[0]).name
        ways.append((Phrase("Update by {key}", "Actualizar por {key}", key=key), into | {"key": key}))
        ways.append((Phrase("Add its rows", "Añadir sus filas"), into))
    ways.append((Phrase("New table", "Tabla nueva"), {"table": reach.free_name(call, name)}))
    problem = Phrase(
        "There is already a table called {name}. Where does this file go? Updating puts its values over the table's.",
        "Ya hay una tabla llamada {name}. ¿Dónde va este archivo? Al actualizar, sus valores sustituyen a los de "
        "la tabla.",
        name=twin.name if twin else name,
    )
    return questions.ask(call, Code.CONFLICT, problem, ways)


async def _parsed(data: bytes, **wishes: Any) -> dict[str, Any]:
    try:
        return await parse_in_child("jobs.tables.importing.child", data, wishes=orjson.dumps(wishes).decode())
    except TooCostly:
        code, problem = (
            Code.TOO_LARGE,
            Phrase(
                "It takes too long or too much memory to read. Split it, or save it as CSV.",
                "Leerlo lleva demasiado tiempo o memoria. Divídelo o guárdalo como CSV.",
            ),
        )
    except Unparsable:
        code, problem = (
            Code.INVALID,
            Phrase(
                "It is damaged, or not a spreadsheet. Save it again as xlsx or CSV.",
                "Está dañado o no es una hoja de cálculo. Guárdalo de nuevo como xlsx o CSV.",
            ),
        )
    return {"problem": problem.dump(), "code": code, "ways": []}


def _not_imported(call: Call, file_name: str, found: dict[str, Any]) -> Asked:
    nothing = Phrase("{file} has not been imported.", "{file} no se ha importado.", file=shortened(file_name, 100))
    problem = Phrase.load(call.tx.mask.deep(joined([nothing, Phrase.load(found["problem"])], " ").dump()))
    return questions.ask(
        call, Code(found["code"]), problem, [(Phrase.load(label), args) for label, args in found["ways"]]
    )


def _hidden(tx: Tx, run: Run, caller: Caller, name: str) -> Sheet:
    if number_in(name, "S") and "-" in name:
        reach.table(Call(tx, caller), name, "write")  # An id names no new table, so this refuses.
    reach.check_name_free(Call(tx, caller), name)
    return tx.update(sheets.create(tx, caller, name, hidden=True), held_by=run.id, untidy=True)


def _reveal(tx: Tx, run: Run, load: Load, found: dict[str, Any], agent: str | None) -> Imported:
    call = Call(tx, load.caller)
    if load.sheet.hidden:
        reach.check_name_free(call, load.sheet.name)
    else:
        reach.require(call, upkeep.held(tx, run, load.sheet.id), "write")
    sheet, followed = load.reveal(tx, run)
    notes = [*map(Phrase.load, found["notes"][:MAX_NOTES]), *followed]
    if agent and not sheets.attachment(tx, sheet, worker := definitions.named(tx, agent)):
        sheets.attach(tx, sheet, worker, "write")
        notes.append(
            Phrase("{agent} can read and write it.", "{agent} puede leerla y escribir en ella.", agent=worker.name)
        )
    return Imported(
        id=table_ref(sheet.id),
        name=sheet.name,
        added=load.added,
        updated=load.updated,
        rows=sheet.row_count,
        columns=list(map(views.column_view, columns_of(sheet))),
        status_candidates=found["few_valued"],
        notes=views.said(call, notes),
    )
