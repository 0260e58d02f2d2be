"""The verbs that look at jobs, and start and stop them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, JsonValue, StringConstraints
from sqlmodel import col

from engine.kernel import members, runs, timing
from engine.kernel.access import require
from engine.kernel.catalog import Feature
from engine.kernel.inputs import checked
from engine.kernel.phrases import Phrase
from engine.kernel.refs import run_ref
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.values import PAGE_SIZE, Cursor, Limit, Name, Page, Switch, Zone, local_time, moment_in, page_of
from engine.kernel.verbs import IN_PERSON, MODELS, Call, Effect, Scope, Stakes, Via, reviewed_for_agents
from engine.tools.messages import destinations
from jobs.schedules import calendars, finding, firing, timers
from jobs.schedules.defining import When
from jobs.schedules.finding import State, job_ref
from jobs.schedules.views import Firing, JobSummary, JobView, firing_of, how_to_run, summary_of, view_of
from storage.tables import Member, Run
from storage.tables.jobs import Job, JobRun

feature = Feature()

MAX_WAITING_RUNS = 20
MAX_DATA_CHARS = 100_000


@dataclass(frozen=True)
class Preview:
    when: str
    timezone: str
    times: list[datetime]


@dataclass(frozen=True)
class Started:
    id: str
    job: str
    state: runs.State


@dataclass(frozen=True)
class Status(JobSummary):
    under_way: bool


@feature.verb("jobs.list", needs=Permission.CRONJOB_VIEW, effect=Effect.READ, private=True)
def list_(
    call: Call,
    show: Literal["current", "monitors", "finished", "archived"] = "current",
    everyone: bool = False,
    limit: Limit = PAGE_SIZE,
    cursor: Cursor = "0",
) -> Page[JobSummary]:
    """List your jobs and reminders, and those that are shared. For admins, `everyone` lists them all."""
    if everyone:
        require(call.member, Permission.CRONJOB_VIEW_ALL)
    where = (col(Job.listing) == show, col(Job.id) > int(cursor))
    whose = [()] if everyone else [(col(Job.creator_id) == call.member.id,), (col(Job.shared) == True,)]  # noqa: E712
    found = {job.id: job for mine in whose for job in call.tx.select(Job, *where, *mine, limit=limit + 1)}
    return page_of([found[key] for key in sorted(found)], limit, lambda job: summary_of(call, job), lambda job: job.id)


@feature.verb("jobs.get", needs=Permission.CRONJOB_VIEW, effect=Effect.READ, private=True)
def get(call: Call, job: Name) -> JobView:
    """Get a job's whole definition."""
    return view_of(call, finding.named(call, job))


@feature.verb("jobs.status", needs=Permission.CRONJOB_VIEW, effect=Effect.READ)
def status(call: Call, job: Name) -> Status:
    """Get a job's state and next times. Unlike its definition, these may be shown in a group."""
    found = finding.named(call, job)
    return Status(**vars(summary_of(call, found)), under_way=bool(timers.unfinished(call.tx, found)))


@feature.verb("jobs.history", needs=Permission.CRONJOB_VIEW, effect=Effect.READ, private=True)
def history(call: Call, job: Name, limit: Limit = PAGE_SIZE, cursor: Cursor | None = None) -> Page[Firing]:
    """List a job's runs, newest first, with the firings that were skipped or missed."""
    tx, found = call.tx, finding.named(call, job)
    where = [col(JobRun.job_id) == found.id, *([col(JobRun.run_id) < int(cursor)] if cursor else [])]
    rows = tx.select(JobRun, *where, order_by=[col(JobRun.run_id).desc()], limit=limit + 1)
    return page_of(rows, limit, lambda row: firing_of(call, found, tx.get(Run, row.run_id)), lambda row: row.run_id)


