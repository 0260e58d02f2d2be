from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import BeforeValidator, StringConstraints
from sqlmodel import col

from engine.kernel import members
from engine.kernel.addresses import account_in, channel_of
from engine.kernel.audiences import role_named
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Language, Phrase, folded, joined
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import ROLE_NAMES, Permission, Role, rank
from engine.kernel.values import PAGE_SIZE, Cursor, LanguageName, Limit, Name, Page, Switch, Zone, local_time, page_of
from engine.kernel.verbs import IN_PERSON, NO_AGENT, Call, Effect, reviewed_for_agents
from engine.tools.members import admission, codes, roster
from storage.tables import Account, Member

feature = Feature()

INVITE_LASTS_S = 7 * 86400
LINK_LASTS_S = 10 * 60


def _role(word: object) -> Role:
    if role := role_named(str(word)):
        return role
    roles = joined(list(ROLE_NAMES.values()), ", ")
    raise Refusal(
        Code.INVALID, "The role must be one of: {roles}.", "El rol debe ser uno de estos: {roles}.", roles=roles
    )


RoleName = Annotated[Role, BeforeValidator(_role)]


@dataclass(frozen=True)
class MemberView:
    id: str
    """Their handle."""
    name: str
    role: Role


@dataclass(frozen=True)
class Profile(MemberView):
    language: Language
    timezone: str
    address: str
    accounts: list[str]


@dataclass(frozen=True)
class GivenCode:
    code: str
    role: Role | None
    expires_at: datetime


@dataclass(frozen=True)
class Requests:
    on: bool


@dataclass(frozen=True)
class Workspaces:
    admitted: list[str]
    role: Role


def _view(member: Member) -> MemberView:
    return MemberView(member.handle, member.name, Role(member.role))


@feature.verb("members.list", needs=Permission.MEMBER_READ, effect=Effect.READ, private=True)
def list_(call: Call, limit: Limit = PAGE_SIZE, cursor: Cursor = "0") -> Page[MemberView]:
    """List the members and their roles."""
    rows = call.tx.select(Member, col(Member.removed_at).is_(None), col(Member.id) > int(cursor), limit=limit + 1)
    return page_of(rows, limit, _view, lambda member: member.id)


@feature.verb(
    "members.invite",
    needs=Permission.MEMBER_MANAGE,
    effect=Effect.REVERSIBLE,
    callers=NO_AGENT,
    private=True,
    secret=True,
)
def invite(call: Call, role: RoleName = Role.MEMBER) -> GivenCode:
    """Make a one-use code that admits whoever sends it, for a week."""
    _check_rank(call, role)
    return _code(call, INVITE_LASTS_S, role)


@feature.verb(
    "members.add", needs=Permission.MEMBER_MANAGE, effect=reviewed_for_agents(Phrase("New member", "Nuevo miembro"))
)
def add(call: Call, account: Name, role: RoleName = Role.MEMBER) -> MemberView:
    """Admit an account, such as telegram:1001. If it is not known, tell an admin to send /member invite."""
    _check_rank(call, role)
    meant = account_in(account, call.tx.kernel.config.platforms)
    if meant is None:
        raise Refusal(
            Code.INVALID,
            "An account looks like telegram:1001, slack:U0123ABCD or whatsapp:34600111222. If you don't know theirs, "
            "use /member invite.",
            "Una cuenta tiene la forma telegram:1001, slack:U0123ABCD o whatsapp:34600111222. Si no sabes la suya, "
            "usa /miembro invitar.",
        )
    return _view(members.of_account(call.tx, meant) or roster.admit(call.tx, meant, role))


@feature.verb(
    "members.set_role", needs=Permission.MEMBER_MANAGE, effect=reviewed_for_agents(Phrase("New role", "Cambio de rol"))
)
def set_role(call: Call, member: Name, role: RoleName) -> MemberView:
    """Change a member's role."""
    found = members.named(call.tx, member)
    _check_rank(call, role, found.role)
    if role != Role.OWNER:
        roster.check_can_step_down(call.tx, found)
    return _view(call.tx.update(found, role=role))


