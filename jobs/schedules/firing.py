"""What happens when a job's time comes. One transaction accounts for the firing and sets the next, so it is once."""

from typing import Any

from sqlmodel import col

from engine.kernel import decisions, members, runs, worker
from engine.kernel.briefs import APPROVE, REJECT, Audience, Brief
from engine.kernel.catalog import Feature, RunKind
from engine.kernel.events import AddressMoved, DecisionSettled, Happened, MemberRemoved, TimerDropped
from engine.kernel.phrases import Phrase
from engine.kernel.refs import decision_ref, run_ref
from engine.kernel.reviews import shown_whole
from engine.kernel.tx import Tx
from jobs.schedules import timers, working
from jobs.schedules.finding import State, job_ref, lane_of
from storage.tables import Decision, Member, Run
from storage.tables.jobs import Job, JobRun

feature = Feature()

CONFIRMATION = "job_confirmation"


def start(tx: Tx, job: Job, given: dict[str, Any], *, asks: Member | None = None, **columns: Any) -> Run:
    """A run of the job, for its own member and address. `asks` is who confirms it, if it needs that."""
    run = _record(tx, job, runs.State.NEEDS_REVIEW if job.confirm else runs.State.QUEUED, given, **columns)
    if job.confirm:
        _ask_first(tx, job, run, asks or tx.get(Member, job.member_id))
    return run


def _record(tx: Tx, job: Job, state: runs.State, given: dict[str, Any], **columns: Any) -> Run:
    member = tx.get(Member, job.member_id)
    run = runs.create(
        tx,
        tx.kernel.catalog.kinds[working.KIND],
        state=state,
        lane=lane_of(job),
        background=True,
        requester_id=member.id,
        agent_id=job.agent_id,
        address=job.address,
        private=members.is_private(tx, member, job.address),
        time_left_s=job.timeout_s + working.SCRIPT_GRACE_S * bool(job.script),
        input={
            "job": job.id,
            "summary": Phrase.literal(job.name).dump(),
            "monitor": bool(job.expires_at),
            "holder": lane_of(job),
            "under": job.under,
            **given,
        },
        **columns,
    )
    tx.insert(JobRun, job_id=job.id, run_id=run.id)
    return run


def _ring(tx: Tx, timer: Run) -> None:
    runs.complete(tx, timer)
    job = tx.find(Job, id=timer.input["job"])
    if job is None or job.timer_id != timer.id:
        return
    job, due = tx.update(job, timer_id=None), job.next_at
    if job.expires_at and tx.now >= job.expires_at + timers.MONITOR_KEPT_S:
        timers.remove(tx, timers.archive(tx, job))
        return
    timers.arm(tx, job)
    if due:
        _fire(tx, job, due)
    else:
        timers.tell_if_over(tx, job)


feature.kind(RunKind(timers.TIMER, _ring))


def _fire(tx: Tx, job: Job, due: float) -> None:
    schedule = timers.schedule_of(job)
    missed, latest = schedule.between(due, min(tx.now, timers.last_moment(job))) if schedule else (0, None)
    if latest:
        reason = Phrase(
            "{n:# firing was|# firings were} missed from {due:when} on, while the service was down.",
            "{n:Se perdió # ejecución|Se perdieron # ejecuciones} desde el {due:when}, con el servicio detenido.",
            n=missed,
            due=due,
        )
        _skip(tx, job, {"scheduled_for": due, "missed": missed}, reason)
    given = {"scheduled_for": latest or due}
    if busy := timers.unfinished(tx, job):
        _skip(tx, job, given, waits_for(tx, busy[0]))
        return
    run = start(tx, job, given)
    verb = tx.kernel.catalog.verbs.get(job.verb or "")
    if verb and not verb.outside:
        worker.begin(tx, run.id)  # It ends as it begins, so a reminder need not wait for a slot.


def _skip(tx: Tx, job: Job, given: dict[str, Any], reason: Phrase) -> None:
    runs.end(tx, _record(tx, job, runs.State.QUEUED, given), runs.State.SKIPPED, reason=reason)


def waits_for(tx: Tx, run: Run) -> Phrase:
    its_own = [run.id, *(call.id for call in tx.find_all(Run, parent_id=run.id, ended_at=None))]
    asked = tx.select(Decision, col(Decision.run_id).in_(its_own), col(Decision.state) == decisions.State.OPEN)
    if asked:
        return Phrase(
            "Its last run waits for an answer: /review {ref}",
            "Su última ejecución espera una respuesta: /revisar {ref}",
            ref=decision_ref(asked[0].id),
        )
    if run.state == runs.State.NEEDS_REVIEW:
        return Phrase(
            "Its last run, {ref}, waits for the budget or the model.",
            "Su última ejecución, {ref}, espera al presupuesto o al modelo.",
            ref=run_ref(run.id),
        )
    return Phrase(
        "Its last run, {ref}, is still going.", "Su última ejecución, {ref}, sigue en curso.", ref=run_ref(run.id)
    )


def _ask_first(tx: Tx, job: Job, run: Run, member: Member) -> None:
    details, files = shown_whole(tx, run, run.input.get("inputs", {}), "inputs")
    brief = Brief(
        title=Phrase.literal(f"{job.name} ({job_ref(job.id)})"),
        details=details,
        files=files,
        question=Phrase("Run it now?", "¿La ejecuto ahora?"),
        options=(APPROVE, REJECT),
        fallback=Phrase("it does not run.", "no se ejecuta."),
        lapses=True,
    )
    to = Audience(members=(member.id,))
    decisions.ask(tx, CONFIRMATION, brief, to, run_id=run.id, requester_id=member.id, origin=run.input.get("origin"))


@feature.on(DecisionSettled)
def _go_if_confirmed(tx: Tx, event: DecisionSettled) -> None:
    if event.decision.kind == CONFIRMATION:
        run = tx.get(Run, event.decision.run_id)
        if event.decision.choice == APPROVE.key:
            runs.wake(tx, run)
        else:
            runs.cancel(tx, run, Phrase("It was not confirmed.", "No se confirmó."))


@feature.on(TimerDropped)
def _go_on_from_now(tx: Tx, event: TimerDropped) -> None:
    if event.run.kind == timers.TIMER and (job := tx.find(Job, id=event.run.input["job"], timer_id=event.run.id)):
        timers.arm(tx, job)


@feature.on(MemberRemoved)
def _pause_theirs(tx: Tx, event: MemberRemoved) -> None:
    for job in tx.find_all(Job, member_id=event.member.id, state=State.ACTIVE):
        timers.arm(tx, tx.update(job, state=State.PAUSED))


@feature.on(Happened)
def _stop_those_of_a_closed_task_or_a_deleted_hook(tx: Tx, event: Happened) -> None:
    if event.data.get("closed"):
        for job in tx.find_all(Job, under=event.topic):
            timers.archive(tx, job)


@feature.on(AddressMoved)
def _follow_the_group(tx: Tx, event: AddressMoved) -> None:
    tx.update_where(Job, {"address": event.old}, address=event.new)
