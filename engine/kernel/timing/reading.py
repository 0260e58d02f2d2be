"""A whole text as a schedule. Every word counts, or it is refused."""

import re

from engine.kernel.timing import cron, leftovers, problems
from engine.kernel.timing.grammar import Parser
from engine.kernel.timing.moments import moment_of
from engine.kernel.timing.recurrences import recurrence_of
from engine.kernel.timing.said import Said
from engine.kernel.timing.schedule import Cron, Once, Schedule
from engine.kernel.timing.tokens import MOST_SCHEDULE_CHARS, Tokens, unquoted


def read(text: str, *, now: float, zone: str) -> Schedule:
    """Cron, an interval, a preset, ISO 8601, or everyday English or Spanish."""
    if len(text) > MOST_SCHEDULE_CHARS:
        raise problems.invalid(
            "A schedule has at most {most} characters. Write a shorter one, like “weekdays at 8:30”.",
            "Un horario tiene como mucho {most} caracteres. Escribe uno más corto, como «días hábiles a las 8:30».",
            most=MOST_SCHEDULE_CHARS,
        )
    text = unquoted(text)
    if cron.looks_like_cron(text.split()):
        return Cron(zone, cron.checked(text))
    tokens = Tokens(re.sub(r"[\s.,;]+$", "", text))
    start, end = tokens.trimmed(0, len(tokens))
    if start == end:
        raise problems.no_time()
    parser = Parser(tokens)
    clauses = parser.clauses_from(start)
    reached = tokens.trimmed(clauses[-1].end, end)[0] if clauses else start
    if reached < end:
        raise leftovers.known_cause(tokens, reached, end) or problems.not_understood(tokens.typed(reached, end))
    return schedule_of(parser.said(clauses), now, zone)


def instant(text: str, *, now: float, zone: str) -> float:
    """One moment still to come, in epoch seconds."""
    schedule = read(text, now=now, zone=zone)
    if not isinstance(schedule, Once):
        raise problems.invalid(
            "“{text}” repeats, and I need a single time, such as “tomorrow at 9” or “in 2 hours”.",
            "«{text}» se repite y necesito un solo momento, como «mañana a las 9» o «en 2 horas».",
            text=text,
        )
    return schedule.at


def schedule_of(said: Said, now: float, zone: str) -> Schedule:
    return recurrence_of(said, now, zone) if said.recurs else Once(zone, moment_of(said, now, zone))
