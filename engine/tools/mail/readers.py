"""Who may read the mailbox. It holds sign-in codes, so no role below admin and no `*` grant opens it."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BeforeValidator

from engine.agents import definitions, grants
from engine.kernel.access import granted, require
from engine.kernel.catalog import Feature
from engine.kernel.phrases import folded
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.values import Name
from engine.kernel.verbs import NO_AGENT, Call, Effect
from engine.tools.mail.servers import MailServers, Server

feature = Feature()

MAILBOX = "mailbox"
"""The kind of grant, and its one ref."""
_VERBS = ("mail.search", "mail.read")
_LINE = "You can read the organisation's mailbox for its {readers}: mail.search(text?, sender?), mail.read(id)."
_OTHER_WORDS = {"administradores": "admins", "miembros": "members", "todos": "members", "all": "members"}
Readers = Annotated[
    Literal["admins", "members"], BeforeValidator(lambda word: _OTHER_WORDS.get(folded(str(word)), word))
]


@dataclass(frozen=True)
class MailboxGrant:
    agent: str
    readers: Readers | None


def require_reader(call: Call) -> Server:
    """Refuse unless this caller may see what is in the mailbox. Check it too before watching or waiting for them."""
    server, agent = call.tx.kernel.part(MailServers).imap, call.caller.agent
    grant = grants.find(call.tx, agent, MAILBOX, MAILBOX) if agent else None
    if agent and grant is None:
        raise Refusal(
            Code.FORBIDDEN,
            "The agent {agent} may not read the mailbox. An admin can allow it with: /mail allow {agent}",
            "El agente {agent} no puede leer el buzón. Un administrador puede permitirlo con: /correo permitir {agent}",
            agent=agent.handle,
        )
    if not (grant and grant.access == "members"):
        require(call.member, Permission.MAIL_READ)
    return server


@feature.verb("agents.attach_mailbox", needs=Permission.MAIL_READ, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def attach(call: Call, agent: Name, readers: Readers = "admins") -> MailboxGrant:
    """Let an agent search and read the mailbox when it works for an admin, or with `members`, for any member."""
    require_reader(call)
    tx, found = call.tx, definitions.named(call.tx, agent)
    found = tx.update(found, tools=[*found.tools, *(verb for verb in _VERBS if not granted(found.tools, verb))])
    grants.attach(tx, found, MAILBOX, MAILBOX, access=readers, line=_LINE.format(readers=readers))
    return MailboxGrant(found.handle, readers)


@feature.verb("agents.detach_mailbox", needs=Permission.MAIL_READ, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def detach(call: Call, agent: Name) -> MailboxGrant:
    """Stop an agent from reading the mailbox."""
    found = definitions.named(call.tx, agent)
    if grant := grants.find(call.tx, found, MAILBOX, MAILBOX):
        call.tx.update(found, tools=[tool for tool in found.tools if tool not in _VERBS])
        grants.detach(call.tx, grant)
    return MailboxGrant(found.handle, None)
