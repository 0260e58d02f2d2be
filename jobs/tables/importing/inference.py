"""Works out each column's type from all of its cells, and how its numbers and dates are written."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice

from engine.kernel.phrases import Phrase, joined, shortened
from engine.kernel.refusals import Code, Refusal
from jobs.tables import cells
from jobs.tables.columns import CHOICES, MAX_CELL_CHARS, TYPE_NAMES, Column, name_key, too_long
from jobs.tables.importing.grids import EXACT, Doubt, unmarked

MAX_STATUS_OPTIONS = 12
MAX_STATUS_CHARS = 40
MIN_FITTING_TO_REMARK = 2
REMEMBERED_READINGS = 20_000
OPTION_FOR = {"number": "decimal", "date": "dates"}
"""The argument that says how a type is written."""

_EXCEL_ERRORS = {"#N/A", "#N/D", "#DIV/0!", "#¡DIV/0!", "#VALUE!", "#¡VALOR!", "#REF!", "#¡REF!"}
_NO_VALUE = frozenset(("", "-", "–", "—", "n/a", "N/A", "NA", "n/d", "N/D", "null", "NULL", "NaN")) | _EXCEL_ERRORS
"""In a column of numbers, dates or yes and no. In one of text they are text."""
_CODE_HEADER = re.compile(
    r"(?:\w+ de )?(?:tel|tlf|tfno|telefono|telephone|phone|movil|mobile|celular|whatsapp|fax|zip|postcode|cp|c\.p|"
    r"(?:codigo )?postal|dni|nif|iban|sku|ean)\.?(?: (?:number|code|movil|fijo|de contacto|\d))?"
)
_GUARD = re.compile(r"""'(?=[=+@-])|="(.*)"\Z""", re.DOTALL)
"""What exports, ours too, put around text so that Excel does not take it for a formula or a number."""
_STYLE_NAMES = {
    "day-first": Phrase("Day/month", "Día/mes"),
    "month-first": Phrase("Month/day", "Mes/día"),
    "comma": Phrase("Decimal comma", "Coma decimal"),
    "point": Phrase("Decimal point", "Punto decimal"),
}


