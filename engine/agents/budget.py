"""Spending stops at the budget: the most that a call can cost is set aside before it is made."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import func, select
from sqlmodel import col

from engine.agents.prices import Rates
from engine.agents.replies import Usage
from engine.kernel import decisions, runs
from engine.kernel.briefs import ADMINS, Brief, Option
from engine.kernel.catalog import Feature
from engine.kernel.events import DecisionSettled, RunEnded, RunInterrupted
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from engine.kernel.values import MICROS
from storage.prepared import Prepared
from storage.tables import Agent, DayBudget, Decision, Run, Spend

feature = Feature()

ORGANISATION = "organisation"
RAISED = "budget"
"""The event key of the runs that wait for more budget, and the kind of the decision about it."""
PARENT_PAYS = "parent_pays"
"""In a run's input: it spends from its parent's limit, even once the parent has stopped waiting for it."""
BACKGROUND_SHARE = 0.8
MIN_OUTPUT_TOKENS = 1024

_IN_FLIGHT = col(Spend.held).is_not(None)
_HELD = Prepared(
    select(col(Spend.agent_id), func.sum(col(Spend.held)).label("held")).where(_IN_FLIGHT).group_by(col(Spend.agent_id))
)


@dataclass(frozen=True)
class DailyBudget:
    usd: float


@dataclass(frozen=True)
class Reserved:
    spend: Spend
    max_tokens: int
    rates: Rates


@dataclass(frozen=True)
class Crowded:
    """There is room, but for now it is set aside for calls that are under way."""


@dataclass(frozen=True)
class Exhausted:
    scope: str
    limit: int


def today(tx: Tx) -> str:
    return datetime.fromtimestamp(tx.now, ZoneInfo(tx.kernel.config.locale.zone)).date().isoformat()


def midnight(tx: Tx) -> float:
    zone = ZoneInfo(tx.kernel.config.locale.zone)
    return datetime.combine(datetime.fromtimestamp(tx.now, zone).date() + timedelta(days=1), time(), zone).timestamp()


def standing(tx: Tx, scope: str, base: int) -> tuple[int, int]:
    """What a scope has spent today, and its limit for today."""
    row = tx.find(DayBudget, day=today(tx), scope=scope)
    return (row.spent, base + row.raised_by) if row else (0, base)


def organisation_base(tx: Tx) -> int:
    return round(tx.kernel.part(DailyBudget).usd * MICROS)


def worst_cost(rates: Rates, input_tokens: int, output_tokens: int = MIN_OUTPUT_TOKENS) -> float:
    return input_tokens * max(rates.input, rates.cache_write) + output_tokens * rates.output


def reserve(
    tx: Tx, run: Run, agent: Agent, model: str, rates: Rates, *, input_tokens: int, max_tokens: int, run_limit: int
) -> Reserved | Crowded | Exhausted:
    """Near a limit the answer is given less room, rather than none."""
    asking, least, most = (
        worst_cost(rates, input_tokens, tokens) for tokens in (0, min(MIN_OUTPUT_TOKENS, max_tokens), max_tokens)
    )
    room: float = run_limit - max(payer.cost for payer in _payers(tx, run))
    if room < least:
        raise Refusal(
            Code.BUDGET_SPENT,
            "This run reached its limit of {limit:usd}, so I stopped. Ask me to go on if you want more.",
            "Esta ejecución llegó a su límite de {limit:usd} y la he detenido. Pídeme que siga si quieres más.",
            limit=run_limit / MICROS,
        )
    held = {row["agent_id"]: int(row["held"]) for row in tx.query(_HELD)}
    scopes = [(ORGANISATION, organisation_base(tx), sum(held.values()))]
    if agent.daily_budget is not None:
        scopes.append((agent.id, agent.daily_budget, held.get(agent.id, 0)))
    crowded = False
    for scope, base, set_aside in scopes:
        spent, limit = standing(tx, scope, base)
        left = limit * (BACKGROUND_SHARE if run.background else 1) - spent
        if most and left < least:
            return Exhausted(scope, limit)
        crowded |= bool(most and set_aside) and left - set_aside < most
        room = min(room, left)
    if crowded:
        return Crowded()
    if most and room < most:
        most, max_tokens = room, int((room - asking) / rates.output)
    who = {"run_id": run.id, "agent_id": agent.id, "member_id": run.requester_id}
    # Until it ends, its cost is our guess at the question's, which is what a call that is cut short is charged.
    guess = {"input_tokens": input_tokens, "cost": round(input_tokens * rates.input)}
    spend = tx.insert(Spend, day=today(tx), model=model, held=round(most), **who, **guess)
    return Reserved(spend, max_tokens, rates)


def settle(tx: Tx, run: Run, reserved: Reserved, usage: Usage) -> None:
    spend = tx.update(
        reserved.spend,
        held=None,
        cost=reserved.rates.cost(usage),
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_input_tokens,
        cache_write_tokens=usage.cache_creation_input_tokens,
    )
    _charge(tx, run, spend)


def raise_today(tx: Tx, scope: str, by: int) -> None:
    row = _row(tx, today(tx), scope)
    tx.update(row, raised_by=row.raised_by + by)
    runs.wake_all(tx, RAISED)


def park(tx: Tx, run: Run, agent: Agent, exhausted: Exhausted) -> Phrase:
    """Have the run wait for midnight or a raise, ask the admins once, and say why."""
    whose = Phrase("Today's budget", "El presupuesto de hoy")
    if exhausted.scope != ORGANISATION:
        whose = Phrase("Today's budget for {agent}", "El presupuesto de hoy de {agent}", agent=agent.name)
    spent = Phrase(
        "{whose} ({limit:usd}) {state}.",
        "{whose} ({limit:usd}) {state}.",
        whose=whose,
        limit=exhausted.limit / MICROS,
        state=Phrase("is nearly spent", "está casi agotado") if run.background else Phrase("is spent", "se ha agotado"),
    )
    key = f"{RAISED}:{today(tx)}:{exhausted.scope}:{exhausted.limit}"
    if tx.find(Decision, key=key) is None:
        more = max(exhausted.limit, MICROS)
        brief = _brief(spent, (exhausted.limit + more) / MICROS)
        decisions.ask(
            tx, RAISED, brief, ADMINS, key=key, data={"scope": exhausted.scope, "more": more}, deadline=midnight(tx)
        )
    runs.park(tx, run, event_key=RAISED, until=midnight(tx))
    return Phrase(
        "{spent} I'll go on if an admin raises it, or else at {midnight:when}.",
        "{spent} Seguiré si un administrador lo amplía o, si no, el {midnight:when}.",
        spent=spent,
        midnight=midnight(tx),
    )


def _brief(spent: Phrase, raised_usd: float) -> Brief:
    raised = Phrase(
        "up to {usd:usd} can be spent today, and the waiting work goes on.",
        "hoy se podrán gastar hasta {usd:usd} y sigue el trabajo en espera.",
        usd=raised_usd,
    )
    waits = Phrase("work that needs the model waits until midnight.", "lo que necesita el modelo espera a medianoche.")
    return Brief(
        title=Phrase("Budget", "Presupuesto"),
        changed=spent,
        done=Phrase("the work is on hold, and nothing is lost.", "el trabajo está en pausa y no se pierde nada."),
        question=Phrase("Raise it for today?", "¿Lo ampliamos por hoy?"),
        options=(
            Option("raise", Phrase("Raise", "Ampliar"), raised, tone="primary"),
            Option("stop", Phrase("Stop", "Parar"), waits),
        ),
        fallback=waits,
        lapses=True,
    )


def _row(tx: Tx, day: str, scope: str) -> DayBudget:
    return tx.find(DayBudget, day=day, scope=scope) or tx.insert(DayBudget, day=day, scope=scope)


def _payers(tx: Tx, run: Run) -> list[Run]:
    """The run, and each ancestor whose limit it spends from."""
    line = runs.with_waiters(tx, run)
    return line + (_payers(tx, tx.get(Run, line[-1].parent_id)) if line[-1].input.get(PARENT_PAYS) else [])


def _charge(tx: Tx, run: Run, spend: Spend) -> None:
    for scope in (ORGANISATION, spend.agent_id):
        row = _row(tx, spend.day, scope)
        tx.update(row, spent=row.spent + spend.cost)
    for payer in _payers(tx, run):
        tx.update(payer, cost=payer.cost + spend.cost)


@feature.on(RunEnded)
@feature.on(RunInterrupted)
def _charge_what_was_cut_short(tx: Tx, event: RunEnded | RunInterrupted) -> None:
    if event.run.agent_id and event.run.state != runs.State.COMPLETED:
        for spend in tx.select(Spend, _IN_FLIGHT, col(Spend.run_id) == event.run.id):
            _charge(tx, event.run, tx.update(spend, held=None))


@feature.on(DecisionSettled)
def _raise_if_told_to(tx: Tx, event: DecisionSettled) -> None:
    if event.decision.kind == RAISED and event.decision.choice == "raise":
        raise_today(tx, event.decision.data["scope"], event.decision.data["more"])
