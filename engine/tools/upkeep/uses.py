"""Which old runs and decisions are still in use. They go by families, so that none is left naming one that is gone."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Select, exists, or_, select
from sqlmodel import col

from engine.kernel import doubts
from engine.kernel.tx import Tx
from storage.tables import Conversation, Decision, Run, Step
from storage.tables.sheets import Assignment, RowTask, Sheet
from storage.tables.tasks import Task

DAY_S = 86400
HISTORY_KEPT_S = 90 * DAY_S
TIMERS_KEPT_S = 2 * DAY_S
IDS_A_QUERY = 500


@dataclass
class Named:
    """What unsent messages will need when they are drawn, and the files that any card may show."""

    runs: set[int] = field(default_factory=set)
    decisions: set[int] = field(default_factory=set)
    tasks: set[int] = field(default_factory=set)
    files: set[int] = field(default_factory=set)


@dataclass
class Family:
    """A run with all its descendants and their decisions, or one decision that belongs to no run."""

    runs: list[int] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)


def is_old_head(now: float) -> ColumnElement[bool]:
    is_timer = col(Run.requester_id).is_(None) & (col(Run.ended_at) < now - TIMERS_KEPT_S)
    return col(Run.parent_id).is_(None) & (is_timer | (col(Run.ended_at) < now - HISTORY_KEPT_S))


def is_lone_decision() -> ColumnElement[bool]:
    """One about an unknown result goes with its run, which is refused for as long as it is in doubt."""
    return col(Decision.run_id).is_(None) & (col(Decision.kind) != doubts.KIND)


def unused_families(tx: Tx, heads: Collection[int], named: Named) -> list[Family]:
    head_of, level = {head: head for head in heads}, list(heads)
    while level:
        children = list(_rows(tx, select(col(Run.id), col(Run.parent_id)), col(Run.parent_id), level))
        head_of |= {child: head_of[parent] for child, parent in children}
        level = [child for child, _ in children]
    families = {head: Family() for head in heads}
    for run_id, head in head_of.items():
        families[head].runs.append(run_id)
    used = {head_of[run_id] for run_id in _runs_in_use(tx, head_of, named)}
    for run_id, decision in _decisions_of(tx, [run_id for run_id, head in head_of.items() if head not in used]):
        families[head_of[run_id]].decisions.append(decision)
    return [family for head, family in families.items() if head not in used and is_settled(tx, family, named)]


def is_settled(tx: Tx, family: Family, named: Named) -> bool:
    """Its decisions are long closed, and no other shares their card or asks them again."""
    own = {decision.id for decision in family.decisions}
    for decision in family.decisions:
        if (decision.settled_at or tx.now) > tx.now - HISTORY_KEPT_S or decision.id in named.decisions:
            return False
        if decision.asked_again_as not in (None, *own) and tx.find(Decision, id=decision.asked_again_as):
            return False
        if tx.select(Decision, col(Decision.batch_id) == decision.id, col(Decision.id).not_in(own), limit=1):
            return False
    return True


def _runs_in_use(tx: Tx, head_of: dict[int, int], named: Named) -> Iterator[int]:
    run_id, ended_at = col(Run.id), col(Run.ended_at)
    is_recent = col(Run.parent_id).is_not(None) & (ended_at > tx.now - HISTORY_KEPT_S)
    of_a_task = exists().where(col(Task.conversation_id) == Run.conversation_id)
    on_a_row = exists().where(
        col(RowTask.run_id) == run_id,
        col(Assignment.id) == RowTask.assignment_id,
        col(Sheet.id) == Assignment.sheet_id,
        ~col(Sheet.hidden),
        col(RowTask.row_id).is_not(None) | (col(Assignment.unfinished) > 0),
    )
    in_use = or_(ended_at.is_(None), is_recent, col(Run.in_doubt), of_a_task, on_a_row)
    yield from (row[0] for row in _rows(tx, select(run_id).where(in_use), run_id, head_of))
    yield from head_of.keys() & named.runs
    for retry, retried in _rows(tx, select(run_id, col(Run.retry_of)), col(Run.retry_of), head_of):
        if head_of.get(retry) != head_of[retried]:
            yield retried
    current = (col(Conversation.id) == Step.conversation_id, col(Conversation.segment) == Step.segment)
    spoken = select(col(Step.run_id), col(Conversation.id), col(Conversation.open_at)).where(*current).distinct()
    goes_on: dict[int, bool] = {}
    for speaker, conversation_id, open_at in _rows(tx, spoken, col(Step.run_id), head_of):
        if conversation_id not in goes_on:
            goes_on[conversation_id] = open_at is not None or _was_active(tx, conversation_id)
        if goes_on[conversation_id]:
            yield speaker


def _was_active(tx: Tx, conversation_id: int) -> bool:
    """One that no chat carries can be taken up at any time, so it is kept whole until it has long been idle."""
    lately = col(Run.ended_at).is_(None) | (col(Run.ended_at) > tx.now - HISTORY_KEPT_S)
    return bool(tx.execute(select(exists().where(col(Run.conversation_id) == conversation_id, lately))).scalar())


def _decisions_of(tx: Tx, run_ids: list[int]) -> Iterator[tuple[int, Decision]]:
    for part in in_parts(run_ids):
        for decision in tx.select(Decision, col(Decision.run_id).in_(part)):
            yield decision.run_id or 0, decision
    acts = select(col(Run.id), col(Run.fingerprint)).where(col(Run.fingerprint).is_not(None))
    for run_id, fingerprint in _rows(tx, acts, col(Run.id), run_ids):
        for decision in tx.find_all(Decision, key=f"{doubts.KIND}:{fingerprint}"):
            if decision.data["run"] == run_id:
                yield run_id, decision


def in_parts(ids: Iterable[int]) -> Iterator[list[int]]:
    whole = list(ids)
    return (whole[start : start + IDS_A_QUERY] for start in range(0, len(whole), IDS_A_QUERY))


def _rows(tx: Tx, query: Select[*tuple[Any, ...]], column: Any, ids: Iterable[int]) -> Iterator[Any]:
    for part in in_parts(ids):
        yield from tx.execute(query.where(column.in_(part))).all()
