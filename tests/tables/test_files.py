"""Importing files as people save them, and exporting."""

import asyncio
import csv
import io
from datetime import date

import openpyxl
import pytest

from engine.kernel.refusals import Refusal
from storage.tables.sheets import SheetRow
from tests.office import eventually

pytestmark = pytest.mark.slow

HEADER = ["Nombre", "Código", "Contacto", "Importe", "Alta", "Nota"]
CLEAN = [
    ["Muñoz", "007", "+34 600 123 456", 1234.56, "2026-12-31", "dos\nlíneas"],
    ["Peña; hijos, SL", "08001", "+34600123457", -7, "2027-04-03", None],
]


def text_file(delimiter, encoding, amounts=("1234.56", "-7"), days=("2026-12-31", "2027-04-03"), above="", below=""):
    out = io.StringIO(newline="")
    rows = [[*row[:3], amount, day, row[5]] for row, amount, day in zip(CLEAN, amounts, days, strict=True)]
    csv.writer(out, delimiter=delimiter).writerows([HEADER, rows[0], [], rows[1]])
    return (above + out.getvalue() + below).encode(encoding)


def workbook(*rows, formats=None, other_sheet=None):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cell, code in (formats or {}).items():
        book.active[cell].number_format = code
    if other_sheet:
        sheet = book.create_sheet("Otra")
        for row in other_sheet:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


SAVED = {
    "Spanish Excel": lambda: text_file(";", "cp1252", ("1.234,56", "-7,00"), ("31/12/2026", "03/04/2027")),
    "American Excel": lambda: text_file(",", "utf-8-sig", ("$1,234.56", "($7.00)"), ("12/31/26", "4/3/27")),
    "Unicode text": lambda: text_file("\t", "utf-16", days=("31 dic 2026", "Apr 3, 2027")),
    "a title and a total": lambda: text_file(
        ";", "utf-8", above="Leads, enero;;;;;\r\n\r\n", below="Total;;;1227.56;;\n"
    ),
    "a declared separator": lambda: text_file("|", "utf-8", above="sep=|\n"),
    "xlsx": lambda: workbook(
        ["Leads de enero"],
        [],
        ["Fecha:", date(2027, 1, 2)],
        [],
        HEADER,
        [*CLEAN[0][:4], date(2026, 12, 31), CLEAN[0][5]],
        [],
        [CLEAN[1][0], 8001, *CLEAN[1][2:4], date(2027, 4, 3)],
        formats={"B8": "00000", "D6": "#,##0.00"},
    ),
}


def values(rows):
    return [list(row["values"].values()) for row in rows]


@pytest.mark.parametrize("saved", SAVED)
async def test_files_as_people_save_them_give_the_same_table(blank, saved):
    report = await blank.load(SAVED[saved]())

    types = ["text", "text", "text", "number", "date", "text"]
    assert [(column["name"], column["type"]) for column in report["columns"]] == list(zip(HEADER, types, strict=True))
    assert (report["added"], values(await blank.rows())) == (2, CLEAN)


async def test_repeated_and_empty_headers_get_names_of_their_own(blank):
    report = await blank.load("Nota,,nota,Nota 2,\na,b,c,d,\n")
    assert [column["name"] for column in report["columns"]] == ["Nota", "Columna 2", "nota 3", "Nota 2"]


async def test_phones_codes_and_mixed_columns_stay_text_and_percentages_keep_their_size(blank):
    rows = [["Teléfono", "Zona", "Cuenta", "Talla", "Margen"]]
    rows += [[600123456, 28001, "12345678901234567890", size, 0.155] for size in (38, 40, "XL")]
    report = await blank.load(
        workbook(*rows, formats={f"{c}{n}": code for c, code in (("B", "00000"), ("E", "0.0%")) for n in (2, 3, 4)})
    )

    assert values(await blank.rows())[0] == ["600123456", "28001", "12345678901234567890", "38", 15.5]
    assert report["notes"] == ["Talla queda como texto y no como número, porque la línea 4 tiene «XL»."]


