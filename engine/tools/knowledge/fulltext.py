"""Finds the rows that best match some words, with the database's own full-text index."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Select, column, func, literal_column, select, table
from sqlmodel import col

from engine.kernel.tx import Tx
from engine.tools.knowledge.terms import wanted_in
from storage.prepared import table_of
from storage.tables.library import SEARCH, Memory, Passage

Searched = TypeVar("Searched", Passage, Memory)

MAX_TERMS = 12
MAX_RANKED_ROWS = 1000
"""Ranking is what takes time, so only the rows that have the rarest of the words are ranked."""


def best(tx: Tx, model: type[Searched], query: str, within: ColumnElement[bool], limit: int) -> list[Searched]:
    """Best first. A row need not have every word."""
    index = (_Fts5 if tx.kernel.db.backend.engine.dialect.name == "sqlite" else _TsVector)(model)

    def counting(term: str) -> ColumnElement[int]:
        rows = index.having([term]).where(within).limit(MAX_RANKED_ROWS).subquery()
        return select(func.count()).select_from(rows).scalar_subquery()

    terms = wanted_in(query)[:MAX_TERMS]
    found = tx.execute(select(*map(counting, terms))).one() if terms else ()
    counts = {term: rows for term, rows in zip(terms, found, strict=True) if rows}
    if not counts:
        return []

    def ranked(needed: Sequence[str], *, every: bool = False) -> list[int]:
        rows = index.scored(needed, counts, every=every).where(within).limit(MAX_RANKED_ROWS).subquery()
        return list(tx.execute(select(rows.c.id).order_by(rows.c.score.desc(), rows.c.id).limit(limit)).scalars())

    rarest = _rarest(counts)
    ids = ranked(rarest) if rarest else ranked(list(counts), every=True)
    if len(ids) < limit and len(counts) > max(1, len(rarest)):
        ids = list(dict.fromkeys(ids + ranked(list(counts))))[:limit]
    return sorted(tx.select(model, col(model.id).in_(ids)), key=lambda row: ids.index(row.id))


def _rarest(counts: Mapping[str, int]) -> list[str]:
    """As many terms as there is room to rank all the rows of."""
    chosen, rows = [], 0
    for term in sorted(counts, key=counts.__getitem__):
        rows += counts[term]
        if rows < MAX_RANKED_ROWS:
            chosen.append(term)
    return chosen


class _Fts5:
    def __init__(self, model: type[Passage | Memory]) -> None:
        self._rows = table_of(model)
        self._index = table(f"{self._rows.name}_{SEARCH}", column("rowid"))
        self._whole: ColumnElement[Any] = literal_column(self._index.name)

    def having(self, terms: Sequence[str]) -> Select[Any]:
        return self._matching(self._joined(terms, "OR"))

    def scored(self, needed: Sequence[str], counts: Mapping[str, int], *, every: bool) -> Select[Any]:
        query = self._joined(needed, "AND" if every else "OR")
        if len(needed) < len(counts):  # Only the terms that are in the query count towards the score.
            query = f"({query}) AND ({self._joined(list(counts), 'OR')})"
        return self._matching(query).add_columns((-func.bm25(self._whole)).label("score"))

    def _matching(self, query: str) -> Select[Any]:
        # With the sum, SQLite cannot walk the rows and ask the index about each, which is far slower.
        both = self._index.join(self._rows, self._rows.c.id == self._index.c.rowid + 0)
        return select(self._rows.c.id).select_from(both).where(self._whole.op("MATCH")(query))

    @staticmethod
    def _joined(terms: Sequence[str], operator: str) -> str:
        return f" {operator} ".join('"' + term.replace('"', "") + '"' for term in terms)


class _TsVector:
    def __init__(self, model: type[Passage | Memory]) -> None:
        self._rows = table_of(model)
        self._vector: ColumnElement[Any] = literal_column(f"{self._rows.name}.{SEARCH}")

    def having(self, terms: Sequence[str], operator: str = "||") -> Select[Any]:
        query = self._query(terms[0])
        for term in terms[1:]:
            query = query.op(operator)(self._query(term))
        return select(self._rows.c.id).where(self._vector.bool_op("@@")(query.self_group()))

    def scored(self, needed: Sequence[str], counts: Mapping[str, int], *, every: bool) -> Select[Any]:
        # PostgreSQL's rank knows how often a row has a term, but not how rare the term is.
        weights = {term: math.log(1 + MAX_RANKED_ROWS / rows) for term, rows in counts.items()}
        first, *rest = (func.ts_rank(self._vector, self._query(term)) * weight for term, weight in weights.items())
        return self.having(needed, "&&" if every else "||").add_columns(sum(rest, first).label("score"))

    @staticmethod
    def _query(term: str) -> ColumnElement[Any]:
        return func.plainto_tsquery(literal_column("'simple'"), term)
