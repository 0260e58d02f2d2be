"""Agents as callers see them."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from engine.agents import definitions
from engine.kernel import gate
from engine.kernel.refusals import Refusal
from engine.kernel.tx import Tx
from engine.kernel.values import MICROS
from engine.kernel.verbs import Call, Via
from engine.tools.agents import library
from engine.tools.agents.library import KNOWLEDGE, MEMORY, SKILL, TABLE
from storage.tables import Agent, Grant, Member

LISTS = ("tools", "starters", "hosts", "approvers")
KINDS = {"tables": TABLE, "knowledge": KNOWLEDGE, "memories": MEMORY, "skills": SKILL}
"""The kinds of grant, by the names of their fields."""


@dataclass(frozen=True)
class AgentSummary:
    id: str
    handle: str
    name: str
    description: str
    here: bool
    """It is the one that answers where the caller is."""


@dataclass(frozen=True)
class Reference:
    """Something that is attached, never its contents."""

    id: str
    name: str | None
    """None for a table that the caller cannot see."""
    access: str = ""
    """For a table `read`, `write` or `full`, and for a memory `personal` or `shared`."""
    description: str = ""


@dataclass(frozen=True)
class AgentView(AgentSummary):
    instructions: str
    starters: list[str]
    tools: list[str]
    hosts: list[str]
    approvers: list[str]
    model: str | None
    effort: str | None
    timezone: str | None
    budget_usd: float | None
    version: int
    created_by: str | None
    archived: bool
    tables: list[Reference]
    knowledge: list[Reference]
    memories: list[Reference]
    skills: list[Reference]


def summary_of(call: Call, agent: Agent) -> AgentSummary:
    here = bool(call.caller.address) and definitions.at(call.tx, call.caller.address or "").id == agent.id
    return AgentSummary(agent.id, agent.handle, agent.name, agent.description, here)


def view_of(call: Call, agent: Agent) -> AgentView:
    tx, attached = call.tx, call.tx.find_all(Grant, agent_id=agent.id)
    shown = ("instructions", *LISTS, "model", "effort", "timezone", "version")
    held: dict[str, Any] = {
        field: [reference_to(call, grant) for grant in attached if grant.kind == kind] for field, kind in KINDS.items()
    }
    return AgentView(
        **vars(summary_of(call, agent)),
        **{name: getattr(agent, name) for name in shown},
        budget_usd=None if agent.daily_budget is None else agent.daily_budget / MICROS,
        created_by=tx.get(Member, agent.created_by).handle if agent.created_by else None,
        archived=bool(agent.archived_at),
        **held,
    )


def reference_to(call: Call, grant: Grant) -> Reference:
    if grant.kind == TABLE:
        ref = f"S-{grant.ref}"
        return Reference(ref, (look_up(call, "tables.get", table=ref) or {}).get("name"), grant.access)
    found = library.named(call.tx, grant.kind, grant.ref)
    access = ("personal" if found.personal else "shared") if grant.kind == MEMORY else ""
    return Reference(found.handle, found.handle, access, found.description)


def link_to(tx: Tx, page: str) -> str | None:
    root = tx.kernel.config.public_url
    return f"{root}/{page}" if root else None


def look_up(call: Call, verb: str, **args: Any) -> Any:
    """What a verb that reads would tell this caller, or None. A key needs no scope for what an agent is made of."""
    assert verb in call.tx.kernel.catalog.verbs, verb  # Its refusal would pass for the caller's.
    caller = replace(call.caller, key=None, via=Via.AGENT if call.caller.agent else Via.API)
    with suppress(Refusal):
        outcome = gate.submit(call.tx, caller, verb, args)
        return outcome.result if isinstance(outcome, gate.Done) else None
    return None