@feature.verb("jobs.preview", needs=Permission.CRONJOB_VIEW, effect=Effect.READ)
def preview(
    call: Call,
    schedule: When,
    timezone: Zone | None = None,
    after: When | None = None,
    count: Annotated[int, Field(ge=1, le=1000)] = 3,
) -> Preview:
    """Get the times at which a schedule would fire. It creates nothing."""
    zone = timezone or calendars.zone_for(call)
    moment = moment_in(after, now=call.tx.now, zone=zone) if after else call.tx.now
    read, times = timing.read(schedule, now=moment, zone=zone), list[datetime]()
    while len(times) < count and (following := read.after(moment)):
        times.append(local_time(moment := following, zone))
    return Preview(members.locale_of(call.tx, call.member).say(read.words()), zone, times)


def _of_setting_it_going(call: Call, job: str) -> Stakes:
    """An agent must not do through a job what it could not do by itself."""
    found, agent = finding.named(call, job), call.caller.agent
    summary = Phrase("Run the job “{name}”", "Ejecutar la tarea programada «{name}»", name=found.name)
    scope = Scope(f"job:{found.id}", Phrase("the job “{name}”", "la tarea programada «{name}»", name=found.name))
    its_own = found.member_id == call.member.id and (agent is None or found.agent_id in (None, agent.id))
    posts_away = destinations.stakes_of(call, [found.address], summary).effect == Effect.IRREVERSIBLE
    risky = call.caller.is_model and (found.cleared or posts_away or not its_own)
    return Stakes(Effect.IRREVERSIBLE, summary, scope) if risky else Stakes(Effect.REVERSIBLE)


@feature.verb("jobs.run", needs=Permission.CRONJOB_EXECUTE, effect=_of_setting_it_going)
def run(
    call: Call,
    job: Name,
    inputs: dict[str, JsonValue] | None = None,
    data: Annotated[str, StringConstraints(max_length=MAX_DATA_CHARS)] | None = None,
) -> Started:
    """Run a job now, with its own instruction, address and permissions. Its result goes to that address.

    `data` is text for it to work on, never orders. A script finds it in $DATA_FILE.
    """
    tx, caller, found = call.tx, call.caller, _usable(call, job)
    attended = caller.via in IN_PERSON | MODELS or caller.key is not None
    if found.state == State.PAUSED and not attended:
        raise Refusal(
            Code.CONFLICT,
            "{ref} is paused, so hooks and other jobs do not start it. To resume it: /job resume {ref}",
            "{ref} está en pausa, así que no la inician hooks ni otras tareas. Para reanudarla: "
            "/programa reanudar {ref}",
            ref=job_ref(found.id),
        )
    given: dict[str, JsonValue] = {"inputs": _inputs(call, found, inputs or {}), "data": data or ""}
    busy = timers.unfinished(tx, found)
    twin = next(
        (run for run in busy if (run.input.get("inputs", {}), run.input.get("data", "")) == tuple(given.values())), None
    )
    if twin or len(busy) > MAX_WAITING_RUNS:
        raise Refusal(
            Code.CONFLICT if twin else Code.RATE_LIMITED,
            "{ref} is already under way. {why}\nTo stop it: /run cancel {run}",
            "{ref} ya está en marcha. {why}\nPara detenerla: /ejecucion cancelar {run}",
            why=firing.waits_for(tx, twin or busy[0]),
            ref=job_ref(found.id),
            run=run_ref((twin or busy[0]).id),
        )
    if attended:
        given |= {"by": call.member.id, "origin": caller.address if caller.via == Via.CHAT else None}
    chain = runs.next_link(tx, caller.run) if caller.run else {}
    started = firing.start(tx, found, given, asks=call.member, **chain)
    return Started(run_ref(started.id), job_ref(found.id), runs.State(started.state))


def _inputs(call: Call, job: Job, given: dict[str, JsonValue]) -> dict[str, JsonValue]:
    try:
        return checked(job.inputs, given)
    except Refusal as refusal:
        if call.caller.via != Via.CHAT:
            raise
        how = how_to_run(job_ref(job.id), job.inputs)
        raise Refusal(refusal.code, "{cause} {how}", "{cause} {how}", cause=refusal.phrase, how=how) from None


