"""Who may do what with a table. A call goes no further than its member's access, its agent's, and its place's."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Literal

from sqlmodel import col

from engine.kernel import members
from engine.kernel.addresses import place_of
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Role, is_admin
from engine.kernel.tx import Tx
from engine.kernel.verbs import NO_AGENT, Call, Caller, Effect, Stakes
from jobs.tables import columns, records, sheets
from jobs.tables.sheets import row_ref, table_ref
from storage.tables import Member
from storage.tables.sheets import Sheet, SheetRow

Access = Literal["read", "write", "full"]
EVERYONE = "everyone"
RANK: Mapping[str | None, int] = {None: 0, "read": 1, "write": 2, "full": 3}
ACCESS_NAMES: Mapping[str, Phrase] = {
    "read": Phrase("read", "lectura"),
    "write": Phrase("write", "escritura"),
    "full": Phrase("full", "total"),
}


def access_of(tx: Tx, caller: Caller, sheet: Sheet) -> str | None:
    """In a group there are only the tables shared with that very group, which may have strangers in it."""
    if sheet.hidden or not (caller.private or f"at:{place_of(caller.address or '')}" in sheet.shares):
        return None
    own = _members_access(tx, caller.member, sheet)
    return min(own, sheets.attachment(tx, sheet, caller.agent), key=RANK.__getitem__) if caller.agent else own


def _members_access(tx: Tx, member: Member, sheet: Sheet) -> str | None:
    def includes(who: str) -> bool:
        if who.startswith("at:"):
            return members.is_at(tx, member, who.removeprefix("at:"))
        is_role = who == f"role:{member.role}" or (who == f"role:{Role.ADMIN}" and is_admin(member))
        return is_role or who in (EVERYONE, f"member:{member.id}")

    if sheet.owner_id == member.id:
        return "full"
    return max((access for who, access in sheet.shares.items() if includes(who)), key=RANK.__getitem__, default=None)


def visible(call: Call) -> list[Sheet]:
    """Newest first."""
    theirs_or_shared = (col(Sheet.owner_id) == call.member.id) | (col(Sheet.shares) != {})
    candidates = call.tx.select(Sheet, ~col(Sheet.hidden), theirs_or_shared, order_by=[col(Sheet.id).desc()])
    return [sheet for sheet in candidates if access_of(call.tx, call.caller, sheet)]


def find(call: Call, ref: str) -> Sheet | None:
    """By name or id. Of several with that name, the caller's own."""
    tx = call.tx
    number = None if ref.isdigit() else number_in(ref, "S")
    candidates = tx.find_all(Sheet, id=number) if number else []
    found = [sheet for sheet in candidates if access_of(tx, call.caller, sheet)] or [
        sheet for sheet in tx.find_all(Sheet, folded_name=columns.name_key(ref)) if access_of(tx, call.caller, sheet)
    ]
    found = [sheet for sheet in found if sheet.owner_id == call.member.id] or found
    if len(found) > 1:
        raise Refusal(
            Code.INVALID,
            "Several tables are called {name}. Say which: {refs}.",
            "Hay varias tablas que se llaman {name}. Indica cuál: {refs}.",
            name=found[0].name,
            refs=", ".join(table_ref(sheet.id) for sheet in found),
        )
    return found[0] if found else None


def in_private(call: Call) -> Call:
    """The same member's, as if away from the group."""
    return Call(call.tx, Caller(call.member, call.caller.via))


def table(call: Call, ref: str, needs: Access) -> Sheet:
    sheet = find(call, ref)
    if sheet is None:
        what = Phrase("table “{name}”", "ninguna tabla «{name}»", name=shortened(ref, 60))
        raise _not_here(call, what, _did_you_mean(call, ref))
    return sheet if needs == "read" else require(call, sheet, needs)


