"""Memory stores: whose memories a call reaches, and what an agent is reminded of."""

from sqlalchemy import ColumnElement, bindparam, delete, false, or_, select
from sqlmodel import col

from engine.agents import prompt
from engine.agents.definitions import DefaultCreated
from engine.agents.inbox import Opening
from engine.kernel.catalog import Feature
from engine.kernel.events import Tidying
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, may
from engine.kernel.tx import Tx
from engine.kernel.values import PAGE_SIZE, Limit, Name, Page, Switch
from engine.kernel.verbs import Call, Effect, Stakes
from engine.tools.agents import library
from engine.tools.agents.authoring import Description, editable
from engine.tools.agents.library import MEMORY, Attachment, CollectionView, Handle
from storage.prepared import Prepared, snapshot, table_of
from storage.tables import Grant, Member
from storage.tables.library import Collection, Memory

feature = Feature()

DEFAULT_STORE = "personal"
MAX_RECALLED = 20
MAX_RECALLED_CHARS = 2000
KEPT_AFTER_LEAVING_S = 30 * 86400
MAX_TIDIED = 500

_RECENT = Prepared(
    select(table_of(Memory))
    .join(Collection, col(Collection.id) == Memory.collection_id)
    .join(Grant, (col(Grant.kind) == Collection.kind) & (col(Grant.ref) == Collection.handle))
    .where(col(Grant.agent_id) == bindparam("agent"), col(Grant.kind) == MEMORY, col(Collection.personal))
    .where(col(Memory.member_id) == bindparam("member"))
    .order_by(col(Memory.id).desc())
    .limit(MAX_RECALLED + 1)
)


def memory_ref(memory: Memory) -> str:
    return f"M-{memory.id}"


def open_to(call: Call, handle: str | None = None) -> list[Collection]:
    """An agent in a group has no personal store. What people themselves are shown there goes to them aside."""
    stores = library.within_reach(call, MEMORY, handle)
    if not may(call.member, Permission.AGENT_READ):  # Whatever their role is now, what is kept of them is theirs.
        stores = [store for store in stores if store.personal]
    if call.caller.private or call.caller.agent is None:
        return stores
    if handle and stores[0].personal:
        raise not_in_a_group()
    return [store for store in stores if not store.personal]


def visible_in(call: Call, stores: list[Collection]) -> ColumnElement[bool]:
    """The one rule for reading: in a personal store only your own, whoever you are."""
    where, own = col(Memory.collection_id), col(Memory.member_id) == call.member.id
    return or_(false(), *((where == store.id) & own if store.personal else where == store.id for store in stores))


def not_in_a_group() -> Refusal:
    return Refusal(
        Code.FORBIDDEN,
        "Personal memory is not used in a group. Say it in a private chat, or name a shared memory.",
        "La memoria personal no se usa en un grupo. Dilo en un chat privado o indica una memoria compartida.",
    )


@feature.verb("memory.stores", needs=Permission.AGENT_READ, effect=Effect.READ)
def list_(call: Call, limit: Limit = PAGE_SIZE, cursor: Name | None = None) -> Page[CollectionView]:
    """List the memory stores, without what they hold."""
    return library.listed(call, MEMORY, limit, cursor)


def _to_attach(call: Call, agent: str, memory: str | None, shared: bool | None) -> Collection:
    """The store, or if there is none yet, an unsaved one as it would be made."""
    handle = memory or editable(call, agent).handle
    store = library.find(call.tx, MEMORY, handle)
    if store is None:
        return snapshot(Collection, {"id": None, "kind": MEMORY, "handle": handle, "personal": not shared})
    if shared is not None and shared == store.personal:
        raise Refusal(
            Code.CONFLICT,
            "The memory “{name}” exists already, and is {kind}. Choose another name.",
            "La memoria «{name}» ya existe y es {kind}. Elige otro nombre.",
            name=handle,
            kind=Phrase("personal", "personal") if store.personal else Phrase("shared", "compartida"),
        )
    if store.personal:  # Or anyone could have an agent of theirs read what others told another.
        library.require_keeper(call, store)
    return store


def _stakes(call: Call, agent: str, memory: str | None, shared: bool | None) -> Stakes:
    return library.stakes_of_attaching(call, _to_attach(call, agent, memory, shared), agent)


@feature.verb("agents.attach_memory", needs=Permission.AGENT_CREATE, effect=_stakes)
def attach(
    call: Call, agent: Name, memory: Handle | None = None, shared: Switch | None = None, description: Description = ""
) -> Attachment:
    """Give an agent a memory store, by default one named after it. Attaching again changes nothing.

    A store that does not exist is created: personal, so that each member has only their own, unless `shared`.
    """
    store = _to_attach(call, agent, memory, shared)
    if store.id is None:
        store = library.create(call, MEMORY, store.handle, description, personal=store.personal)
    return library.attach(call, store, agent)


@feature.on(DefaultCreated)
def _give_it_personal_memory(tx: Tx, event: DefaultCreated) -> None:
    store = tx.insert(Collection, kind=MEMORY, handle=DEFAULT_STORE, personal=True, created_at=tx.now)
    library.give(tx, event.agent, store)


@feature.on(Opening)
def _recall(tx: Tx, event: Opening) -> None:
    """Once a conversation, and not for background work, whose results others may read."""
    run = event.run
    if run.background or not run.private:
        return
    recent = [snapshot(Memory, row) for row in tx.query(_RECENT, agent=run.agent_id, member=run.requester_id)]
    lines: list[str] = []
    for memory in recent[:MAX_RECALLED]:
        if sum(map(len, lines)) + len(memory.text) <= MAX_RECALLED_CHARS:
            lines.append(f"{memory_ref(memory)}: {memory.text}")
    if len(lines) < len(recent):
        lines.append("There is more: use memory.search.")
    if lines:
        event.blocks.append(prompt.tagged("data", tx.mask("\n".join(lines)), of="what you remember of this member"))


@feature.on(Tidying)
def _forget_those_who_left(tx: Tx, event: Tidying) -> None:
    gone = select(col(Member.id)).where(col(Member.removed_at) < tx.now - KEPT_AFTER_LEAVING_S)
    personal = select(col(Collection.id)).where(col(Collection.personal))
    theirs = select(col(Memory.id)).where(col(Memory.collection_id).in_(personal), col(Memory.member_id).in_(gone))
    tx.execute(delete(Memory).where(col(Memory.id).in_(theirs.limit(MAX_TIDIED))))
