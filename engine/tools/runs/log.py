"""A run's journal as a person reads it: who said, thought and called what, and when."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlmodel import col

from engine.agents.parts import Part, parts_of
from engine.kernel import members
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase
from engine.kernel.refs import run_ref
from engine.kernel.roles import Permission
from engine.kernel.values import Cursor, Limit, Name, local_time
from engine.kernel.verbs import NO_AGENT, Call, Effect
from engine.tools.runs.verbs import RunView, openable, view_of
from storage.tables import Agent, Run, Step

feature = Feature()

STEPS_A_PAGE = 100
MAX_ENTRY_CHARS = 20_000


@dataclass(frozen=True, kw_only=True)
class Entry(Part):
    at: datetime


@dataclass(frozen=True)
class RunLog(RunView):
    agent: str | None
    parent: str | None
    duration_s: float | None
    output: Any
    warnings: list[str]
    items: list[Entry]
    next: str | None


@feature.verb("runs.log", needs=Permission.RUN_READ, effect=Effect.READ, callers=NO_AGENT, private=True, audited=True)
def log(call: Call, run: Name, limit: Limit = STEPS_A_PAGE, cursor: Cursor = "0") -> RunLog:
    """Get a run with its whole log, oldest first: each message, thought, call and result, with its time."""
    tx, found, locale = call.tx, openable(call, run), members.locale_of(call.tx, call.member)
    steps = tx.select(Step, col(Step.run_id) == found.id, col(Step.id) > int(cursor), limit=limit + 1)
    entries = [
        Entry(part.kind, _cut(part.text), part.name, part.purpose, at=local_time(step.at, locale.zone))
        for step in steps[:limit]
        for part in parts_of(step, indented=True)
    ]
    return RunLog(
        **vars(view_of(call, found)),
        agent=tx.get(Agent, found.agent_id).name if found.agent_id else None,
        parent=run_ref(found.parent_id) if found.parent_id and tx.find(Run, id=found.parent_id) else None,
        duration_s=round((found.ended_at or tx.now) - found.started_at, 1) if found.started_at else None,
        output=found.output,
        warnings=[locale.say(Phrase.load(warning)) for warning in found.warnings],
        items=entries,
        next=str(steps[limit - 1].id) if steps[limit:] else None,
    )


def _cut(text: str) -> str:
    return text[:MAX_ENTRY_CHARS] + "…" * (len(text) > MAX_ENTRY_CHARS)
