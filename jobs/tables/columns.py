"""A table's columns, and the values that each takes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from engine.kernel.phrases import Phrase, folded, shortened
from engine.kernel.refusals import Code, Refusal
from jobs.tables import cells

Type = Literal["text", "number", "boolean", "date", "select", "status"]
Value = str | int | float | bool | None

CHOICES = ("select", "status")
MAX_COLUMNS = 100
"""One less than the slots that a stored row has."""
MAX_CELL_CHARS = 32_767
"""As in Excel, so that whatever is stored can be exported."""
MAX_NAME_CHARS = 100
MAX_OPTIONS = 100
MAX_LISTED = 30
BODY = "body"
BODY_HEADER = Phrase("Row notes", "Notas de la fila")
"""What a row's body is called in a file."""
TYPE_NAMES: Mapping[str, Phrase] = {
    "text": Phrase("text", "texto"),
    "number": Phrase("number", "número"),
    "boolean": Phrase("yes/no", "sí/no"),
    "date": Phrase("date", "fecha"),
    "select": Phrase("select", "selección"),
    "status": Phrase("status", "estado"),
}
_EXAMPLES = {
    "number": Phrase("a number, such as 1234.5", "un número, como 1234,5"),
    "boolean": Phrase("yes or no", "sí o no"),
    "date": Phrase("a date, such as 2027-01-14", "una fecha, como 2027-01-14"),
    "text": Phrase("text", "texto"),
}


@dataclass(frozen=True)
class Column:
    id: int
    """Never used again in its table, so that history and triggers outlast a change of name."""
    slot: str
    name: str
    type: Type
    options: Sequence[str] = ()
    unit: str = ""

    def shown(self, stored: str | None) -> Value:
        if stored is not None and self.type == "number":
            return int(stored) if stored.lstrip("-").isdigit() else float(stored)
        return stored == "true" if stored is not None and self.type == "boolean" else stored

    def stored(self, value: object, *, style: str = "") -> str | None:
        """`style` is the way of writing to take where a value could be read in two."""
        if isinstance(value, bool):
            value = str(value).lower()
        elif isinstance(value, int | float) and self.type == "number":
            return cells.stored_number(value)
        elif not isinstance(value, str | int | float | None):
            raise self.refusing(str(value))
        text = "" if value is None else str(value).strip()
        if len(text) > MAX_CELL_CHARS:
            raise too_long(self.name)
        if not text or self.type == "text":
            return text or None
        if self.type in CHOICES:
            return self.option(text)
        readings = cells.readings(self.type, text)
        if not readings:
            raise self.refusing(text)
        if style not in readings and len(set(readings.values())) > 1:
            raise self._ambiguous(text, *readings.values())
        return readings.get(style) or next(iter(readings.values()))

    def option(self, text: str) -> str:
        found = text if text in self.options else next((o for o in self.options if folded(o) == folded(text)), None)
        if found is None:
            raise self.refusing(text)
        return found

    def refusing(self, text: str) -> Refusal:
        one_of = Phrase(
            "one of: {options} (to add it: /table column TABLE {column} options={text})",
            "uno de estos valores: {options} (para añadirlo: /tabla columna TABLA {column} opciones={text})",
            options=listed(self.options),
            column=self.name,
            text=shortened(text, MAX_NAME_CHARS),
        )
        return Refusal(
            Code.INVALID,
            "“{text}” does not fit {column}, which takes {allowed}.",
            "«{text}» no vale para {column}, que admite {allowed}.",
            text=shortened(text, 60),
            column=self.name,
            allowed=_EXAMPLES.get(self.type, one_of),
        )

    def _ambiguous(self, text: str, one: str, other: str) -> Refusal:
        return Refusal(
            Code.INVALID,
            "“{text}” can be read in two ways. For {column}, write {one} or {other}.",
            "«{text}» se puede leer de dos formas. Para {column}, escribe {one} o {other}.",
            text=text,
            column=self.name,
            one=cells.unmistakable(one),
            other=cells.unmistakable(other),
        )


def name_key(name: str) -> str:
    """What two names have in common when they differ only in case, accents or spacing."""
    return " ".join(folded(name).replace("_", " ").split())


def find(columns: Sequence[Column], name: str) -> Column | None:
    exact = next((column for column in columns if column.name == name), None)
    return exact or next((column for column in columns if name_key(column.name) == name_key(name)), None)


def named(columns: Sequence[Column], name: str) -> Column:
    column = find(columns, name)
    if column is None:
        raise Refusal(
            Code.NOT_FOUND,
            "There is no column “{name}”. The columns are: {columns}.",
            "No existe la columna «{name}». Las columnas son: {columns}.",
            name=shortened(name, 60),
            columns=listed([column.name for column in columns]),
        )
    return column


def distinct(options: Iterable[str]) -> list[str]:
    """The first spelling of each option."""
    spellings: dict[str, str] = {}
    for option in options:
        spellings.setdefault(folded(option), option)
    if len(spellings) > MAX_OPTIONS or any(len(option) > MAX_NAME_CHARS for option in spellings):
        raise Refusal(
            Code.TOO_LARGE,
            "A column can have {most} options, of up to {chars} characters. Keep this one as text.",
            "Una columna admite {most} opciones de hasta {chars} caracteres. Deja esta como texto.",
            most=MAX_OPTIONS,
            chars=MAX_NAME_CHARS,
        )
    return list(spellings.values())


def type_named(word: Any) -> Any:
    """For a type as it is shown, in either language."""
    spelt = folded(str(word)).replace("booleano", "boolean")
    return next((type_ for type_, name in TYPE_NAMES.items() if spelt in (name.en, folded(name.es))), spelt)


def listed(names: Sequence[str]) -> str:
    return ", ".join([*names[:MAX_LISTED], *["…"] * (len(names) > MAX_LISTED)]) or "—"


def too_long(column: str) -> Refusal:
    return Refusal(
        Code.TOO_LARGE,
        "A value of {column} is too long: the limit is {most:number} characters.",
        "Un valor de {column} es demasiado largo: el límite es de {most:number} caracteres.",
        column=column,
        most=MAX_CELL_CHARS,
    )


def no_choice(column: str | None) -> Refusal:
    return Refusal(
        Code.INVALID,
        "That needs a status or select column. To make one: /table column TABLE {column} type=status",
        "Para eso hace falta una columna de estado o de selección. Para tener una: /tabla columna TABLA {column} "
        "tipo=estado",
        column=column or Phrase("COLUMN", "COLUMNA"),
    )


def too_many() -> Refusal:
    return Refusal(
        Code.TOO_LARGE,
        "A table can have {most} columns. Leave out those that you don't need.",
        "Una tabla admite {most} columnas. Quita las que no necesites.",
        most=MAX_COLUMNS,
    )