@feature.verb(
    "members.remove",
    needs=Permission.MEMBER_MANAGE,
    effect=reviewed_for_agents(Phrase("Remove a member", "Quitar a un miembro")),
)
def remove(call: Call, member: Name) -> MemberView:
    """Remove a member. Their work and keys stop, and their decisions go to the admins."""
    found = members.named(call.tx, member)
    _check_rank(call, found.role)
    roster.check_can_step_down(call.tx, found)
    return _view(roster.remove(call.tx, found))


@feature.verb("members.requests", needs=Permission.MEMBER_MANAGE, effect=Effect.REVERSIBLE)
def requests(call: Call, on: Switch) -> Requests:
    """Say whether admins are asked about strangers who write."""
    call.tx.set_fact(admission.REQUESTS_OFF, not on)
    return Requests(on)


@feature.verb("members.workspace", needs=Permission.MEMBER_MANAGE, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def workspace(call: Call, on: Switch, role: RoleName = Role.MEMBER) -> Workspaces:
    """Admit every full member of the admins' Slack workspace as they first write: no guests, no outsiders."""
    tx, admins = call.tx, members.with_role(call.tx, Role.ADMIN)
    found = {account.organisation for admin in admins for account in tx.find_all(Account, member_id=admin.id)}
    admitted = dict.fromkeys(filter(None, found), role) if on else {}
    if on and (not admitted or rank(role) > rank(Role.MEMBER)):
        raise Refusal(
            Code.INVALID if admitted else Code.CONFLICT,
            "A workspace can come in as member or reviewer, once an admin has written to me from it.",
            "Un espacio de trabajo puede entrar como miembro o revisor, cuando un administrador me escriba desde él.",
        )
    tx.set_fact(admission.WORKSPACES, admitted)
    return Workspaces(sorted(admitted), role)


@feature.verb("me.get", needs=Permission.SELF, effect=Effect.READ, private=True)
def me(call: Call) -> Profile:
    """Get your role, language, time zone and accounts."""
    return _profile(call, call.member)


@feature.verb("me.set", needs=Permission.SELF, effect=Effect.REVERSIBLE, private=True)
def set_me(
    call: Call,
    language: LanguageName | None = None,
    timezone: Zone | None = None,
    address: Name | None = None,
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)] | None = None,
) -> Profile:
    """Change your language, time zone, name, or the private address where you are reached first."""
    own = members.addresses_of(call.tx, call.member)
    if address and not (address := next((a for a in own if folded(address) in (a.lower(), channel_of(a))), None)):
        raise Refusal(
            Code.INVALID,
            "Choose one of your own: {own}. /me link adds another.",
            "Elige uno de los tuyos: {own}. Con /yo vincular añades otro.",
            own=", ".join(own),
        )
    given = {"language": language, "timezone": timezone, "address": address, "name": name}
    changes = {column: value for column, value in given.items() if value}
    return _profile(call, call.tx.update(call.member, **changes) if changes else call.member)


@feature.verb("me.link", needs=Permission.SELF, effect=Effect.REVERSIBLE, callers=IN_PERSON, private=True, secret=True)
def link(call: Call) -> GivenCode:
    """Make a ten-minute code to send from your account on another channel."""
    return _code(call, LINK_LASTS_S, None)


def _profile(call: Call, member: Member) -> Profile:
    locale = members.locale_of(call.tx, member)
    accounts = [account.id for account in call.tx.find_all(Account, member_id=member.id)]
    return Profile(
        member.handle, member.name, Role(member.role), locale.language, locale.zone, member.address, accounts
    )


def _code(call: Call, lasts_s: float, role: Role | None) -> GivenCode:
    expires_at = local_time(call.tx.now + lasts_s, members.locale_of(call.tx, call.member).zone)
    return GivenCode(codes.make(call.tx, lasts_s=lasts_s, role=role, by=call.member), role, expires_at)


def _check_rank(call: Call, *roles: str) -> None:
    if any(rank(role) > rank(call.member.role) for role in roles):
        raise Refusal(
            Code.FORBIDDEN,
            "Only an owner can appoint or change an owner.",
            "Solo un propietario puede nombrar o cambiar a otro propietario.",
        )
