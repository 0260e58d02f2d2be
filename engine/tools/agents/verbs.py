"""Creating and changing agents."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import uuid4

from sqlmodel import col

from engine.agents import definitions
from engine.kernel import audiences, members
from engine.kernel.access import require
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.values import (
    MICROS,
    PAGE_SIZE,
    Cursor,
    Dollars,
    Limit,
    Name,
    Names,
    Page,
    Switch,
    Zone,
    local_time,
    page_of,
)
from engine.kernel.verbs import ANYONE, Call, Effect, Stakes, Via
from engine.tools.agents.authoring import (
    MAX_INSTRUCTION_CHARS,
    USUAL_TOOLS,
    AgentName,
    Description,
    Effort,
    Instructions,
    decided_by_a_person,
    editable,
    handle_for,
)
from engine.tools.agents.views import LISTS, AgentSummary, AgentView, summary_of, view_of
from storage.tables import Agent, AgentVersion

feature = Feature()

# These widen what happens without review, or what is spent.
_FOR_ADMINS = ("hosts", "approvers", "model", "daily_budget")


@dataclass(frozen=True)
class Version:
    version: int
    replaced_at: datetime
    definition: dict[str, Any]


@feature.verb("agents.list", needs=Permission.AGENT_READ, effect=Effect.READ)
def list_(
    call: Call, archived: Switch = False, limit: Limit = PAGE_SIZE, cursor: Name | None = None
) -> Page[AgentSummary]:
    """List the agents, or those that are `archived`."""
    shelved = col(Agent.archived_at).is_not(None)
    where = (col(Agent.handle) > (cursor or ""), shelved if archived else ~shelved)
    rows = call.tx.select(Agent, *where, order_by=[col(Agent.handle)], limit=limit + 1)
    return page_of(rows, limit, lambda agent: summary_of(call, agent), lambda agent: agent.handle)


def _stakes(call: Call, agent: str | None = None, **given: Any) -> Stakes:
    """An assistant with a key needs a yes only for what is an admin's to set."""
    summary = Phrase("New agent", "Nuevo agente")
    if agent:
        summary = Phrase("Change the agent {name}", "Cambiar el agente {name}", name=editable(call, agent).name)
    widens = any(given[name] is not None for name in ("hosts", "approvers", "model", "budget_usd"))
    return (
        Stakes(Effect.IRREVERSIBLE, summary) if widens and call.caller.is_model else decided_by_a_person(call, summary)
    )


@feature.verb("agents.create", needs=Permission.AGENT_CREATE, effect=_stakes, callers=ANYONE - {Via.AGENT})
def create(
    call: Call,
    name: AgentName,
    instructions: Instructions,
    description: Description | None = None,
    tools: Names | None = None,
    starters: Names | None = None,
    hosts: Names | None = None,
    approvers: Names | None = None,
    model: Name | None = None,
    effort: Effort | None = None,
    timezone: Zone | None = None,
    budget_usd: Dollars | None = None,
) -> AgentView:
    """Create an agent. `tools` are the verbs it may call, such as `files.*`: left out, it gets the usual ones.

    agents.describe_schema lists them. `starters` are things to say to it first.
    `hosts` are where it may read without review, `approvers` answer for its irreversible calls in place of
    whoever asked, and `budget_usd` is its limit a day. Those three, and `model`, are for admins to set.
    """
    given = _checked(call, locals())
    tx, handle = call.tx, handle_for(name) or "agent"
    if namesake := tx.find(Agent, handle=handle):
        definitions.in_service(namesake)
        raise Refusal(
            Code.CONFLICT,
            "There is already an agent called {handle}. Choose another name, or change it with /agent edit {handle}.",
            "Ya hay un agente llamado {handle}. Elige otro nombre o cámbialo con /agente editar {handle}.",
            handle=handle,
        )
    made = {"id": str(uuid4()), "handle": handle, "created_by": call.member.id, "created_at": tx.now}
    return view_of(call, tx.insert(Agent, **{"tools": USUAL_TOOLS} | given | made))


@feature.verb("agents.edit", needs=Permission.AGENT_CREATE, effect=_stakes)
def edit(
    call: Call,
    agent: Name,
    instructions: Instructions | None = None,
    name: AgentName | None = None,
    description: Description | None = None,
    tools: Names | None = None,
    starters: Names | None = None,
    hosts: Names | None = None,
    approvers: Names | None = None,
    model: Name | None = None,
    effort: Effort | None = None,
    timezone: Zone | None = None,
    budget_usd: Dollars | None = None,
    replace: Switch = False,
) -> AgentView:
    """Change an agent. Instructions are appended and lists united, unless `replace` is true.

    What is not given stays as it is. The earlier version is kept. The arguments mean the same as in agents.create.
    """
    given = _checked(call, locals())
    tx, found = call.tx, editable(call, agent)
    if not replace:
        given |= {key: list(dict.fromkeys(getattr(found, key) + given[key])) for key in LISTS if key in given}
        if instructions is not None:
            given["instructions"] = _appended(found.instructions, instructions)
    changes = {column: value for column, value in given.items() if value != getattr(found, column)}
    if changes:
        tx.insert(AgentVersion, agent_id=found.id, version=found.version, definition=vars(found), replaced_at=tx.now)
        found = tx.update(found, version=found.version + 1, **changes)
    return view_of(call, found)


@feature.verb("agents.versions", needs=Permission.AGENT_READ, effect=Effect.READ)
def versions(call: Call, agent: Name, limit: Limit = 5, cursor: Cursor | None = None) -> Page[Version]:
    """List what an agent was before each change, newest first. To go back, pass that to agents.edit with `replace`."""
    found, zone = definitions.named(call.tx, agent, or_archived=True), members.locale_of(call.tx, call.member).zone

    def view(row: AgentVersion) -> Version:
        kept = {
            name: row.definition[name] for name in ("name", "description", "instructions", *LISTS, "model", "effort")
        }
        return Version(row.version, local_time(row.replaced_at, zone), kept)

    number = col(AgentVersion.version)
    where = [col(AgentVersion.agent_id) == found.id, *([number < int(cursor)] if cursor else [])]
    rows = call.tx.select(AgentVersion, *where, order_by=[number.desc()], limit=limit + 1)
    return page_of(rows, limit, view, lambda row: row.version)


def _checked(call: Call, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments that were given, as columns."""
    given = {name: value for name, value in arguments.items() if name in Agent.model_fields and value is not None}
    if arguments["budget_usd"] is not None:
        given["daily_budget"] = round(arguments["budget_usd"] * MICROS)
    if given.keys() & set(_FOR_ADMINS):
        require(call.member, Permission.AGENT_MANAGE)
    call.tx.kernel.catalog.check_patterns(call.tx, call.member, set(given.get("tools", ())) - {definitions.WEB_SEARCH})
    audiences.resolve(call.tx, given.get("approvers", ()))
    return given


def _appended(earlier: str, more: str) -> str:
    """An edit that is sent twice applies once."""
    if f"\n\n{more}\n\n" in f"\n\n{earlier}\n\n" or not more:
        return earlier
    if len(earlier) + len(more) > MAX_INSTRUCTION_CHARS:
        raise Refusal(
            Code.TOO_LARGE,
            "Instructions can have {most:number} characters. Rewrite them shorter, with replace=yes.",
            "Las instrucciones admiten {most:number} caracteres. Escríbelas de nuevo, más cortas, con replace=sí.",
            most=MAX_INSTRUCTION_CHARS,
        )
    return f"{earlier}\n\n{more}".strip()
