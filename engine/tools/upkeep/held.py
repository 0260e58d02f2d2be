"""The verbs with which an owner settles what a restore holds."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import structlog
from sqlalchemy import select
from sqlmodel import col

from engine.kernel import members, outbox
from engine.kernel.catalog import Feature
from engine.kernel.events import ServiceStarted
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, Role
from engine.kernel.tx import Tx
from engine.kernel.values import local_time
from engine.kernel.verbs import IN_PERSON, NO_AGENT, Call, Effect, Errand, Stakes
from engine.tools.upkeep import holding
from engine.tools.upkeep.holding import HOLD
from storage.database import unhurried
from storage.tables import Decision, Fact, Notice, Run
from storage.tables.jobs import Job
from storage.transaction import Transaction

log = structlog.get_logger()
feature = Feature()

CARD = "held"
"""The kind of notice that shows the hold, and its subject."""
TELL_AGAIN_AFTER_S = 3600

Choice = Literal["resume", "drop"]


@dataclass(frozen=True)
class Held:
    restore: int | None = None
    """Names this restore. None if nothing is held."""
    backup_at: datetime | None = None
    runs: int = 0
    approved: int = 0
    """Of the runs, the irreversible calls that had their yes."""
    schedules: int = 0
    decisions: int = 0
    messages: int = 0


@dataclass(frozen=True)
class Settled:
    choice: Choice
    approved: int


def standing(tx: Transaction, zone: str) -> Held:
    fact = tx.find(Fact, name=HOLD)
    if fact is None:
        return Held()
    return Held(
        restore=_number_of(fact),
        backup_at=local_time(fact.value["taken_at"], zone),
        runs=tx.count(Run, *holding.HELD_RUNS, col(Run.requester_id).is_not(None)),
        approved=tx.count(Run, *holding.HELD_RUNS, *holding.CLEARED_TO_ACT),
        schedules=tx.count(Run, *holding.HELD_RUNS, col(Run.id).in_(select(col(Job.timer_id)))),
        decisions=tx.count(Decision, *holding.HELD_DECISIONS),
        messages=tx.count(Notice, holding.HELD_NOTICES),
    )


@feature.verb("held.get", needs=Permission.AUDIT_READ, effect=Effect.READ, callers=NO_AGENT)
def get(call: Call) -> Held:
    """Count what is held since a backup was restored."""
    return standing(call.tx, members.locale_of(call.tx, call.member).zone)


def _for_an_owner(call: Call) -> Stakes:
    if call.member.role != Role.OWNER:
        raise Refusal(
            Code.FORBIDDEN,
            "Only an owner can resume or drop what is held. Ask one.",
            "Solo un propietario puede reanudar o descartar lo retenido. Pídeselo a uno.",
        )
    return Stakes(Effect.REVERSIBLE)  # As far as the gate goes: if it is cut short, calling it again finishes it.


@feature.verb("held.resume", needs=Permission.AUDIT_READ, effect=_for_an_owner, callers=IN_PERSON, resumes=True)
async def resume(errand: Errand, restore: int | None = None) -> Settled:
    """Let what is held go on, though it may already have happened. Approved irreversible calls go to a person."""
    return await _settle(errand, "resume", restore, holding.RESUMING)


@feature.verb("held.drop", needs=Permission.AUDIT_READ, effect=_for_an_owner, callers=IN_PERSON, resumes=True)
async def drop(errand: Errand, restore: int | None = None) -> Settled:
    """Cancel the held runs, withdraw the held decisions and discard the held messages. Schedules go on from now."""
    return await _settle(errand, "drop", restore, holding.DROPPING)


async def _settle(errand: Errand, choice: Choice, restore: int | None, steps: tuple[holding.Step, ...]) -> Settled:
    def take(tx: Tx, run: Run, step: holding.Step) -> bool:
        tx.cause = None  # What goes on is no part of this call's chain.
        return step(tx)

    approved = await errand.claim.write(_choose, choice, restore)
    unhurried.set(True)
    for step in steps:
        while await errand.claim.write(take, step):
            pass
    await errand.claim.write(_lift)
    return Settled(choice, approved)


def _choose(tx: Tx, run: Run, choice: Choice, restore: int | None) -> int:
    fact = tx.find(Fact, name=HOLD)
    if fact is None or restore not in (None, _number_of(fact)):
        raise Refusal(
            Code.CONFLICT,
            "Nothing from that restore is held any more. /held shows how things are.",
            "De esa restauración ya no queda nada retenido. Con /retenido ves cómo está todo.",
        )
    if fact.value.get("choice", choice) != choice:
        raise Refusal(
            Code.CONFLICT,
            "An owner has already chosen the other way. If that was cut short, choose it again: /held",
            "Un propietario ya eligió lo contrario. Si quedó a medias, vuelve a elegirlo: /retenido",
        )
    tx.update(fact, value=fact.value | {"choice": choice})
    return tx.count(Run, *holding.HELD_RUNS, *holding.CLEARED_TO_ACT)


def _lift(tx: Tx, run: Run) -> None:
    tx.delete(Fact, name=HOLD)
    outbox.refresh(tx, CARD, CARD, {})


def _number_of(fact: Fact) -> int:
    return round(1000 * float(fact.value["restored_at"]))


@feature.on(ServiceStarted)
def _tell_the_owners(tx: Tx, event: ServiceStarted) -> None:
    state = tx.fact(HOLD)
    if state is None:
        return
    tx.after_commit(log.warning, "service.held", hint="A backup was restored. Run: relevo held")
    reached = [owner for owner in members.with_role(tx, Role.OWNER) if tx.kernel.courier.carries(owner.address)]
    if reached and tx.now - state.get("told_at", 0) > TELL_AGAIN_AFTER_S:  # A cluster starts many processes.
        tx.set_fact(HOLD, state | {"told_at": tx.now})
        for owner in reached:
            outbox.post(tx, owner.address, CARD, {}, subject=CARD, reader_id=owner.id)
