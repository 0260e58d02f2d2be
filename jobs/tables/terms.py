"""Reads `Etapa=Calificado Puntos>5` as it is typed on a phone: names and values may have spaces, and need no quotes."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from engine.kernel import members
from engine.kernel.phrases import shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.verbs import Call, Via
from jobs.tables.columns import MAX_NAME_CHARS, Column

_QUOTED = r'["“«][^"”»]*["”»]'
_JOINER = re.compile(r"[,;]\Z|\s(?:and|y)\Z")


@dataclass(frozen=True)
class Term:
    name: str
    sign: str
    value: str


def terms_in(text: str, signs: Collection[str], is_name: Callable[[str], object]) -> list[Term]:
    """Before each sign stand the end of a value and a name: the longest that is known, or else one word."""
    pattern = "|".join(map(re.escape, sorted(signs, key=len, reverse=True)))
    terms: list[Term] = []
    value_starts = 0
    for sign in re.finditer(rf"{_QUOTED}|({pattern})", text):
        if not sign[1]:
            continue
        before = text[value_starts : sign.start()]
        name_starts = _name_in(before.rstrip(), is_name) if terms else 0
        if name_starts is None:
            continue  # It is part of a value, as in a URL.
        if terms:
            ended = _JOINER.sub("", before[:name_starts].rstrip())
            terms[-1] = Term(terms[-1].name, terms[-1].sign, _unquoted(ended))
        value_starts = sign.end()
        terms.append(Term(_unquoted(before[name_starts:]), sign[1], _unquoted(text[value_starts:])))
    return terms


def settings_in(text: str, is_name: Callable[[str], object]) -> dict[str, str]:
    terms = terms_in(text, ["="], is_name)
    if text.strip() and not terms:
        raise Refusal(
            Code.INVALID,
            "I can't read “{text}”. Write a name, an equals sign and a value, as in Stage=Qualified.",
            "No entiendo «{text}». Escribe un nombre, un signo igual y un valor, como en Etapa=Calificado.",
            text=shortened(text, 60),
        )
    return {term.name: term.value for term in terms}


def stored(call: Call, column: Column, value: object) -> str | None:
    """A program's `1.234` has decimals, and in Spanish the day comes first. Other doubts are refused."""
    in_chat = call.caller.via == Via.CHAT
    if column.type == "date" and in_chat and members.locale_of(call.tx, call.member).language == "es":
        return column.stored(value, style="day-first")
    return column.stored(value, style="" if in_chat or "," in str(value) else "point")


def _name_in(text: str, is_name: Callable[[str], object]) -> int | None:
    starts = [gap.end() for gap in re.finditer(r"[\s,;]+", text) if len(text) - gap.end() <= MAX_NAME_CHARS + 2]
    known = next((start for start in starts if is_name(_unquoted(text[start:]))), None)
    if known is None and starts and text[starts[-1] :].isidentifier():
        return starts[-1]  # A misspelt name, which is to be refused rather than written into the value before it.
    return known


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text