class Guess:
    """Every way of reading one column that none of its cells has ruled out yet."""

    def __init__(self, name: str, known: Column | None) -> None:
        self.known, self.column = known, known or Column(0, "", name, "text")
        self.filled = 0
        self.few: dict[str, None] = {}
        """Its first different values."""
        self.style: str | None = None
        self._doubt: tuple[int, str] | None = None
        self._misfit: tuple[int, int, str, str] | None = None
        self._fitting = 0
        self._units: set[str] = set()
        types = [known.type] if known else [] if _CODE_HEADER.fullmatch(name_key(name)) else list(cells.READERS)
        self._readers = {
            (type_, style): lru_cache(REMEMBERED_READINGS)(_reader(type_, style, known))
            for type_ in types
            for style in cells.READERS.get(type_, [""] if type_ in CHOICES else [])
        }

    def take(self, values: Sequence[str], lines: Sequence[int]) -> None:
        self.filled += len(values) - values.count("")
        if len(longest := max(values, key=len)) > MAX_CELL_CHARS:
            raise _at(lines[values.index(longest)], too_long(self.column.name))
        if not self._readers and len(self.few) > MAX_STATUS_OPTIONS:
            return
        distinct = dict.fromkeys(filter(None, values))
        if len(self.few) <= MAX_STATUS_OPTIONS:
            self.few |= dict.fromkeys(map(unmarked, islice(distinct, MAX_STATUS_OPTIONS + 1)))
        telling = [value for value in distinct if value not in _NO_VALUE or self.column.type in CHOICES]
        for way, read in list(self._readers.items()):
            if not all(map(read, telling)):
                fitting, value = next((n, value) for n, value in enumerate(telling) if not read(value))
                misfit = (self._fitting + fitting, lines[values.index(value)], unmarked(value), way[0])
                self._misfit = max(self._misfit or misfit, misfit)
                del self._readers[way]
        self._fitting += len(telling)
        if self.known and self._misfit and not self._readers:
            raise _at(self._misfit[1], self.known.refusing(self._misfit[2]))
        if telling and self._type == "number":
            self._units.update(cells.UNIT.findall("\n".join(telling)))
        if telling and len(self._readers) == 2 and self._doubt is None:
            one, other = self._readers.values()
            self._doubt = next(((lines[values.index(v)], v) for v in telling if one(v) != other(v)), None)

    @property
    def evidence(self) -> tuple[str, str] | None:
        """Its type and the way it is written, if its own cells show that."""
        return next(iter(self._readers)) if len(self._readers) == 1 else None

    def conclude(self, told: Mapping[str, str | None], others: Sequence["Guess"]) -> list[Phrase]:
        """Settle its type and style, by its own cells, else by what we are told, else by the file's other columns."""
        type_ = self._type
        if not self.known and (not type_ or not self._fitting or len(self._units) > 1):
            return self._why_text()
        if not self.known:
            self.column = replace(self.column, type=type_, unit="".join(self._units))  # type: ignore[arg-type]
        styles = [style for _, style in self._readers]
        self.style = styles[0] if styles else None
        if len(styles) < 2 or self._doubt is None:
            return []
        if told[type_]:
            self.style = told[type_]
            return []
        shown = {found[1]: other for other in others if (found := other.evidence) and found[0] == type_}
        if len(shown) != 1:
            raise self._in_doubt(type_, *self._doubt)
        ((self.style, like),) = shown.items()
        return [
            Phrase(
                "{column} is read like {like}: “{value}” is {reading}.",
                "{column} se lee como {like}: «{value}» es {reading}.",
                column=self.column.name,
                like=like.column.name,
                value=self._doubt[1],
                reading=self._readers[type_, self.style](self._doubt[1]),
            )
        ]

    def stored(self, values: Sequence[str]) -> list[str | None]:
        if self.style is None:
            return [_as_text(value) if value[:1] in "\x01\x02'=" else value.replace("\xa0", " ") for value in values]
        return list(map(self._readers[self.column.type, self.style], values))

    def could_be_a_value(self, header: str) -> bool:
        """A year is the usual header of a column of figures."""
        return self.style is not None and not re.fullmatch(r"(19|20)\d\d", header) and bool(self.stored([header])[0])

    def suits_status(self) -> bool:
        is_short = all(len(value) <= MAX_STATUS_CHARS for value in self.few)
        repeats = 0 < len(self.few) <= min(MAX_STATUS_OPTIONS, self.filled * 2 / 3)
        return not self.known and self.column.type == "text" and is_short and repeats

    @property
    def _type(self) -> str:
        return next(iter(self._readers), ("",))[0]

    def _why_text(self) -> list[Phrase]:
        if self._misfit is None or self._misfit[0] < MIN_FITTING_TO_REMARK or self._readers:
            return []
        _, line, value, type_ = self._misfit
        return [
            Phrase(
                "{column} is text rather than {type}, because line {line:number} has “{value}”.",
                "{column} queda como texto y no como {type}, porque la línea {line:number} tiene «{value}».",
                column=self.column.name,
                type=TYPE_NAMES[type_],
                line=line,
                value=shortened(value, 40),
            )
        ]

    def _in_doubt(self, type_: str, line: int, value: str) -> Doubt:
        one, other = (_in_words(type_, read(value) or "") for read in self._readers.values())
        problem = Phrase(
            "{column} can be read in two ways: “{value}”, on line {line:number}, may be {one} or {other}. How is it "
            "written?",
            "{column} se puede leer de dos formas: «{value}», en la línea {line:number}, puede ser {one} o {other}. "
            "¿Cómo está escrito?",
            column=self.column.name,
            value=value,
            line=line,
            one=one,
            other=other,
        )
        return Doubt(problem, [(_STYLE_NAMES[style], {OPTION_FOR[type_]: style}) for _, style in self._readers])


def _reader(type_: str, style: str, known: Column | None) -> Callable[[str], str | None]:
    if known and type_ in (*CHOICES, "boolean"):
        return partial(_if_it_fits, known)
    read = cells.READERS[type_][style]
    if type_ != "number":
        return read
    return lambda value: value[1:].removesuffix("%") if value[:1] == EXACT else read(value)


def _if_it_fits(column: Column, value: str) -> str | None:
    try:
        return column.stored(_as_text(value))
    except Refusal:
        return None


def _as_text(value: str) -> str | None:
    guard = _GUARD.match(value)
    return (unmarked(value) if guard is None else value[1:] if guard[1] is None else guard[1]) or None


def _in_words(type_: str, stored: str) -> Phrase:
    """So that the two readings cannot be taken for each other."""
    if type_ == "number":
        return Phrase(number := cells.unmistakable(stored), number.replace(".", ","))
    year, month, day = map(int, stored[:10].split("-"))
    english, spanish, *_ = cells.MONTH_NAMES[month - 1]
    return Phrase(f"{day} {english.title()} {year}", f"el {day} de {spanish} de {year}")


def _at(line: int, refusal: Refusal) -> Refusal:
    where = Phrase("Line {line:number}:", "Línea {line:number}:", line=line)
    return Refusal.of(Code.INVALID, joined([where, refusal.phrase], " "))
