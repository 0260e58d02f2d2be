"""The cards of the commands for jobs."""

from dataclasses import replace
from datetime import datetime

import orjson

from conversations.cards import Button, Card
from conversations.document import Block, Code, Quote, bullets, paragraph
from conversations.features import ChatFeature, Scene
from engine.kernel import members, runs
from engine.kernel.addresses import place_of
from engine.kernel.phrases import Locale, Phrase, shortened
from engine.kernel.refs import number_in
from engine.kernel.values import Page
from jobs.schedules.finding import State
from jobs.schedules.verbs import Preview, Started
from jobs.schedules.views import Firing, JobSummary, JobView, how_to_run
from storage.tables.jobs import Job

feature = ChatFeature()

MAX_SHOWN_CHARS = 1500
_STATES = {
    State.PAUSED: Phrase("paused", "en pausa"),
    State.FINISHED: Phrase("finished", "terminada"),
    State.ARCHIVED: Phrase("archived", "archivada"),
}
_NOTIFY = {
    "change": Phrase("It posts when the result changes.", "Publica cuando cambia el resultado."),
    "match": Phrase("It posts when the pattern shows.", "Publica cuando aparece el patrón."),
    "never": Phrase("It posts nothing, not even errors.", "No publica nada, ni siquiera los errores."),
}


def _title(scene: Scene, job: JobSummary, state: Phrase | None = None) -> str:
    state = state or _STATES.get(job.state)
    return " · ".join(filter(None, (job.id, _name(scene, job), scene.locale.say(state) if state else None)))


def _name(scene: Scene, job: JobSummary) -> str | None:
    """A reminder's name is its text, so a private job is not named in a group that it does not post to."""
    alone = scene.reader is None or members.is_private(scene.tx, scene.reader, scene.address)
    discreet = scene.verb != "" and scene.tx.kernel.catalog.verb(scene.verb).private  # It goes to its reader alone.
    return job.name if alone or discreet or job.shared or place_of(job.to) == place_of(scene.address) else None


def _times(_: Locale, times: list[datetime], zone: str) -> list[str]:
    return [replace(_, zone=zone).when(moment) for moment in times]


def _when(scene: Scene, job: JobSummary) -> list[Block]:
    """The schedule said back, with its zone and next times, so that a misreading shows at once."""
    _ = scene.locale
    if job.when is None:
        stored = scene.tx.find(Job, id=number_in(job.id, "J"))
        how = _.say(how_to_run(job.id, stored.inputs if stored and _name(scene, job) else []))
        return [paragraph(_("It has no schedule. {how}", "No tiene horario. {how}", how=how))]
    lines = [f"{job.when[0].upper()}{job.when[1:]} ({job.timezone})."]
    if job.next and not (job.schedule or "")[:4].isdecimal():
        lines.append(_("Next: {times}.", "Próximas: {times}.", times=" · ".join(_times(_, job.next, job.timezone))))
    if job.until:
        lines.append(_("Until {at}.", "Hasta el {at}.", at=_times(_, [job.until], job.timezone)[0]))
    if job.max_runs:
        lines.append(_("{n:# run|# runs} in all.", "{n:# ejecución|# ejecuciones} en total.", n=job.max_runs))
    if job.notify != "always":
        lines.append(_.say(_NOTIFY[job.notify]))
    if job.to != scene.address:
        lines.append(_("To: {to}", "Destino: {to}", to=scene.place(job.to)))
    return [paragraph("\n".join(lines))]


def _button(label: str, verb: str, job: JobSummary, **more: object) -> Button:
    return Button(label, f"jobs.{verb}", {"job": job.id, **more})


def _switch(_: Locale, job: JobSummary) -> list[Button]:
    if job.state in (State.PAUSED, State.ARCHIVED):
        return [_button(_("Resume", "Reanudar"), "resume", job)]
    if job.state == State.ACTIVE and len(job.next) > 1:
        return [_button(_("Pause", "Pausar"), "pause", job)]
    return []


@feature.result("jobs.create", "jobs.instruct", "jobs.edit", "monitors.create", "reminders.create", "pages.watch")
@feature.result("jobs.pause", "jobs.resume", "jobs.snooze")
def _scheduled(scene: Scene, job: JobSummary) -> Card:
    _ = scene.locale
    cancel = [_button(_("Cancel", "Cancelar"), "archive", job)] if job.state == State.ACTIVE else []
    return Card(_title(scene, job), tuple(_when(scene, job)), buttons=(*_switch(_, job), *cancel))


@feature.result("jobs.archive")
def _archived(scene: Scene, job: JobSummary) -> Card:
    return Card.saying(_title(scene, job), _button(scene.locale("Undo", "Deshacer"), "resume", job))


@feature.result("jobs.delete")
def _deleted(scene: Scene, job: JobSummary) -> Card:
    return Card.saying(_title(scene, job, Phrase("deleted for good", "se ha eliminado")))


