"""Figures for monitoring, read from the database, so that every process gives the same and no turn pays for them.

No query grows with the history that is kept: each follows an index to what is unfinished or recent.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from sqlalchemy import Select, func, select
from sqlmodel import col

from engine.agents import budget
from engine.kernel import decisions, outbox, runs
from engine.kernel.addresses import TERMINAL
from engine.kernel.catalog import Feature
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import MICROS
from engine.kernel.verbs import NO_AGENT, Call, Effect
from engine.tools.upkeep.holding import HOLD
from storage.tables import DayBudget, Decision, Notice, Run, Spend
from storage.tables.jobs import Job
from storage.tables.tasks import Task

feature = Feature()

RECENT_S = 3600
MAX_LANES_SEEN = 500
_TOKENS = ("input", "output", "cache_read", "cache_write")
_OPEN_TASKS = ("accepted", "working", "waiting", "needs_review")


@dataclass(frozen=True)
class Sample:
    value: float
    labels: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Metric:
    name: str
    help: str
    samples: list[Sample]
    type: Literal["gauge", "counter"] = "gauge"


@feature.verb("metrics.get", needs=Permission.AUDIT_READ, effect=Effect.READ, callers=NO_AGENT)
def get(call: Call) -> list[Metric]:
    """Get the figures that /metrics serves."""
    tx = call.tx
    held = Metric("held", "1 while a restore waits for an owner.", [Sample(bool(tx.fact(HOLD)) * 1)])
    return [*_of_runs(tx), *_of_waiting(tx), *_of_spending(tx), held]


def _of_runs(tx: Tx) -> list[Metric]:
    state, kind, wake_at = col(Run.state), col(Run.kind), col(Run.wake_at)
    recent = (col(Run.id) >= _first_run_since(tx, tx.now - RECENT_S), col(Run.ended_at).is_not(None))
    took = func.sum(col(Run.ended_at) - col(Run.started_at))
    ended = tx.execute(select(kind, state, func.count(), took).where(*recent).group_by(kind, state)).all()
    firsts = runs.first_of_each_lane(tx, MAX_LANES_SEEN) + tx.select(
        Run, state == runs.State.QUEUED, col(Run.lane).is_(None), limit=1
    )
    return [
        Metric("runs", "Unfinished runs.", _by_state(tx, Run, runs.UNFINISHED)),
        Metric(
            "recent_runs",
            "Runs made in the last hour that have ended.",
            [Sample(count, {"kind": kind, "state": state}) for kind, state, count, _ in ended],
        ),
        Metric(
            "recent_run_seconds",
            "What those runs took, from first start to end, added up.",
            [Sample(seconds or 0, {"kind": kind, "state": state}) for kind, state, _, seconds in ended],
        ),
        Metric(
            "queue_age_seconds",
            "Since the oldest run at the head of a queue first joined it.",
            _age(tx, min((run.queued_at or tx.now for run in firsts), default=None)),
        ),
        Metric(
            "timer_lag_seconds",
            "How overdue the earliest timer is.",
            _age(tx, _one(tx, select(func.min(wake_at)).where(wake_at.is_not(None)))),
        ),
    ]


def _of_waiting(tx: Tx) -> list[Metric]:
    is_open, unsent = col(Decision.state) == decisions.State.OPEN, col(Notice.state) == outbox.State.WAITING
    in_chat = col(Notice.address) != TERMINAL  # Those wait for as long as nobody opens it, which is no fault.
    return [
        Metric("open_decisions", "Decisions that wait for an answer.", [Sample(tx.count(Decision, is_open))]),
        Metric(
            "decision_age_seconds",
            "Since the oldest open decision was asked.",
            _age(tx, _one(tx, select(func.min(col(Decision.created_at))).where(is_open))),
        ),
        Metric(
            "outbox_messages",
            "Messages that are unsent, or that were given up on and are still on record.",
            _by_state(tx, Notice, tuple(state for state in outbox.State if state != outbox.State.SENT), in_chat),
        ),
        Metric(
            "outbox_age_seconds",
            "Since the oldest waiting message was written.",
            _age(tx, _one(tx, select(func.min(col(Notice.created_at))).where(unsent, in_chat))),
        ),
        Metric("tasks", "Open tasks.", _by_state(tx, Task, _OPEN_TASKS)),
        Metric("jobs", "Jobs and monitors.", _by_state(tx, Job, ("active", "paused"))),
    ]


def _of_spending(tx: Tx) -> list[Metric]:
    spent, limit = budget.standing(tx, budget.ORGANISATION, budget.organisation_base(tx))
    ever = _one(tx, select(func.sum(col(DayBudget.spent))).where(col(DayBudget.scope) == budget.ORGANISATION))
    sums = [func.sum(col(getattr(Spend, f"{kind}_tokens"))) for kind in _TOKENS]
    model = col(Spend.model)
    today = tx.execute(
        select(model, func.count(), *sums).where(col(Spend.day) == budget.today(tx)).group_by(model)
    ).all()
    return [
        Metric("spent_usd", "Spent on models, ever.", [Sample(int(ever or 0) / MICROS)], "counter"),
        Metric("today_spent_usd", "Spent today.", [Sample(spent / MICROS)]),
        Metric("today_budget_usd", "What may be spent today.", [Sample(limit / MICROS)]),
        Metric("today_model_calls", "Model calls today.", [Sample(row[1], {"model": row[0]}) for row in today]),
        Metric(
            "today_tokens",
            "Tokens today.",
            [
                Sample(int(tokens), {"model": row[0], "kind": kind})
                for row in today
                for kind, tokens in zip(_TOKENS, row[2:], strict=True)
            ],
        ),
    ]


def _by_state(tx: Tx, model: type[Run | Notice | Task | Job], states: tuple[str, ...], *where: Any) -> list[Sample]:
    state = col(model.state)
    counts = {
        row[0]: row[1]
        for row in tx.execute(select(state, func.count()).where(state.in_(states), *where).group_by(state))
    }
    return [Sample(counts.get(name, 0), {"state": str(name)}) for name in states]


def _first_run_since(tx: Tx, moment: float) -> int:
    """Ids grow with time, so halving finds it, and runs need no index that every turn would have to keep."""
    low, high = 0, (_one(tx, select(func.max(col(Run.id)))) or 0) + 1
    while low < high:
        middle = (low + high) // 2
        made_at = _one(tx, select(col(Run.created_at)).where(col(Run.id) >= middle).order_by(col(Run.id)).limit(1))
        low, high = (low, middle) if made_at >= moment else (middle + 1, high)
    return low


def _age(tx: Tx, since: float | None) -> list[Sample]:
    return [Sample(max(0, round(tx.now - since, 3)) if since else 0)]


def _one(tx: Tx, query: Select[Any]) -> Any:
    return tx.execute(query).scalar()
