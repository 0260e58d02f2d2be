"""A small table of made-up leads, to try things on."""

from engine.agents import definitions
from engine.kernel import members
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase
from engine.kernel.roles import Permission
from engine.kernel.verbs import NO_AGENT, Call, Effect
from jobs.tables import reach, records, sheets, views
from jobs.tables.columns import Column
from jobs.tables.tasks import settings
from jobs.tables.views import TableView

feature = Feature()

_LEADS = (
    (
        "Panadería Muñoz",
        "compras@panaderia.example",
        12,
        Phrase(
            "We open two shops in March and need a quote this week.",
            "Abrimos dos tiendas en marzo y necesitamos presupuesto esta semana.",
        ),
    ),
    (
        "Logística Sur",
        "operaciones@logistica.example",
        240,
        Phrase(
            "Our contract ends in June, and the budget is approved.",
            "Nuestro contrato acaba en junio y el presupuesto está aprobado.",
        ),
    ),
    (
        "Estudio Norte",
        "hola@estudio.example",
        3,
        Phrase("Just looking. Is there a free plan?", "Solo miraba. ¿Hay plan gratuito?"),
    ),
    (
        "Clínica del Mar",
        "gerencia@clinica.example",
        58,
        Phrase(
            "We are comparing three suppliers and would like a demo.",
            "Estamos comparando tres proveedores y querríamos una demo.",
        ),
    ),
    ("Talleres Ebro", "info@talleres.example", 21, Phrase("Perhaps next year.", "Quizá el año que viene.")),
    (
        "Hotel Mirador",
        "direccion@hotel.example",
        85,
        Phrase(
            "How soon could you start? High season begins in May.",
            "¿Cuándo podríais empezar? La temporada alta arranca en mayo.",
        ),
    ),
)


@feature.verb("tables.sample", needs=Permission.TABLE_WRITE, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def sample(call: Call) -> TableView:
    """Make a small table of made-up leads, with row tasks on and this chat's agent attached."""
    tx, _ = call.tx, members.locale_of(call.tx, call.member)
    stages = _("New,Qualified,Contacted,Discarded", "Nuevo,Calificado,Contactado,Descartado").split(",")
    wanted = [
        Column(0, "", _("Company", "Empresa"), "text"),
        Column(0, "", _("Stage", "Etapa"), "status", stages),
        Column(0, "", _("Score", "Puntos"), "number"),
        Column(0, "", _("Email", "Correo"), "text"),
        Column(0, "", _("Employees", "Empleados"), "number"),
        Column(0, "", _("Message", "Mensaje"), "text"),
    ]
    sheet = sheets.create(tx, call.caller, reach.free_name(call, "Leads"))
    whole = sheets.with_added(sheet, wanted)
    sheet = settings.set_limits(call, sheets.set_columns(tx, sheet, whole))
    sheets.attach(tx, sheet, definitions.at(tx, call.caller.address or ""), "write")
    for company, email, employees, message in _LEADS:
        values = (company, stages[0], None, email, str(employees), _.say(message))
        records.add(tx, call.caller, sheet, list(zip(whole, values, strict=True)))
    return views.table_view(call, reach.table(call, sheets.table_ref(sheet.id), "read"))
