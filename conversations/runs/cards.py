from conversations.cards import Button, Card
from conversations.commands import Command
from conversations.document import Block, Code, bullets, paragraph
from conversations.features import ChatFeature, Scene
from engine.kernel.phrases import Locale, Phrase, shortened
from engine.kernel.runs import STATE_NAMES, UNFINISHED, State
from engine.kernel.values import Page
from engine.tools.runs.verbs import AuditRecord, RunRecord, RunView

feature = ChatFeature()

MAX_LOG_LINES = 12
_EXAMPLE = Phrase("R-12", "R-12")

feature.commands += [
    Command(
        Phrase("run", "ejecucion"),
        "runs.list",
        Phrase("What ran for you, and how it went", "Lo que se ejecutó para ti y cómo fue"),
        fixed={"limit": 8},
        also=("runs", "ejecuciones"),
    ),
    Command(Phrase("run", "ejecucion"), "runs.get", Phrase("One run's log", "El registro de una"), "run", _EXAMPLE),
    Command(
        Phrase("run cancel", "ejecucion cancelar"), "runs.cancel", Phrase("Stop one", "Detener una"), "run", _EXAMPLE
    ),
    Command(
        Phrase("run retry", "ejecucion reintentar"),
        "runs.retry",
        Phrase("Try a failed one again", "Repetir una que falló"),
        "run",
        _EXAMPLE,
    ),
    Command(
        Phrase("run audit", "ejecucion auditoria"),
        "audit.list",
        Phrase("Who asked, who decided and what ran", "Quién pidió, quién decidió y qué se ejecutó"),
    ),
]


def _heading(scene: Scene, run: RunView) -> str:
    return f"{run.id} · {scene.locale.say(STATE_NAMES[run.state])} · {run.about}"


@feature.result("runs.list")
def _runs(scene: Scene, page: Page[RunView]) -> Card:
    _ = scene.locale
    if not page.items:
        return Card.saying(_("Nothing has run for you yet.", "Aún no se ha ejecutado nada para ti."))
    lines = [f"{_heading(scene, run)} · {_.when(run.created_at)}" for run in page.items]
    opens = [Button(run.id, "runs.get", {"run": run.id}) for run in page.items]
    return Card(_("Your runs", "Tus ejecuciones"), (bullets(lines),), buttons=(*opens, *scene.more(page)), page="runs")


@feature.result("runs.get")
def _run(scene: Scene, run: RunRecord) -> Card:
    _ = scene.locale
    text: list[Block] = [paragraph(line) for line in (run.reason, *run.warnings) if line]
    if run.log:
        text.append(Code("\n".join(shortened(line, 240) for line in run.log[-MAX_LOG_LINES:])))
    fields = ((_("Started", "Inicio"), _.when(run.created_at)), (_("Cost", "Coste"), _.usd(run.cost_usd)))
    return Card(_heading(scene, run), tuple(text), fields, buttons=run_buttons(_, run), page=f"runs/{run.id}")


def run_buttons(_: Locale, run: RunView) -> tuple[Button, ...]:
    retry = Button(_("Retry", "Reintentar"), "runs.retry", {"run": run.id})
    cancel = Button(_("Cancel", "Cancelar"), "runs.cancel", {"run": run.id}, "danger")
    return (retry,) * run.can_retry + (cancel,) * (run.state in UNFINISHED)


@feature.result("runs.cancel")
@feature.result("runs.retry", quiet="after_press")
def _moved(scene: Scene, run: RunView) -> Card:
    return Card.saying(_heading(scene, run))


@feature.result("audit.list")
def _audit(scene: Scene, page: Page[AuditRecord]) -> Card:
    _ = scene.locale

    def line(record: AuditRecord) -> str:
        who = f"{record.member} → {record.agent}" if record.agent else record.member
        approval = record.approved_by and _("approved by {name}", "aprobado por {name}", name=record.approved_by)
        outcome = _.say(STATE_NAMES[State(record.outcome)]) if record.outcome in STATE_NAMES else record.outcome
        return " · ".join(filter(None, (_.when(record.at), who, record.verb, outcome, approval, record.run)))

    if not page.items:
        return Card.saying(_("Nothing has been done yet.", "Aún no se ha hecho nada."))
    return Card(_("Audit log", "Auditoría"), (bullets(list(map(line, page.items))),), buttons=scene.more(page))
