"""/table and /row, as people use them."""

import pytest

from conversations.features import Repertoire
from conversations.words import words_in
from engine.kernel.phrases import LANGUAGES, Locale
from tests.standins.anthropic import says
from tests.standins.server import until
from tests.tables.conftest import writes


@pytest.mark.parametrize("channel", ["telegram", "slack", "whatsapp"])
async def test_the_sample_is_scored_from_any_channel_with_one_card(closed_office, channel):
    office = closed_office
    if channel != "telegram":
        await getattr(office, f"add_{channel}")()
    await office.start()
    person = getattr(office, {"telegram": "ben", "slack": "sara", "whatsapp": "walt"}[channel])
    place = getattr(person, "chat", person)
    office.model.always(writes(Score=7))

    async def sees(text):
        return (await until(lambda: [message for message in place.shown if text in message.text], what=text))[-1]

    await person.says("/table sample")
    await sees("These leads are made up")
    await person.says("/table assign Leads Score this lead from 1 to 10")
    await person.presses(await sees("Try one first, to see"), "Try one first")
    await person.presses(await sees("the other 5 rows would cost"), "Start 5")
    await sees("6 done")
    assert len(place.shown) <= (6 if channel == "whatsapp" else 2)

    await person.says("/table Leads Employees>200")
    assert "relevo · Done" in (await sees("Employees: 240")).text
    await person.says("/table board Leads")
    await sees("New · 6")
    await person.says("/row L-2")
    await sees("Score: 7")


async def test_a_name_of_several_words_needs_no_quotes_and_gives_away_no_private_table(office):
    for name, by in (("Sales", office.ben), ("Sales leads", office.ben), ("Next layoffs", office.carla)):
        await office.do("tables.create", by=by, name=name, columns="Name")

    async def answer(command):
        await office.ben.says(command)
        return (await office.ben.next_message()).text

    await answer("/row add Sales leads Name=Acme")
    assert "Acme" in await answer("/table sales leads acme")
    assert "Acme" not in await answer('/table "Sales" leads')
    assert "no table “Next”" in await answer("/table Next layoffs")


async def test_every_example_in_the_help_is_a_valid_call_in_both_languages(office):
    commands = office.kernel.part(Repertoire).commands
    for command in (command for command in commands.all if command.noun in ("table", "row")):
        for language in LANGUAGES:
            verb, args = commands.parse(office.kernel.catalog, words_in(Locale(language).say(command.usage)))
            assert verb == command.verb
            office.kernel.catalog.verb(verb).parse(args)


async def test_a_row_is_given_a_task_and_its_trigger_with_buttons(office, leads):
    office.model.always(writes(Puntos=7))
    await office.ana.presses(await leads.command("/fila asignar L-1 Busca su web"), "Preparar y seguir")
    saved = await leads.latest()
    assert saved.buttons == ["Ahora", "En 1 h", "En 3 h", "En 6 h", "En 12 h"]

    await office.ana.presses(saved, "En 6 h")
    assert "Pendiente" in (await leads.latest()).text
    await office.later(6 * 3600)
    assert (await leads.latest()).text == "L-1 · Leads · Hecha\nHecho."


async def test_a_value_that_is_there_already_offers_to_run_now_and_a_read_only_agent_is_announced(office, leads):
    await leads.ready("read")
    office.model.always(writes(Puntos=7))
    already = await leads.command("/fila asignar L-1 Mira cuando=etapa=nuevo")
    assert "ya está en Nuevo" in already.text
    await office.ana.presses(already, "Ejecutar ahora")
    warning = await leads.latest()
    assert ("solo tiene acceso de lectura" in warning.text, office.model.requests) == (True, [])

    await office.ana.presses(warning, "Adelante")
    await leads.reaches("completed")
    assert set(await leads.column("Puntos")) == {None}


async def test_a_page_is_turned_in_place_and_a_card_moves_its_row(office, leads):
    await leads.load("Empresa\n" + "".join(f"Empresa {n}\n" for n in range(6, 12)))
    page = await leads.command("/tabla leads")
    await office.ana.presses(page, "Más")
    await page.shows("Empresa 11")
    assert "Muñoz" not in page.text

    await office.ana.presses(page, "L-11")
    await office.ana.presses(await leads.latest(), "→ Calificado")
    assert "Etapa: Calificado" in (await leads.latest()).text
    assert "Alta: 3 abr 2027" in (await leads.command("/fila cambiar L-11 alta=03/04/2027")).text