@pytest.mark.parametrize(
    ("content", "says", "option", "read"),
    [
        (
            "a,b\nx,03/04/2027\n",
            "3 April 2027 or 4 March 2027.*dates=day-first",
            {"dates": "month-first"},
            "2027-03-04",
        ),
        ("a;b\nx;1.234\n", "decimal=comma", {"decimal": "comma"}, 1234),
        ("x,5\ny,6\n", "looks like data.*header_row=0", {"header_row": 0}, 5),
        (workbook(["a", "b"], ["x", 1], other_sheet=[["a", "b"], ["x", 2]]), "sheet=Otra", {"sheet": "otra"}, 2),
    ],
    ids=["date", "number", "header", "sheet"],
)
async def test_what_is_ambiguous_is_refused_with_the_option_that_settles_it(blank, content, says, option, read):
    with pytest.raises(Refusal, match=says):
        await blank.load(content)
    await blank.load(content, **option)
    assert values(await blank.rows())[0] == ["x", read]


async def test_another_column_of_the_file_settles_a_doubt_and_the_report_says_so(blank):
    report = await blank.load("Alta;Baja\n31/12/2026;03/04/2027\n")
    assert report["notes"] == ["Baja se lee como Alta: «03/04/2027» es 2027-04-03."]


async def test_in_chat_a_doubt_is_a_question_and_a_second_press_imports_nothing(closed_office):
    office = closed_office
    await office.start(ANTHROPIC_API_KEY=None)
    await office.ana.sends("citas.csv", b"Con;Fecha\nAcme;03/04/2027\n", "text/csv")
    question = await office.ana.next_card()
    assert question.buttons == ["Día/mes", "Mes/día"]

    for _ in range(2):
        await office.ana.presses(question, "Día/mes")
        await office.quiet()
    assert office.ana.chat.shown[-1].buttons == ["Actualizar por Con", "Añadir sus filas", "Tabla nueva"]
    assert values((await office.do("rows.list", by=office.ana, table="citas"))["items"]) == [["Acme", "2027-04-03"]]


MANY = "".join(f"Empresa {n},Nuevo\n" for n in range(1500))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f'Empresa,Etapa\n{MANY}"Acme,Nuevo\n', "Line 1,502 has a quotation mark"),
        (f"Empresa,Etapa\n{MANY}Acme, SL,Nuevo\n", "Line 1,502 has 3 cells"),
        (f"Empresa,Etapa\n{MANY}Acme,Ganado\n", "Line 1,502: “Ganado” does not fit Etapa"),
        (f"Empresa,Etapa,Otra\nLogística Sur,Calificado,x\n{MANY}Empresa 1,Nuevo\n", "several rows of the file"),
        (workbook(["Empresa"], ["Acme"])[:-40], "damaged"),
        (workbook(["Empresa", "Puntos"], ["Acme", "=1+1"]), "Cell B2 has a formula with no saved result"),
        (bytes(range(256)) * 9, "not a spreadsheet"),
        ("\n,,\n", "no table in it"),
    ],
    ids=["quote", "cells", "value", "key", "cut", "formula", "binary", "empty"],
)
async def test_a_broken_file_changes_nothing(office, leads, content, cause):
    before = await leads.rows(), await leads.do("tables.get", table="Leads")
    with pytest.raises(Refusal, match=cause):
        await leads.load(content, key="Empresa")
    assert (await leads.rows(), await leads.do("tables.get", table="Leads")) == before

    await leads.load("Empresa\nAcme\n")
    assert [(row.id > 5, row.until) for row in await office.rows(SheetRow)] == [(False, None)] * 5 + [(True, None)]


