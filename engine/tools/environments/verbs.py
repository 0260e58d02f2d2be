import re
import secrets
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import delete
from sqlmodel import col

from engine.kernel import members, runs
from engine.kernel.catalog import Feature
from engine.kernel.events import MemberRemoved, Tidying
from engine.kernel.phrases import folded
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, is_admin
from engine.kernel.tx import Tx
from engine.kernel.values import Names, Page, local_time
from engine.kernel.vault import digest
from engine.kernel.verbs import NO_AGENT, Call, Effect, Errand
from engine.tools.environments import desk, presence
from engine.tools.environments.choosing import EnvironmentName, require_reachable
from engine.tools.environments.places import folder_of, scopes_of
from engine.tools.environments.presence import SERVER
from engine.tools.files.verbs import FilePath, enclose
from engine.tools.shell import sandbox
from storage.tables import Allowance, Member
from storage.tables.environments import Environment, EnvironmentCall

feature = Feature()

EVERYONE = "everyone"
MAX_FOR_A_MEMBER = 20
MAX_NAME_CHARS = 32
KEEP_ORPHANED_CALLS_S = 86400
_EVERYONE_WORDS = {EVERYONE, "all", "todos", "todas"}


@dataclass(frozen=True)
class EnvironmentView:
    id: str
    """Its name."""
    member: str | None
    online: bool
    sandboxed: bool | None
    """Unknown until it first connects."""
    shared_with: list[str]
    last_seen: datetime | None


@dataclass(frozen=True)
class NewEnvironment(EnvironmentView):
    token: str
    url: str | None


@dataclass(frozen=True)
class Fetched:
    id: str


@feature.verb(
    "environments.create",
    needs=Permission.TOOL_USE,
    effect=Effect.REVERSIBLE,
    callers=NO_AGENT,
    private=True,
    secret=True,
)
def create(call: Call, name: EnvironmentName) -> NewEnvironment:
    """Name a computer of yours, and get the token for `relevo connect` there. It is shown once."""
    tx, name = call.tx, presence.canonical(name)
    _check_free(call, name)
    token = f"rlv_{secrets.token_urlsafe(32)}"
    row = tx.put(Environment, name=name, member_id=call.member.id, digest=digest(token), created_at=tx.now)
    return NewEnvironment(**vars(_view(call, row)), token=token, url=tx.kernel.config.public_url)


@feature.verb("environments.list", needs=Permission.TOOL_USE, effect=Effect.READ)
def list_(call: Call) -> Page[EnvironmentView]:
    """List where files and commands can go, and what is online. Give a name as `environment` to files.* or shell.run.

    Admins, in person and in private, also see the computers that are not shared with them.
    """
    oversees = is_admin(call.member) and call.caller.private and not call.caller.is_model
    computers = call.tx.select(Environment, col(Environment.digest).is_not(None))
    server = EnvironmentView(SERVER, None, True, sandbox.available(), [EVERYONE], None)
    return Page([server, *(_view(call, row) for row in computers if oversees or presence.may_use(row, call.member))])


@feature.verb("files.fetch", needs=Permission.TOOL_USE, effect=Effect.READ, guard=require_reachable)
async def fetch(errand: Errand, path: FilePath, environment: EnvironmentName | None = None) -> Fetched:
    """Keep a copy of a file that is on a computer. Its id stands for a path in mail, decisions and closing notes."""
    data = await (await folder_of(errand, environment)).read(path)
    return await errand.claim.write(lambda tx, run: Fetched(f"F-{enclose(tx, path, data, run.id).id}"))