async def test_commands_are_understood_as_they_are_typed_on_a_phone_or_say_what_to_type(office, leads):
    await leads.ready()
    await leads.do("tables.alter", table="Leads", rename="Leads de enero")
    answers = {
        "/tabla leads de enero": "S-1 · Leads de enero",
        "/tabla leads de": "Si te refieres a «Leads de enero», escribe S-1.",
        "/fila Muñoz": "Para buscar un valor: /tabla TABLA Muñoz",
        "/fila L-1": "Para cambiarla: /fila cambiar L-1 COLUMNA=VALOR",
        "/fila L-1 Puntos=5": "escribe: /fila cambiar L-1 Puntos=5",
        "/fila cambiar L-1 Puntos=1.250": "escribe 1.25 o 1250.",
        "/fila cambiar L-1 Etapa=En espera": "/tabla columna TABLA Etapa opciones=En espera",
        "/tabla columna S-1 Etapa opciones=En espera, Ganado": "Descartado, En espera, Ganado)",
        "/tabla columna S-1 Último contacto": "Último contacto: texto",
        "/tabla columna S-1 Alta renombrar=Fecha de alta": "Fecha de alta: fecha",
        "/fila cambiar L-2 Último contacto=Ayer": "Último contacto: Ayer",
        "/tabla S-1 orden=-Fecha de alta Etapa=Nuevo": "L-2 Logística Sur\n  Etapa: Nuevo · Último contacto: Ayer",
        "/tabla resumen S-1 por Etapa": "Nuevo      5",
        '/tabla regla S-1 cuando=Etapa="En espera" Avisa': "cuando Etapa pase a En espera: Avisa",
        "/tabla exportar Leads de enero excel": "Leads de enero · 5 filas",
        "/tabla importar S-1": "No hay ningún archivo que importar",
    }
    for command, answer in answers.items():
        assert answer in (await leads.command(command)).text


async def test_a_file_that_is_sent_again_finds_its_table_by_its_name_or_its_caption(office, leads):
    again = b"Empresa,Puntos\nTalleres Ebro,4\n"
    await office.ana.sends("Leads (1).csv", again, "text/csv")
    assert "Actualizar por Empresa" in (await leads.latest()).buttons
    await office.ana.sends("semana 2.csv", again, "text/csv", "/tabla importar Leads clave=Empresa")
    await office.quiet()
    assert await leads.column("Puntos") == [None] * 4 + [4]


async def test_a_row_that_its_agent_gives_up_on_has_failed_and_its_retry_is_reported(office, leads):
    await leads.ready(max_concurrent=1)
    office.model.will(says("He buscado.\nFAILED: No tiene web."))
    office.model.always(lambda request: says("Su último pago figura como FAILED: lo he anotado."))
    await leads.assign("L-1", "L-2")
    await office.quiet()
    assert (await leads.states())[:2] == ["failed", "completed"]
    assert "web" not in (await leads.task())["reason"]

    office.model.will(says("FAILED: Sigue sin web."))
    await office.ana.presses(await leads.command("/fila L-1"), "Reintentar")
    assert (await leads.latest()).text == "L-1 · Leads · Fallida\nSigue sin web."


async def test_the_widest_table_has_cards_that_fit(office, blank):
    header = ",".join(f"Columna con nombre largo {n}" for n in range(100))
    await office.ana.sends("ancha.csv", f"{header}\n{','.join(['texto ' * 99] * 100)}\n".encode(), "text/csv")
    assert "y 70 más" in (await blank.latest()).text
    assert "Historial" in (await blank.command("/fila L-1")).buttons
    assert "admite 100 columnas" in (await blank.command("/tabla columna ancha Otra tipo=texto")).text


@pytest.mark.slow
async def test_the_command_line_imports_exports_and_asks_before_deleting(closed_office, tmp_path):
    (tmp_path / "leads.csv").write_text("Company;Amount\nMuñoz;1.234,5\n")

    assert "I imported 1 row" in (await closed_office.shell("table", "import", "leads.csv", "Leads"))[1]
    await closed_office.shell("table", "export", "Leads", "csv")
    assert (tmp_path / "Leads.csv").read_text("utf-8-sig") == "Company,Amount\nMuñoz,1234.5\n"
    assert "Delete Leads and its 1 row for good" in (await closed_office.shell("table", "delete", "Leads"))[1]


async def test_a_private_table_with_a_name_of_several_words_is_shared_from_a_group_without_quotes(office):
    await office.do("tables.create", by=office.ben, name="January orders", columns="Part")
    for line in ("/table january orders", "/table share january orders here"):
        await office.ben.says(line, in_=office.group)
    await office.quiet()

    hidden, shared = (message.text for message in office.group.shown)
    assert hidden.startswith("There is no table “january orders” here.")
    assert shared == "January orders is shared with this chat (write)."
