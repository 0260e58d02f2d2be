from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import StringConstraints
from sqlmodel import col

from engine.kernel import members
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.values import PAGE_SIZE, Cursor, Limit, Name, Page, local_time, page_of
from engine.kernel.verbs import MODELS, NO_AGENT, Call, Effect, Scope, Stakes
from engine.tools.agents import library
from engine.tools.agents.library import MEMORY, Handle
from engine.tools.knowledge import fulltext
from engine.tools.knowledge.terms import terms_of
from engine.tools.knowledge.verbs import Query
from engine.tools.memory import stores
from engine.tools.memory.stores import DEFAULT_STORE, memory_ref
from storage.tables import Member
from storage.tables.library import Collection, Memory

feature = Feature()

MAX_MEMORIES = 1000
"""For each member in each store."""
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]


@dataclass(frozen=True)
class Kept:
    id: str
    memory: str


@dataclass(frozen=True)
class MemoryView(Kept):
    text: str
    at: datetime
    by: str | None
    """In a shared store, who it was kept for."""


@dataclass(frozen=True)
class Forgotten:
    count: int


def _store_for(call: Call, handle: str | None) -> Collection:
    """Unnamed, it is the personal one, so that nothing is shared by an oversight."""
    caller = call.caller
    open_stores = stores.open_to(call, handle or (None if caller.agent else DEFAULT_STORE))
    has_personal = any(store.personal for store in library.within_reach(call, MEMORY))
    fitting = open_stores if handle else [store for store in open_stores if store.personal == has_personal]
    if not caller.private and (fitting[0].personal if fitting else has_personal):
        raise stores.not_in_a_group()
    if len(fitting) != 1:
        raise Refusal(
            Code.INVALID,
            "Say which memory. This agent has: {names}. It can ask for one with agents.attach_memory.",
            "Indica qué memoria. Este agente tiene: {names}. Puede pedir una con agents.attach_memory.",
            names=", ".join(store.handle for store in open_stores) or "—",
        )
    return fitting[0]


def _stakes_of_writing(call: Call, memory: str | None) -> Stakes:
    """From a private chat, an agent that may know more than the team should does not write for the team unasked."""
    caller, store = call.caller, _store_for(call, memory)
    knows_more = caller.borrowed or any(other.personal for other in library.within_reach(call, MEMORY))
    if store.personal or not (caller.agent and caller.private and knows_more):
        return Stakes(Effect.REVERSIBLE)
    summary = Phrase(
        "Keep this in “{name}”, which the whole team can read",
        "Guardar esto en «{name}», que puede leer todo el equipo",
        name=store.handle,
    )
    label = Phrase("writing to the memory “{name}”", "escribir en la memoria «{name}»", name=store.handle)
    return Stakes(Effect.IRREVERSIBLE, summary, Scope(f"memory:{store.handle}", label))


@feature.verb("memory.save", needs=Permission.AGENT_RUN, effect=_stakes_of_writing, innate=True, personal=True)
def save(call: Call, text: Text, memory: Handle | None = None, replaces: Name | None = None) -> Kept:
    """Keep one lasting fact or preference, in a sentence that stands alone. Never the state of a task.

    It goes to the member's personal memory unless `memory` names another. `replaces` is the id of one that it corrects.
    """
    tx, store = call.tx, _store_for(call, memory)
    if replaces:
        tx.delete(Memory, id=_deletable(call, replaces).id)
    same = tx.select(Memory, stores.visible_in(call, [store]), col(Memory.text) == text, limit=1)
    if same:
        return Kept(memory_ref(same[0]), store.handle)
    if tx.count(Memory, col(Memory.collection_id) == store.id, col(Memory.member_id) == call.member.id) >= MAX_MEMORIES:
        raise Refusal(
            Code.TOO_LARGE,
            "“{name}” already holds {most:number} memories of yours. Forget some with /memory first.",
            "«{name}» ya guarda {most:number} recuerdos tuyos. Olvida antes algunos con /memoria.",
            name=store.handle,
            most=MAX_MEMORIES,
        )
    whose = {"collection_id": store.id, "member_id": call.member.id}
    return Kept(
        memory_ref(tx.insert(Memory, **whose, text=text, terms=terms_of(text), created_at=tx.now)), store.handle
    )


