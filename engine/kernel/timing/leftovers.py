"""Notices words that the grammar left over but that seem to be about the time.

A needless refusal costs a second try. A missed word makes a reminder come at the wrong time.
"""

import re
from difflib import SequenceMatcher
from functools import cache
from zoneinfo import available_timezones

from engine.kernel.refusals import Refusal
from engine.kernel.timing import problems
from engine.kernel.timing.amounts import PART
from engine.kernel.timing.rules import AT
from engine.kernel.timing.tokens import Tokens
from engine.kernel.timing.vocabulary import HOURS, MONTH, NUMBER_WORD, UNIT_WORD, WEEKDAY, WEEKDAYS, any_of

NEAR_WORDS = 6
MISSPELLING_LIKENESS = 0.85

_DAY_WORDS = [*(name for name in WEEKDAYS if len(name) > 4), "today", "tomorrow", "tonight", "manana"]
_DAY = rf"(?:{any_of(_DAY_WORDS)}s?|hoy|weekdays?|weekends?)"
_COUNT = rf"(?:\d+|{NUMBER_WORD}|an?|few|unos|unas|several)"
_ZONE_CODE = (
    r"(?:(?:utc|gmt)(?:[+-][\d:]+)?|[ecmp][sd]?t|[cew]es?t|bst|ist|jst|ae[sd]t|brt|clt|cdmx"
    r"|(?:africa|america|asia|atlantic|australia|europe|pacific|etc|us)/\S+|eastern|pacific|[+-]\d\d:?\d\d)"
)
_REGIONS = (
    r"my|your|our|their|local|server|central|mountain|uk|us|spain|espana|mexico|peru|colombia|chile|argentina"
    r"|canarias|india|(?:east|west)_coast|alla|aqui|este"
)
_END = (
    rf"(?:until|till?|through|hasta|durante|during|(?:for|por) (?:the next )?{_COUNT} {UNIT_WORD}"
    rf"|{_COUNT} (?:times|veces)|x\d+)"
)
_QUALIFIER = (
    r"(?:every|each|cada|except|excepto|salvo|unless|before|after|antes|despues|starting|desde|a partir|or|o|u"
    r"|menos|ago|ish|[ap]\.?m|o'?clock|early|late|later|temprano|tarde|aprox\w*|approx\w*|twice|alternate|alternos?"
    r"|bi-?weekly|quincenal\w*|pasado|siguiente|que viene|mas o menos|mas tarde)"
)
_LINKS = r"(?:(?:and|y|e|&|but|not|no|pero|to|a|al|at|on|in|en|of|de|del|the|el|la|las|los|this|este|esta|from|por) )"
_LIMIT = (
    rf"(?:until|till|hasta) {_LINKS}*(?:next )?(?:{_DAY}|{MONTH}(?: \d+\w*)?|\d+\w*(?: de| of)? {MONTH})"
    rf"|(?:for|durante|por) {_COUNT} (?:days?|dias?|weeks?|semanas?|months?|mes|meses)"
)
_PLAINLY_AFTER = (
    rf"{_END}|{_LINKS}*(?:{_DAY}|\d+[:.h]\d\d\w*|\d+ ?[ap]\.?m|every other|todos los|todas las {PART}s)"
    rf"|{AT}\d\S*|(?:except|excepto|salvo|every|cada)|(?:or|o) {_LINKS}*\d+"
)
_AFTER = (
    rf"{_QUALIFIER}|and|y|\d+(?:st|nd|rd|th|h|ish|[-/]\d+)?|{WEEKDAY}|{PART}|a las|(?:de|por) la|in the"
    rf"|{_LINKS}+(?:\d\S*|{MONTH}|{UNIT_WORD}|{PART}|holidays?|festivos?|feriados?)"
    rf"|{_LINKS}*(?:next|last|proxim[oa]|ultim[oa]|{_COUNT}) (?:{UNIT_WORD}|{_DAY})"
)
_AFTER_A_DAY = r"at|around|about|sobre las?|a eso|a (?:la|primera|ultima) hora|al (?:amanecer|anochecer|salir)|eod|cob"
_BEFORE = (
    rf"{_QUALIFIER}|{_END}|{_DAY}|{_ZONE_CODE}|other|next|last|this|proxim[oa]|ultim[oa]|first|second|third|fourth"
    r"|primer|segundo|tercer|since|from|between|entre|hace|and|y|not|no|at|of|for|de|del|al?|el|la|las|los|the|past"
    rf"|{AT}\S*\d\S*|a las \S+|(?:in|en|el|every|cada|dentro de) \d\S*|\d+[:h]\d\d\w*|\d+ ?[ap]\.?m"
    rf"|(?:every|cada|other|next|last|{_COUNT}) {UNIT_WORD}|(?:in|en|\d+|\d+ de) {MONTH}|{MONTH} \d+"
)
_A_TIME = (
    rf"{AT}(?:\d\d?(?:[:.h]\d\d)?|{any_of(HOURS)}|noon|midnight|mediodia|medianoche)"
    r"|\d\d?:\d\d|\d\d?(?::\d\d)? ?[ap]\.?m"
    rf"|(?:por la|in the) {PART}"
)
_A_DAY = (
    rf"{_DAY}|(?:every|cada) (?:\S+ )?{UNIT_WORD}|todos los dias|next week|semana que viene|proxima semana"
    rf"|\d\d?(?:st|nd|rd|th)?(?: de| of)? {MONTH}|{MONTH} \d\d?(?:st|nd|rd|th)?|(?:in|en) {_COUNT} {UNIT_WORD}"
)
OWNED = ("of", "for", "about", "de", "del", "para", "sobre", "from", "the")
"""After these a day describes something, as in “the slides for Friday”."""


