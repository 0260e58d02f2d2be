"""An agent that is only drafted, and how it is made."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from engine.kernel import gate
from engine.kernel.refusals import Code, Refusal
from engine.kernel.values import Name, Names, Zone
from engine.kernel.verbs import Call, Via
from engine.tools.agents.authoring import USUAL_TOOLS, AgentName, Description, Effort, Instructions
from engine.tools.agents.views import KINDS, AgentView, view_of
from storage.tables import Agent

MAX_DRAFTS = 10
MAX_ATTACHMENTS = 20
"""Of each kind, in one draft."""


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class TableGrant(_Part):
    table: Name
    access: Literal["read", "write", "full"] = "read"


class MemoryGrant(_Part):
    """One that does not exist is created: personal, unless `shared`."""

    memory: Name
    shared: bool | None = None


def _or_named(field: str) -> BeforeValidator:
    return BeforeValidator(lambda given: {field: given} if isinstance(given, str) else given)


_Few = Field(max_length=MAX_ATTACHMENTS)


class Draft(_Part):
    name: AgentName
    instructions: Instructions
    description: Description = ""
    starters: Names = Field([], description="Things to say to it first.")
    tools: Names = Field(USUAL_TOOLS, description="Verbs, or their beginnings followed by *.")
    tables: Annotated[list[Annotated[TableGrant, _or_named("table")]], _Few] = []
    knowledge: Annotated[list[Name], _Few] = Field([], description="Existing bases, from knowledge.list.")
    memories: Annotated[list[Annotated[MemoryGrant, _or_named("memory")]], _Few] = []
    skills: Annotated[list[Name], _Few] = Field([], description="Existing skills, from skills.list.")
    effort: Effort | None = None
    timezone: Zone | None = None


Drafts = Annotated[list[Draft], Field(min_length=1, max_length=MAX_DRAFTS)]


def in_person(call: Call) -> Call:
    """As when the member confirms it, in private."""
    return Call(call.tx, replace(call.caller, via=Via.CHAT, agent=None, run=None, key=None, private=True))


def make(call: Call, draft: dict[str, Any]) -> AgentView:
    """Through the gate, with the very calls that the member could have made one by one."""
    agent = _do(call, "agents.create", {name: value for name, value in draft.items() if name not in KINDS})["id"]
    for field, argument in KINDS.items():
        verb = "agents.attach_database" if field == "tables" else f"agents.attach_{argument}"
        for given in draft[field]:
            _do(call, verb, {"agent": agent, **(given if isinstance(given, dict) else {argument: given})})
    return view_of(call, call.tx.get(Agent, agent))


class _Undo(Exception):
    pass


def rehearse(call: Call, drafts: list[dict[str, Any]]) -> list[AgentView]:
    """Make them and undo it, to learn exactly what confirming would do, or why it would be refused."""
    try:
        with call.tx.savepoint():
            made = [make(in_person(call), draft) for draft in drafts]
            raise _Undo
    except _Undo:
        return made


def _do(call: Call, verb: str, args: dict[str, Any]) -> Any:
    outcome = gate.submit(call.tx, call.caller, verb, args)
    if not isinstance(outcome, gate.Done):
        raise Refusal(
            Code.FORBIDDEN,
            "{verb} needs someone else's yes. Leave that out, and ask for it once the agent exists.",
            "{verb} necesita el visto bueno de otra persona. Quítalo y pídelo cuando el agente ya exista.",
            verb=verb,
        )
    return outcome.result
