"""What knowledge bases, memory stores and skills have in common: a name, a keeper, and the agents that hold them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, StringConstraints
from sqlmodel import col

from engine.agents import grants
from engine.kernel import access
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, may
from engine.kernel.tx import Tx
from engine.kernel.values import Page, page_of
from engine.kernel.verbs import Call, Effect, Stakes
from engine.tools.agents.authoring import decided_by_a_person, editable, handle_for
from storage.tables import Agent, Grant
from storage.tables.library import Collection

KNOWLEDGE, MEMORY, SKILL, TABLE, TOOL = "knowledge", "memory", "skill", "table", "tool"
MAX_NAME_CHARS = 64
MAX_ATTACHED = 100
"""Of each kind, to one agent: each adds a line to its prompt."""

KIND_NAMES: Mapping[str, Phrase] = {
    KNOWLEDGE: Phrase("the knowledge base", "la base de conocimiento"),
    MEMORY: Phrase("the memory", "la memoria"),
    SKILL: Phrase("the skill", "la habilidad"),
    TABLE: Phrase("the table", "la tabla"),
    TOOL: Phrase("the tool", "la herramienta"),
}
_LISTED_BY = {
    KNOWLEDGE: Phrase("/knowledge", "/conocimiento"),
    MEMORY: Phrase("/memory stores", "/memoria almacenes"),
    SKILL: Phrase("/skill", "/habilidad"),
}


def _as_handle(name: str) -> str:
    if handle := handle_for(name, MAX_NAME_CHARS):
        return handle
    raise Refusal(Code.INVALID, "A name needs a letter or a digit.", "Un nombre necesita alguna letra o cifra.")


Handle = Annotated[str, StringConstraints(max_length=200), AfterValidator(_as_handle)]
"""A name, however it was typed."""


@dataclass(frozen=True)
class CollectionView:
    id: str
    """Its name."""
    description: str
    personal: bool
    agents: list[str]


@dataclass(frozen=True)
class Attachment:
    agent: str
    kind: str
    name: str
    changed: bool
    """False if it was so already."""


def find(tx: Tx, kind: str, handle: str) -> Collection | None:
    return tx.find(Collection, kind=kind, handle=handle)


def named(tx: Tx, kind: str, handle: str) -> Collection:
    if found := find(tx, kind, handle):
        return found
    raise Refusal(
        Code.NOT_FOUND,
        "I can't find {kind} “{name}”. {command} lists them.",
        "No encuentro {kind} «{name}». Con {command} ves la lista.",
        kind=KIND_NAMES[kind],
        name=handle,
        command=_LISTED_BY[kind],
    )


def create(call: Call, kind: str, handle: str, description: str, *, personal: bool = False) -> Collection:
    made = {"created_by": call.member.id, "created_at": call.tx.now}
    return call.tx.insert(Collection, kind=kind, handle=handle, description=description, personal=personal, **made)


def within_reach(call: Call, kind: str, handle: str | None = None) -> list[Collection]:
    """A person reaches all of the team's, and an agent those attached to it. With `handle`, just that one."""
    tx, agent = call.tx, call.caller.agent
    found = [named(tx, kind, handle)] if handle else tx.find_all(Collection, kind=kind)
    if agent is None:
        return found
    attached = {grant.ref for grant in tx.find_all(Grant, agent_id=agent.id, kind=kind)}
    if handle and handle not in attached:
        raise Refusal(
            Code.FORBIDDEN,
            "{agent} has not been given {what}. It can ask for it with agents.attach_{kind}.",
            "{agent} no tiene conectada {what}. Puede pedirla con agents.attach_{kind}.",
            agent=agent.name,
            what=called(found[0]),
            kind=kind,
        )
    return [collection for collection in found if collection.handle in attached]


def listed(call: Call, kind: str, limit: int, cursor: str | None) -> Page[CollectionView]:
    where = (col(Collection.kind) == kind, col(Collection.handle) > (cursor or ""))
    rows = call.tx.select(Collection, *where, order_by=[col(Collection.handle)], limit=limit + 1)
    return page_of(rows, limit, lambda row: view_of(call.tx, row), lambda row: row.handle)


def view_of(tx: Tx, collection: Collection) -> CollectionView:
    return CollectionView(collection.handle, collection.description, collection.personal, holders(tx, collection))


def grants_of(tx: Tx, collection: Collection) -> list[Grant]:
    return tx.find_all(Grant, kind=collection.kind, ref=collection.handle)


