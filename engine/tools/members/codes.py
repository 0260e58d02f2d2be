"""One-use codes: to claim a new service, to join it, and to link another account."""

import re
import secrets

from engine.kernel import members
from engine.kernel.addresses import TERMINAL
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Role, is_admin, rank
from engine.kernel.tx import Tx
from engine.kernel.vault import digest
from engine.tools.members import roster
from engine.tools.members.roster import Person
from storage.tables import Account, EntryCode, Member, Stranger

CLAIM_LASTS_S = 24 * 3600
MAX_GUESSES_AN_HOUR = 5

_LETTERS = "ABCDEFGHJKMNPQRSTVWXYZ23456789"
_CODE = re.compile(r"(?:/start\s+)?RLV\W?([a-z0-9]{4})\W?([a-z0-9]{4})\W?([a-z0-9]{4})\W?", re.IGNORECASE)
_CODE_AMONG_WORDS = re.compile(r"\bRLV-([a-z0-9]{4})-([a-z0-9]{4})-([a-z0-9]{4})\b", re.IGNORECASE)


def make(tx: Tx, *, lasts_s: float, role: Role | None = None, by: Member | None = None) -> str:
    """With a role it admits its sender. Without one it links their account to `by`."""
    code = "-".join(["RLV", *("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(3))])
    tx.insert(EntryCode, digest=digest(code), role=role, member_id=by.id if by else None, expires_at=tx.now + lasts_s)
    return code


def make_claim(tx: Tx) -> str | None:
    """The code that makes its sender the owner, while nobody in a chat is one."""
    tx.delete(EntryCode, member_id=None)
    return None if roster.owners_in_chat(tx) else make(tx, lasts_s=CLAIM_LASTS_S, role=Role.OWNER)


def code_in(text: str, *, anywhere: bool) -> str | None:
    """A newcomer may send the whole invitation, or the code with a greeting. A member may be talking about one."""
    match = _CODE.fullmatch(text.strip()) or (_CODE_AMONG_WORDS.search(text) if anywhere else None)
    return "-".join(["RLV", *match.groups()]).upper() if match else None


def may_guess(tx: Tx, account: str) -> bool:
    stranger = tx.find(Stranger, account=account) or tx.insert(Stranger, account=account)
    if tx.now - stranger.guessing_since > 3600:
        stranger = tx.update(stranger, guesses=0, guessing_since=tx.now)
    return tx.update(stranger, guesses=stranger.guesses + 1).guesses <= MAX_GUESSES_AN_HOUR


def redeem(tx: Tx, code: str, person: Person) -> Member:
    entry = tx.find(EntryCode, digest=digest(code))
    if entry is None or entry.expires_at < tx.now or not _still_stands(tx, entry):
        raise Refusal(
            Code.NOT_FOUND,
            "That code is wrong, used or expired. Ask for a new one.",
            "Ese código no es correcto, ya se usó o ha caducado. Pide uno nuevo.",
        )
    current = members.of_account(tx, person.account)
    if current and (current.id == entry.member_id or (entry.role and rank(current.role) >= rank(entry.role))):
        raise Refusal(
            Code.CONFLICT,
            "This account is already in, so the code was not used. It is meant for another one.",
            "Esta cuenta ya tiene acceso, así que el código sigue sin usar. Es para otra cuenta.",
        )
    tx.delete(EntryCode, digest=entry.digest)
    if entry.role:
        return roster.admit(tx, person.account, entry.role, person)
    return _link(tx, tx.get(Member, entry.member_id), person, current)


def _still_stands(tx: Tx, entry: EntryCode) -> bool:
    if entry.member_id is None:
        return not roster.owners_in_chat(tx)
    maker = tx.get(Member, entry.member_id)
    return entry.role is None or (is_admin(maker) and rank(maker.role) >= rank(entry.role))


def _link(tx: Tx, member: Member, person: Person, current: Member | None) -> Member:
    if current and rank(current.role) > rank(member.role):
        raise Refusal(
            Code.CONFLICT,
            "This account has the higher role. Ask for the code here, with /me link, and send it from the other.",
            "Esta cuenta tiene el rol más alto. Pide el código aquí, con /yo vincular, y envíalo desde la otra.",
        )
    # Every account of theirs moves, so that one person is never left as two members.
    if current:
        tx.update_where(Account, {"member_id": current.id}, member_id=member.id)
        roster.remove(tx, current)
    else:
        tx.put(Account, id=person.account, member_id=member.id, address=person.address)
    tx.delete(Stranger, account=person.account)
    if member.address == TERMINAL:  # A terminal is seldom open when a decision comes.
        tx.update(member, address=person.address)
    return roster.recognise(tx, person) or member
