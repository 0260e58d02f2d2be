"""Agents as other programs and assistants read them: the manifest, its grammar, and a definition to act out."""

from dataclasses import dataclass
from typing import Any

from engine.agents import definitions, prompt
from engine.kernel.catalog import Feature
from engine.kernel.roles import Permission
from engine.kernel.values import Name
from engine.kernel.verbs import Call, Effect, Verb, Via
from engine.tools.agents.drafts import MAX_DRAFTS, Draft
from engine.tools.agents.shapes import shape_of
from engine.tools.agents.views import AgentView, Reference, look_up, view_of
from storage.tables import Agent

feature = Feature()

MAX_RESOLVED_ITEMS = 50
_RULES = [
    f"agents.propose takes `agents`, a list of up to {MAX_DRAFTS} of these, and a person confirms it.",
    "agents.create takes the same without tables, knowledge, memories and skills. Add those with "
    "agents.attach_database, agents.attach_knowledge, agents.attach_memory and agents.attach_skill.",
    "agents.edit appends instructions, and unites tools and starters, unless `replace` is true.",
    "What is attached needs no tools, except that tables need tables.* and rows.*, and a skill's scripts shell.run.",
    "An agent goes no further than its tools, the member it works for, and the role of whoever created it.",
    "Whatever its tools, each irreversible call waits for a person's yes.",
]
_HOW_TO_ACT = (
    "Nothing was run. To act this agent out, take `system` as your own instructions. Its verbs are listed with their "
    "arguments: call the ones that read, if you can, and say which others you would call instead of calling them."
)


@dataclass(frozen=True)
class Tool:
    name: str
    summary: str
    effect: str
    """`read`, `reversible`, `irreversible`, or `varies` with its arguments."""
    args: dict[str, str] | None
    """Their types, with `?` after an optional name. Left out in chat and for our agents, which have a tool for that."""


@dataclass(frozen=True)
class Manifest(AgentView):
    verbs: list[Tool]
    """What its `tools` come to."""


@dataclass(frozen=True)
class Grammar:
    agent: dict[str, Any]
    """As JSON Schema."""
    rules: list[str]
    tools: dict[str, str]
    """Every verb that can be granted, with what it does."""


@dataclass(frozen=True)
class Resolved(Reference):
    contents: Any = None
    """A table's columns, a base's documents, a shared memory's latest, a skill's instructions. None if private."""


@dataclass(frozen=True)
class Simulation:
    agent: str
    how: str
    system: str
    starters: list[str]
    verbs: list[Tool]
    tables: list[Resolved]
    knowledge: list[Resolved]
    memories: list[Resolved]
    skills: list[Resolved]


@feature.verb("agents.describe", needs=Permission.AGENT_READ, effect=Effect.READ)
def describe(call: Call, agent: Name) -> Manifest:
    """Get an agent's instructions, tools and limits, and the names of its tables, knowledge, memories and skills."""
    found = definitions.named(call.tx, agent, or_archived=True)
    return Manifest(**vars(view_of(call, found)), verbs=_tools(call, found))


@feature.verb("agents.describe_schema", needs=None, effect=Effect.READ)
def describe_schema(call: Call) -> Grammar:
    """Get the grammar of an agent's definition, and the tools that one can be given."""
    verbs = [verb for verb in call.tx.kernel.catalog.verbs.values() if Via.AGENT in verb.callers]
    tools = {verb.name: verb.summary for verb in verbs if verb.needs and not verb.innate}
    tools[definitions.WEB_SEARCH] = "Search the web, where the model's provider can."
    return Grammar(Draft.model_json_schema(), _RULES, dict(sorted(tools.items())))


@feature.verb("agents.simulate", needs=Permission.AGENT_RUN, effect=Effect.READ)
def simulate(call: Call, agent: Name) -> Simulation:
    """Get an agent's definition with its references resolved, to act it out yourself. It runs and costs nothing."""
    found = definitions.named(call.tx, agent)
    view, most = view_of(call, found), MAX_RESOLVED_ITEMS

    def resolved(references: list[Reference], verb: str, argument: str, **more: int) -> list[Resolved]:
        return [
            Resolved(
                **vars(it),
                contents=None if it.access == "personal" else look_up(call, verb, **{argument: it.id}, **more),
            )
            for it in references
        ]

    return Simulation(
        agent=found.handle,
        how=_HOW_TO_ACT,
        system=prompt.definition_of(call.tx, found),
        starters=found.starters,
        verbs=_tools(call, found),
        tables=resolved(view.tables, "tables.get", "table"),
        knowledge=resolved(view.knowledge, "knowledge.get", "knowledge", limit=most),
        memories=resolved(view.memories, "memory.list", "memory", limit=most),
        skills=resolved(view.skills, "skills.get", "skill"),
    )


def _tools(call: Call, agent: Agent) -> list[Tool]:
    def tool(verb: Verb) -> Tool:
        # Those two ask on the writer's thread, which building every schema would hold up.
        args = None if call.caller.via in (Via.CHAT, Via.AGENT) else shape_of(verb.schema)
        return Tool(verb.name, verb.summary, verb.effect if isinstance(verb.effect, Effect) else "varies", args)

    return list(map(tool, prompt.verbs_for(call.tx, agent)))
