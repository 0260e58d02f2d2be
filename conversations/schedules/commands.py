import re
from typing import Any

from conversations.commands import Command
from conversations.features import ChatFeature
from engine.kernel.phrases import Phrase
from jobs.schedules import finding

feature = ChatFeature()
feature.names["job"] = finding.called

_ONE = Phrase("J-3", "J-3")
_LIST = {"limit": 8}
_STOP = ("cancel", "cancelar", "stop", "parar")
_HOW_OFTEN = re.compile(
    r"""["“«](?P<quoted>.+?)["”»]
    | (?P<plain> (?:(?:every|cada)\s+)? \d+\s?(?:[smhd]|min\w*|hours?|horas?|days?|d[ií]as?|sec\w*|seg\w*)
               | (?:every|cada)\s+(?:\d+\s+)?\w+ | hourly | daily | weekly | weekdays | diario | semanal ) (?!\w)""",
    re.IGNORECASE | re.VERBOSE,
)


def _how_often_and_pattern(args: dict[str, Any]) -> dict[str, Any]:
    """`URL 10m price`. The last two may be left out, and the URL may come after how often."""
    words = [*args.pop("url", "").split(), *args.pop("pattern", "").split(" ")]
    at = next((n for n, word in enumerate(words) if "://" in word), 0)
    url, rest = words.pop(at), " ".join(words).strip()
    found = None if "every" in args else _HOW_OFTEN.match(rest)
    if found and (found["plain"] or found.end() < len(rest)):
        args["every"], rest = found["plain"] or found["quoted"], rest[found.end() :].strip().strip('"“”«»')
    return args | {name: value for name, value in {"url": url, "pattern": rest}.items() if value}


def _something_to_change(args: dict[str, Any]) -> dict[str, Any]:
    """With nothing, the job is left out too, so that the example is shown. `every=10m` is how /watch takes it."""
    if "schedule" in args:
        args["schedule"] = re.sub(r"(?i)^(every|cada)=", r"\1 ", args["schedule"])
    return args if len(args) > 1 else {}


def _about_one(
    english: str,
    spanish: str,
    verb: str,
    summary: Phrase,
    takes: str = "job...",
    example: Phrase = _ONE,
    **options: Any,
) -> Command:
    return Command(Phrase(f"job {english}", f"programa {spanish}"), verb, summary, takes, example, **options)


def _listing(english: str, spanish: str, summary: Phrase, **fixed: Any) -> Command:
    return Command(Phrase(f"job {english}", f"programa {spanish}"), "jobs.list", summary, fixed=_LIST | fixed)