@feature.verb("environments.share", needs=Permission.TOOL_USE, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def share(call: Call, name: EnvironmentName, to: Names) -> EnvironmentView:
    """Let other members' work use your computer. `to` is members, or `everyone`."""
    row = _own(call, name)
    if _means_everyone(to):
        return _view(call, call.tx.update(row, shared_with_all=True))
    shared_with = {*row.shared_with, *(members.named(call.tx, ref).id for ref in to)} - {row.member_id}
    return _view(call, call.tx.update(row, shared_with=sorted(shared_with)))


@feature.verb("environments.unshare", needs=Permission.TOOL_USE, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def unshare(call: Call, name: EnvironmentName, to: Names | None = None) -> EnvironmentView:
    """Stop sharing your computer with these members, or with anyone."""
    tx, row = call.tx, _own(call, name, or_admin=True)
    if not to or _means_everyone(to):
        row = tx.update(row, shared_with=[], shared_with_all=False)
    elif row.shared_with_all:
        raise Refusal(
            Code.CONFLICT,
            "{name} is shared with everyone. Stop that with /env unshare {name}, then share it with those you want.",
            "{name} está compartido con todos. Quítalo con /entorno reservar {name} y compártelo con quien quieras.",
            name=row.name,
        )
    else:
        row = tx.update(row, shared_with=sorted(set(row.shared_with) - {members.named(tx, ref).id for ref in to}))
    runs.wake_all(tx, presence.back_key(row.name))
    return _view(call, row)


@feature.verb("environments.revoke", needs=Permission.TOOL_USE, effect=Effect.IRREVERSIBLE, callers=NO_AGENT)
def revoke(call: Call, name: EnvironmentName) -> EnvironmentView:
    """Cut a computer off for good. Its files stay on it. Admins can revoke anyone's."""
    return _view(call, _revoke(call.tx, _own(call, name, or_admin=True)))


def _revoke(tx: Tx, row: Environment) -> Environment:
    desk.disconnect(tx, row)
    tx.update(row, digest=None, shared_with=[], shared_with_all=False)
    tx.execute(delete(Allowance).where(col(Allowance.scope).startswith(scopes_of(row.name), autoescape=True)))
    runs.wake_all(tx, presence.back_key(row.name))
    return tx.get(Environment, row.name)


def _check_free(call: Call, name: str) -> None:
    if name == SERVER or len(name) > MAX_NAME_CHARS or not re.fullmatch("[a-z0-9][a-z0-9_-]*", name):
        raise Refusal(
            Code.INVALID,
            "An environment's name is one word of up to {most} letters, digits and hyphens, such as studio. "
            "“server” is the sandbox on the server.",
            "El nombre de un entorno es una palabra de hasta {most} letras, cifras y guiones, como estudio. "
            "«server» es el espacio aislado del servidor.",
            most=MAX_NAME_CHARS,
        )
    tx, earlier = call.tx, call.tx.find(Environment, name=name)
    if earlier and earlier.member_id != call.member.id and tx.get(Member, earlier.member_id).removed_at is None:
        raise Refusal(
            Code.CONFLICT,
            "The name {name} belongs to another member. Choose another.",
            "El nombre {name} es de otro miembro. Elige otro.",
            name=name,
        )
    if earlier and earlier.digest:
        raise Refusal(
            Code.CONFLICT,
            "You already have {name}. For a new token, revoke it first: /env revoke {name}",
            "Ya tienes {name}. Para conseguir otro token, revócalo antes: /entorno revocar {name}",
            name=name,
        )
    owned = tx.count(Environment, col(Environment.member_id) == call.member.id, col(Environment.digest).is_not(None))
    if owned >= MAX_FOR_A_MEMBER:
        raise Refusal(
            Code.TOO_LARGE,
            "A member can have {most} environments. Revoke one that you no longer use.",
            "Cada miembro puede tener {most} entornos. Revoca alguno que ya no uses.",
            most=MAX_FOR_A_MEMBER,
        )


def _own(call: Call, name: str, *, or_admin: bool = False) -> Environment:
    if presence.canonical(name) == SERVER:
        raise Refusal(
            Code.INVALID,
            "The server's sandbox is always there, for every member. Name a computer: /env lists them.",
            "El espacio aislado del servidor siempre está disponible para todos. Indica un equipo de los de /entorno.",
        )
    row = presence.named(call.tx, name)
    if row.member_id != call.member.id and not (or_admin and is_admin(call.member)):
        raise Refusal(
            Code.FORBIDDEN,
            "{name} is {owner}'s computer, so that is up to them.",
            "{name} es el equipo de {owner}, así que le corresponde decidirlo.",
            name=row.name,
            owner=call.tx.get(Member, row.member_id).name,
        )
    return row


def _means_everyone(refs: list[str]) -> bool:
    return any(folded(ref) in _EVERYONE_WORDS for ref in refs)


def _view(call: Call, row: Environment) -> EnvironmentView:
    tx = call.tx
    guests = sorted(tx.get(Member, member_id).handle for member_id in row.shared_with)
    return EnvironmentView(
        id=row.name,
        member=tx.get(Member, row.member_id).handle,
        online=presence.is_online(tx, row.name),
        sandboxed=row.confined if row.seen_at else None,
        shared_with=[EVERYONE] if row.shared_with_all else guests,
        last_seen=local_time(row.seen_at, members.locale_of(tx, call.member).zone) if row.seen_at else None,
    )


@feature.on(MemberRemoved)
def _cut_them_off(tx: Tx, event: MemberRemoved) -> None:
    for row in tx.find_all(Environment):
        if row.member_id == event.member.id:
            _revoke(tx, row)
        elif event.member.id in row.shared_with:
            tx.update(row, shared_with=[guest for guest in row.shared_with if guest != event.member.id])


@feature.on(Tidying)
def _forget_the_calls_of_killed_workers(tx: Tx, event: Tidying) -> None:
    event.delete(tx, EnvironmentCall, col(EnvironmentCall.created_at) < tx.now - KEEP_ORPHANED_CALLS_S, most=10)
