"""What an agent's definition may hold, and who may change it."""

import re
from typing import Annotated, Literal

from pydantic import StringConstraints

from engine.agents import definitions
from engine.kernel.phrases import Phrase, folded
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, may
from engine.kernel.verbs import Call, Effect, Stakes
from storage.tables import Agent, Member

USUAL_TOOLS = [
    "bots.list",
    "bots.run",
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
    "tasks.*",
]
MAX_INSTRUCTION_CHARS = 50_000
Instructions = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_INSTRUCTION_CHARS)]
AgentName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]
Description = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]
Effort = Literal["low", "medium", "high", "xhigh", "max"]


def handle_for(name: str, most_chars: int = 40) -> str:
    return re.sub(r"[\W_]+", "-", folded(name)).strip("-")[:most_chars].rstrip("-")


def may_edit(member: Member, agent: Agent) -> bool:
    return agent.created_by == member.id or may(member, Permission.AGENT_MANAGE)


def editable(call: Call, ref: str) -> Agent:
    agent = definitions.named(call.tx, ref)
    if not may_edit(call.member, agent):
        raise Refusal(
            Code.FORBIDDEN,
            "Only its creator, or an admin (agent.manage), can change {agent}. Ask them, or create your own.",
            "Solo quien lo creó o un administrador (agent.manage) puede cambiar a {agent}. Pídeselo o crea uno tuyo.",
            agent=agent.name,
        )
    return agent


def decided_by_a_person(call: Call, summary: Phrase) -> Stakes:
    """Our agents need a yes. An assistant with a key does not: its member gave it the key for this."""
    return Stakes(Effect.IRREVERSIBLE if call.caller.agent else Effect.REVERSIBLE, summary)