def holders(tx: Tx, collection: Collection) -> list[str]:
    return sorted(tx.get(Agent, grant.agent_id).handle for grant in grants_of(tx, collection))


def called(collection: Collection) -> Phrase:
    return Phrase("{kind} “{name}”", "{kind} «{name}»", kind=KIND_NAMES[collection.kind], name=collection.handle)


def is_keeper(call: Call, collection: Collection) -> bool:
    return collection.created_by == call.member.id or may(call.member, Permission.AGENT_MANAGE)


def require_keeper(call: Call, collection: Collection) -> None:
    if not is_keeper(call, collection):
        raise Refusal(
            Code.FORBIDDEN,
            "That is for an admin, or whoever created {what}. Ask them, or use another name.",
            "Eso es cosa de un administrador o de quien creó {what}. Pídeselo o usa otro nombre.",
            what=called(collection),
        )


def check_may_attach(call: Call, kind: str, agent: str) -> None:
    """For a verb that attaches on the way, which must not do what the verb for attaching would refuse."""
    access.check(call.tx.kernel.catalog.verb(f"agents.attach_{kind}"), call.caller)
    editable(call, agent)


def to_attach(tx: Tx, kind: str, handle: str, agent: str) -> Collection:
    if find(tx, kind, handle) is None and tx.find(Agent, handle=handle) and find(tx, kind, handle_for(agent)):
        raise Refusal(
            Code.INVALID,
            "It is the other way round: first {kind}, “{name}”, and then the agent, {agent}.",
            "Es al revés: primero {kind}, «{name}», y luego el agente, {agent}.",
            kind=KIND_NAMES[kind],
            name=agent,
            agent=handle,
        )
    return named(tx, kind, handle)


def stakes_of_attaching(call: Call, collection: Collection, agent: str) -> Stakes:
    found = editable(call, agent)
    if grants.find(call.tx, found, collection.kind, collection.handle):
        return Stakes(Effect.REVERSIBLE)  # Nobody need be asked about a call that changes nothing.
    summary = Phrase("Give {agent} {what}", "Conectar {what} a {agent}", agent=found.name, what=called(collection))
    return decided_by_a_person(call, summary)


def attach(call: Call, collection: Collection, agent: str) -> Attachment:
    found = editable(call, agent)
    return Attachment(found.handle, collection.kind, collection.handle, give(call.tx, found, collection))


def give(tx: Tx, agent: Agent, collection: Collection) -> bool:
    """Attach it, or bring its line in the agent's prompt up to date."""
    others = (col(Grant.agent_id) == agent.id, col(Grant.kind) == collection.kind, col(Grant.ref) != collection.handle)
    if tx.count(Grant, *others) >= MAX_ATTACHED:
        raise Refusal(
            Code.TOO_LARGE,
            "{agent} already has {most} of these. An admin can make room with /agent detach.",
            "{agent} ya tiene {most} de estas. Un administrador puede hacer sitio con /agente desconectar.",
            agent=agent.name,
            most=MAX_ATTACHED,
        )
    return grants.attach(tx, agent, collection.kind, collection.handle, line=_line(collection))


def stakes_of_deleting(call: Call, collection: Collection) -> Stakes:
    require_keeper(call, collection)
    return Stakes(Effect.IRREVERSIBLE, Phrase("Delete {what}", "Borrar {what}", what=called(collection)))


def delete(tx: Tx, collection: Collection) -> None:
    for grant in grants_of(tx, collection):
        grants.detach(tx, grant)
    tx.delete(Collection, id=collection.id)


def _line(collection: Collection) -> str:
    name, about = collection.handle, shortened(collection.description, 1024)
    if collection.kind == SKILL:
        return f'Skill "{name}" (when it applies, first call skills.read(skill)): {about}'
    named_as = f'"{name}" ({about})' if about else f'"{name}"'
    if collection.kind == KNOWLEDGE:
        return f"Knowledge {named_as}: call knowledge.search(query) before you answer on its subject, and cite sources."
    if collection.personal:
        return (
            f"Memory {named_as}: each member's own, in private chats only. Without being asked, keep their lasting "
            "facts and preferences, never task state: memory.save(text, replaces?), memory.search(query), "
            "memory.forget(id)."
        )
    return (
        f"Memory {named_as}: the whole team's lasting facts, never task state. Look there before you ask, with "
        "memory.search(query), and add with memory.save(text, memory)."
    )
