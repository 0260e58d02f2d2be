"""What only admins do with an agent: bind it to a chat, take things from it, and archive it."""

from dataclasses import dataclass
from typing import Literal

from sqlmodel import col

from engine.agents import definitions, grants
from engine.kernel import runs
from engine.kernel.addresses import is_address
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.runs import State
from engine.kernel.values import Name
from engine.kernel.verbs import NO_AGENT, Call, Effect, reviewed_for_agents
from engine.tools.agents.authoring import handle_for
from engine.tools.agents.library import MAX_NAME_CHARS, TOOL, Attachment
from engine.tools.agents.verbs import edit
from engine.tools.agents.views import KINDS, AgentView, reference_to, view_of
from storage.tables import Binding, Conversation, Grant, Run

feature = Feature()


@dataclass(frozen=True)
class Bound:
    agent: str
    address: str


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


@feature.verb(
    "agents.detach",
    needs=Permission.AGENT_MANAGE,
    effect=reviewed_for_agents(Phrase("Take something from an agent", "Desconectar algo de un agente")),
)
def detach(
    call: Call, agent: Name, name: Name, kind: Literal["table", "knowledge", "memory", "skill"] | None = None
) -> Attachment:
    """Take one of its `tools`, a table, a knowledge base, a memory or a skill from an agent. Nothing is deleted."""
    found, wanted = definitions.named(call.tx, agent, or_archived=True), handle_for(name, MAX_NAME_CHARS)
    if kind is None and name in found.tools:
        edit(call, found.id, tools=[tool for tool in found.tools if tool != name], replace=True)
        return Attachment(found.handle, TOOL, name, changed=True)

    def is_it(grant: Grant) -> bool:
        reference = reference_to(call, grant)
        return wanted in (reference.id.lower(), handle_for(reference.name or reference.id, MAX_NAME_CHARS))

    kinds = [kind] if kind else list(KINDS.values())
    alike = [grant for grant in call.tx.find_all(Grant, agent_id=found.id) if grant.kind in kinds and is_it(grant)]
    if not alike:
        raise Refusal(
            Code.NOT_FOUND,
            "{agent} has nothing called “{name}”. /agent {agent} shows what it has.",
            "{agent} no tiene nada que se llame «{name}». Con /agente {agent} ves lo que tiene.",
            agent=found.handle,
            name=shortened(name, 60),
        )
    if len(alike) > 1:
        raise Refusal(
            Code.INVALID,
            "{agent} has several things of that name. Say which, with one of: {kinds}.",
            "{agent} tiene varias cosas con ese nombre. Indica cuál, con una de estas opciones: {kinds}.",
            agent=found.handle,
            kinds=", ".join(f"kind={grant.kind}" for grant in alike),
        )
    reference = reference_to(call, alike[0])
    grants.detach(call.tx, alike[0])
    return Attachment(found.handle, alike[0].kind, reference.name or reference.id, changed=True)


@feature.verb("agents.archive", needs=Permission.AGENT_MANAGE, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def archive(call: Call, agent: Name) -> AgentView:
    """Take an agent out of service. Its work stops, its chats go back to the default agent, and nothing is deleted."""
    tx, found = call.tx, definitions.named(call.tx, agent, or_archived=True)
    if found.handle == definitions.DEFAULT_HANDLE:
        raise Refusal(
            Code.CONFLICT,
            "The default agent cannot be archived. To have another answer in a chat, use /agent use.",
            "El agente principal no se puede archivar. Para que responda otro en un chat, usa /agente usar.",
        )
    found = tx.update(found, archived_at=found.archived_at or tx.now)
    tx.delete(Binding, agent_id=found.id)
    tx.update_where(Conversation, {"agent_id": found.id}, open_at=None)
    reason = Phrase("{agent} was archived.", "Se archivó a {agent}.", agent=found.name)
    # What is still pending fails with the same cause when its time comes, unless the agent is back by then.
    under_way = col(Run.state).in_((State.QUEUED, State.RUNNING, State.NEEDS_REVIEW))
    for run in tx.select(Run, under_way, col(Run.agent_id) == found.id):
        runs.cancel(tx, run, reason)
    return view_of(call, found)


@feature.verb("agents.restore", needs=Permission.AGENT_MANAGE, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def restore(call: Call, agent: Name) -> AgentView:
    """Bring back an archived agent, with all that it had but its chats."""
    return view_of(call, call.tx.update(definitions.named(call.tx, agent, or_archived=True), archived_at=None))
