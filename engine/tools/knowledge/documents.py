"""Stores and deletes a document's passages in small transactions, so that chat never waits for them."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import delete, select
from sqlmodel import col

from engine.kernel import runs
from engine.kernel.catalog import Feature, RunKind, Work
from engine.kernel.claims import Claim
from engine.kernel.events import RunEnded, Tidying
from engine.kernel.tx import Tx
from storage.tables import Run
from storage.tables.library import Collection, Document, Passage

feature = Feature()

ADD = "knowledge.add"
PASSAGES_A_TRANSACTION = 10
_REMOVED = (col(Document.collection_id).is_(None), col(Document.loading_in).is_(None))


async def load(claim: Claim, source: str, passages: Sequence[dict[str, Any]]) -> Document:
    """It stays hidden until `reveal`."""

    def begin(tx: Tx, run: Run) -> Document:
        _abandon(tx, run)  # What it had stored before a crash.
        return tx.insert(Document, loading_in=run.id, source=source, passages=len(passages), added_at=tx.now)

    def store(tx: Tx, run: Run, batch: Sequence[dict[str, Any]]) -> None:
        for passage in batch:
            tx.insert(Passage, document_id=document.id, **passage)

    document = await claim.write(begin)
    for start in range(0, len(passages), PASSAGES_A_TRANSACTION):
        await claim.write(store, passages[start : start + PASSAGES_A_TRANSACTION])
    return document


def reveal(tx: Tx, document: Document, base: Collection) -> bool:
    """True if it takes the place of an earlier one from the same source."""
    replaced = remove(tx, collection_id=base.id, source=document.source)
    tx.update(document, collection_id=base.id, loading_in=None)
    return bool(replaced)


def remove(tx: Tx, **which: Any) -> int:
    """They are gone from every search at once, and their passages are deleted in the background."""
    removed = tx.update_where(Document, which, collection_id=None, loading_in=None)
    if removed:
        _purge_soon(tx)
    return removed


def _abandon(tx: Tx, run: Run) -> None:
    remove(tx, loading_in=run.id)


def _purge_soon(tx: Tx) -> None:
    if not tx.find(Run, state=runs.State.QUEUED, lane=PURGE.name):
        runs.create(tx, PURGE, lane=PURGE.name, background=True)


def _purge_some(tx: Tx, run: Run) -> bool:
    """False once there is nothing left."""
    document = tx.find(Document, collection_id=None, loading_in=None)
    if document is None:
        runs.complete(tx, run)
        return False
    some = select(col(Passage.id)).where(col(Passage.document_id) == document.id).limit(PASSAGES_A_TRANSACTION)
    if tx.execute(delete(Passage).where(col(Passage.id).in_(some))).rowcount < PASSAGES_A_TRANSACTION:
        tx.delete(Document, id=document.id)
    return True


def _begin_purge(tx: Tx, run: Run) -> Work:
    async def purge(claim: Claim) -> None:
        while await claim.write(_purge_some):
            pass

    return purge


PURGE = feature.kind(RunKind("knowledge_purge", _begin_purge))


@feature.on(RunEnded)
def _drop_what_was_half_stored(tx: Tx, event: RunEnded) -> None:
    if event.run.input.get("verb") == ADD:
        _abandon(tx, event.run)


@feature.on(Tidying)
def _finish_a_purge_that_ran_out_of_time(tx: Tx, event: Tidying) -> None:
    if tx.count(Document, *_REMOVED):
        _purge_soon(tx)