feature.commands += [
    Command(
        Phrase("remind", "recordar"),
        "jobs.list",
        Phrase("A reminder, once or on a schedule", "Un recordatorio, una vez o cada cierto tiempo"),
        fixed=_LIST,
        also=("recuerdame", "recordatorio", "reminder"),
    ),
    Command(
        Phrase("remind", "recordar"),
        "reminders.create",
        Phrase("Say when, and what", "Di cuándo y qué"),
        takes="text...",
        example=Phrase("tomorrow at 9 call the bank", "mañana a las 9 llamar al banco"),
    ),
    Command(
        Phrase("watch", "vigilar"),
        "pages.watch",
        Phrase("Tell me when a web page changes", "Avísame cuando cambie una página web"),
        takes="url pattern...",
        example=Phrase("https://example.com/prices 30m euro", "https://example.com/precios 30m euro"),
        refine=_how_often_and_pattern,
    ),
    Command(
        Phrase("job", "programa"),
        "jobs.list",
        Phrase("Your scheduled jobs", "Tus tareas programadas"),
        fixed=_LIST,
        also=("jobs", "programas", "programadas", "programada", "cron"),
    ),
    Command(Phrase("job", "programa"), "jobs.get", Phrase("Show one", "Ver una"), "job...", _ONE),
    Command(
        Phrase("job create", "programa crear"),
        "jobs.instruct",
        Phrase("Have the agent do something on a schedule", "Que el agente haga algo cada cierto tiempo"),
        takes="text...",
        example=Phrase(
            "every weekday at 8:30 Summarise https://example.com/news",
            "días hábiles a las 8:30 Resume https://example.com/noticias",
        ),
        also=("new", "nueva", "nuevo", "add"),
    ),
    _about_one(
        "runbook",
        "runbook",
        "jobs.create",
        Phrase(
            "Save an instruction to run on demand, with inputs= and confirm=",
            "Guardar una instrucción para ejecutarla a petición, con inputs= y confirmar=",
        ),
        takes="name message...",
        example=Phrase(
            "triage Read the service's status page inputs=service",
            "triaje Lee la página de estado del servicio inputs=servicio",
        ),
    ),
    _about_one(
        "run",
        "ejecutar",
        "jobs.run",
        Phrase("Run one now, with its inputs if it has any", "Ejecutar una ahora, con sus datos si los pide"),
        takes="job inputs=",
        example=Phrase("restart service=api", "reiniciar servicio=api"),
    ),
    _about_one("pause", "pausar", "jobs.pause", Phrase("Pause one", "Pausar una")),
    _about_one("resume", "reanudar", "jobs.resume", Phrase("Resume one", "Reanudar una")),
    _about_one(
        "snooze",
        "posponer",
        "jobs.snooze",
        Phrase("Put one off", "Posponer una"),
        takes="job until...",
        example=Phrase("J-3 2h", "J-3 2h"),
    ),
    _about_one(
        "edit",
        "editar",
        "jobs.edit",
        Phrase(
            "Change its schedule, or set message=, to=, notify=, pattern=, until=, max_runs=, timezone=, name=",
            "Cambiar su horario o fijar mensaje=, para=, avisar=, patron=, hasta=, veces=, zona=, nombre=",
        ),
        takes="job schedule...",
        example=Phrase("J-3 every Monday at 9", "J-3 cada lunes a las 9"),
        refine=_something_to_change,
        spaced=("message", "name", "pattern", "until"),
    ),
    _about_one("history", "historial", "jobs.history", Phrase("Its runs", "Sus ejecuciones"), fixed=_LIST),
    _about_one("share", "compartir", "jobs.share", Phrase("Open it to every member", "Abrirla a todos los miembros")),
    _about_one("unshare", "privada", "jobs.share", Phrase("Make it private", "Hacerla privada"), fixed={"on": False}),
    _about_one(
        "archive",
        "archivar",
        "jobs.archive",
        Phrase("Stop it and put it away", "Detenerla y guardarla"),
        also=_STOP,
    ),
    _about_one(
        "delete", "eliminar", "jobs.delete", Phrase("Delete it for good", "Eliminarla del todo"), also=("borrar",)
    ),
    _about_one(
        "preview",
        "probar",
        "jobs.preview",
        Phrase("When a schedule would fire", "Cuándo saltaría un horario"),
        takes="schedule...",
        example=Phrase("0 9 13 * fri", "0 9 13 * fri"),
    ),
    _listing(
        "monitors", "monitores", Phrase("What agents keep an eye on", "Lo que vigilan los agentes"), show="monitors"
    ),
    _listing("finished", "terminadas", Phrase("Those that have ended", "Las que ya terminaron"), show="finished"),
    _listing("archived", "archivadas", Phrase("Those that were put away", "Las archivadas"), show="archived"),
    _listing("all", "todas", Phrase("Everyone's, for admins", "Las de todos, para administradores"), everyone=True),
]
for _noun in (Phrase("remind", "recordar"), Phrase("watch", "vigilar")):
    feature.commands += [
        Command(
            Phrase(f"{_noun.en} list", f"{_noun.es} lista"),
            "jobs.list",
            Phrase("Those that you have", "Los que tienes"),
            fixed=_LIST,
            only="",
        ),
        Command(
            Phrase(f"{_noun.en} cancel", f"{_noun.es} cancelar"),
            "jobs.archive",
            Phrase("Stop one", "Detener uno"),
            "job",
            _ONE,
            also=_STOP,
            only=r"J\W?\d+",
        ),
    ]
feature.home.append(("jobs.list", _LIST))