@feature.verb("jobs.pause", needs=Permission.CRONJOB_EDIT, effect=Effect.REVERSIBLE)
def pause(call: Call, job: Name) -> JobSummary:
    """Stop scheduling a job until someone resumes it."""
    return _moved(call, finding.named(call, job), State.PAUSED)


@feature.verb("jobs.resume", needs=Permission.CRONJOB_EDIT, effect=_of_setting_it_going)
def resume(call: Call, job: Name) -> JobSummary:
    """Schedule a paused or archived job again, from now on."""
    found = finding.named(call, job)
    require(call.tx.get(Member, found.member_id), Permission.CRONJOB_CREATE)
    return _moved(call, found, State.ACTIVE)


@feature.verb("jobs.snooze", needs=Permission.CRONJOB_EDIT, effect=_of_setting_it_going)
def snooze(call: Call, job: Name, until: When = "1h") -> JobSummary:
    """Skip a job's firings until then. One that fires once, such as a reminder, fires then instead."""
    tx, found = call.tx, _usable(call, job)
    moment, schedule = moment_in(until, now=tx.now, zone=found.timezone), timers.schedule_of(found)
    if schedule and not schedule.recurs:
        if found.next_at and moment <= found.next_at:
            raise Refusal(
                Code.CONFLICT,
                "{ref} is not due until {due:when}. Give a later time, or change it with /job edit {ref}",
                "{ref} no toca hasta el {due:when}. Indica una hora posterior o cámbiala con /programa editar {ref}",
                ref=job_ref(found.id),
                due=found.next_at,
            )
        later = timing.read(local_time(moment, found.timezone).isoformat(), now=tx.now, zone=found.timezone)
        return summary_of(call, timers.arm(tx, tx.update(found, schedule=later.dump())))
    return summary_of(call, timers.arm(tx, found, after=moment))


@feature.verb("jobs.archive", needs=Permission.CRONJOB_EDIT, effect=Effect.REVERSIBLE)
def archive(call: Call, job: Name) -> JobSummary:
    """Stop a job or a monitor and put it away, with its history."""
    return summary_of(call, timers.archive(call.tx, finding.named(call, job), by=call.caller.run))


@feature.verb(
    "jobs.share",
    needs=Permission.CRONJOB_EDIT,
    effect=reviewed_for_agents(Phrase("Share a job", "Compartir una tarea programada")),
)
def share(call: Call, job: Name, on: Switch = True) -> JobSummary:
    """Let every member see, run and edit a job, or with `on` false, make it private again."""
    return summary_of(call, call.tx.update(finding.own(call, job), shared=on))


def _of_deleting(call: Call, job: str) -> Stakes:
    name = finding.own(call, job).name
    return Stakes(
        Effect.IRREVERSIBLE, Phrase("Delete the job “{name}”", "Eliminar la tarea programada «{name}»", name=name)
    )


@feature.verb("jobs.delete", needs=Permission.CRONJOB_DELETE, effect=_of_deleting)
def delete(call: Call, job: Name) -> JobSummary:
    """Delete a job for good. jobs.archive keeps it."""
    found = timers.archive(call.tx, finding.own(call, job))
    timers.remove(call.tx, found)
    return summary_of(call, found)


def _moved(call: Call, job: Job, state: State) -> JobSummary:
    return summary_of(call, job if job.state == state else timers.arm(call.tx, call.tx.update(job, state=state)))


def _usable(call: Call, ref: str) -> Job:
    job = finding.named(call, ref)
    if job.state == State.ARCHIVED or (job.expires_at and job.expires_at <= call.tx.now):
        raise Refusal(
            Code.CONFLICT,
            "{ref} is archived or has expired. /job resume {ref} brings back one that is archived.",
            "{ref} está archivada o ha caducado. Si está archivada, vuelve con /programa reanudar {ref}",
            ref=job_ref(job.id),
        )
    return job
