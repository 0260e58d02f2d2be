"""Keeps the card of something that changes many times a second up to date, without an edit for each change."""

from collections.abc import Mapping
from typing import Any

from engine.kernel import outbox, runs
from engine.kernel.catalog import Feature, RunKind
from engine.kernel.tx import Tx
from storage.tables import Run

feature = Feature()

REST_S = 3


def refresh(tx: Tx, subject: str, kind: str, payload: Mapping[str, Any]) -> None:
    """As `outbox.refresh`: at once after a quiet spell, and otherwise when the rest since the last one is over."""
    key, card = f"pace:{subject}", {"subject": subject, "kind": kind, "payload": payload}
    resting = tx.find(Run, key=key)
    if resting is None:
        outbox.refresh(tx, subject, kind, payload)
        runs.create(tx, _REST, state=runs.State.PENDING, wake_at=tx.now + REST_S, key=key)
    elif resting.input != card:
        tx.update(resting, input=card)


def _rested(tx: Tx, run: Run) -> None:
    runs.complete(tx, tx.update(run, key=None))
    if run.input:
        refresh(tx, **run.input)


_REST = feature.kind(RunKind("card_timer", _rested))
