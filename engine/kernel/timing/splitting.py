"""Tells the schedule from the text in a line such as “tomorrow at 9 call the bank”."""

import re

from engine.kernel.refusals import Refusal
from engine.kernel.timing import cron, leftovers, problems
from engine.kernel.timing.grammar import MOST_WORDS, Clause, Parser
from engine.kernel.timing.moments import DAY_FIELDS, TIME_FIELDS
from engine.kernel.timing.reading import read, schedule_of
from engine.kernel.timing.said import Said
from engine.kernel.timing.schedule import Schedule
from engine.kernel.timing.tokens import QUOTE, Tokens, unquoted

_LEAD_IN = r"(?i)^(?:(?:me\s+)?to|me\s+(?:that|about|of)|(?:de\s+)?que|that(?=\s+(?:the|i|we|it|my|our|there)\b))\s+"
_ADDRESSEE = r"(?:(?:remind )?me|recuerdame|avisame)(?= |$)"
_COURTESY = r"(?<= )(?:please|pls|thanks|por favor|porfa|gracias)$"
_REPEATING = r"every|each|cada|tod[oa]s|daily|hourly|\w+mente"
_NOT_A_START = (
    r"\d+\.\d\d(?! ?(?:[ap]\.?m|h))|\d\d?$|(?:morning|afternoon|evening|night|tarde|noche)s?\b"
    r"|\d\d?(?: to |-)\d\d?(?!\S)"
)
"""At the end of a text these are more likely its own: an amount, a number, “movie night”, a range."""


def split(text: str, *, now: float, zone: str) -> tuple[Schedule, str]:
    """The schedule at the start or the end, and the rest as it was typed, which may be empty."""
    text = _without_addressee(text.strip())
    schedule, rest = _set_apart(text, now, zone) or _Line(text, now, zone).split()
    return schedule, re.sub(_LEAD_IN, "", rest)


def _without_addressee(text: str) -> str:
    """“Me” goes only before a schedule: «me toca pagar» keeps it."""
    tokens = Tokens(text)
    if not (found := re.match(_ADDRESSEE, tokens.line)):
        return text
    start = tokens.index(found.end())
    rest = tokens.typed(start, len(tokens))
    if found[0] != "me" or not rest:
        return rest
    opens_schedule = tokens.words[start] == QUOTE or rest[0] in "*@0123456789" or Parser(tokens).clauses_at(start)
    return rest if opens_schedule else text


def _set_apart(text: str, now: float, zone: str) -> tuple[Schedule, str] | None:
    """A schedule whose limits are plain: it is in quotes, or it is cron."""
    tokens = Tokens(text)
    count = len(tokens)
    if count and tokens.words[0] == QUOTE and _is_schedule(quoted := tokens.typed(0, 1)):
        return read(quoted, now=now, zone=zone), tokens.typed(*tokens.trimmed(1, count))

    words = list(re.finditer(r"\S+", text))
    fields = [word[0].rstrip(",:;") for word in words]
    if length := _cron_length(fields):
        rest = re.sub(r"^\s*(?:[-–—:]\s)?", "", text[words[length - 1].end() :]).strip()
        return read(" ".join(fields[:length]), now=now, zone=zone), rest

    parser = Parser(tokens)
    if (head := parser.clauses_from(0)) and _is_complete(parser.said(head)):
        return None
    if count and tokens.words[-1] == QUOTE and _is_schedule(quoted := tokens.typed(count - 1, count)):
        return read(quoted, now=now, zone=zone), tokens.typed(*tokens.trimmed(0, count - 1))
    for start in range(max(1, len(fields) - cron.FIELD_COUNT - 1), len(fields) - cron.FIELD_COUNT + 1):
        if all(map(cron.is_field, fields[start:])) and cron.looks_like_cron(fields[start:]):
            return read(text[words[start].start() :], now=now, zone=zone), text[: words[start].start()].rstrip(" ,:")
    return None


def _cron_length(words: list[str]) -> int:
    """How many of the first words were meant as cron. A sixth field is taken too, to be refused."""
    if words and cron.is_macro(words[0]):
        return 1
    if not cron.looks_like_cron(words[: cron.FIELD_COUNT]):
        return 0
    sixth = words[cron.FIELD_COUNT] if len(words) > cron.FIELD_COUNT else "-"
    return cron.FIELD_COUNT + 1 if sixth.strip("-–") and cron.is_field(sixth) else min(len(words), cron.FIELD_COUNT)


def _is_schedule(quoted: str) -> bool:
    """Valid or not, it was meant as one."""
    text = unquoted(quoted)
    tokens = Tokens(text)
    clauses = Parser(tokens).clauses_from(0)
    reached = clauses[-1].end if clauses else 0
    if cron.looks_like_cron(text.split()) or (clauses and reached == len(tokens)):
        return True
    return leftovers.known_cause(tokens, reached, len(tokens)) is not None


def _is_complete(said: Said) -> bool:
    """It needs nothing more, so any other time in the line belongs to the text."""
    return _has_day(said) and _has_time(said) and not said.typed.get("delay", "in")[0].isdigit()


def _has_time(said: Said) -> bool:
    spans = [span for span in (said.delay, said.every) if span]
    return bool(said.iso or said.clocks or said.period == "hour" or any(span.seconds for span in spans))


def _has_day(said: Said) -> bool:
    return bool(said.iso or said.delay or said.recurs or set(said.typed) & set(DAY_FIELDS))


