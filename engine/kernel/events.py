"""Changes that features react to. A handler runs in the transaction that emitted it, and only writes rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, delete, select, tuple_
from sqlmodel import SQLModel

from engine.kernel.phrases import Phrase
from storage.prepared import table_of
from storage.tables import Decision, Member, Notice, Run
from storage.transaction import Transaction


class Event:
    @property
    def key(self) -> str | None:
        """What a run that waits for this event has as its `event_key`."""
        return None


@dataclass(frozen=True)
class RunEnded(Event):
    run: Run

    @property
    def key(self) -> str:
        return f"ended:{self.run.id}"


@dataclass(frozen=True)
class RunInterrupted(Event):
    """It was running, and goes back to the queue."""

    run: Run


@dataclass(frozen=True)
class TimerDropped(Event):
    """An owner dropped what a restore held. This run of the service's own goes on unless a handler ends it."""

    run: Run


@dataclass(frozen=True)
class DecisionOpened(Event):
    decision: Decision


@dataclass(frozen=True)
class DecisionSettled(Event):
    decision: Decision

    @property
    def key(self) -> str:
        return f"decision:{self.decision.id}"


@dataclass(frozen=True)
class MemberRemoved(Event):
    member: Member


@dataclass(frozen=True)
class NoticeFailed(Event):
    notice: Notice
    reason: Phrase


@dataclass(frozen=True)
class AddressMoved(Event):
    old: str
    new: str


@dataclass(frozen=True)
class ServiceStarted(Event):
    """For features that keep a pending run of their own, to make sure that it is there."""


@dataclass(frozen=True)
class Tidying(Event):
    """Once a day. Each feature deletes what it has kept long enough."""

    unfinished: list[type] = field(default_factory=list)

    def delete(self, tx: Transaction, model: type[SQLModel], *where: ColumnElement[bool], most: int = 200) -> None:
        """Delete some of these rows. While more are left, the event comes again."""
        table = table_of(model)
        some = select(*table.primary_key).where(*where).limit(most)
        if tx.execute(delete(table).where(tuple_(*table.primary_key).in_(some))).rowcount == most:
            self.unfinished.append(model)


@dataclass(frozen=True)
class Happened(Event):
    """Something that other features may wait for or start from, with no knowledge of the one it came from."""

    topic: str
    """What it happened to, as people name it: `row:` and a row's id, `job:J-3`, `hook:H-1`, `mail`."""
    text: str
    """For a model, which is to take it as data."""
    data: Mapping[str, Any] = field(default_factory=dict)
