"""Notices words that the grammar left over but that seem to be about the time.

A needless refusal costs a second try. A missed word makes a reminder come at the wrong time.
"""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import cache
from zoneinfo import available_timezones

from engine.kernel.refusals import Refusal
from engine.kernel.timing import problems
from engine.kernel.timing.amounts import PART
from engine.kernel.timing.rules import AT, TOMORROW
from engine.kernel.timing.tokens import Tokens
from engine.kernel.timing.vocabulary import HOURS, MONTH, MONTHS, NUMBER_WORD, UNIT_WORD, WEEKDAY, WEEKDAYS, any_of

NEAR_WORDS = 6
MISSPELLING_LIKENESS = 0.85
MONTH_LIKENESS = 0.75
"""Lower, since after “the 15th of” little else can follow."""
_REAL_WORDS = ("manzana", "manzanas", "dominio", "domino", "mates", "vienes")
"""As like a day's name as a misspelling is."""

_DAY_WORDS = [*(name for name in WEEKDAYS if len(name) > 4), "today", "tomorrow", "tonight", "manana"]
_DAY = rf"(?:{any_of(_DAY_WORDS)}s?|hoy|{TOMORROW}|weekdays?|weekends?|mwf|m-f|l-v)"
_COUNT = rf"(?:\d+|{NUMBER_WORD}|an?|few|unos|unas|several)"
_ZONE_CODE = (
    r"(?:(?:utc|gmt)(?:[+-][\d:]+)?|[ecmp][sd]?t|[cew]es?t|bst|ist|jst|ae[sd]t|brt|clt|cdmx"
    r"|sgt|hkt|kst|msk|nz[sd]t|sast"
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
_LINK = r"(?:and|y|e|&|but|not|no|pero|to|a|al|at|on|in|en|of|de|d|del|the|el|la|las|los|this|este|esta|from|por|x)"
_LINKS = rf"(?:{_LINK} )"
_RESTRICTION = (
    r"(?:except|excepto|salvo|menos|not|no|skip|skipping|excluding|apart from|other than|sin(?: contar)?|only|solo)"
    rf" {_LINKS}*(?:{_DAY}|fin(?:es)? de semana|findes?|entre semana|holidays|festivos|feriados)"
    r"|(?:in|during) (?:business|office|work|working) hours|en horario \w+(?: \w+)?|while awake"
    r"|(?:in|en|during) (?:the )?(?:summer|winter|verano|invierno)"
    r"|on the half hour|at half past|a y (?:media|cuarto)|at , \d\d"
    rf"|(?:(?:and|y) {AT}|(?:until|till) |hasta las? )\d\S*|de \d\d? a \d\d?$|(?:and|y) (?:on |los )?{WEEKDAY}s?$"
)
"""What narrows a recurrence or moves it."""
_LIMIT = (
    rf"(?:until|till|hasta) {_LINKS}*(?:next )?(?:{_DAY}|{MONTH}(?: \d+\w*)?|\d+\w*(?: de| of)? {MONTH})"
    rf"|(?:for|durante|por) {_COUNT} (?:days?|dias?|weeks?|semanas?|months?|mes|meses)"
)
_PLAINLY_AFTER = (
    rf"{_END}|{_LINKS}*(?:{_DAY}|\d+[:.h]\d\d\w*|\d+ ?[ap]\.?m|every other|todos los|todas las {PART}s)"
    rf"|{AT}\d\S*|(?:except|excepto|salvo|every|cada)|(?:or|o) {_LINKS}*\d+"
)
_AFTER = (
    r"p|'\d\d|no ,|del (?:proximo|que viene)"
    rf"|{_QUALIFIER}|and|y|\d+(?:st|nd|rd|th|h|ish|[-/]\d+)?|{WEEKDAY}|{PART}|a las|(?:de|por) la|in the"
    rf"|{_LINKS}+(?:\d\S*|{MONTH}|{UNIT_WORD}|{PART}|holidays?|festivos?|feriados?)"
    rf"|{_LINKS}*(?:next|last|proxim[oa]|ultim[oa]|{_COUNT}) (?:{UNIT_WORD}|{_DAY})"
)
_AFTER_A_DAY = (
    r"at|around|about|sobre las?|a eso|a (?:la|primera|ultima) hora|al (?:amanecer|anochecer|salir)|eod|cob"
    r"|eve|nite|arvo|tempranito|tardecito|a la salida|week|next|santo|de pascua"
)
_PART_OF_A_PERIOD = (
    r"(?:end|mid|middle|start|beginning|fin|final|finales|mediados|principios?|inicios?) (?:of|del?|next)"
)
_BEFORE = (
    rf"{_QUALIFIER}|{_END}|{_DAY}|{_ZONE_CODE}|other|next|last|this|proxim[oa]|ultim[oa]|first|second|third|fourth"
    r"|primer|segundo|tercer|since|from|between|entre|hace|and|y|not|no|at|of|for|de|del|al?|el|la|las|los|the|past"
    rf"|{AT}\S*\d\S*|a las \S+|(?:in|en|el|every|cada|dentro de) \d\S*|\d+[:h]\d\d\w*|\d+ ?[ap]\.?m"
    rf"|(?:every|cada|other|next|last|{_COUNT}) {UNIT_WORD}|(?:in|en|\d+|\d+ de) {MONTH}|{MONTH} \d+"
)
_A_TIME = (
    rf"{AT}(?:\d\d?(?:[:.h]\d\d)?|{any_of(HOURS)}|noon|midnight|mediodia|medianoche)"
    r"|\d\d?:\d\d|\d\d?(?::\d\d)? ?[ap]\.?m"
    rf"|(?:(?:por|en|x) la|in the|a media|final de la) (?:{PART}|mananita|tardecita|nochecita)"
    r"|(?:after|before|around|tipo|alas|(?:antes|despues|cerca|alrededor) de las?) \d\d?|\d\d?-?ish"
    r"|(?:after|before) (?:breakfast|lunch|dinner|work)|(?:antes|despues) de (?:comer|cenar|almorzar)"
    r"|(?:lunch|dinner|bed) ?time|end of (?:the )?day|close of business|final del dia"
    r"|mid[- ]?(?:morning|afternoon)|(?:same|this) time|a (?:la misma|esta) hora"
)
_A_DAY = (
    rf"{_DAY}|(?:every|cada) (?:\S+ )?{UNIT_WORD}|todos los dias|next week|semana que viene|proxima semana"
    rf"|\d\d?(?:st|nd|rd|th)?(?: de| of)? {MONTH}|{MONTH} \d\d?(?:st|nd|rd|th)?|(?:in|en) {_COUNT} {UNIT_WORD}"
    r"|(?:on|en) (?:christmas|easter|thanksgiving|navidad|nochebuena|nochevieja|reyes)"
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


def restriction(tokens: Tokens, start: int, end: int) -> str | None:
    """Words such as “not on weekends”, anywhere in a recurrence's text."""
    return next((tokens.typed(*span) for span in _found(tokens, start, end, _RESTRICTION)), None)


def follows(tokens: Tokens, start: int, end: int, *, paused: bool, timed: bool) -> bool:
    """Whether the words after a phrase go on about the time. After a pause only the plainest do."""
    near = re.sub(r"[()~]", "", tokens.plain(start, min(end, start + NEAR_WORDS)))
    patterns = [_PLAINLY_AFTER]
    if not paused:
        patterns += [_AFTER] if timed else [_AFTER, _AFTER_A_DAY]
    elif tokens.words[start - 2].isdigit():
        patterns.append("[0-5][05]")  # The minutes of “at 9: 30”.
    if any(re.match(rf"(?:{pattern})(?= |$)", near) for pattern in patterns):
        return True
    if paused or not (found := re.match(rf"(?P<of>of |de )?{_LINKS}*(?P<word>\w+)", near)):
        return False
    if found["of"] and tokens.words[start - 1][0].isdigit() and _is_like(found["word"], MONTHS, MONTH_LIKENESS):
        return True
    return _is_like(found["word"], ("morning", "afternoon", "evening", "madrugada", "mediodia"))


def precedes(tokens: Tokens, start: int, end: int) -> bool:
    """Whether the words before a phrase are already about the time."""
    before = tokens.plain(max(start, end - NEAR_WORDS), end)
    across = tokens.plain(max(start, end - 1), end + 1)
    return bool(re.search(rf"(?:^| )(?:{_BEFORE})$", before) or re.fullmatch(_PART_OF_A_PERIOD, across))


def stray(tokens: Tokens, start: int, end: int, *, time: bool, day: bool) -> str | None:
    """A time or a day, of those that the phrase lacks, somewhere in the text."""
    for pattern in [_A_TIME] * time + [_A_DAY] * day:
        for first, last in _found(tokens, start, end, pattern):
            if first == start or tokens.words[first - 1] not in OWNED:
                return tokens.typed(first, last)
    words = [index for index in range(start, end) if day and not re.fullmatch(_LINK, tokens.words[index])]
    edges = [index for index in words[:1] + words[-1:] if _is_misspelt_day(tokens.words[index])]
    return tokens.typed(edges[0], edges[0] + 1) if edges else None


def _found(tokens: Tokens, start: int, end: int, pattern: str) -> Iterator[tuple[int, int]]:
    """Each run of words that matches, even in brackets."""
    offset = tokens.offset(start)
    for found in re.finditer(rf"(?<!\S)[(~]?(?:{pattern})\)?(?!\S)", tokens.plain(start, end)):
        yield tokens.index(offset + found.start()), tokens.index(offset + found.end())


def _is_misspelt_day(word: str) -> bool:
    return word not in (*_DAY_WORDS, *_REAL_WORDS) and _is_like(word, _DAY_WORDS)


def _is_like(word: str, names: Iterable[str], likeness: float = MISSPELLING_LIKENESS) -> bool:
    return any(
        sorted(word) == sorted(name) or SequenceMatcher(None, word, name).ratio() >= likeness
        for name in names
        if abs(len(word) - len(name)) <= 2
    )


def _zone_words(tokens: Tokens, start: int, near: str) -> int:
    """How many words from there name a time zone."""
    if code := re.match(rf"(?:in |en |\()?{_ZONE_CODE}\)?(?= |$)|\(?hora (?!de |del |antes|despues|mas )\w+", near):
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
