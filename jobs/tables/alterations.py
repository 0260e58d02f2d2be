"""What a wish to change a column comes to, and what it would lose."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any, Self

from sqlalchemy import func, select

from engine.kernel.phrases import Phrase, folded, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from jobs.tables import cells, columns, records, sheets
from jobs.tables.columns import CHOICES, MAX_OPTIONS, TYPE_NAMES, Column, Type
from jobs.tables.filters import Condition
from jobs.tables.records import ROWS
from jobs.tables.sheets import columns_of
from jobs.tables.table_verbs import misplaced_options, new_column
from storage.tables.sheets import Sheet

MAX_CHECKED_VALUES = 2000
"""With more different values than this, a change of type is taken to lose some, and asks."""
Convert = Callable[[str], str | None]


@dataclass(frozen=True)
class Wish:
    column: str | None
    rename: str | None
    type: Type | None
    options: list[str] | None
    drop_options: list[str] | None
    rename_options: Mapping[str, str] | None
    drop: bool
    written: str | None

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        return cls(**{field.name: arguments[field.name] for field in fields(cls)})


@dataclass(frozen=True)
class Plan:
    summary: Phrase
    old: Column | None = None
    new: Column | None = None
    convert: Convert | None = None
    """For each stored value, if they have to be written again."""
    loses: Phrase | None = None


def plan_for(tx: Tx, sheet: Sheet, wish: Wish) -> Plan:
    whole = columns_of(sheet)
    about_values = wish.type or wish.options or wish.drop_options or wish.rename_options or wish.drop
    if wish.column and not (about_values or wish.rename or columns.find(whole, wish.column) or "=" in wish.column):
        return plan_for(tx, sheet, replace(wish, type="text"))
    if not (about_values or wish.rename) or (about_values and not wish.column):
        raise Refusal(
            Code.INVALID,
            "Name a column and say what to change: type=, rename=, options=, drop_options= or drop=yes.",
            "Nombra una columna e indica qué cambiar: tipo=, renombrar=, opciones=, quitar_opciones= o quitar=sí.",
        )
    if not wish.column:
        return Plan(Phrase("Rename the table to {name}", "Renombrar la tabla a {name}", name=wish.rename))
    if wish.type and not (columns.find(whole, wish.column) or wish.drop or wish.rename):
        added = new_column(wish.column, wish.type, wish.options or [])
        return Plan(Phrase("Add the column {name}", "Añadir la columna {name}", name=added.name), new=added)
    old = columns.named(whole, wish.column)
    if wish.drop:
        summary = Phrase("Drop the column {name}", "Quitar la columna {name}", name=old.name)
        return Plan(summary, old, loses=_count(tx, sheet, ROWS.c[old.slot].is_not(None)))
    if wish.rename:
        sheets.check_free([column for column in whole if column.id != old.id], wish.rename)
    new = replace(old, name=wish.rename or old.name, type=wish.type or old.type)
    plan = Plan(Phrase("Change the column {name}", "Cambiar la columna {name}", name=old.name), old, new)
    if new.type in CHOICES:
        return _with_options(tx, sheet, wish, plan, old, new)
    if wish.options or wish.drop_options or wish.rename_options:
        raise misplaced_options(new.name)
    if new.type == old.type:
        return plan
    summary = Phrase(
        "Turn the column {name} into {type}",
        "Convertir la columna {name} a {type}",
        name=old.name,
        type=TYPE_NAMES[new.type],
    )
    plan = replace(plan, summary=summary, new=replace(new, options=(), unit=""))
    return plan if new.type == "text" else _with_readings(tx, sheet, wish, plan, old, new)


def _with_options(tx: Tx, sheet: Sheet, wish: Wish, plan: Plan, old: Column, new: Column) -> Plan:
    """The options given come first, in their order, unless they are all new."""
    had = list(old.options) if old.type in CHOICES else _values(tx, sheet, old, 10 * MAX_OPTIONS)
    given = wish.options or []
    reorders = {folded(option) for option in given} & {folded(option) for option in had}
    before = replace(new, options=columns.distinct([*given, *had] if reorders else [*had, *given]))
    dropped = {before.option(option) for option in wish.drop_options or ()}
    renamed = {before.option(was): now for was, now in (wish.rename_options or {}).items()}
    options = [renamed.get(option, option) for option in before.options if option not in dropped]
    after = replace(new, options=new_column(new.name, new.type, options).options, unit="")
    becomes = {folded(o): after.option(renamed.get(o, o)) for o in before.options if o not in dropped}
    as_stored = old.type in CHOICES and all(becomes.get(folded(option)) == option for option in had)
    lost = [value for value in had if folded(value) not in becomes]
    return replace(
        plan,
        new=after,
        convert=None if as_stored else lru_cache(lambda value: becomes.get(folded(value))),
        loses=_count(tx, sheet, ROWS.c[old.slot].in_(lost)) if lost else None,
    )


def _with_readings(tx: Tx, sheet: Sheet, wish: Wish, plan: Plan, old: Column, new: Column) -> Plan:
    values = _values(tx, sheet, old, MAX_CHECKED_VALUES + 1)
    readings = {value: cells.readings(new.type, value) for value in values}
    fits = {style: sum(style in reading for reading in readings.values()) for style in cells.READERS[new.type]}
    best = [wish.written] if wish.written in fits else [style for style in fits if fits[style] == max(fits.values())]
    doubt = next((value for value in values if len(set(readings[value].values())) > 1), None)
    if doubt and len(best) > 1:
        raise Refusal(
            Code.INVALID,
            "“{value}” can be read in two ways. Say how {column} is written: written={one} or written={other}.",
            "«{value}» se puede leer de dos formas. Indica cómo viene {column}: written={one} o written={other}.",
            value=doubt,
            column=old.name,
            one=best[0],
            other=best[1],
        )
    style, loses = best[0] or "", None
    if unfit := [value for value in values if style not in readings[value]]:
        example = shortened(min(unfit), 40)
        loses = Phrase("values such as “{example}”", "valores como «{example}»", example=example)
    elif len(values) > MAX_CHECKED_VALUES:
        loses = Phrase("any value that does not fit", "cualquier valor que no encaje")
    return replace(plan, convert=lambda value: cells.readings(new.type, value).get(style), loses=loses)


def _values(tx: Tx, sheet: Sheet, column: Column, most: int) -> list[str]:
    slot = ROWS.c[column.slot]
    return list(
        tx.execute(select(slot).where(*records.revealed(sheet), slot.is_not(None)).distinct().limit(most)).scalars()
    )


def _count(tx: Tx, sheet: Sheet, which: Condition) -> Phrase | None:
    count = tx.execute(select(func.count()).where(*records.revealed(sheet), which)).scalar()
    return Phrase("{n:# value|# values}", "{n:# valor|# valores}", n=count) if count else None