@feature.verb("memory.search", needs=Permission.AGENT_RUN, effect=Effect.READ, innate=True, callers=MODELS)
def search(
    call: Call,
    query: Query | None = None,
    memory: Handle | None = None,
    limit: Limit = 10,
    cursor: Cursor | None = None,
) -> Page[MemoryView]:
    """Search your memories by their words. With no `query`, list them, newest first."""
    return list_(call, query, memory, limit, cursor)


@feature.verb("memory.list", needs=Permission.SELF, effect=Effect.READ, callers=NO_AGENT, private=True)
def list_(
    call: Call,
    query: Query | None = None,
    memory: Handle | None = None,
    limit: Limit = PAGE_SIZE,
    cursor: Cursor | None = None,
) -> Page[MemoryView]:
    """List what agents remember of you and for the team, newest first, or with `query`, the best matches."""
    tx, visible = call.tx, stores.visible_in(call, stores.open_to(call, memory))
    if query:
        return Page([_view(call, found) for found in fulltext.best(tx, Memory, query, visible, limit)])
    older = [col(Memory.id) < int(cursor)] if cursor else []
    rows = tx.select(Memory, visible, *older, order_by=[col(Memory.id).desc()], limit=limit + 1)
    return page_of(rows, limit, lambda row: _view(call, row), lambda row: row.id)


@feature.verb("memory.forget", needs=Permission.SELF, effect=Effect.REVERSIBLE, innate=True)
def forget(call: Call, id: Name) -> Forgotten:
    """Delete one memory, by its id."""
    return Forgotten(call.tx.delete(Memory, id=_deletable(call, id).id))


@feature.verb("memory.clear", needs=Permission.SELF, effect=Effect.IRREVERSIBLE, callers=NO_AGENT)
def clear(call: Call, memory: Handle) -> Forgotten:
    """Delete everything that one store has kept for you."""
    store = library.named(call.tx, MEMORY, memory)
    return Forgotten(call.tx.delete(Memory, collection_id=store.id, member_id=call.member.id))


def _deletable(call: Call, ref: str) -> Memory:
    """A person who keeps a shared store may delete anyone's from it. An agent deletes only its member's."""
    visible = stores.visible_in(call, stores.open_to(call))
    found = next(iter(call.tx.select(Memory, col(Memory.id) == number_in(ref, "M"), visible)), None)
    if found is None:
        raise Refusal(
            Code.NOT_FOUND,
            "There is no memory {ref} here. /memory lists them.",
            "Aquí no hay ningún recuerdo {ref}. Con /memoria ves la lista.",
            ref=shortened(ref, 30),
        )
    keeps_it = not call.caller.is_model and library.is_keeper(call, call.tx.get(Collection, found.collection_id))
    if found.member_id != call.member.id and not keeps_it:
        raise Refusal(
            Code.FORBIDDEN,
            "{ref} was kept for {name}. They or an admin can delete it, with /memory forget {ref}",
            "{ref} se guardó para {name}. Puede borrarlo esa persona o un administrador, con /memoria olvidar {ref}",
            ref=memory_ref(found),
            name=call.tx.get(Member, found.member_id).name,
        )
    return found


def _view(call: Call, memory: Memory) -> MemoryView:
    tx, store = call.tx, call.tx.get(Collection, memory.collection_id)
    at = local_time(memory.created_at, members.locale_of(tx, call.member).zone)
    by = None if store.personal else tx.get(Member, memory.member_id).name
    return MemoryView(memory_ref(memory), store.handle, memory.text, at, by)
