"""Jobs as callers see them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from engine.kernel import members, runs
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refs import run_ref
from engine.kernel.values import MICROS, local_time
from engine.kernel.verbs import Call
from jobs.schedules import timers
from jobs.schedules.finding import State, job_ref
from storage.tables import Agent, Member, Run
from storage.tables.jobs import Job

TIMES_SHOWN = 3
MAX_OUTPUT_CHARS = 4000

Notify = Literal["always", "change", "match", "never"]


@dataclass(frozen=True)
class JobSummary:
    """What may be shown in a group: when it runs, and nothing of what it does."""

    id: str
    name: str
    state: State
    schedule: str | None
    when: str | None
    """The schedule in words."""
    timezone: str
    next: list[datetime]
    until: datetime | None
    max_runs: int | None
    to: str
    notify: Notify
    monitor: bool
    shared: bool


@dataclass(frozen=True)
class JobView(JobSummary):
    creator: str
    acts_for: str
    agent: str | None
    message: str | None
    model: str | None
    script: str | None
    network: bool
    secrets: list[str]
    verb: str | None
    args: dict[str, Any]
    inputs: list[dict[str, Any]]
    confirm: bool
    pattern: str | None
    timeout_s: float
    runs_started: int


@dataclass(frozen=True)
class Firing:
    id: str
    state: runs.State
    scheduled_for: datetime | None
    """None if somebody started it."""
    started_at: datetime | None
    duration_s: float | None
    cost_usd: float
    output: Any
    reason: str | None
    missed: int


def summary_of(call: Call, job: Job) -> JobSummary:
    schedule, ends = timers.schedule_of(job), job.expires_at or job.until
    shown: dict[str, Any] = {name: getattr(job, name) for name in ("name", "timezone", "max_runs", "notify", "shared")}
    return JobSummary(
        id=job_ref(job.id),
        state=State(job.state),
        schedule=schedule.text if schedule else None,
        when=members.locale_of(call.tx, call.member).say(schedule.words()) if schedule else None,
        next=[local_time(moment, job.timezone) for moment in timers.upcoming(job, TIMES_SHOWN)],
        until=local_time(ends, job.timezone) if ends else None,
        to=job.address,
        monitor=job.expires_at is not None,
        **shown,
    )


def view_of(call: Call, job: Job) -> JobView:
    tx = call.tx
    shown = ("message", "model", "script", "network", "secrets", "verb", "args", "inputs", "confirm", "pattern")
    return JobView(
        **vars(summary_of(call, job)),
        **{name: getattr(job, name) for name in (*shown, "timeout_s", "runs_started")},
        creator=tx.get(Member, job.creator_id).handle,
        acts_for=tx.get(Member, job.member_id).handle,
        agent=tx.get(Agent, job.agent_id).handle if job.agent_id else None,
    )


def how_to_run(ref: str, inputs: list[dict[str, Any]]) -> Phrase:
    pairs = [f"{item['name']}={'|'.join(item['options'] or ['…'])}" for item in inputs]
    return Phrase("To run it: /job run {it}", "Para ejecutarla: /programa ejecutar {it}", it=" ".join([ref, *pairs]))


def firing_of(call: Call, job: Job, run: Run) -> Firing:
    due, reason, output = run.input.get("scheduled_for"), runs.reason_of(run), run.output
    if len(str(output)) > MAX_OUTPUT_CHARS:
        output = shortened(str(output), MAX_OUTPUT_CHARS)
    return Firing(
        id=run_ref(run.id),
        state=runs.State(run.state),
        scheduled_for=local_time(due, job.timezone) if due else None,
        started_at=local_time(run.started_at, job.timezone) if run.started_at else None,
        duration_s=round(run.ended_at - run.started_at, 3) if run.started_at and run.ended_at else None,
        cost_usd=run.cost / MICROS,
        output=output,
        reason=members.locale_of(call.tx, call.member).say(reason) if reason else None,
        missed=run.input.get("missed", 0),
    )
