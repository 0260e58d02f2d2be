"""Who a decision is addressed to, and who may see and answer it."""

from collections.abc import Iterable

from engine.kernel import members
from engine.kernel.addresses import is_address
from engine.kernel.briefs import Audience
from engine.kernel.phrases import folded
from engine.kernel.roles import ROLE_NAMES, Role, is_admin
from engine.kernel.tx import Tx
from storage.tables import Addressee, Decision, Member

_ROLE_WORDS = {
    word + plural: role
    for role, name in ROLE_NAMES.items()
    for word in (name.en, name.es)
    for plural in ("", "s", "es")
}


def role_named(word: str) -> Role | None:
    role = _ROLE_WORDS.get(folded(word).removeprefix("@"))
    return Role(role) if role else None


def resolve(tx: Tx, refs: Iterable[str]) -> Audience:
    """Each is a role, a member or an address."""
    people, roles, addresses = [], [], []
    for ref in refs:
        if role := role_named(ref):
            roles.append(role.value)
        elif is_address(ref) and not members.of_account(tx, ref):
            addresses.append(ref)
        else:
            people.append(members.named(tx, ref).id)
    return Audience(tuple(people), tuple(roles), tuple(addresses))


def audience_of(tx: Tx, decision: Decision) -> Audience:
    return Audience.of([row.who for row in tx.find_all(Addressee, decision_id=decision.id)])


def people_in(tx: Tx, audience: Audience) -> list[Member]:
    """Those who are named, or named by their role."""
    people = [tx.get(Member, member_id) for member_id in audience.members]
    people += [member for role in audience.roles for member in members.with_role(tx, role)]
    return list({member.id: member for member in people if member.removed_at is None}.values())


def is_addressee(tx: Tx, decision: Decision, member: Member) -> bool:
    audience = audience_of(tx, decision)
    return (
        member.id in audience.members
        or member.role in audience.roles
        or (Role.ADMIN in audience.roles and is_admin(member))
        or any(members.is_at(tx, member, address) for address in audience.addresses)
    )


def may_answer(tx: Tx, decision: Decision, member: Member) -> bool:
    if member.id == decision.not_by:
        return False
    return is_admin(member) or (not decision.admin_only and is_addressee(tx, decision, member))


def may_see(tx: Tx, decision: Decision, member: Member) -> bool:
    return is_admin(member) or member.id == decision.requester_id or is_addressee(tx, decision, member)
