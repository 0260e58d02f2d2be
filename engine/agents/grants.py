"""What is attached to an agent: tables, knowledge, memories, skills."""

from dataclasses import dataclass

from engine.kernel.events import Event
from engine.kernel.tx import Tx
from storage.tables import Agent, Grant


@dataclass(frozen=True)
class Detached(Event):
    grant: Grant


def attach(tx: Tx, agent: Agent, kind: str, ref: str, *, access: str = "", line: str = "") -> bool:
    """False if it was attached just so. `line` goes in the prompt, which everyone who talks to the agent can see."""
    earlier = find(tx, agent, kind, ref)
    if earlier and (earlier.access, earlier.line) == (access, line):
        return False
    tx.put(Grant, agent_id=agent.id, kind=kind, ref=ref, access=access, line=line)
    if line != (earlier.line if earlier else ""):
        _tell_its_conversations(tx, agent.id)
    return True


def detach(tx: Tx, grant: Grant) -> None:
    tx.delete(Grant, agent_id=grant.agent_id, kind=grant.kind, ref=grant.ref)
    if grant.line:
        _tell_its_conversations(tx, grant.agent_id)
    tx.emit(Detached(grant))


def find(tx: Tx, agent: Agent, kind: str, ref: str) -> Grant | None:
    return tx.find(Grant, agent_id=agent.id, kind=kind, ref=ref)


def _tell_its_conversations(tx: Tx, agent_id: str) -> None:
    agent = tx.get(Agent, agent_id)
    tx.update(agent, version=agent.version + 1)