def row(call: Call, ref: str, within: str | None, needs: Access, *, deleted: bool = False) -> tuple[Sheet, SheetRow]:
    tx = call.tx
    stored = tx.find_all(SheetRow, id=number_in(ref, "L"))
    sheet = table(call, within, "read") if within else tx.get(Sheet, stored[0].sheet_id) if stored else None
    found = records.current(sheet, stored) if sheet and access_of(tx, call.caller, sheet) else None
    if sheet is None or found is None:
        words = shortened(ref, 30)
        search = Phrase(
            "A row's id is like L-12. To look for a value: /table TABLE {words}",
            "El código de una fila es como L-12. Para buscar un valor: /tabla TABLA {words}",
            words=words,
        )
        is_a_value = number_in(ref, "L") is None
        raise _not_here(call, Phrase("row {ref}", "ninguna fila {ref}", ref=words), search if is_a_value else None)
    if found.deleted_at and not deleted:
        raise Refusal(
            Code.NOT_FOUND,
            "{ref} was deleted. To bring it back: /row restore {ref}",
            "{ref} se borró. Para recuperarla: /fila restaurar {ref}",
            ref=row_ref(found.id),
        )
    return require(call, sheet, needs), found


def require(call: Call, sheet: Sheet, needs: str) -> Sheet:
    access = access_of(call.tx, call.caller, sheet)
    if access is None:
        raise _not_here(call, Phrase("table {ref}", "ninguna tabla {ref}", ref=table_ref(sheet.id)))
    if RANK[access] < RANK[needs]:
        raise Refusal(
            Code.FORBIDDEN,
            "That needs “{needs}” access to {table}, and {who} has “{access}”. {owner} can give more.",
            "Para eso hace falta acceso «{needs}» a {table}, y {who} tiene «{access}». {owner} puede ampliarlo.",
            needs=ACCESS_NAMES[needs],
            table=sheet.name,
            who=(call.caller.agent or call.member).name,
            access=ACCESS_NAMES[access],
            owner=call.tx.get(Member, sheet.owner_id).name,
        )
    return sheet


def for_a_person_to_decide(call: Call, summary: Phrase) -> Stakes:
    """The stakes of widening who reaches a table, or what runs on it unasked."""
    return Stakes(Effect.REVERSIBLE if call.caller.via in NO_AGENT else Effect.IRREVERSIBLE, summary)


def is_name_free(call: Call, name: str, *, but: int | None = None) -> bool:
    """Among the member's own, also those that this agent or this group cannot see."""
    twins = call.tx.find_all(Sheet, folded_name=columns.name_key(name), owner_id=call.member.id, hidden=False)
    return all(twin.id == but for twin in twins)


def free_name(call: Call, stem: str) -> str:
    name, copy = stem, 1
    while find(call, name) or not is_name_free(call, name):
        copy += 1
        name = f"{stem[: columns.MAX_NAME_CHARS - 5]}-{copy}"
    return name


def check_name_free(call: Call, name: str, *, but: int | None = None) -> None:
    if not is_name_free(call, name, but=but):
        raise Refusal(
            Code.CONFLICT,
            "The name “{name}” is taken. Choose another.",
            "El nombre «{name}» ya está en uso. Elige otro.",
            name=name,
        )


def _did_you_mean(call: Call, ref: str) -> Phrase | None:
    key, names = columns.name_key(ref), {sheet.folded_name: sheet for sheet in reversed(visible(call))}
    near = [name for name in reversed(names) if name.startswith(key)] or get_close_matches(key, names, 1)
    if not near:
        return None
    return Phrase(
        "If you mean “{name}”, write {ref}.",
        "Si te refieres a «{name}», escribe {ref}.",
        name=names[near[0]].name,
        ref=table_ref(names[near[0]].id),
    )


def _not_here(call: Call, what: Phrase, hint: Phrase | None = None) -> Refusal:
    """The same whether it does not exist or is someone else's."""
    return Refusal(
        Code.NOT_FOUND,
        "There is no {what} here. {hint}",
        "Aquí no hay {what}. {hint}",
        what=what,
        hint=hint or _where_tables_are(call.caller),
    )


def _where_tables_are(caller: Caller) -> Phrase:
    if not caller.private:
        return Phrase(
            "A private table does not show in a group until its owner writes here: /table share NAME here",
            "Una tabla privada no se ve en un grupo hasta que su dueño escribe aquí: /tabla compartir NOMBRE aquí",
        )
    if caller.agent:
        return Phrase(
            "An agent sees only the tables attached to it. It can ask for one with agents.attach_database.",
            "Un agente solo ve las tablas que tiene conectadas. Puede pedir una con agents.attach_database.",
        )
    return Phrase("/table lists your tables.", "Con /tabla ves tus tablas.")
