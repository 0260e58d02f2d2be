"""Changes that features react to. A handler runs in the transaction that emitted it, and only writes rows."""

from dataclasses import dataclass

from engine.kernel.phrases import Phrase
from storage.tables import Decision, Member, Notice, Run


class Event:
    @property
    def key(self) -> str | None:
        """What a run that waits for this event has as its `event_key`."""
        return None


@dataclass(frozen=True)
class RunEnded(Event):
    run: Run


@dataclass(frozen=True)
class RunInterrupted(Event):
    """It was running, and goes back to the queue."""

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
