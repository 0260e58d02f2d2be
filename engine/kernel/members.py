"""Who people are, where they are, and how they read."""

import re
from itertools import count
from typing import cast

from sqlmodel import col

from engine.kernel.addresses import TERMINAL, place_of
from engine.kernel.phrases import Language, Locale, folded, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Role
from engine.kernel.tx import Tx
from storage.tables import Account, Member, Presence

MAX_NAME_CHARS = 64


def of_account(tx: Tx, account: str) -> Member | None:
    """The member who writes from this account, unless they were removed."""
    found = tx.find(Account, id=account)
    member = tx.get(Member, found.member_id) if found else None
    return member if member and member.removed_at is None else None


def named(tx: Tx, ref: str) -> Member:
    """By handle, account or name, whatever the case or accents."""
    wanted = folded(ref).removeprefix("@")
    member = of_account(tx, ref.removeprefix("@")) or tx.find(Member, handle=wanted, removed_at=None)
    if member:
        return member
    alike = [m for m in tx.find_all(Member, removed_at=None) if folded(m.name) == wanted]
    if len(alike) > 1:
        raise Refusal(
            Code.INVALID,
            "Several members are called {name}. Say which: {handles}.",
            "Hay varios miembros que se llaman {name}. Indica cuál: {handles}.",
            name=ref,
            handles=", ".join(m.handle for m in alike),
        )
    if not alike:
        raise Refusal(
            Code.NOT_FOUND,
            "No member is called {name}. /member lists them.",
            "No hay ningún miembro que se llame {name}. Con /miembro ves la lista.",
            name=shortened(ref, MAX_NAME_CHARS),
        )
    return alike[0]


def with_role(tx: Tx, role: str) -> list[Member]:
    """Owners count as admins."""
    roles = [Role.ADMIN, Role.OWNER] if role == Role.ADMIN else [role]
    return tx.select(Member, col(Member.role).in_(roles), col(Member.removed_at).is_(None))


def free_handle(tx: Tx, wish: str, *, own: int | None = None) -> str:
    stem = re.sub(r"[^a-z0-9_]+", "-", folded(wish)).strip("-")[:32] or "person"
    # A handle must never be taken for a role where either may be given.
    reserved = {*Role, *(f"{role}s" for role in Role)}
    candidates = (stem if n == 1 else f"{stem}{n}" for n in count(1))
    return next(
        handle
        for handle in candidates
        if handle not in reserved and ((holder := tx.find(Member, handle=handle)) is None or holder.id == own)
    )


def locale_of(tx: Tx, member: Member | None) -> Locale:
    default = tx.kernel.config.locale
    if member is None:
        return default
    language = cast(Language, member.language or member.platform_language or default.language)
    return Locale(language, member.timezone or default.zone)


def addresses_of(tx: Tx, member: Member) -> list[str]:
    """Their private addresses, the preferred one first."""
    others = [account.address for account in tx.find_all(Account, member_id=member.id)]
    return list(dict.fromkeys([member.address, *others]))


def is_at(tx: Tx, member: Member, address: str) -> bool:
    """Whether it is a private address of theirs, or in a group where they have been seen."""
    place = place_of(address)
    return bool(tx.find(Presence, member_id=member.id, place=place)) or place in addresses_of(tx, member)


def is_private(tx: Tx, member: Member, address: str) -> bool:
    """Whether nobody but this member, or the owner who stands in for the terminal, reads what is posted there."""
    return place_of(address) in addresses_of(tx, member) or place_of(address) == chat_of(tx, member)


def chat_of(tx: Tx, member: Member) -> str:
    """Their preferred address. A terminal that is linked to no chat is seldom open, so it has the first owner's."""
    owners = with_role(tx, Role.OWNER) if member.address == TERMINAL else []
    return next((owner.address for owner in owners if owner.address != TERMINAL), member.address)
