"""A table as a whole: its id, its columns, its making."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import StringConstraints

from engine.agents import grants
from engine.kernel.addresses import place_of
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller
from jobs.tables import columns
from jobs.tables.columns import MAX_COLUMNS, MAX_NAME_CHARS, Column
from storage.tables import Agent
from storage.tables.sheets import SLOTS, Sheet, SheetChange

GRANT = "table"
Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_CHARS)]


def table_ref(sheet_id: int) -> str:
    return f"S-{sheet_id}"


def row_ref(row_id: int) -> str:
    return f"L-{row_id}"


def columns_of(sheet: Sheet) -> list[Column]:
    return [Column(**column) for column in sheet.columns]


def create(tx: Tx, caller: Caller, name: str, *, hidden: bool = False) -> Sheet:
    """One that is made in a group belongs there too, and one that an agent makes is attached to it."""
    in_group = {} if caller.private or not caller.address else {f"at:{place_of(caller.address)}": "write"}
    made = {"owner_id": caller.member.id, "shares": in_group, "created_at": tx.now, "hidden": hidden}
    sheet = tx.insert(Sheet, name=name, folded_name=columns.name_key(name), **made)
    if caller.agent:
        attach(tx, sheet, caller.agent, "write")
    return sheet


def attach(tx: Tx, sheet: Sheet, agent: Agent, access: str) -> bool:
    return grants.attach(tx, agent, GRANT, str(sheet.id), access=access)


def attachment(tx: Tx, sheet: Sheet, agent: Agent) -> str | None:
    grant = grants.find(tx, agent, GRANT, str(sheet.id))
    return grant.access if grant else None


def with_added(sheet: Sheet, added: Sequence[Column]) -> list[Column]:
    """Its columns and these, which are given their ids and slots."""
    whole = columns_of(sheet)
    if len(whole) + len(added) > MAX_COLUMNS:
        raise columns.too_many()
    for number, (column, slot) in enumerate(zip(added, free_slots(sheet), strict=False), start=1):
        check_free(whole, column.name)
        whole.append(replace(column, id=sheet.last_column_id + number, slot=slot))
    return whole


def free_slots(sheet: Sheet) -> list[str]:
    taken = {column["slot"] for column in sheet.columns}
    return [slot for slot in SLOTS if slot not in taken]


def set_columns(tx: Tx, sheet: Sheet, whole: Sequence[Column], **more: Any) -> Sheet:
    last = max([sheet.last_column_id, *(column.id for column in whole)])
    return tx.update(sheet, columns=[vars(column) for column in whole], last_column_id=last, **more)


def check_free(others: Sequence[Column], name: str) -> None:
    if twin := columns.find(others, name):
        raise Refusal(
            Code.CONFLICT,
            "There is already a column called {name}. Choose another name.",
            "Ya hay una columna llamada {name}. Elige otro nombre.",
            name=twin.name,
        )


def author(tx: Tx, caller: Caller) -> dict[str, Any]:
    """The columns of a change that say who made it."""
    run = caller.run or tx.cause
    agent_id = caller.agent.id if caller.agent else None
    return {"member_id": caller.member.id, "agent_id": agent_id, "run_id": run.id if run else None, "at": tx.now}


def note_change(tx: Tx, caller: Caller, sheet: Sheet, what: Phrase) -> SheetChange:
    return tx.insert(SheetChange, sheet_id=sheet.id, kind="table", detail=what.dump(), **author(tx, caller))
