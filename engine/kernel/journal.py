"""A run's steps: its log, and what it goes on from after a crash."""

from enum import StrEnum
from typing import Any

from engine.kernel.tx import Tx
from storage.tables import Conversation, Run, Step


class Kind(StrEnum):
    HEARD = "heard"
    """What the model is told: messages, notes, a summary."""
    REPLY = "reply"
    RESULT = "result"
    INTENT = "intent"
    """An outside action is about to begin."""


def append(tx: Tx, run: Run, kind: Kind, content: dict[str, Any], conversation: Conversation | None = None) -> Step:
    """With a conversation, the step is part of its transcript too."""
    if run.cuts:
        tx.update(run, cuts=0)
    return tx.insert(
        Step,
        run_id=run.id,
        conversation_id=conversation.id if conversation else None,
        segment=conversation.segment if conversation else 0,
        kind=kind,
        content=content,
        at=tx.now,
    )


def steps_of(tx: Tx, run: Run) -> list[Step]:
    return tx.find_all(Step, run_id=run.id)


def began_to_act(tx: Tx, run: Run) -> bool:
    return tx.find(Step, run_id=run.id, kind=Kind.INTENT) is not None
