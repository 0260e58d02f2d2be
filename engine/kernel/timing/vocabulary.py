"""The English and Spanish words for days, months, numbers and units."""

from collections.abc import Iterable, Mapping, Sequence

from engine.kernel.phrases import Language, folded

WEEKDAY_NAMES: Mapping[Language, Sequence[str]] = {
    "en": ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"),
    "es": ("lunes", "martes", "miércoles", "jueves", "viernes", "sábado", "domingo"),
}
MONTH_NAMES: Mapping[Language, Sequence[str]] = {
    "en": (
        *("January", "February", "March", "April", "May", "June"),
        *("July", "August", "September", "October", "November", "December"),
    ),
    "es": (
        *("enero", "febrero", "marzo", "abril", "mayo", "junio"),
        *("julio", "agosto", "septiembre", "octubre", "noviembre", "diciembre"),
    ),
}
WORKING_DAYS = frozenset({1, 2, 3, 4, 5})
WEEKEND = frozenset({6, 7})
WHOLE_WEEK = WORKING_DAYS | WEEKEND


def _with_abbreviations(names: Mapping[Language, Sequence[str]]) -> dict[str, int]:
    whole = {folded(name): number for listed in names.values() for number, name in enumerate(listed, 1)}
    return whole | {name[:3]: number for name, number in whole.items()}


def _numbered(*lists: str, first: int = 1, step: int = 1) -> dict[str, int]:
    return {word: first + step * place for words in lists for place, word in enumerate(words.split())}


def meaning(**spellings: str) -> dict[str, str]:
    """From each spelling to the name that it is listed under."""
    return {word: name for name, words in spellings.items() for word in words.split()}


def any_of(words: Iterable[str]) -> str:
    """A pattern for one of these words, which tries the longest first."""
    return "(?:" + "|".join(sorted(words, key=len, reverse=True)) + ")"


WEEKDAYS = _with_abbreviations(WEEKDAY_NAMES) | {"tues": 2, "weds": 3, "mier": 3, "thur": 4, "thurs": 4}
"""Monday is 1 and Sunday 7, as in both ISO 8601 and cron."""
MONTHS = _with_abbreviations(MONTH_NAMES) | {"sept": 9, "setiembre": 9}
HOURS = _numbered(
    "one two three four five six seven eight nine ten eleven twelve",
    "una dos tres cuatro cinco seis siete ocho nueve diez once doce",
)
NUMBERS = (
    HOURS
    | _numbered(
        "thirteen fourteen fifteen sixteen seventeen eighteen nineteen",
        "trece catorce quince dieciseis diecisiete dieciocho diecinueve veinte veintiuno veintidos veintitres "
        "veinticuatro veinticinco veintiseis veintisiete veintiocho veintinueve",
        first=13,
    )
    | _numbered("twenty thirty forty fifty sixty", "veinte treinta cuarenta cincuenta sesenta", first=20, step=10)
    | {"un": 1, "uno": 1, "ninety": 90, "noventa": 90}
)
ORDINALS = _numbered(
    "first second third fourth fifth",
    "1st 2nd 3rd 4th 5th",
    "primer segundo tercer cuarto quinto",
    "primero",
)
UNITS = meaning(
    second="s sec secs second seconds seg segs segundo segundos",
    minute="m min mins minute minutes minuto minutos",
    hour="h hs hr hrs hour hours hora horas",
    day="d day days dia dias",
    week="w wk wks week weeks sem semana semanas",
    month="mo month months mes meses",
    year="yr yrs year years ano anos",
)

WEEKDAY = any_of(WEEKDAYS)
MONTH = any_of(MONTHS)
UNIT = any_of(UNITS)
UNIT_WORD = any_of(unit for unit in UNITS if len(unit) > 2)
_TENS = any_of(word for word, value in NUMBERS.items() if value >= 20 and value % 10 == 0)
_ONES = any_of(word for word, value in NUMBERS.items() if value < 10)
NUMBER_WORD = rf"(?:{_TENS}(?: y |[- ]){_ONES}|{any_of(NUMBERS)})"


def number(text: str) -> int:
    """Of digits, or of words such as `forty-five` and `treinta y cinco`."""
    if text.isdigit():
        return int(text)
    return sum(NUMBERS[word] for word in text.replace("-", " ").split() if word != "y")
