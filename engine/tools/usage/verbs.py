from dataclasses import dataclass
from datetime import date, timedelta
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import func, select
from sqlmodel import col

from engine.agents import budget, definitions, prices
from engine.kernel.catalog import Feature
from engine.kernel.roles import Permission, may
from engine.kernel.values import MICROS, Dollars, Name
from engine.kernel.verbs import NO_AGENT, Call, Effect
from storage.tables import Agent, Member, Spend

feature = Feature()

MAX_LINES = 15
_SUMMED = (Spend.cost, Spend.input_tokens, Spend.output_tokens, Spend.cache_read_tokens, Spend.cache_write_tokens)


@dataclass(frozen=True)
class Spending:
    name: str
    calls: int
    cost_usd: float
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int


@dataclass(frozen=True)
class Today:
    spent_usd: float
    limit_usd: float


@dataclass(frozen=True)
class Usage:
    days: int
    total: Spending
    by_agent: list[Spending]
    by_member: list[Spending]
    by_day: list[Spending]
    """Every day, oldest first, named by its date."""
    today: Today
    """The organisation's budget."""
    unpriced: list[str]
    """Models that are counted at the dearest known rate."""


@dataclass(frozen=True)
class Price:
    model: str
    input: float
    output: float


@feature.verb("usage.get", needs=Permission.RUN_READ, effect=Effect.READ, private=True)
def get(call: Call, days: Annotated[int, Field(ge=1, le=366)] = 1) -> Usage:
    """Get the tokens and money spent over the last days: yours, or for admins, everyone's."""
    tx = call.tx
    last = date.fromisoformat(budget.today(tx))
    on_day: dict[str, list[Any]] = {str(last - timedelta(days=ago)): [] for ago in reversed(range(days))}
    where: list[Any] = [col(Spend.day).between(min(on_day), max(on_day))]
    if not may(call.member, Permission.BUDGET_MANAGE):
        where.append(col(Spend.member_id) == call.member.id)
    keys = (col(Spend.day), col(Spend.agent_id), col(Spend.member_id), col(Spend.model))
    sums = (func.count(), *(func.sum(col(column)) for column in _SUMMED))
    rows = tx.execute(select(*keys, *sums).where(*where).group_by(*keys)).all()

    def by(position: int, model: Any) -> list[Spending]:
        groups: dict[Any, list[Any]] = {}
        for row in rows:
            groups.setdefault(row[position], []).append(row)
        lines = [_spending(tx.get(model, key).name, group) for key, group in groups.items() if key]
        return sorted(lines, key=lambda line: -line.cost_usd)[:MAX_LINES]

    for row in rows:
        on_day[row.day].append(row)
    by_day = [_spending(day, group) for day, group in on_day.items()]
    unpriced = sorted(model for model in {row.model for row in rows} if not prices.is_priced(tx, model))
    today = _today(call, budget.ORGANISATION, budget.organisation_base(tx))
    return Usage(days, _spending("total", list(rows)), by(1, Agent), by(2, Member), by_day, today, unpriced)


@feature.verb("usage.raise", needs=Permission.BUDGET_MANAGE, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def raise_(call: Call, usd: Dollars, agent: Name | None = None) -> Today:
    """Add to today's budget, the organisation's or an agent's, and let the waiting work go on."""
    found = definitions.named(call.tx, agent) if agent else None
    scope, base = budget.ORGANISATION, budget.organisation_base(call.tx)
    if found and found.daily_budget is not None:
        scope, base = found.id, found.daily_budget
    budget.raise_today(call.tx, scope, round(usd * MICROS))
    return _today(call, scope, base)


@feature.verb("usage.set_price", needs=Permission.BUDGET_MANAGE, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def set_price(call: Call, model: Name, input: Dollars, output: Dollars) -> Price:
    """Set what a model costs, in dollars a million tokens. Use 0 for one that runs on your own machine."""
    prices.set_price(call.tx, model, input=input, output=output)
    return Price(model, input, output)


def _today(call: Call, scope: str, base: int) -> Today:
    spent, limit = budget.standing(call.tx, scope, base)
    return Today(spent / MICROS, limit / MICROS)


def _spending(name: str, rows: list[Any]) -> Spending:
    calls, cost, *tokens = (sum(int(row[column]) for row in rows) for column in range(4, 5 + len(_SUMMED)))
    return Spending(name, calls, cost / MICROS, *tokens)