@pytest.mark.every_storage
async def test_importing_again_with_a_key_updates_rows_and_keeps_their_ids_and_notes(office, leads):
    await leads.do("rows.update", row="L-2", values={"Puntos": 4}, body="Llamar")
    again = "empresa;ETAPA;Ciudad\nLogística Sur;calificado;Vigo\nEstudio Norte;Nuevo;\nAcme;Nuevo;Lima\n"
    report = await leads.load(again, key="Empresa")
    await office.quiet()

    assert (report["added"], report["updated"], report["rows"], len(await office.rows(SheetRow))) == (1, 1, 6, 6)
    row = await leads.do("rows.get", row="L-2")
    assert (values([row]), row["body"]) == ([["Logística Sur", "Calificado", 4, None, None, "Vigo"]], "Llamar")
    assert (await leads.do("rows.history", row="L-2"))["items"][0]["fields"]["Etapa"] == ["Nuevo", "Calificado"]
    assert "leads.csv" in (await leads.do("rows.history", row="L-6"))["items"][0]["what"]


async def test_an_import_shows_nothing_until_it_is_whole_and_keeps_what_is_written_meanwhile(office, leads):
    rows = "Logística Sur,7\n" + "".join(f"Empresa {n},1\n" for n in range(20_000))
    importing = asyncio.create_task(leads.load(f"Empresa,Puntos\n{rows}", key="Empresa"))
    await eventually(lambda: office.rows(SheetRow, id=6), "the first batch")
    meanwhile = await leads.set("L-2", Etapa="Calificado")
    assert (meanwhile["values"]["Puntos"], len(await leads.rows())) == (None, 5)
    with pytest.raises(Refusal, match="in the middle of an import"):
        await leads.load("Empresa\nAcme\n", name="other.csv")

    assert (await importing)["rows"] == 20_005
    assert values([await leads.do("rows.get", row="L-2")])[0][1:3] == ["Calificado", 7]


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
async def test_an_export_has_no_formulas_and_imports_back_the_same(office, leads, kind):
    texts = ['=HYPERLINK("http://example.com")', "@SUM(1)", "+34 600 123 456", "-2+3", "<r>007</r>"]
    for number, text in enumerate(texts, start=1):
        await leads.set(f"L-{number}", Empresa=text, Puntos=-1.234, Alta="2027-01-14T09:30", Activo=True)
    await leads.do("rows.update", row="L-1", body="# Notas\nuna")
    file = (await leads.command(f"/tabla exportar Leads {kind}")).place.shown
    data = next(shown.file.data for shown in file if shown.file)

    if kind == "xlsx":
        first = openpyxl.load_workbook(io.BytesIO(data)).active["A"][1:]
        assert [(cell.data_type, cell.value) for cell in first] == [("s", text) for text in texts]
    else:
        assert [row[0][0] for row in csv.reader(io.StringIO(data.decode("utf-8-sig")))][1:] == list("''+'<")
    await leads.load(data, table="Copia")
    copy, original = await leads.rows(table="Copia"), await leads.rows()
    assert [(row["values"], row["body"]) for row in copy] == [(row["values"], row["body"]) for row in original]


async def test_an_agent_imports_from_its_workspace_and_exports_to_it(blank):
    await blank.agent_tries("files.write", path="found.csv", text="Venue,Seats\nLa Nave,120\n")
    assert '"added":1' in await blank.agent_tries("tables.import", path="found.csv")
    await blank.agent_tries("tables.export", table="found", path="out.csv")
    assert "La Nave,120" in await blank.agent_tries("files.read", path="out.csv")


async def test_a_stored_secret_in_a_file_does_not_reach_the_table(blank):
    await blank.do("secrets.set", name="CRM", value="hunter2-hunter2", hosts=["example.com"])
    await blank.load("Servicio,Clave\nCRM,hunter2-hunter2\n")
    assert [vars(row)["c1"] for row in await blank.office.rows(SheetRow)] == ["***"]


async def test_a_first_import_that_is_cut_short_leaves_no_table(office, blank):
    importing = asyncio.create_task(blank.load("Empresa,Puntos\n" + "Acme,1\n" * 50_000))
    await eventually(lambda: office.rows(SheetRow, id=1), "the first batch")
    await office.restart()
    importing.cancel()
    await office.quiet()

    assert ((await blank.do("tables.list"))["items"], await office.rows(SheetRow)) == ([], [])
    assert (await blank.load("Empresa\nAcme\n"))["rows"] == 1