@feature.result("jobs.share")
def _shared(scene: Scene, job: JobSummary) -> Card:
    _ = scene.locale
    if job.shared:
        return Card.saying(
            _("Every member can now see, run and edit {id}.", "Todos pueden ya ver, ejecutar y editar {id}.", id=job.id)
        )
    return Card.saying(_("{id} is private again.", "{id} vuelve a ser privada.", id=job.id))


@feature.result("jobs.run")
def _started(scene: Scene, started: Started) -> Card:
    if started.state == runs.State.NEEDS_REVIEW:
        return Card()  # The question whether to run it has its own card.
    return Card.saying(scene.locale("Running {job}, as {id}.", "Ejecutando {job}, como {id}.", **vars(started)))


@feature.result("jobs.preview")
def _preview(scene: Scene, preview: Preview) -> Card:
    times = bullets(_times(scene.locale, preview.times, preview.timezone))
    return Card(text=(paragraph(f"{preview.when} ({preview.timezone})"), times))


@feature.result("jobs.list")
def _jobs(scene: Scene, page: Page[JobSummary]) -> Card:
    _ = scene.locale
    title = _("Monitors", "Monitores") if scene.args.get("show") == "monitors" else _("Jobs", "Tareas programadas")
    if not page.items:
        hint = _(
            "There are none. Try: /remind tomorrow at 9 call the bank",
            "No hay ninguna. Prueba: /recordar mañana a las 9 llamar al banco",
        )
        return Card(title, (paragraph(hint),))
    lines = [" · ".join(filter(None, (_title(scene, job), job.when))) for job in page.items]
    opens = [_button(f"{job.id} {shortened(job.name, 18)}", "get", job) for job in page.items]
    return Card(title, (bullets(lines),), buttons=(*opens, *scene.more(page)))


@feature.result("jobs.get")
def _job(scene: Scene, job: JobView) -> Card:
    _ = scene.locale
    what: Block = Quote((paragraph((job.message or str(job.args.get("text")))[:MAX_SHOWN_CHARS]),))
    if job.verb == "pages.read":
        what = paragraph(str(job.args["url"]))
    elif job.script or (job.verb and job.verb != "reminders.say"):
        what = Code((job.script or f"{job.verb} {orjson.dumps(job.args).decode()}")[:MAX_SHOWN_CHARS])
    fields = {
        _("Agent", "Agente"): job.agent if job.message or job.script else None,
        _("Model", "Modelo"): job.model,
        _("Pattern", "Patrón"): job.pattern,
        _("Network", "Red"): _("yes", "sí") if job.network else None,
        _("Secrets", "Secretos"): ", ".join(job.secrets),
        _("Asks first", "Pregunta antes"): _("yes", "sí") if job.confirm else None,
        _("Acts for", "Actúa por"): job.acts_for,
    }
    buttons = [*_switch(_, job), _button(_("History", "Historial"), "history", job, limit=8)]
    if job.state == State.ARCHIVED:
        buttons.append(Button(_("Delete for good", "Eliminar del todo"), "jobs.delete", {"job": job.id}, "danger"))
    else:
        sharing = _("Make private", "Hacer privada") if job.shared else _("Share", "Compartir")
        if all(item["default"] is not None for item in job.inputs):
            buttons.insert(0, _button(_("Run now", "Ejecutar ahora"), "run", job))
        buttons += [
            _button(sharing, "share", job, on=not job.shared),
            _button(_("Archive", "Archivar"), "archive", job),
        ]
    how = [paragraph(_.say(how_to_run(job.id, job.inputs)))] if job.inputs and job.when else []
    stored = scene.tx.find(Job, id=number_in(job.id, "J"))
    return Card(
        _title(scene, job),
        (what, *_when(scene, job), *how),
        tuple((label, value) for label, value in fields.items() if value),
        files=(scene.file(stored.folder_id),) if stored and stored.folder_id else (),
        buttons=tuple(buttons),
    )


@feature.result("jobs.history")
def _history(scene: Scene, page: Page[Firing]) -> Card:
    _ = scene.locale

    def line(firing: Firing) -> str:
        moment = firing.scheduled_for or firing.started_at
        parts = (
            firing.id,
            moment and _.when(moment),
            _.say(runs.STATE_NAMES[firing.state]),
            firing.duration_s and firing.duration_s >= 0.1 and f"{_.number(firing.duration_s, '#,##0.#')} s",
            firing.cost_usd and _.usd(firing.cost_usd),
            shortened(firing.reason or str(firing.output or ""), 120),
        )
        return " · ".join(part for part in parts if part and isinstance(part, str))

    if not page.items:
        return Card.saying(_("It has not run yet.", "Aún no se ha ejecutado."))
    return Card(_("History", "Historial"), (bullets(list(map(line, page.items))),), buttons=scene.more(page))