def known_cause(tokens: Tokens, start: int, end: int) -> Refusal | None:
    """For words that people often add to a schedule and that it cannot hold."""
    near = tokens.plain(start, min(end, start + NEAR_WORDS))
    if length := _zone_words(tokens, start, near):
        return problems.names_a_zone(tokens.typed(start, start + length))
    if re.match(rf"every (?:other|second) {WEEKDAY}\b|cada (?:dos|2|otro) {WEEKDAY}s?\b", near):
        return problems.every_other()
    if start and (found := re.match(rf"{_END}(?= |$)", near)):
        return problems.has_an_end(tokens.typed(start, min(end, start + max(3, len(found[0].split())))))
    return None


def closing_limit(tokens: Tokens, start: int, end: int) -> Refusal | None:
    """For a recurrence whose text ends in “until Friday” or “for 5 days”."""
    for first in range(max(start, end - NEAR_WORDS), end):
        if re.fullmatch(_LIMIT, tokens.plain(first, end)):
            return problems.has_an_end(tokens.typed(first, end))
    return None


def follows(tokens: Tokens, start: int, end: int, *, paused: bool, timed: bool) -> bool:
    """Whether the words after a phrase go on about the time. After a pause only the plainest do."""
    patterns = (
        [_PLAINLY_AFTER] if paused else [_PLAINLY_AFTER, _AFTER] if timed else [_PLAINLY_AFTER, _AFTER, _AFTER_A_DAY]
    )
    near = tokens.plain(start, min(end, start + NEAR_WORDS))
    return any(re.match(rf"(?:{pattern})(?= |$)", near) for pattern in patterns)


def precedes(tokens: Tokens, start: int, end: int) -> bool:
    """Whether the words before a phrase are already about the time."""
    return re.search(rf"(?:^| )(?:{_BEFORE})$", tokens.plain(max(start, end - NEAR_WORDS), end)) is not None


def stray(tokens: Tokens, start: int, end: int, *, time: bool, day: bool) -> str | None:
    """A time or a day, of those that the phrase lacks, somewhere in the text."""
    line, offset = tokens.plain(start, end), tokens.offset(start)
    for pattern in [_A_TIME] * time + [_A_DAY] * day:
        for found in re.finditer(rf"(?<!\S)(?:{pattern})(?!\S)", line):
            first, last = tokens.index(offset + found.start()), tokens.index(offset + found.end())
            if first == start or tokens.words[first - 1] not in OWNED:
                return tokens.typed(first, last)
    edges = [index for index in (start, end - 1) if day and start < end and _is_misspelt_day(tokens.words[index])]
    return tokens.typed(edges[0], edges[0] + 1) if edges else None


def _is_misspelt_day(word: str) -> bool:
    if word in _DAY_WORDS or word.startswith("manzana"):
        return False
    return any(
        sorted(word) == sorted(day) or SequenceMatcher(None, word, day).ratio() >= MISSPELLING_LIKENESS
        for day in _DAY_WORDS
        if abs(len(word) - len(day)) <= 2
    )


def _zone_words(tokens: Tokens, start: int, near: str) -> int:
    """How many words from there name a time zone."""
    if code := re.match(rf"(?:in |en |\()?{_ZONE_CODE}\)?(?= |$)|\(?hora (?!de |del )\w+", near):
        return len(code[0].split())
    named = re.match(r"(?:in |\()?(\w+(?: \w+)??) time\b|(?:en |\()?hora(?:rio)? del? (\w+)", near)
    if not named:
        return 0
    length, place = len(named[0].split()), (named[1] or named[2]).replace(" ", "_")
    capitalised = tokens.typed(start + length - (2 if named[1] else 1), start + length).lstrip("(")[0].isupper()
    return length if capitalised or re.fullmatch(_REGIONS, place) or place in _cities() else 0


@cache
def _cities() -> frozenset[str]:
    return frozenset(zone.rpartition("/")[2].lower() for zone in available_timezones())
