"""`where` and `sort`, as SQL."""

import operator
from collections.abc import Callable, Mapping
from functools import cache
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import ColumnElement, Float, LargeBinary, case, cast, exists, false, func, or_, select, true
from sqlmodel import col

from engine.kernel.phrases import folded, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.runs import State
from engine.kernel.verbs import Call
from jobs.tables import columns, terms
from jobs.tables.columns import CHOICES, Column
from jobs.tables.records import BODY_COLUMN, ROWS
from jobs.tables.sheets import columns_of
from jobs.tables.states import state_named
from storage.tables import Run
from storage.tables.sheets import RowTask, Sheet

Condition = ColumnElement[bool]
Where = Annotated[
    dict[str, Any] | Annotated[str, Field(max_length=2000)],
    Field(
        description='Such as {"Stage": ["New", "Lost"], "Score": {"gte": 5}, "Mail": null, "task": "failed"}. '
        "Operators: eq, ne, gt, gte, lt, lte, contains, in. `task` is the state of the row's task, or none."
    ),
]

MAX_SOUGHT_CHARS = 500
MAX_SOUGHT_WORDS = 5
MAX_ALTERNATIVES = 200
_TASK = ("task", "task.state", "task state", "tarea")
_SIGNS = {"=": "eq", "!=": "ne", "≠": "ne", ">": "gt", ">=": "gte", "<": "lt", "<=": "lte", "~": "contains"}
_ORDERINGS: Mapping[str, Callable[[Any, Any], Condition]] = {
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}
_OPERATORS = ("eq", "ne", *_ORDERINGS, "contains", "in")
_RARE = frozenset({State.RUNNING, State.NEEDS_REVIEW, State.FAILED, State.TIMEOUT})
_LATIN = range(0x41, 0x180)


def conditions(call: Call, sheet: Sheet, where: Mapping[str, Any] | str | None) -> list[Condition]:
    """With no sign in it, each word has to be in one of the row's texts."""
    whole = columns_of(sheet)
    if not isinstance(where, str):
        tests = [(name, *test) for name, wanted in (where or {}).items() for test in _tests(wanted)]
    elif typed := terms.terms_in(where, _SIGNS, lambda name: columns.find(whole, name) or folded(name) in _TASK):
        tests = [(term.name, _SIGNS[term.sign], term.value.split("|")) for term in typed]
    else:
        texts = [column for column in (*whole, BODY_COLUMN) if column.type in ("text", *CHOICES)]
        words = where.split(maxsplit=MAX_SOUGHT_WORDS - 1)
        return [or_(*(_test(call, sheet, column, "contains", word) for column in texts)) for word in words]
    return [_condition(call, sheet, *test) for test in tests]


def ordering(sheet: Sheet, sort: str) -> list[Any]:
    """Columns with commas between them, each with `-` before it or `desc` after it to go downwards."""
    whole, order = columns_of(sheet), []
    for part in [sort] if columns.find(whole, sort.removeprefix("-")) else map(str.strip, sort.split(",")):
        name = part if columns.find(whole, part) else part.lstrip("-").removesuffix(" desc").removesuffix(" asc")
        column = columns.named(whole, name)
        key = comparable(sheet, column)
        if column.type in CHOICES and column.options:
            key = case({option: place for place, option in enumerate(column.options)}, value=key)
        elif column.type == "text":
            key = func.lower(key)
        downwards = name != part and not part.endswith(" asc")
        order.append((key.desc() if downwards else key.asc()).nulls_last())
    return order


def comparable(sheet: Sheet, column: Column) -> ColumnElement[Any]:
    slot = ROWS.c[column.slot]
    # Other tables keep text in this slot, and PostgreSQL may look at their rows first.
    return cast(case((ROWS.c.sheet_id == sheet.id, slot)), Float) if column.type == "number" else slot


def _task_is(state: State | None) -> Condition:
    """The tasks in a rare state are listed once. For a common one, each row is asked until the page is full."""
    tasks, of_row = select(col(RowTask.row_id)), col(RowTask.row_id) == ROWS.c.id
    if state is None:
        return ~exists(tasks.where(of_row, col(RowTask.run_id).is_not(None)))
    tasks = tasks.where(col(RowTask.run_id) == col(Run.id), col(Run.state) == state)
    return (
        ROWS.c.id.in_(tasks.where(col(RowTask.row_id).is_not(None))) if state in _RARE else exists(tasks.where(of_row))
    )


