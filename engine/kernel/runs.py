"""One state machine for every kind of work."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, bindparam, func, select, update
from sqlmodel import col

from engine.kernel.catalog import RunKind
from engine.kernel.dispatch import Ticket
from engine.kernel.events import RunEnded, RunInterrupted
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.kernel.signals import Cancel, Changed
from engine.kernel.tx import Tx
from storage.prepared import Prepared, snapshot, table_of
from storage.tables import Run

MAX_DEPTH = 10
MAX_CHAIN_RUNS = 100
MAX_CUTS = 3


class State(StrEnum):
    PENDING = "pending"
    QUEUED = "queued"
    RUNNING = "running"
    NEEDS_REVIEW = "needs_review"
    COMPLETED = "completed"
    FAILED = "failed"
    TIMEOUT = "timeout"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"


NEXT: Mapping[str, frozenset[State]] = {
    State.PENDING: frozenset({State.QUEUED, State.CANCELLED}),
    State.QUEUED: frozenset({State.RUNNING, State.SKIPPED, State.FAILED, State.CANCELLED}),
    State.RUNNING: frozenset(State) - {State.PENDING, State.RUNNING},
    State.NEEDS_REVIEW: frozenset({State.QUEUED, State.FAILED, State.CANCELLED}),
}  # Every other state is final: a retry is a new run.
UNFINISHED = tuple(NEXT)
STATE_NAMES: Mapping[State, Phrase] = {
    State.PENDING: Phrase("Pending", "Pendiente"),
    State.QUEUED: Phrase("Queued", "En cola"),
    State.RUNNING: Phrase("Running", "En curso"),
    State.NEEDS_REVIEW: Phrase("Needs review", "Por revisar"),
    State.COMPLETED: Phrase("Done", "Hecha"),
    State.FAILED: Phrase("Failed", "Fallida"),
    State.TIMEOUT: Phrase("Timed out", "Sin tiempo"),
    State.CANCELLED: Phrase("Cancelled", "Cancelada"),
    State.SKIPPED: Phrase("Skipped", "Omitida"),
}

_SLOTS = Prepared(
    select(col(Run.slot)).where(col(Run.state) == State.RUNNING.value, col(Run.lane) == bindparam("lane"))
)
_QUEUE = (
    select(table_of(Run))
    .where(col(Run.state) == State.QUEUED.value)
    .order_by(col(Run.lane), col(Run.queued_at), col(Run.id))
    .limit(1)
)
_FIRST = Prepared(_QUEUE.where(col(Run.lane) == bindparam("lane")))
_FIRST_OF_NEXT_LANE = Prepared(_QUEUE.where(col(Run.lane) > bindparam("lane")))


def is_over(run: Run) -> bool:
    return run.state not in NEXT


def create(tx: Tx, kind: RunKind, *, state: State = State.QUEUED, parent: Run | None = None, **columns: Any) -> Run:
    """A `pending` run is queued by its `wake_at` or its `event_key`, whichever comes first."""
    if parent:
        columns = _inherited(tx, parent, columns.get("lane"), columns.get("awaited", False)) | columns
    run = tx.insert(Run, **_born(tx, kind, state) | columns)
    _announce(tx, run)
    return run


def create_many(
    tx: Tx,
    kind: RunKind,
    names: Sequence[str],
    rows: Sequence[Sequence[Any]],
    *,
    lane: str,
    state: State,
    **shared: Any,
) -> list[int]:
    """Runs of one lane that differ only in the columns named. Returns their ids, in order."""
    last = tx.execute(select(func.max(col(Run.id)))).scalar() or 0
    tx.insert_many(Run, names, rows, **_born(tx, kind, state) | shared, lane=lane)
    ids = list(tx.execute(select(col(Run.id)).where(col(Run.id) > last).order_by(col(Run.id))).scalars())
    if ids:
        _announce(tx, tx.get(Run, ids[0]))  # Claiming the first of a lane offers the next.
    return ids


def cancel_unstarted(tx: Tx, *where: ColumnElement[bool], reason: Phrase) -> int:
    """In one statement, and with no `RunEnded`: for thousands of runs whose maker accounts for them itself."""
    ending = {"state": State.CANCELLED, "reason": tx.mask.deep(reason.dump()), "ended_at": tx.now}
    unstarted = (col(Run.started_at).is_(None), col(Run.ended_at).is_(None))
    return tx.execute(update(Run).where(*where, *unstarted).values(**ending, wake_at=None, event_key=None)).rowcount


def resize(tx: Tx, lane: str, *, limit: int, more_s: float) -> None:
    """Change how many of a lane run at once, and how long each may take, also for those that are under way."""
    in_lane = update(Run).where(col(Run.lane) == lane)
    longer = col(Run.time_left_s) + more_s
    tx.execute(in_lane.where(col(Run.state).in_(UNFINISHED)).values(lane_limit=limit, time_left_s=longer))
    tx.execute(in_lane.where(col(Run.state) == State.RUNNING).values(wake_at=col(Run.wake_at) + more_s))
    _offer_first(tx, lane)


def first_of_each_lane(tx: Tx, most: int) -> list[Run]:
    """One look-up a lane, however long its queue is."""
    firsts: list[Run] = []
    while len(firsts) < most and (rows := tx.query(_FIRST_OF_NEXT_LANE, lane=firsts[-1].lane if firsts else "")):
        firsts.append(snapshot(Run, rows[0]))
    return firsts


def wake(tx: Tx, run: Run) -> bool:
    """Queue a run that waits. False means that someone else moved it first, or that it is held."""
    if run.held_as:
        tx.update(run, held_wake_at=tx.now)
        return False
    queued = {"wake_at": None, "event_key": None, "queued_at": run.queued_at or tx.now}
    return run.state != State.RUNNING and bool(_move(tx, run, State.QUEUED, **queued))


def wake_all(tx: Tx, event_key: str) -> None:
    for run in tx.find_all(Run, event_key=event_key):
        wake(tx, run)


def postpone(tx: Tx, run: Run, wake_at: float) -> None:
    if run.held_as:
        tx.update(run, held_wake_at=wake_at)
    elif run.state in (State.PENDING, State.NEEDS_REVIEW):
        _announce(tx, tx.update(run, wake_at=wake_at))


def claim(tx: Tx, run: Run) -> Run | None:
    """Start a queued run, if it is first in its lane and a slot is free."""
    if run.state != State.QUEUED:
        return None
    slot, free = None, []
    if run.lane:
        taken = {row["slot"] for row in tx.query(_SLOTS, lane=run.lane)}
        free = [slot for slot in range(run.lane_limit) if slot not in taken]
        if len(taken) >= run.lane_limit or _offer_first(tx, run.lane, unless=run.id) != run.id:
            return None
        slot = free[0]
    running = _move(
        tx,
        run,
        State.RUNNING,
        slot=slot,
        epoch=run.epoch + 1,
        holder=tx.kernel.db.backend.process,
        wake_at=tx.now + run.time_left_s,
        started_at=run.started_at or tx.now,
    )
    if run.lane and free[1:]:
        _offer_first(tx, run.lane)
    return running


def park(tx: Tx, run: Run, *, event_key: str | None = None, until: float | None = None) -> None:
    """Give up its slot and stop its clock. It waits as a row, and begins again when it is woken."""
    _move(tx, run, State.NEEDS_REVIEW, event_key=event_key, wake_at=until)


def interrupt(tx: Tx, run: Run, *, clean: bool) -> None:
    """Put back a running run that its worker has lost. A clean stop is not held against it."""
    if run.state != State.RUNNING:
        return
    cuts = run.cuts + (not clean)
    if cuts >= MAX_CUTS or not tx.kernel.catalog.kinds[run.kind].resumes:
        reason = Phrase("The service stopped in the middle of it.", "El servicio se detuvo a la mitad.")
        end(tx, run, State.FAILED, reason=reason)
    elif queued := _move(tx, run, State.QUEUED, cuts=cuts, wake_at=None):
        tx.emit(RunInterrupted(queued))


def complete(tx: Tx, run: Run, output: Any = None) -> None:
    end(tx, run, State.COMPLETED, output=output)


def fail(tx: Tx, run: Run, refusal: Refusal) -> None:
    end(tx, run, State.FAILED, reason=refusal.phrase, code=refusal.code)


def cancel(tx: Tx, run: Run, reason: Phrase | None = None) -> bool:
    return end(tx, tx.get(Run, run.id), State.CANCELLED, reason=reason)


def end(
    tx: Tx,
    run: Run,
    state: State,
    *,
    reason: Phrase | None = None,
    code: Code | None = None,
    output: Any = None,
) -> bool:
    stored_reason = tx.mask.deep(reason.dump()) if reason else None
    closing = {"wake_at": None, "event_key": None, "ended_at": tx.now}
    ended = _move(tx, run, state, reason=stored_reason, code=code, output=output, **closing)
    if ended is None:
        return False
    outlived = state != State.CANCELLED and tx.kernel.catalog.kinds[run.kind].outlived
    for child in tx.find_all(Run, parent_id=run.id, ended_at=None):
        if child.awaited or not outlived:
            cancel(tx, child, reason)
    tx.emit(RunEnded(ended))
    return True


def warn(tx: Tx, run: Run, warning: Phrase) -> None:
    tx.update(run, warnings=[*tx.get(Run, run.id).warnings, tx.mask.deep(warning.dump())])


def with_waiters(tx: Tx, run: Run) -> list[Run]:
    """The run, and each ancestor that is waiting for it."""
    line = [run]
    while line[-1].awaited:
        line.append(tx.get(Run, line[-1].parent_id))
    return line


def ancestry(tx: Tx, run: Run) -> list[Run]:
    """The run, its parent, and so on up."""
    parent = tx.find(Run, id=run.parent_id)
    return [run, *(ancestry(tx, parent) if parent else ())]


def reason_of(run: Run) -> Phrase | None:
    return Phrase.load(run.reason) if run.reason else None


def _born(tx: Tx, kind: RunKind, state: State) -> dict[str, Any]:
    queued_at = tx.now if state == State.QUEUED else None
    return {
        "kind": kind.name,
        "state": state,
        "time_left_s": kind.limit_s,
        "created_at": tx.now,
        "queued_at": queued_at,
    }


def _move(tx: Tx, run: Run, to: State, **values: Any) -> Run | None:
    """The database settles races: the move counts only if the run is still as the caller saw it."""
    if to not in NEXT.get(run.state, ()):
        return None
    stops = run.state == State.RUNNING
    if stops:
        values |= {"slot": None, "time_left_s": max(1.0, (run.wake_at or tx.now) - tx.now)}
    if not tx.update_where(Run, {"id": run.id, "state": run.state, "epoch": run.epoch}, state=to, **values):
        return None
    moved = tx.get(Run, run.id)
    if to == State.QUEUED and run.lane:
        _offer_first(tx, run.lane)  # Thousands may come due together, and only the first could start.
    else:
        _announce(tx, moved)
    if stops or is_over(moved):
        tx.signal(Changed(run.id))
        if run.lane:
            _offer_first(tx, run.lane)
    if stops and not (tx.cause and tx.cause.id == run.id):
        tx.signal(Cancel(run.id, run.epoch))
    return moved


def _announce(tx: Tx, run: Run) -> None:
    if run.state == State.QUEUED:
        tx.after_commit(tx.kernel.dispatcher.offer, Ticket.of(run))
    elif run.wake_at and run.state != State.RUNNING:
        tx.after_commit(tx.kernel.keeper.expect, run.wake_at)


def _offer_first(tx: Tx, lane: str, unless: int | None = None) -> int | None:
    first = next((snapshot(Run, row) for row in tx.query(_FIRST, lane=lane)), None)
    if first and first.id != unless:
        _announce(tx, first)
    return first.id if first else None


def next_link(tx: Tx, cause: Run, count: int = 1) -> dict[str, Any]:
    """The columns that put so many runs in the chain of this one. It need not be their parent, which waits for them."""
    root_id = cause.root_id or cause.id
    # Calls have no lane. They are bounded by their run's steps, and are no links of a chain.
    chained = count and tx.count(Run, col(Run.root_id) == root_id, col(Run.lane).is_not(None))
    if count and (cause.depth >= MAX_DEPTH or chained + count > MAX_CHAIN_RUNS):
        raise Refusal(
            Code.RATE_LIMITED,
            "This chain of work was stopped: it may go {depth} deep and start {runs} runs. Check whether "
            "two things are triggering each other.",
            "Se detuvo esta cadena de trabajo: admite {depth} niveles y {runs} ejecuciones. Comprueba si hay "
            "dos cosas que se activan entre sí.",
            depth=MAX_DEPTH,
            runs=MAX_CHAIN_RUNS,
        )
    return {"root_id": root_id, "depth": cause.depth + 1}


def _inherited(tx: Tx, parent: Run, lane: str | None, awaited: bool) -> dict[str, Any]:
    lineage = {"parent_id": parent.id, **next_link(tx, parent, 1 if lane else 0)}
    if lane and awaited and any(ancestor.lane == lane for ancestor in with_waiters(tx, parent)):
        raise Refusal(
            Code.CONFLICT,
            "That would wait for ever on the work that asked for it. Start it without waiting.",
            "Eso esperaría para siempre al propio trabajo que lo pide. Inícialo sin esperar.",
        )
    shared = ("requester_id", "agent_id", "conversation_id", "address", "private", "background")
    return lineage | {name: getattr(parent, name) for name in shared}
