"""Finding agents."""

from uuid import uuid4

from engine.kernel.addresses import place_of
from engine.kernel.phrases import folded, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from storage.tables import Agent, Binding

DEFAULT_HANDLE = "relevo"
WEB_SEARCH = "web.search"
"""A grant that is no verb: the provider does the searching."""


def ensure_default(tx: Tx) -> None:
    if tx.find(Agent, handle=DEFAULT_HANDLE) is None:
        tx.insert(Agent, id=str(uuid4()), handle=DEFAULT_HANDLE, name="Relevo", tools=["*"], created_at=tx.now)


def named(tx: Tx, ref: str) -> Agent:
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
    return found


def at(tx: Tx, address: str) -> Agent:
    """The agent that answers there. A thread has its group's, unless it was given another."""
    binding = tx.find(Binding, address=address) or tx.find(Binding, address=place_of(address))
    return tx.get(Agent, binding.agent_id) if binding else named(tx, DEFAULT_HANDLE)
