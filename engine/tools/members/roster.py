"""Adding and removing members."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlmodel import col

from engine.kernel import members, runs
from engine.kernel.addresses import TERMINAL
from engine.kernel.events import MemberRemoved
from engine.kernel.phrases import Phrase, language_of, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Role
from engine.kernel.tx import Tx
from storage.tables import Account, ApiKey, EntryCode, Member, Run, Stranger


@dataclass(frozen=True)
class Person:
    """Someone as a platform shows them."""

    account: str
    name: str
    address: str
    username: str | None = None
    language: str | None = None
    organisation: str | None = None
    aliases: tuple[str, ...] = ()


def admit(tx: Tx, account: str, role: str, person: Person | None = None) -> Member:
    """Someone who was removed comes back as who they were."""
    tx.delete(Stranger, account=account)
    if known := tx.find(Account, id=account):
        member = tx.update(tx.get(Member, known.member_id), role=role, removed_at=None)
    else:
        handle = members.free_handle(tx, account)
        member = tx.insert(Member, handle=handle, name=account, role=role, address=account, created_at=tx.now)
        tx.insert(Account, id=account, member_id=member.id, address=account)
    return (recognise(tx, person) if person else None) or member


def account_of(tx: Tx, person: Person) -> Account | None:
    return next(filter(None, (tx.find(Account, id=name) for name in (person.account, *person.aliases))), None)


def address_of(tx: Tx, person: Person) -> str:
    """One private address for a person, under whichever of their names the platform shows them."""
    account = account_of(tx, person)
    return account.address if account else person.address


def recognise(tx: Tx, person: Person) -> Member | None:
    """The member who this is, if any. Their first message tells us their name."""
    account = account_of(tx, person)
    member = tx.get(Member, account.member_id) if account else None
    if account is None or member is None or member.removed_at is not None:
        return None
    if not account.seen:
        if member.address == account.address:
            member = tx.update(member, address=person.address)
        account = tx.update(account, seen=True, address=person.address)
    if member.name == account.id and (name := shortened(tx.mask(person.name), members.MAX_NAME_CHARS)):
        handle = members.free_handle(tx, person.username or name.split()[0], own=member.id)
        member = tx.update(member, name=name, handle=handle)
    if person.organisation and person.organisation != account.organisation:
        tx.update(account, organisation=person.organisation)
    for alias in {person.account, *person.aliases} - {account.id}:
        tx.insert_new(Account, id=alias, member_id=member.id, address=account.address, seen=True)
    language = language_of(person.language)
    return (
        tx.update(member, platform_language=language) if language and language != member.platform_language else member
    )


def operator(tx: Tx, name: str) -> Member:
    """Whoever runs the terminal chat or the command line, who is always an owner."""
    return members.of_account(tx, TERMINAL) or admit(tx, TERMINAL, Role.OWNER, Person(TERMINAL, name, TERMINAL))


def owners_in_chat(tx: Tx) -> list[Member]:
    owners = members.with_role(tx, Role.OWNER)
    return [owner for owner in owners if members.addresses_of(tx, owner) != [TERMINAL]]


def check_can_step_down(tx: Tx, member: Member) -> None:
    if tx.find(Account, id=TERMINAL, member_id=member.id):
        raise Refusal(
            Code.CONFLICT,
            "{name} is whoever runs Relevo's terminal, and is always an owner.",
            "{name} es quien usa la terminal de Relevo, y siempre es propietario.",
            name=member.name,
        )
    if [owner.id for owner in owners_in_chat(tx)] == [member.id]:
        raise Refusal(
            Code.CONFLICT,
            "{name} is the last owner. Make someone else an owner first.",
            "{name} es el último propietario. Nombra antes a otro.",
            name=member.name,
        )


def remove(tx: Tx, member: Member) -> Member:
    """At once: their work stops, and so do their keys and the codes that they gave out."""
    member = tx.update(member, removed_at=tx.now)
    tx.update_where(ApiKey, {"member_id": member.id, "revoked_at": None}, revoked_at=tx.now)
    tx.delete(EntryCode, member_id=member.id)
    tx.emit(MemberRemoved(member))
    reason = Phrase("{name} is no longer a member.", "{name} ya no es miembro.", name=member.name)
    # The sum keeps SQLite off the index by requester, which would have it read all their history.
    for run in tx.select(Run, col(Run.state).in_(runs.UNFINISHED), col(Run.requester_id) + 0 == member.id):
        runs.cancel(tx, run, reason)
    return member


def follow_settings(tx: Tx, listed: Mapping[str, Role]) -> None:
    """Apply what changed in the settings' lists since the last start, and leave what was changed from chat."""
    earlier = {account.id: account for account in tx.select(Account, col(Account.listed_as).is_not(None))}
    for account, role in listed.items():
        if account not in earlier or earlier[account].listed_as != role:
            _admit_listed(tx, account, role)
    for account in earlier.keys() - listed.keys():
        tx.update(earlier[account], listed_as=None)
        member = members.of_account(tx, account)
        others = tx.find_all(Account, member_id=member.id) if member else []
        if member and not any(other.listed_as or other.id == TERMINAL for other in others):
            remove(tx, member)


def welcome_listed(tx: Tx, listed: Mapping[str, Role]) -> None:
    """For a command, which may come before the first start. Its settings may not be the service's, so it only adds."""
    for account, role in listed.items():
        if tx.find(Account, id=account) is None:
            _admit_listed(tx, account, role)


def _admit_listed(tx: Tx, account: str, role: Role) -> None:
    admit(tx, account, role)
    tx.update_where(Account, {"id": account}, listed_as=role)