class _Line:
    """Everyday words, where only their meaning shows where the schedule stops."""

    def __init__(self, text: str, now: float, zone: str) -> None:
        self.now, self.zone = now, zone
        self.tokens = Tokens(text)
        self.parser = Parser(self.tokens)
        courtesy = re.search(_COURTESY, self.tokens.line)
        _, self.last = self.tokens.trimmed(0, self.tokens.index(courtesy.start()) if courtesy else len(self.tokens))
        """Where a schedule at the end would stop."""

    def split(self) -> tuple[Schedule, str]:
        tokens = self.tokens
        head = self._head()
        start = tokens.trimmed(head[-1].end if head else 0, len(tokens))[0]
        tail = self._tail(start)
        if head:
            self._check_after(head, start)
            tail = tail if tail and self._adds_to(head, tail, start) else []
        elif not tail:
            raise self._nothing_found()
        end = tokens.trimmed(start, tail[0].start)[1] if tail else len(tokens)
        if not head and end == tail[0].start and leftovers.precedes(tokens, start, end):
            raise self._cause_near(end) or self._doubt(tail, tokens.typed(max(start, end - 3), end))

        said = self.parser.said(head + tail)
        schedule = schedule_of(said, self.now, self.zone)
        if schedule.recurs and (limit := leftovers.closing_limit(tokens, start, end)):
            raise limit
        if schedule.recurs and (narrowing := leftovers.restriction(tokens, start, end)):
            raise self._doubt(head or tail, narrowing)
        if stray := leftovers.stray(tokens, start, end, time=not _has_time(said), day=not _has_day(said)):
            raise self._doubt(head or tail, stray)
        return schedule, tokens.typed(start, end)

    def _head(self) -> list[Clause]:
        head = self.parser.clauses_from(0)
        # Neither “from the office…” nor “10-15 chairs…” opens with a time.
        if len(head) == 1 and set(self.parser.said(head).typed) <= {"starting", "window"}:
            return []
        # In “every Monday at 9 weekly report”, “weekly” adds nothing to the schedule and is the text's.
        if len(head) > 1 and head[-1].end < self.last and head[-1].found[0] in ("weekly", "monthly"):
            before = self.parser.said(head[:-1])
            if before.recurs and _is_complete(before):
                return head[:-1]
        return head

    def _tail(self, start: int) -> list[Clause]:
        for first in range(max(start, self.last - MOST_WORDS), self.last):
            if re.match(_NOT_A_START, self.tokens.plain(first, self.last)):
                continue
            if (clauses := self.parser.clauses_from(first)) and clauses[-1].end == self.last:
                return clauses
        return []

    def _check_after(self, head: list[Clause], start: int) -> None:
        tokens, said = self.tokens, self.parser.said(head)
        if cause := leftovers.known_cause(tokens, start, len(tokens)):
            raise cause
        timed = _has_time(said) or bool(set(said.typed) & set(TIME_FIELDS))
        if leftovers.follows(tokens, start, len(tokens), paused=start > head[-1].end, timed=timed):
            raise self._doubt(head, tokens.typed(start, start + 3))

    def _adds_to(self, head: list[Clause], tail: list[Clause], start: int) -> bool:
        """Whether the two ends are one schedule, as in “tomorrow call the bank at 9”."""
        tokens, first, opening = self.tokens, tail[0].start, self.parser.said(head)
        owned = tokens.words[first] in leftovers.OWNED or tokens.words[first - 1] in leftovers.OWNED
        if owned or leftovers.precedes(tokens, start, first):
            return False
        if _is_complete(opening):
            if self._would_change(opening, tail):
                raise self._doubt(head, tokens.typed(first, self.last))
            return False
        try:
            schedule_of(self.parser.said(head + tail), self.now, self.zone)
        except Refusal:
            schedule_of(self.parser.said(tail), self.now, self.zone)  # Its own fault, if it has one, says more.
            raise self._doubt(head, tokens.typed(first, self.last)) from None
        return True

    def _would_change(self, opening: Said, tail: list[Clause]) -> bool:
        """Whether the end of the line, taken as part of a complete schedule, would make it another."""
        try:
            closing = self.parser.said(tail)
        except Refusal:  # It is no time at all, as in “check the score 3/4”.
            return False
        if closing.part and not opening.part and any(clock.either_half for clock in opening.clocks):
            return True
        if not opening.recurs:
            another_week = closing.weeks_ahead and opening.weekdays
            return bool(another_week or re.match(_REPEATING, self.tokens.words[tail[0].start]))
        return bool(closing.repeats or closing.every or closing.window or closing.starting or closing.but_weekdays)

    def _nothing_found(self) -> Refusal:
        if not self.tokens:
            return problems.no_time()
        cause = leftovers.known_cause(self.tokens, 0, self.last) or self._cause_near(self.last)
        return cause or problems.no_time_at_either_end()

    def _cause_near(self, end: int) -> Refusal | None:
        starts = reversed(range(max(0, end - leftovers.NEAR_WORDS), end))
        causes = (leftovers.known_cause(self.tokens, start, self.last) for start in starts)
        return next((cause for cause in causes if cause), None)

    def _doubt(self, clauses: list[Clause], beside: str) -> Refusal:
        return problems.partly_understood(self.tokens.typed(clauses[0].start, clauses[-1].end), beside)
