"""An agent never overwrites, unawares, what a person changed after it read the row."""

from collections.abc import Sequence

from sqlalchemy import bindparam, select
from sqlmodel import col

from engine.kernel import journal
from engine.kernel.phrases import shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller
from jobs.tables import records
from jobs.tables.sheets import row_ref
from storage.prepared import Prepared
from storage.tables import Member, Run, Step
from storage.tables.sheets import RowReading, Sheet, SheetChange, SheetRow

_LAST_REPLY = Prepared(
    select(col(Step.at))
    .where(col(Step.run_id) == bindparam("run"), col(Step.kind) == journal.Kind.REPLY.value)
    .order_by(col(Step.id).desc())
    .limit(1)
)


def reader(caller: Caller) -> Run | None:
    return caller.run if caller.agent else None


def note(tx: Tx, run: Run | None, row_ids: Sequence[int]) -> None:
    if run and run.conversation_id:
        rows = [(row_id,) for row_id in row_ids]
        tx.insert_many(RowReading, ["row_id"], rows, conversation_id=run.conversation_id, at=tx.now)


def note_if_first(tx: Tx, run: Run | None, row_id: int) -> None:
    """A write answers with the row. That is no reason to think that the agent has noticed a person's change."""
    if run and not tx.find(RowReading, conversation_id=run.conversation_id, row_id=row_id):
        note(tx, run, [row_id])


def check(tx: Tx, run: Run | None, sheet: Sheet, row: SheetRow, fields: records.Fields) -> None:
    if run is None or run.conversation_id is None:
        return
    # What it read in the very reply that makes this write, it has not seen yet.
    replied_at = next((step["at"] for step in tx.query(_LAST_REPLY, run=run.id)), tx.now)
    readings = [r.at for r in tx.find_all(RowReading, conversation_id=run.conversation_id, row_id=row.id)]
    read_at = max((at for at in readings if at < replied_at), default=None)
    if read_at is None:
        return
    for change in reversed(tx.find_all(SheetChange, sheet_id=sheet.id, row_id=row.id, agent_id=None)):
        column = next((column for column, _ in fields if str(column.id) in change.detail), None)
        if column and change.edition <= sheet.edition and _shown_at(tx, change) > read_at:
            raise Refusal(
                Code.CONFLICT,
                "{name} changed {column} of {row} to “{value}” after you read it, so nothing was written. Leave "
                "that field out, or read the row again with rows.get and then decide.",
                "{name} cambió {column} de {row} a «{value}» después de que la leyeras, así que no se ha escrito "
                "nada. Omite ese campo o vuelve a leer la fila con rows.get antes de decidir.",
                name=tx.get(Member, change.member_id).name,
                column=column.name,
                row=row_ref(row.id),
                value=shortened(records.stored_in(row, column) or "", 200),
            )


def _shown_at(tx: Tx, change: SheetChange) -> float:
    return tx.get(SheetChange, change.edition).at if change.edition else change.at
