"""What a task did to the world outside, by the journal. Nothing that a model says goes into it."""

from dataclasses import dataclass
from enum import StrEnum

from sqlmodel import col

from engine.kernel import decisions, reviews, runs
from engine.kernel.phrases import Phrase
from engine.kernel.tx import Tx
from storage.tables import Decision, Run
from storage.tables.tasks import Task


class Outcome(StrEnum):
    CARRIED_OUT = "carried_out"
    UNDER_WAY = "under_way"
    UNKNOWN = "unknown"
    UNREVIEWED = "unreviewed"
    """It was only prepared: nobody said yes or no to it."""
    DECLINED = "declined"
    FAILED = "failed"


@dataclass(frozen=True)
class Action:
    summary: Phrase
    outcome: Outcome
    run: Run


def actions_of(tx: Tx, task: Task) -> list[Action]:
    """Oldest first. An attempt that did not happen is left out if the same call was made again."""
    calls = tx.select(Run, col(Run.conversation_id) == task.conversation_id, col(Run.fingerprint).is_not(None))
    actions = [Action(reviews.summary_of(run), _outcome(tx, run), run) for run in calls]
    last = {action.run.fingerprint: action for action in actions}
    return [a for a in actions if a.outcome in (Outcome.CARRIED_OUT, Outcome.UNKNOWN) or last[a.run.fingerprint] is a]


def any_under_way(tx: Tx, task: Task) -> bool:
    return any(action.outcome == Outcome.UNDER_WAY for action in actions_of(tx, task))


def _outcome(tx: Tx, run: Run) -> Outcome:
    if run.in_doubt:
        return Outcome.UNKNOWN
    if run.state == runs.State.COMPLETED or (run.output or {}).get("happened"):
        return Outcome.CARRIED_OUT
    if not runs.is_over(run) and (run.state != runs.State.NEEDS_REVIEW or run.input.get("approved_by")):
        return Outcome.UNDER_WAY
    if run.started_at or run.input.get("approved_by"):
        return Outcome.FAILED
    answered = tx.find(Decision, run_id=run.id, state=decisions.State.ANSWERED)
    return Outcome.DECLINED if answered else Outcome.UNREVIEWED
