from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlmodel import col

from engine.agents import definitions
from engine.kernel import access, gate, members
from engine.kernel.catalog import Feature
from engine.kernel.events import MemberRemoved, Tidying
from engine.kernel.masking import MIN_SECRET_CHARS
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import Name, Names, local_time
from engine.kernel.verbs import NO_AGENT, Call, Effect, Via
from engine.tools.sessions import tokens
from storage.tables import Secret
from storage.tables.sessions import WebLink, WebSession

feature = Feature()

_WHERE_LINKS_GO = frozenset({Via.CHAT, Via.CLI})
"""Not to a key, which would gain a person's yes, nor to a page, whose session would never end."""
_FLAGS: dict[str, Any] = {"effect": Effect.REVERSIBLE, "callers": _WHERE_LINKS_GO, "private": True, "secret": True}


@dataclass(frozen=True)
class Link:
    url: str
    expires_at: datetime
    public: bool
    """If not, it opens only on the machine that the service runs on."""


@dataclass(frozen=True)
class SecretLink(Link):
    name: str


@dataclass(frozen=True)
class Ended:
    sessions: int


@feature.verb("sessions.link", needs=Permission.SELF, **_FLAGS)
def link(call: Call) -> Link:
    """Make a ten-minute link that signs you in to the web pages, once."""
    return _link(call, tokens.make_link(call.tx, call.member))


@feature.verb("secrets.link", needs=Permission.SECRET_MANAGE, **_FLAGS)
def secret_link(
    call: Call, name: Name, hosts: Names | None = None, agents: Names | None = None, bot: Name | None = None
) -> SecretLink:
    """Make a ten-minute link to a page that takes one secret, once: for `secrets.set`, or for a `bot`."""
    tx, given = call.tx, {"name": name, "hosts": hosts, "agents": agents, "bot": bot}
    args: dict[str, Any] = {argument: value for argument, value in given.items() if value is not None}
    verb = tx.kernel.catalog.verb("bots.set_secret" if bot else "secrets.set")
    # Whatever is wrong with the rest is said now, before anyone types a secret.
    args["name"] = verb.parse(args | {"value": "x" * MIN_SECRET_CHARS})["name"]
    if agents:
        args["agents"] = [definitions.named(tx, agent).handle for agent in agents]
    if bot:
        gate.submit(tx, call.caller, "bots.get", {"bot": bot})
    elif hosts is None and (earlier := tx.find(Secret, name=args["name"])):
        args["hosts"] = earlier.hosts  # So that the page can say where it will be sent.
    return SecretLink(**vars(_link(call, tokens.make_link(tx, call.member, verb.name, args))), name=args["name"])


@feature.verb("sessions.end", needs=Permission.SELF, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def end(call: Call, member: Name | None = None) -> Ended:
    """Sign out of the web pages in every browser, and void unused links. Admins may name a `member`."""
    tx, whose = call.tx, members.named(call.tx, member) if member else call.member
    if whose.id != call.member.id:
        access.require(call.member, Permission.MEMBER_MANAGE)
    count = tx.count(WebSession, col(WebSession.member_id) == whose.id, col(WebSession.expires_at) > tx.now)
    tokens.end_all(tx, whose)
    return Ended(count)


def _link(call: Call, url: str) -> Link:
    expires_at = local_time(call.tx.now + tokens.LINK_LASTS_S, members.locale_of(call.tx, call.member).zone)
    return Link(url, expires_at, public=bool(call.tx.kernel.config.public_url))


@feature.on(MemberRemoved)
def _sign_them_out(tx: Tx, event: MemberRemoved) -> None:
    tokens.end_all(tx, event.member)


@feature.on(Tidying)
def _delete_expired_ones(tx: Tx, event: Tidying) -> None:
    event.delete(tx, WebLink, col(WebLink.expires_at) <= tx.now)
    event.delete(tx, WebSession, col(WebSession.expires_at) <= tx.now)
