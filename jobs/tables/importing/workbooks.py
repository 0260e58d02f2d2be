"""An Excel file's cells as text.

Calamine reads values eight times faster than openpyxl, and drops formats. So the few formats that change what a
value means are looked up in the file itself.
"""

import io
import re
from collections.abc import Iterator
from datetime import date, datetime
from posixpath import join, normpath
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from python_calamine import CalamineSheet, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from jobs.tables.cells import stored_number
from jobs.tables.columns import listed, name_key
from jobs.tables.importing.grids import EXACT, UNSTORABLE, VERBATIM, Doubt, Line

MAX_OFFERED_SHEETS = 8
_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_PADDED = re.compile(r"[0# +()/-]*0[ /)-]*0[0# /)-]*")
_UNSAVED_FORMULA = re.compile(rb"(?:</f>|<f [^>]*/>)(?:<v ?/>|<v></v>)?</c>")

Formats = dict[int, dict[int, str]]
"""By row and then by column, from 0."""


def workbook_lines(data: bytes, wanted: str | None, notes: list[Phrase]) -> Iterator[Line]:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    except PasswordError:
        raise Refusal(
            Code.INVALID,
            "It has a password. Save a copy without one.",
            "Tiene contraseña. Guarda una copia sin ella.",
        ) from None
    sheet = _sheet(book, wanted)
    archive = ZipFile(io.BytesIO(data)) if is_zipfile(io.BytesIO(data)) else None
    if archive and "xl/workbook.xml" in archive.namelist():
        return _lines(sheet, _formats(archive, sheet.name))
    notes.append(
        Phrase(
            "Zeros that only a cell's format adds are not read from this kind of file. An xlsx keeps them.",
            "En este tipo de archivo no se leen los ceros que solo añade el formato de la celda. Un xlsx los conserva.",
        )
    )
    return _lines(sheet, {})


def _sheet(book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    listing = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if wanted:
        name = next((each.name for each in listing if name_key(each.name) == name_key(wanted)), None)
        if name is None:
            raise Refusal(
                Code.NOT_FOUND,
                "It has no sheet “{name}”. Its sheets are: {names}.",
                "No tiene ninguna hoja «{name}». Sus hojas son: {names}.",
                name=shortened(wanted, 40),
                names=listed([each.name for each in listing]),
            )
        return book.get_sheet_by_name(name)
    shown = [book.get_sheet_by_name(each.name) for each in listing if each.visible == SheetVisibleEnum.Visible]
    tables = [sheet for sheet in shown if sheet.height > 1 and sheet.width > 1] or [s for s in shown if s.height > 1]
    if len(tables) > 1:
        ways = [(Phrase.literal(sheet.name), {"sheet": sheet.name}) for sheet in tables[:MAX_OFFERED_SHEETS]]
        raise Doubt(Phrase("It has several sheets. Which one?", "Tiene varias hojas. ¿Cuál importo?"), ways)
    return tables[0] if tables else max(shown, key=lambda sheet: sheet.height)


def _lines(sheet: CalamineSheet, formats: Formats) -> Iterator[Line]:
    for index, values in enumerate(sheet.to_python(skip_empty_area=False)):
        cells = list(map(_text, values))
        for column, code in formats.get(index, {}).items():
            if column < len(values) and type(number := values[column]) in (int, float):
                cells[column] = _formatted(float(str(number)), code) or cells[column]
        yield index + 1, cells


def _text(value: object) -> str:
    if isinstance(value, str):
        text = value.strip()
        return text if text.isprintable() else UNSTORABLE.sub("", text).replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e21 else EXACT + stored_number(value)
    if isinstance(value, date):
        return value.isoformat(" ", "seconds") if isinstance(value, datetime) else value.isoformat()
    return str(value)


def _formatted(number: float, code: str) -> str | None:
    if "%" in code:
        return f"{EXACT}{stored_number(number * 100)}%"
    if not number.is_integer() or number < 0:
        return None
    digits, shown = list(str(int(number))), []
    for mark in reversed(code):
        shown.append(mark if mark not in "0#" else digits.pop() if digits else mark.strip("#"))
    return VERBATIM + "".join([*digits, *reversed(shown)]).strip()


def _formats(archive: ZipFile, sheet_name: str) -> Formats:
    """Those of the cells that are percentages or padded with zeros."""
    sheet = archive.read(_path_of(archive, sheet_name))
    _check_formulas(sheet)
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = _BUILT_IN_FORMATS | {f.get("numFmtId"): f.get("formatCode", "") for f in styles.iterfind("{*}numFmts/*")}
    telling = {}
    for index, style in enumerate(styles.iterfind("{*}cellXfs/*")):
        code = codes.get(style.get("numFmtId", ""), "").partition(";")[0]
        if "%" in re.sub(r'"[^"]*"|\\.', "", code):
            telling[str(index).encode()] = "%"
        elif _PADDED.fullmatch(plain := re.sub(r'["\\]', "", code)) and "##0" not in plain:
            telling[str(index).encode()] = plain
    formats: Formats = {}
    styled = rb'<(?:\w+:)?c (?=[^>]*?\bs="(%b)")[^>]*?\br="([A-Z]+)(\d+)"' % b"|".join(telling)
    for style_id, letters, row in re.findall(styled, sheet) if telling else ():
        column = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
        formats.setdefault(int(row) - 1, {})[column - 1] = telling[style_id]
    return formats


def _path_of(archive: ZipFile, sheet_name: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/*")
    entry = next(sheet for sheet in sheets if sheet.get("name") == sheet_name)
    relation = next(value for name, value in entry.items() if name.endswith("}id"))
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.get("Target", "") for each in relations if each.get("Id") == relation)
    return normpath(join("/xl", target)).lstrip("/")


def _check_formulas(sheet: bytes) -> None:
    """Programs write formulas with no result, which would be read as empty cells."""
    for unsaved in _UNSAVED_FORMULA.finditer(sheet) if b"</f>" in sheet else ():
        cell = sheet[sheet.rfind(b"<c ", 0, unsaved.start()) : unsaved.start()].partition(b">")[0]
        if b't="str"' not in cell:
            raise Refusal(
                Code.INVALID,
                "Cell {cell} has a formula with no saved result. Open the file in a spreadsheet, and save it again.",
                "La celda {cell} tiene una fórmula sin resultado guardado. Abre el archivo en una hoja de cálculo "
                "y guárdalo de nuevo.",
                cell=cell.partition(b'r="')[2].partition(b'"')[0].decode(),
            )
