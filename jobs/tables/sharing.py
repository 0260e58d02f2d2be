"""Opening a table to people, groups and agents."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator
from sqlmodel import col

from engine.agents import definitions, grants
from engine.kernel import audiences, members
from engine.kernel.addresses import is_address, place_of
from engine.kernel.catalog import Feature
from engine.kernel.events import AddressMoved, MemberRemoved
from engine.kernel.phrases import Phrase, folded
from engine.kernel.roles import Permission, Role
from engine.kernel.tx import Tx
from engine.kernel.values import Name
from engine.kernel.verbs import IN_PERSON, Call, Caller, Effect, Stakes, Via
from engine.tools.messages.destinations import spelt_out
from jobs.tables import reach, sheets, views
from jobs.tables.reach import ACCESS_NAMES, EVERYONE, RANK, Access
from jobs.tables.views import TableView
from storage.tables.sheets import Assignment, Sheet

feature = Feature()

_ACCESS_WORDS = {name.es: access for access, name in ACCESS_NAMES.items()} | {"ninguno": "none"}


def _in_english(word: Any) -> str:
    return _ACCESS_WORDS.get(folded(str(word)), folded(str(word)))


def _as_member(call: Call) -> Call:
    """An agent may ask for what its member has, since a person decides."""
    caller = call.caller
    return Call(call.tx, Caller(caller.member, caller.via, caller.address, caller.private))


def _to_share(call: Call, table: str) -> Sheet:
    """A person may name a private table in a group, in order to share it there."""
    return reach.table(reach.in_private(call) if call.caller.via in IN_PERSON else call, table, "full")


def _stakes_of_sharing(call: Call, table: str, to: str) -> Stakes:
    summary = Phrase("Share {table} with {to}", "Compartir {table} con {to}", table=_to_share(call, table).name, to=to)
    return reach.for_a_person_to_decide(call, summary)


@feature.verb("tables.share", needs=Permission.TABLE_WRITE, effect=_stakes_of_sharing)
def share(
    call: Call,
    table: Name,
    to: Name,
    access: Annotated[Literal[Access, "none"], BeforeValidator(_in_english)] = "write",
) -> dict[str, str]:
    """Share a table with a member, a role, `everyone`, or a group (`here`, or its address). `none` stops sharing.

    It shows in a group only if it is shared with that group.
    """
    tx, sheet, who = call.tx, _to_share(call, table), _who(call, to)
    shares = {each: has for each, has in (sheet.shares | {who: access}).items() if has != "none"}
    tx.update(sheet, shares=shares)
    what = Phrase("Share with {to}: {access}", "Compartir con {to}: {access}", to=to, access=access)
    sheets.note_change(tx, call.caller, sheet, what)
    return {"id": sheets.table_ref(sheet.id), "name": sheet.name, "to": to, "access": access}


def _who(call: Call, to: str) -> str:
    if folded(to) in (EVERYONE, "all", "team", "todos", "equipo"):
        return EVERYONE
    if role := audiences.role_named(to):
        return f"role:{role}"
    to = spelt_out(call, to)
    if is_address(to) and not members.of_account(call.tx, to):
        return f"at:{place_of(to)}"
    return f"member:{members.named(call.tx, to).id}"


def _to_attach(call: Call, agent: str, table: str, access: str) -> Sheet:
    """Nobody gives an agent, or takes from it, more than they have themselves."""
    sheet = reach.table(_as_member(call), table, "write")
    earlier = sheets.attachment(call.tx, sheet, definitions.named(call.tx, agent))
    return reach.require(_as_member(call), sheet, max(access, earlier or access, key=RANK.__getitem__))


def _stakes_of_attaching(call: Call, agent: str, table: str, access: str) -> Stakes:
    sheet, found = _to_attach(call, agent, table, access), definitions.named(call.tx, agent)
    summary = Phrase(
        "Give {agent} “{access}” access to {table}",
        "Dar a {agent} acceso «{access}» a {table}",
        agent=found.name,
        access=ACCESS_NAMES[access],
        table=sheet.name,
    )
    is_so_already = sheets.attachment(call.tx, sheet, found) == access
    if is_so_already or call.caller.via == Via.MCP:  # An assistant's member gave it its key for this.
        return Stakes(Effect.REVERSIBLE)
    return reach.for_a_person_to_decide(call, summary)


@feature.verb("agents.attach_database", needs=Permission.TABLE_WRITE, effect=_stakes_of_attaching)
def attach(
    call: Call, agent: Name, table: Name, access: Annotated[Access, BeforeValidator(_in_english)] = "write"
) -> TableView:
    """Let an agent use a table: `read`, `write` (also fields, body and assigning tasks) or `full` (also deleting).

    It never goes further than the member it works for. Attaching again changes nothing.
    """
    sheet = _to_attach(call, agent, table, access)
    sheets.attach(call.tx, sheet, definitions.named(call.tx, agent), access)
    return views.table_view(_as_member(call), sheet)


def _stakes_of_detaching(call: Call, agent: str, table: str) -> Stakes:
    name = _to_attach(call, agent, table, "write").name
    summary = Phrase("Detach {table} from {agent}", "Desconectar {table} de {agent}", table=name, agent=agent)
    return reach.for_a_person_to_decide(call, summary)


@feature.verb("agents.detach_database", needs=Permission.TABLE_WRITE, effect=_stakes_of_detaching)
def detach(call: Call, agent: Name, table: Name) -> TableView:
    """Take a table away from an agent, and cancel its tasks and rules there."""
    sheet = _to_attach(call, agent, table, "write")
    if grant := grants.find(call.tx, definitions.named(call.tx, agent), sheets.GRANT, str(sheet.id)):
        grants.detach(call.tx, grant)
    return views.table_view(_as_member(call), sheet)


@feature.on(AddressMoved)
def _follow_the_group(tx: Tx, event: AddressMoved) -> None:
    old, new = f"at:{event.old}", f"at:{event.new}"
    for sheet in tx.select(Sheet, col(Sheet.shares) != {}):
        if old in sheet.shares:
            tx.update(sheet, shares={new if who == old else who: access for who, access in sheet.shares.items()})
    tx.update_where(Assignment, {"address": event.old}, address=event.new)


@feature.on(MemberRemoved)
def _leave_theirs_to_the_admins(tx: Tx, event: MemberRemoved) -> None:
    for sheet in tx.find_all(Sheet, owner_id=event.member.id, hidden=False):
        tx.update(sheet, shares=sheet.shares | {f"role:{Role.ADMIN}": "full"})
