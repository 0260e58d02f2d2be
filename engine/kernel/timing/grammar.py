"""Finds the clauses that run on from a word, and gathers what they say."""

import re
from functools import cache
from typing import Any, NamedTuple

from engine.kernel.timing import problems
from engine.kernel.timing.amounts import SPAN
from engine.kernel.timing.rules import RULES, Found, Reader, delay
from engine.kernel.timing.said import Said
from engine.kernel.timing.tokens import Tokens

MOST_WORDS = 40
"""In a time phrase."""
_HOUR_OF_DAY = r"(?:0\d|1[3-9]|2[0-3]) ?h(?:s|\d\d)?|(?:[3-9]|[01]\d|2[0-3])\.[0-5]\d ?h"
"""On its own “2h” is a wait, but “18h” and “9.30h” are what the clock says."""


class Clause(NamedTuple):
    start: int
    end: int
    found: Found
    says: Reader


@cache
def _compiled() -> list[tuple[re.Pattern[str], Reader]]:
    return [(re.compile(rf"(?:{rule.pattern})(?= |$)"), rule.says) for rule in RULES]


class Parser:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self._best: dict[tuple[int, int], list[Clause]] = {}

    def clauses_from(self, start: int) -> list[Clause]:
        """The run of clauses that takes the most words."""
        return self._run(start, min(start + MOST_WORDS, len(self.tokens)))

    def clauses_at(self, start: int) -> list[Clause]:
        """Each clause that starts at that word, the longest first."""
        line, offset = self.tokens.line, self.tokens.offset(start)
        clauses = [
            Clause(start, self.tokens.index(found.end()), found, says)
            for pattern, says in _compiled()
            if (found := pattern.match(line, offset)) and found[0]
        ]
        return sorted(clauses, key=lambda clause: -clause.end)

    def _run(self, start: int, limit: int) -> list[Clause]:
        if start >= limit:
            return []
        if (start, limit) not in self._best:
            runs = [
                [clause, *self._run(self.tokens.trimmed(clause.end, len(self.tokens))[0], limit)]
                for clause in self.clauses_at(start)
            ]
            self._best[start, limit] = max(runs, key=lambda run: run[-1].end, default=[])
        return self._best[start, limit]

    def said(self, clauses: list[Clause]) -> Said:
        fields: dict[str, Any] = {}
        typed: dict[str, str] = {}
        for clause in [_alone(clauses[0])] if len(clauses) == 1 else clauses:
            words = self.tokens.typed(clause.start, clause.end)
            for name, value in clause.says(clause.found, words).items():
                if fields.setdefault(name, value) != value or (name == "delay" and name in typed):
                    raise problems.clash(typed[name], words)
                typed.setdefault(name, words)
        return Said(typed, **fields)


def _alone(clause: Clause) -> Clause:
    text = clause.found[0]
    if text[0].isdigit() and not re.fullmatch(_HOUR_OF_DAY, text) and (wait := re.fullmatch(f"(?P<span>{SPAN})", text)):
        return clause._replace(found=wait, says=delay)
    return clause
