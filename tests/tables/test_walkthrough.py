"""The walk-through in docs/tables.md, from the dropped file to the exported one."""

import io
from xml.etree import ElementTree

import openpyxl
import pytest

from tests.mail_servers import Smtp
from tests.standins.anthropic import calls, says
from tests.tables.conftest import Leads

LEADS = """\
Leads de enero;;;
Empresa;Correo;Facturación;Etapa
Panadería Muñoz;compras@panaderia.example;120.000,50;Nuevo
Logística Sur;operaciones@logistica.example;9.400.000;Nuevo
Estudio Norte;hola@estudio.example;35.000;Nuevo
Clínica del Mar;gerencia@clinica.example;2.100.000;Nuevo
"""


def salesperson(request):
    row = ElementTree.fromstring(request.body["messages"][0]["content"][0]["text"])
    fields = {field.get("name"): field.text for field in row}
    if "It was done" in request.last:
        return calls("rows.update", row=row.get("id"), values={"Etapa": "Contactado"})
    if request.results:
        return says("Hecho.")
    if "Redacta" in request.last:
        return calls("mail.send", to=fields["Correo"], subject="Propuesta", body=f"Hola, {fields['Empresa']}.")
    return calls("rows.update", row=row.get("id"), values={"Puntos": 9 if float(fields["Facturación"]) > 1e6 else 3})


@pytest.mark.slow
@pytest.mark.every_storage
async def test_leads_are_scored_and_one_is_written_to_after_a_yes(closed_office):
    office, ana, leads = closed_office, closed_office.ana, Leads(closed_office)
    smtp = await office.add(Smtp())
    await office.start(**smtp.env)
    office.model.always(salesperson)

    await ana.sends("leads.csv", LEADS.encode("cp1252"), "text/csv")
    imported = await leads.latest()
    assert "He importado 4 filas" in imported.text
    await ana.presses(imported, "Etapa como estado")
    await office.quiet()
    await leads.command("/tabla columna leads Etapa opciones=Calificado,Contactado")
    await leads.command("/tabla columna leads Puntos tipo=número")

    await ana.presses(await leads.command("/tabla asignar leads Puntúa este lead del 1 al 10"), "Preparar y seguir")
    card = await leads.latest()
    await ana.presses(card, "Probar con una")
    await card.shows("las otras 3 filas costarían")
    await ana.presses(card, "Iniciar 3")
    await card.shows("4 hechas")

    rule = "cuando=Etapa=Calificado Redacta un primer correo y envíalo. Después pon Etapa en Contactado."
    await leads.command(f"/tabla regla leads {rule}")
    await ana.presses(await leads.command("/tabla leads Puntos>7 orden=-Puntos"), "L-2")
    await ana.presses(await leads.latest(), "→ Calificado")
    review = await leads.latest()
    assert "Hola, Logística Sur." in review.text
    assert (smtp.received, (await leads.task("L-2"))["state"]) == ([], "needs_review")

    await office.restart()
    await ana.presses(review, "Aprobar")
    await leads.reaches("completed", "L-2")
    assert [(mail.message["To"], mail.subject) for mail in smtp.received] == [
        ("operaciones@logistica.example", "Propuesta")
    ]

    await leads.command("/tabla exportar leads")
    (file,) = [message.file for message in ana.chat.shown if message.file]
    assert list(openpyxl.load_workbook(io.BytesIO(file.data)).active.values) == [
        ("Empresa", "Correo", "Facturación", "Etapa", "Puntos"),
        ("Panadería Muñoz", "compras@panaderia.example", 120_000.5, "Nuevo", 3),
        ("Logística Sur", "operaciones@logistica.example", 9_400_000, "Contactado", 9),
        ("Estudio Norte", "hola@estudio.example", 35_000, "Nuevo", 3),
        ("Clínica del Mar", "gerencia@clinica.example", 2_100_000, "Nuevo", 9),
    ]
