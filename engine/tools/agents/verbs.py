import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal
from uuid import uuid4

from pydantic import StringConstraints
from sqlmodel import col

from engine.agents import definitions
from engine.kernel import audiences
from engine.kernel.access import require
from engine.kernel.addresses import is_address
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase, folded
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.values import MICROS, PAGE_SIZE, Dollars, Limit, Name, Names, Page, Switch, Zone, page_of
from engine.kernel.verbs import ANYONE, NO_AGENT, Call, Effect, Stakes, Via
from storage.tables import Agent, AgentVersion, Binding, Conversation

feature = Feature()

USUAL_TOOLS = [
    "decisions.*",
    "files.*",
    "http.request",
    "jobs.*",
    "messages.post",
    "monitors.*",
    "pages.*",
    "reminders.*",
    "shell.run",
    "secrets.list",
    "tables.*",
    "rows.*",
    "assignments.*",
]
MAX_INSTRUCTION_CHARS = 50_000
Instructions = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_INSTRUCTION_CHARS)]
AgentName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]
Description = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]
Effort = Literal["low", "medium", "high", "xhigh", "max"]
_LISTS = ("tools", "starters", "hosts", "approvers")
# These widen what happens without review, or what is spent.
_FOR_ADMINS = ("hosts", "approvers", "model", "daily_budget")


@dataclass(frozen=True)
class AgentSummary:
    id: str
    handle: str
    name: str
    description: str
    here: bool
    """It is the one that answers where the caller is."""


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


@dataclass(frozen=True)
class Bound:
    agent: str
    address: str


@feature.verb("agents.list", needs=Permission.AGENT_READ, effect=Effect.READ)
def list_(call: Call, limit: Limit = PAGE_SIZE, cursor: Name | None = None) -> Page[AgentSummary]:
    """List the agents."""
    rows = call.tx.select(Agent, col(Agent.handle) > (cursor or ""), order_by=[col(Agent.handle)], limit=limit + 1)
    return page_of(rows, limit, lambda agent: _summary(call, agent), lambda agent: agent.handle)


@feature.verb("agents.describe", needs=Permission.AGENT_READ, effect=Effect.READ)
def describe(call: Call, agent: Name) -> AgentView:
    """Get an agent's instructions, grants and limits."""
    return _view(call, definitions.named(call.tx, agent))


def _shaping(summary: Phrase) -> Callable[..., Stakes]:
    """Our agents always need a yes. An assistant with a key needs one only for what is an admin's to set."""

    def stakes(
        call: Call, hosts: object = None, approvers: object = None, model: object = None, budget_usd: object = None
    ) -> Stakes:
        widens = call.caller.is_model and any(given is not None for given in (hosts, approvers, model, budget_usd))
        return Stakes(Effect.IRREVERSIBLE if call.caller.agent or widens else Effect.REVERSIBLE, summary)

    return stakes


@feature.verb(
    "agents.create",
    needs=Permission.AGENT_CREATE,
    effect=_shaping(Phrase("New agent", "Nuevo agente")),
    callers=ANYONE - {Via.AGENT},
)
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
    """Create an agent. `tools` are the verbs it may call, such as `files.*`.

    `hosts` are where it may read without review, `approvers` answer for its irreversible calls in place of
    whoever asked, and `budget_usd` is its limit a day. Those three, and `model`, are for admins to set.
    """
    given = _checked(call, locals())
    tx, handle = call.tx, re.sub(r"[\W_]+", "-", folded(name)).strip("-")[:40] or "agent"
    if tx.find(Agent, handle=handle):
        raise Refusal(
            Code.CONFLICT,
            "There is already an agent called {handle}. Choose another name, or change it with /agent edit {handle}.",
            "Ya hay un agente llamado {handle}. Elige otro nombre o cámbialo con /agente editar {handle}.",
            handle=handle,
        )
    made = {"id": str(uuid4()), "handle": handle, "created_by": call.member.id, "created_at": tx.now}
    return _view(call, tx.insert(Agent, **{"tools": USUAL_TOOLS} | given | made))


@feature.verb(
    "agents.edit",
    needs=Permission.AGENT_CREATE,
    effect=_shaping(Phrase("Change an agent", "Cambiar un agente")),
)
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

    What is not given stays as it is. The earlier version is kept.
    """
    given = _checked(call, locals())
    tx, found = call.tx, definitions.named(call.tx, agent)
    if found.created_by != call.member.id:
        require(call.member, Permission.AGENT_MANAGE)
    if not replace:
        given |= {key: list(dict.fromkeys(getattr(found, key) + given[key])) for key in _LISTS if key in given}
        if instructions is not None:
            given["instructions"] = _appended(found.instructions, instructions)
    changes = {column: value for column, value in given.items() if value != getattr(found, column)}
    if changes:
        tx.insert(AgentVersion, agent_id=found.id, version=found.version, definition=vars(found), replaced_at=tx.now)
        found = tx.update(found, version=found.version + 1, **changes)
    return _view(call, found)


@feature.verb("agents.bind", needs=Permission.AGENT_MANAGE, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def bind(call: Call, agent: Name, address: Name | None = None) -> Bound:
    """Have an agent answer at an address, by default this one. It starts a new conversation there."""
    tx, found, address = call.tx, definitions.named(call.tx, agent), address or call.caller.address
    if address is None or not is_address(address):
        raise Refusal(
            Code.INVALID,
            "Say where, with an address such as telegram:-1001234, or give the command in that chat.",
            "Indica dónde, con un destino como telegram:-1001234, o escribe el comando en ese chat.",
        )
    tx.put(Binding, address=address, agent_id=found.id)
    at = col(Conversation.open_at)
    for conversation in tx.select(Conversation, (at == address) | at.startswith(f"{address}/", autoescape=True)):
        if conversation.agent_id != definitions.at(tx, conversation.open_at or "").id:
            tx.update(conversation, open_at=None)
    return Bound(found.handle, address)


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


def _summary(call: Call, agent: Agent) -> AgentSummary:
    here = bool(call.caller.address) and definitions.at(call.tx, call.caller.address or "").id == agent.id
    return AgentSummary(agent.id, agent.handle, agent.name, agent.description, here)


def _view(call: Call, agent: Agent) -> AgentView:
    shown = ("instructions", *_LISTS, "model", "effort", "timezone", "version")
    budget_usd = None if agent.daily_budget is None else agent.daily_budget / MICROS
    return AgentView(**vars(_summary(call, agent)), **{n: getattr(agent, n) for n in shown}, budget_usd=budget_usd)
