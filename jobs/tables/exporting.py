"""A table as a file, by whichever way its caller takes files."""

import asyncio
import base64
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import orjson
from sqlalchemy import select

from engine.kernel import members
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import Name
from engine.kernel.verbs import Call, Caller, Effect, Errand, Stakes, Via
from engine.tools.files.owners import workspace_of
from engine.tools.files.parsing import TooCostly, parse_in_child
from engine.tools.files.verbs import FilePath, enclose
from jobs.tables import filters, reach, records
from jobs.tables.columns import BODY_HEADER
from jobs.tables.filters import Where
from jobs.tables.records import BODY_COLUMN, ROWS
from jobs.tables.sheets import columns_of

feature = Feature()

MAX_XLSX_CELLS = 2_000_000
MAX_SENT_BYTES = 45 * 2**20
ROWS_A_LINE = 1000


@dataclass(frozen=True)
class Exported:
    table: str
    rows: int
    path: str | None = None
    """On this machine for the command line, and in its workspace for an agent."""
    file: str | None = None
    """The stored file, for a chat or the API."""


def _stakes(call: Call, table: str) -> Stakes:
    return Stakes(
        Effect.REVERSIBLE, Phrase("Export {table}", "Exportar {table}", table=reach.table(call, table, "read").name)
    )


@feature.verb("tables.export", needs=Permission.TABLE_READ, effect=_stakes)
async def export(
    errand: Errand,
    table: Name,
    format: Literal["csv", "xlsx"] | None = None,
    where: Where | None = None,
    path: FilePath | None = None,
) -> Exported:
    """Export a table as xlsx or CSV. An agent gets it in its workspace, to send with files.send."""
    claim, caller = errand.claim, errand.caller
    kind = format or ("csv" if (path or "").lower().endswith(".csv") else "xlsx")
    name, count, lines = await claim.kernel.read(_dump, caller, table, where, kind)
    try:
        data = base64.b64decode((await parse_in_child("jobs.tables.export_child", lines, kind=kind))["file"])
    except TooCostly:
        raise _too_large(name) from None
    file_name = re.sub(r"[^\w .()-]", "_", name).strip(". ") + f".{kind}"
    if caller.via == Via.CLI:
        target = Path(claim.run.input["folder"]) / Path(path or file_name).expanduser()  # noqa: ASYNC240
        await asyncio.to_thread(_to_this_machine, target, data, replaces=bool(path))
        return Exported(name, count, path=str(target))
    if caller.agent:
        await asyncio.to_thread((await claim.kernel.read(workspace_of, caller)).write, path or file_name, data)
        return Exported(name, count, path=path or file_name)
    if len(data) > MAX_SENT_BYTES:
        raise _too_large(name)
    stored = await claim.write(lambda tx, run: enclose(tx, file_name, data, run.id))
    return Exported(name, count, file=f"F-{stored.id}")


def _dump(tx: Tx, caller: Caller, table: str, where: dict[str, Any] | str | None, kind: str) -> tuple[str, int, bytes]:
    call = Call(tx, caller)
    sheet = reach.table(call, table, "read")
    whole, matching = columns_of(sheet), filters.conditions(call, sheet, where)
    if records.ids_where(tx, sheet, *matching, ROWS.c.body.is_not(None), most=1):
        whole.append(replace(BODY_COLUMN, name=members.locale_of(tx, caller.member).say(BODY_HEADER)))
    rows = select(ROWS.c.id, *(ROWS.c[column.slot] for column in whole)).where(*records.live(sheet), *matching)
    lines, count = [orjson.dumps(whole)], 0
    for batch in tx.execute(rows.order_by(ROWS.c.id)).partitions(ROWS_A_LINE):
        count += len(batch)
        if kind == "xlsx" and count * len(whole) > MAX_XLSX_CELLS:
            raise _too_large(sheet.name)
        lines.append(tx.mask.data(orjson.dumps([row[1:] for row in batch])))
    return sheet.name, count, b"\n".join(lines)


def _to_this_machine(target: Path, data: bytes, *, replaces: bool) -> None:
    try:
        with target.open("wb" if replaces else "xb") as file:
            file.write(data)
    except OSError as error:
        raise Refusal(
            Code.CONFLICT,
            "I can't write {path} ({cause}). Say where with path=.",
            "No puedo escribir {path} ({cause}). Indica dónde con path=.",
            path=shortened(str(target), 200),
            cause=error.strerror,
        ) from None


def _too_large(table: str) -> Refusal:
    return Refusal(
        Code.TOO_LARGE,
        "{table} is too large for one such file. Export it as CSV from the command line, or in parts with where=.",
        "{table} es demasiado grande para un archivo así. Expórtala como CSV desde la línea de comandos, o por "
        "partes con donde=.",
        table=table,
    )
