"""A job's one pending run, which is its next firing, or for a monitor, its end."""

from engine.kernel import runs
from engine.kernel.events import Happened
from engine.kernel.phrases import Phrase
from engine.kernel.timing import Schedule
from engine.kernel.tx import Tx
from jobs.schedules.finding import State, job_ref, lane_of
from storage.tables import Allowance, Run, StoredFile
from storage.tables.jobs import Job

TIMER = "job_timer"
MONITOR_KEPT_S = 86400
"""After it expires."""


def schedule_of(job: Job) -> Schedule | None:
    return Schedule.load(job.schedule) if job.schedule else None


def last_moment(job: Job) -> float:
    return min(job.until or float("inf"), job.expires_at or float("inf"))


def upcoming(job: Job, count: int) -> list[float]:
    schedule, times = schedule_of(job), [job.next_at] if job.next_at else []
    count = min(count, job.max_runs - job.runs_started) if job.max_runs else count
    while schedule and 0 < len(times) < count and (later := schedule.after(times[-1])) and later <= last_moment(job):
        times.append(later)
    return times


def arm(tx: Tx, job: Job, *, after: float | None = None) -> Job:
    """Set its timer from its present definition, for its first time after now, or after `after`.

    A job with no time left is finished, and a finished one that was given more is active again.
    """
    if job.timer_id and (timer := tx.find(Run, id=job.timer_id)):
        runs.cancel(tx, timer)
    schedule, state = schedule_of(job), job.state
    next_at = schedule.after(max(after or 0, tx.now)) if schedule else None
    if next_at and (next_at > last_moment(job) or (job.max_runs and job.runs_started >= job.max_runs)):
        next_at = None
    expired = job.expires_at is not None and job.expires_at <= tx.now
    if state != State.ARCHIVED and (expired or (schedule and next_at is None and state != State.PAUSED)):
        state = State.FINISHED
    elif state == State.FINISHED:
        state = State.ACTIVE
    next_at = next_at if state == State.ACTIVE else None
    wake_at = next_at or (job.expires_at and job.expires_at + MONITOR_KEPT_S * expired)
    timer_id = None
    if wake_at:
        kind = tx.kernel.catalog.kinds[TIMER]
        timer_id = runs.create(tx, kind, state=runs.State.PENDING, wake_at=wake_at, input={"job": job.id}).id
    return tx.update(job, state=state, listing=_listing(job, state), next_at=next_at, timer_id=timer_id)


def unfinished(tx: Tx, job: Job) -> list[Run]:
    return [run for state in runs.UNFINISHED for run in tx.find_all(Run, state=state, lane=lane_of(job))]


def tell_if_over(tx: Tx, job: Job) -> None:
    """Whatever waits on it must not wait for ever. Its last run has its say first."""
    job, ref = tx.get(Job, job.id), job_ref(job.id)
    if job.state in (State.FINISHED, State.ARCHIVED) and not unfinished(tx, job):
        tx.emit(Happened(f"job:{ref}", f"{ref} ({job.name}) has ended.", {"job": ref, "ended": True}))


def stop_work(tx: Tx, job: Job, reason: Phrase) -> None:
    for run in unfinished(tx, job):
        runs.cancel(tx, run, reason)


def archive(tx: Tx, job: Job, *, by: Run | None = None) -> Job:
    if not (by and by.input.get("job") == job.id):  # One that puts itself away still has its last word to say.
        stop_work(tx, job, Phrase("Its job was archived.", "Su tarea programada se archivó."))
    job = arm(tx, tx.update(tx.get(Job, job.id), state=State.ARCHIVED))
    tell_if_over(tx, job)
    return job


def remove(tx: Tx, job: Job) -> None:
    stop_work(tx, job, Phrase("Its job was deleted.", "Se eliminó su tarea programada."))
    if job.timer_id and (timer := tx.find(Run, id=job.timer_id)):
        runs.cancel(tx, timer)
    tx.delete(Allowance, holder=lane_of(job))
    tx.delete(Job, id=job.id)
    tx.delete(StoredFile, id=job.folder_id)


def _listing(job: Job, state: str) -> str:
    if state == State.ARCHIVED:
        return "archived"
    if job.expires_at:
        return "monitors"
    return "finished" if state == State.FINISHED else "current"
