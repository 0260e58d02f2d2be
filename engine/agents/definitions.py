"""Finding agents."""

from dataclasses import dataclass
from uuid import uuid4

from engine.kernel.addresses import place_of
from engine.kernel.events import Event
from engine.kernel.phrases import folded, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller
from storage.tables import Agent, Binding

DEFAULT_HANDLE = "relevo"
WEB_SEARCH = "web.search"
"""A grant that is no verb: the provider does the searching."""


@dataclass(frozen=True)
class DefaultCreated(Event):
    agent: Agent


def ensure_default(tx: Tx) -> None:
    if tx.find(Agent, handle=DEFAULT_HANDLE) is None:
        agent = tx.insert(Agent, id=str(uuid4()), handle=DEFAULT_HANDLE, name="Relevo", tools=["*"], created_at=tx.now)
        tx.emit(DefaultCreated(agent))


def named(tx: Tx, ref: str, *, or_archived: bool = False) -> Agent:
    """By handle, id or name."""
    wanted = folded(ref).removeprefix("@")
    found = tx.find(Agent, handle=wanted) or tx.find(Agent, id=wanted)
    found = found or next((agent for agent in tx.find_all(Agent) if folded(agent.name) == wanted), None)
    if found is None:
        raise Refusal(
            Code.NOT_FOUND,
            "No agent is called {name}. /agent lists them.",
            "No hay ningún agente que se llame {name}. Con /agente ves la lista.",
            name=shortened(ref, 60),
        )
    return found if or_archived else in_service(found)


def to_hand_work_to(tx: Tx, caller: Caller, ref: str) -> Agent:
    """Or a member could write the instructions, and leave another agent to carry them out with more rights."""
    found = named(tx, ref)
    if caller.agent and caller.borrowed and found.created_by != caller.agent.created_by:
        raise Refusal(
            Code.FORBIDDEN,
            "Another member wrote {agent}, so while it works for you it can run only that member's agents.",
            "A {agent} lo escribió otro miembro: mientras trabaja para ti, solo puede usar agentes de ese miembro.",
            agent=caller.agent.name,
        )
    return found


def in_service(agent: Agent) -> Agent:
    if agent.archived_at:
        raise Refusal(
            Code.CONFLICT,
            "The agent {agent} is archived. An admin can bring it back with /agent restore {agent}",
            "El agente {agent} está archivado. Un administrador puede recuperarlo con /agente restaurar {agent}",
            agent=agent.handle,
        )
    return agent


def at(tx: Tx, address: str) -> Agent:
    """The agent that answers there. A thread has its group's, unless it was given another."""
    binding = tx.find(Binding, address=address) or tx.find(Binding, address=place_of(address))
    return tx.get(Agent, binding.agent_id) if binding else named(tx, DEFAULT_HANDLE)
