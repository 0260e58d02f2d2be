"""Long changes are made out of sight, in small steps, by the run that holds the table. This clears up after them."""

from sqlalchemy import delete, select, true, update
from sqlmodel import col

from engine.kernel import runs
from engine.kernel.catalog import Feature, RunKind
from engine.kernel.claims import Claim
from engine.kernel.events import RunEnded, Tidying
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from jobs.tables import sheets
from jobs.tables.records import ROWS
from storage.tables import Grant, Run
from storage.tables.sheets import RowReading, RowTask, Sheet, SheetChange, SheetRow

feature = Feature()

RESTORABLE_DAYS = 30
READINGS_KEPT_DAYS = 90
ROWS_A_STEP = 1000
EXPIRED_ROWS_A_STEP = 100
_HOLDERS = ("tables.import", "tables.alter")


async def hold(claim: Claim, sheet_id: int) -> Sheet:
    """Keep other long changes off the table until this run ends, and remove what earlier ones left."""
    await claim.write(_take, sheet_id)
    after: int | None = 0
    while after is not None:
        after = await claim.write(_tidy, sheet_id, after)
    return await claim.write(held, sheet_id)


def held(tx: Tx, run: Run, sheet_id: int) -> Sheet:
    sheet = tx.get(Sheet, sheet_id)
    if sheet.held_by != run.id:
        raise Refusal(
            Code.CONFLICT,
            "{table} was deleted meanwhile, so nothing was changed.",
            "{table} se borró mientras tanto, así que no se ha cambiado nada.",
            table=sheet.name,
        )
    return sheet


def schedule(tx: Tx) -> None:
    if tx.find(Run, state=runs.State.QUEUED, lane=UPKEEP.name) is None:
        runs.create(tx, UPKEEP, lane=UPKEEP.name, background=True)


def _take(tx: Tx, run: Run, sheet_id: int) -> None:
    sheet = tx.get(Sheet, sheet_id)
    holder = tx.find(Run, id=sheet.held_by) if sheet.held_by else None
    # A holder that is past its time belonged to a process that is gone. Upkeep gives way, since this tidies too.
    if holder and holder.id != run.id and holder.kind != UPKEEP.name and (holder.wake_at or 0) > tx.now:
        raise Refusal(
            Code.CONFLICT,
            "{table} is in the middle of an import or a change of columns. Try again in a moment.",
            "{table} está en medio de una importación o un cambio de columnas. Vuelve a intentarlo en un momento.",
            table=sheet.name,
        )
    tx.update(sheet, held_by=run.id)


def _tidy(tx: Tx, run: Run, sheet_id: int, after: int) -> int | None:
    """One step through the table's rows. Returns where to go on from."""
    sheet = held(tx, run, sheet_id)
    if not sheet.untidy:
        return None
    ahead = [ROWS.c.sheet_id == sheet.id, ROWS.c.id > after]
    last: int | None = tx.execute(
        select(ROWS.c.id).where(*ahead).order_by(ROWS.c.id).offset(ROWS_A_STEP).limit(1)
    ).scalar()
    rows = [*ahead, ROWS.c.id <= last] if last else ahead
    changes = [col(SheetChange.sheet_id) == sheet.id]
    changes += [col(SheetChange.row_id).between(after, last)] if last else []
    unseen = (ROWS.c.since > sheet.edition) | (ROWS.c.until <= sheet.edition)
    tx.execute(delete(ROWS).where(*rows, true() if sheet.hidden else unseen))
    tx.execute(update(ROWS).where(*rows, ROWS.c.until.is_not(None)).values(until=None))
    tx.execute(
        delete(SheetChange).where(*changes, true() if sheet.hidden else col(SheetChange.edition) > sheet.edition)
    )
    if sheet.stale_slots:
        tx.execute(update(ROWS).where(*rows).values(dict.fromkeys(sheet.stale_slots)))
    if last is None:
        tx.update(sheet, untidy=False, stale_slots=[])
        if sheet.hidden:
            tx.delete(Grant, kind=sheets.GRANT, ref=str(sheet.id))
    return last


def _forget_expired_rows(tx: Tx, run: Run) -> bool:
    long_ago = ROWS.c.deleted_at < tx.now - RESTORABLE_DAYS * 24 * 3600
    expired = tx.execute(select(ROWS.c.sheet_id, ROWS.c.id).where(long_ago).limit(EXPIRED_ROWS_A_STEP)).all()
    for sheet_id, row_id in expired:
        tx.delete(SheetRow, sheet_id=sheet_id, id=row_id)
        tx.delete(SheetChange, sheet_id=sheet_id, row_id=row_id)
        tx.update_where(RowTask, {"row_id": row_id}, row_id=None)
    return bool(expired)


async def _keep_up(claim: Claim) -> None:
    for sheet in await claim.kernel.read(lambda tx: tx.find_all(Sheet, untidy=True)):
        try:
            await hold(claim, sheet.id)
        except Refusal:
            continue  # Whoever holds it tidies it, and calls for upkeep again when it ends.
    while await claim.write(_forget_expired_rows):
        pass
    await claim.finish(runs.complete)


UPKEEP = feature.kind(RunKind("table_upkeep", lambda tx, run: _keep_up))


@feature.on(RunEnded)
def _let_go(tx: Tx, event: RunEnded) -> None:
    run = event.run
    if run.kind != UPKEEP.name and run.input.get("verb") not in _HOLDERS:
        return
    for sheet in tx.find_all(Sheet, held_by=run.id):
        tx.update(sheet, held_by=None)
        if sheet.untidy and run.kind != UPKEEP.name:
            schedule(tx)


@feature.on(Tidying)
def _once_a_day(tx: Tx, event: Tidying) -> None:
    event.delete(tx, RowReading, col(RowReading.at) < tx.now - READINGS_KEPT_DAYS * 24 * 3600)
    schedule(tx)
