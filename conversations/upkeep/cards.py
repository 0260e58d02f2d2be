from conversations.cards import Button, Card
from conversations.commands import Command
from conversations.document import Span, bullets, paragraph
from conversations.features import ChatFeature, Scene
from engine.kernel.phrases import Locale, Phrase
from engine.tools.upkeep import held
from engine.tools.upkeep.held import Held, Settled
from storage.tables import Notice

feature = ChatFeature()

feature.commands += [
    Command(
        Phrase("held", "retenido"),
        "held.get",
        Phrase("What waits since a backup was restored", "Lo que espera desde que se restauró una copia"),
    ),
    Command(
        Phrase("held resume", "retenido reanudar"),
        "held.resume",
        Phrase("Let it go on, though it may have happened", "Dejar que siga, aunque quizá ya ocurrió"),
    ),
    Command(
        Phrase("held drop", "retenido descartar"),
        "held.drop",
        Phrase("Cancel it; schedules go on from now", "Cancelarlo; lo programado sigue desde ahora"),
    ),
]


def counts(_: Locale, now: Held) -> list[str]:
    lines = {
        "runs": _(
            "{n:# unfinished run or wait|# unfinished runs and waits}",
            "{n:# ejecución o espera|# ejecuciones y esperas} sin terminar",
            n=now.runs,
        ),
        "schedules": _("{n:# schedule|# schedules}", "{n:# tarea programada|# tareas programadas}", n=now.schedules),
        "decisions": _(
            "{n:# open decision|# open decisions}", "{n:# decisión abierta|# decisiones abiertas}", n=now.decisions
        ),
        "messages": _("{n:# unsent message|# unsent messages}", "{n:# mensaje|# mensajes} sin enviar", n=now.messages),
    }
    return [line for name, line in lines.items() if getattr(now, name)]


@feature.result("held.get", subject=lambda now: held.CARD, noted=False)
def _card(scene: Scene, now: Held) -> Card:
    _ = scene.locale
    if now.restore is None:
        return Card.saying(_("Nothing is held.", "No hay nada retenido."))
    opening = _(
        "Relevo was restored from the backup of {at:when}. Chat and commands work, but this waits for an owner:",
        "Relevo se restauró desde la copia del {at:when}. El chat y los comandos funcionan, pero esto espera a un "
        "propietario:",
        at=now.backup_at,
    )
    warning = _(
        "Any of it may already have happened after the backup was taken.",
        "Puede que cualquiera de estas cosas ya ocurriera después de hacer la copia.",
    )
    ways = [
        _(
            "/held resume: it all goes on, so something may be done or sent twice.",
            "/retenido reanudar: todo sigue, así que algo podría hacerse o enviarse dos veces.",
        ),
        _(
            "/held drop: runs and tasks are cancelled, decisions withdrawn and messages discarded. Schedules go on "
            "from now.",
            "/retenido descartar: se cancelan ejecuciones y tareas, se retiran las decisiones y no se envían los "
            "mensajes. Lo programado sigue desde ahora.",
        ),
    ]
    listed = counts(_, now) or [_("only the daily clean-up", "solo la limpieza diaria")]
    text = (paragraph(opening), bullets(listed), paragraph(Span(warning, bold=True)), bullets(ways))
    buttons = (
        Button(_("Resume", "Reanudar"), "held.resume", {"restore": now.restore}, "primary"),
        Button(_("Drop", "Descartar"), "held.drop", {"restore": now.restore}, "danger"),
    )
    doubted = [paragraph(line) for line in _doubted(_, now.approved)]
    return Card(_("Held after a restore", "Retenido tras una restauración"), (*text, *doubted), buttons=buttons)


@feature.notice(held.CARD, noted=lambda tx, notice: False)
def _notice(scene: Scene, notice: Notice) -> Card:
    return _card(scene, held.standing(scene.tx, scene.locale.zone))


@feature.result("held.resume", "held.drop", noted=False)
def _settled(scene: Scene, settled: Settled) -> Card:
    _ = scene.locale
    said = _("Resumed. What was held goes on.", "Reanudado. Lo que estaba retenido sigue adelante.")
    if settled.choice == "drop":
        said = _("Dropped. Schedules go on from now.", "Descartado. Lo programado sigue desde ahora.")
    return Card.saying(" ".join([said, *_doubted(_, settled.approved)]))


def _doubted(_: Locale, approved: int) -> list[str]:
    line = _(
        "{n:# irreversible action was|# irreversible actions were} approved and unfinished. None is run again: "
        "whoever asked is asked whether it happened.",
        "Había {n:# acción irreversible aprobada|# acciones irreversibles aprobadas} y sin terminar. Ninguna se "
        "repite: se pregunta a quien la pidió si llegó a hacerse.",
        n=approved,
    )
    return [line] if approved else []