def _tests(wanted: Any) -> list[tuple[str, list[Any]]]:
    tests = wanted if isinstance(wanted, dict) else {"eq": wanted}
    return [(_SIGNS.get(how, how), value if isinstance(value, list) else [value]) for how, value in tests.items()]


def _condition(call: Call, sheet: Sheet, name: str, how: str, alternatives: list[Any]) -> Condition:
    whole = columns_of(sheet)
    is_task = folded(name) in _TASK and not columns.find(whole, name)
    allowed = ("eq", "ne", "in", "state") if is_task else _OPERATORS
    if how not in allowed or len(alternatives) > MAX_ALTERNATIVES:
        raise Refusal(
            Code.INVALID,
            "I can't filter {name} with that “{how}”. Use one of these, with up to {most} values: {allowed}.",
            "No puedo filtrar {name} con ese «{how}». Usa uno de estos, con hasta {most} valores: {allowed}.",
            name=shortened(name, 60),
            how=shortened(how, 30),
            most=MAX_ALTERNATIVES,
            allowed=", ".join(allowed),
        )
    if is_task:
        matches = [_task_is(state_named(word)) for word in alternatives]
    else:
        column = columns.named(whole, name)
        matches = [_test(call, sheet, column, how, value) for value in alternatives]
    either = or_(false(), *matches)
    return ~func.coalesce(either, false()) if how == "ne" else either


def _test(call: Call, sheet: Sheet, column: Column, how: str, value: Any) -> Condition:
    slot = ROWS.c[column.slot]
    if how == "contains" and column.type in CHOICES:
        options = [option for option in column.options if folded(str(value)).strip() in folded(option)]
        return slot.in_(options) if options else false()
    if how == "contains":
        return _spelt(call, slot, str(value), whole=False) if str(value).strip() else true()
    stored = terms.stored(call, column, value)
    if stored is None:
        return slot.is_(None)
    if how not in _ORDERINGS and column.type == "text" and len(stored) <= MAX_SOUGHT_CHARS:
        return _spelt(call, slot, stored, whole=True)
    compare: Callable[[Any, Any], Condition] = _ORDERINGS.get(how, operator.eq)
    if column.type == "date":
        return compare(func.substr(slot, 1, len(stored)), stored)  # A day stands for all of its times.
    if column.type in CHOICES:
        place = column.options.index(stored)
        return slot.in_([option for number, option in enumerate(column.options) if compare(number, place)])
    return compare(comparable(sheet, column), float(stored) if column.type == "number" else stored)


def _spelt(call: Call, slot: ColumnElement[Any], text: str, *, whole: bool) -> Condition:
    """Whatever the case or accents. Neither database folds accents itself, so each letter stands for all its forms."""
    forms = [_forms(letter) for letter in text.strip()[:MAX_SOUGHT_CHARS]]
    if call.tx.kernel.db.backend.engine.dialect.name == "sqlite":
        glob = "".join(f"[{each}]" if len(each) > 1 or each in "*?[" else each for each in forms)
        return _could_be(slot, forms, whole=whole) & slot.bool_op("GLOB")(glob if whole else f"*{glob}*")
    pattern = "".join("[" + "".join(f"\\U{ord(form):08x}" for form in each) + "]" for each in forms)
    return slot.regexp_match(f"^{pattern}$" if whole else pattern)


def _could_be(slot: ColumnElement[Any], forms: list[str], *, whole: bool) -> Condition:
    """LIKE is several times quicker than GLOB, and rules out nearly every row.

    The letters that take no accent are in any match. A text with no accent has all the letters bare, and a text with
    one has half of them so.
    """
    loose = "".join(each[0] if each.isascii() else "_" for each in forms)
    bare, rest = "".join(each[0] for each in forms), "" if whole else "%"
    halves = bare[: len(bare) // 2], bare[len(bare) // 2 :]
    by_accents = {0: slot.like(rest + bare + rest), 1: or_(*(slot.like(f"%{half}%") for half in halves))}
    accents = func.length(cast(slot, LargeBinary)) - func.length(slot)
    return slot.like(rest + loose + rest) & case(by_accents, value=accents, else_=true())


@cache
def _latin_forms() -> dict[str, str]:
    forms: dict[str, str] = {}
    for letter in filter(str.isalpha, map(chr, _LATIN)):
        forms[folded(letter)] = forms.get(folded(letter), "") + letter
    return forms


def _forms(letter: str) -> str:
    cases = [form for form in (letter, letter.lower(), letter.upper()) if len(form) == 1]
    return "".join(dict.fromkeys([*_latin_forms().get(folded(letter), ""), *cases]))
