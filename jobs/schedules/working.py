"""One run of a job: an instruction for its agent, or one call. A script is a call too."""

from dataclasses import replace
from functools import partial
from typing import Any

import orjson

from engine.agents import inbox, loop, prompt
from engine.agents.duties import Duty
from engine.agents.replies import Block
from engine.kernel import access, calls, decisions, gate, journal, outbox, runs
from engine.kernel.catalog import Feature, RunKind, Work
from engine.kernel.claims import Claim
from engine.kernel.events import RunEnded
from engine.kernel.inputs import checked
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refs import decision_ref
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import local_time
from engine.kernel.verbs import Caller, Via
from jobs.schedules import timers
from jobs.schedules.finding import State, job_ref
from storage.tables import Agent, Decision, Member, Notice, Run, Step
from storage.tables.jobs import Job, JobOutput

feature = Feature()

KIND = "job"
RUN_SCRIPT = "jobs.run_script"
NOTHING_TO_SAY = "NOTHING_TO_SAY"
MAX_RECALLED_CHARS = 4000
SCRIPT_GRACE_S = 10
"""A script's run outlasts its time limit by this, so that it is the script that is stopped, and its output is kept."""

RULES = f"""\
This is a run of a scheduled job. Nobody is watching, and nobody will answer a question in your reply. Do what its \
instruction says now, and do not schedule it again. Your last reply is posted to the job's chat, so make it the result \
alone, in the instruction's language. If the instruction is to report only something new or wrong and there is \
nothing of the kind, reply with exactly {NOTHING_TO_SAY}."""


def call_of(job: Job, values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """An input takes the place of a whole argument, `{name}`, and is never spliced into one."""
    if job.script:
        return RUN_SCRIPT, {"job": job_ref(job.id), "inputs": values}
    slots = {f"{{{name}}}": value for name, value in values.items()}
    return job.verb or "", {name: slots.get(v, v) if isinstance(v, str) else v for name, v in job.args.items()}


def _begin(tx: Tx, run: Run) -> Work | None:
    job = tx.get(Job, run.input["job"])
    if "scheduled_for" in run.input and not run.input.get("counted"):
        run = tx.update(run, input=run.input | {"counted": True})
        job = tx.update(job, runs_started=job.runs_started + 1, skipping=False)
        if job.max_runs and job.runs_started >= job.max_runs:
            timers.arm(tx, job)
    values = checked(job.inputs, run.input.get("inputs", {}))
    if job.message:
        return _instruct(tx, run, job, values)
    key = f"job-call:{run.id}"
    call = tx.find(Run, key=key)
    if call is None:
        agent = tx.get(Agent, run.agent_id) if run.agent_id else None
        caller = Caller(tx.get(Member, run.requester_id), Via.JOB, run.address, run.private, agent, run)
        verb, args = call_of(job, values)
        outcome = gate.submit(tx, caller, verb, args, key=key, purpose=job.name, cleared=job.cleared)
        if isinstance(outcome, gate.Done):
            _succeed(tx, run, verb, outcome.result)
            return None
        if isinstance(outcome, gate.InReview) and run.retry_of:
            _say_that_it_waits(tx, job, outcome.decision_id)
        call = tx.get(Run, outcome.run_id)
    if runs.is_over(call):
        _take_result(tx, run, call)
    elif call.awaited:
        return partial(_await, call.id)
    else:
        runs.park(tx, run, event_key=RunEnded(call).key)
    return None


def _say_that_it_waits(tx: Tx, job: Job, decision_id: int) -> None:
    """Or to whoever pressed Retry, and does not get the card, nothing would seem to happen."""
    if tx.find(Notice, subject=decisions.subject_of(tx.get(Decision, decision_id)), address=job.address) is None:
        line = Phrase(
            "{job} may have done part of its work, so running it again waits for a yes: {ref}.",
            "Puede que {job} hiciera parte de su trabajo, así que repetirla espera un sí: {ref}.",
            job=job_ref(job.id),
            ref=decision_ref(decision_id),
        )
        outbox.say(tx, job.address, line, reader_id=job.member_id)


async def _await(call_id: int, claim: Claim) -> None:
    await claim.finish(_take_result, await claim.kernel.outcome(call_id))


def _take_result(tx: Tx, run: Run, call: Run) -> None:
    try:
        _succeed(tx, run, call.input["verb"], calls.result_of(call))
    except Refusal as refusal:
        runs.fail(tx, run, refusal)


def _succeed(tx: Tx, run: Run, verb: str, result: Any) -> None:
    if verb != RUN_SCRIPT:
        runs.complete(tx, tx.update(run, input=run.input | {"verb": verb}), result)
    elif result["stopped_by"] or result["exit_code"]:
        state = runs.State.TIMEOUT if result["stopped_by"] == "time" else runs.State.FAILED
        runs.end(tx, run, state, reason=_how_it_ended(result), code=Code.FAILED, output=result["output"])
    else:
        runs.complete(tx, run, result["output"])


def _how_it_ended(result: dict[str, Any]) -> Phrase:
    limits = {
        "time": Phrase("time", "tiempo"),
        "memory": Phrase("memory", "memoria"),
        "processes": Phrase("processes", "procesos"),
        "disk": Phrase("disk", "disco"),
        "output": Phrase("output", "salida"),
    }
    if limit := limits.get(result["stopped_by"]):
        return Phrase("The script passed its limit of {limit}.", "El script superó su límite de {limit}.", limit=limit)
    return Phrase("The script exited with {code}.", "El script terminó con el código {code}.", code=result["exit_code"])


def _instruct(tx: Tx, run: Run, job: Job, values: dict[str, Any]) -> Work | None:
    access.require(tx.get(Member, run.requester_id), Permission.AGENT_RUN)
    if tx.find(Step, run_id=run.id, kind=journal.Kind.HEARD) is None:
        conversation = inbox.start(tx, tx.get(Agent, run.agent_id), private=run.private)
        run = tx.update(run, conversation_id=conversation.id)
        tx.emit(inbox.MemberTyped(conversation.id, " ".join(job.urls)))
    return loop.begin_with(tx, run, replace(_DUTY, model=job.model), partial(_opening, tx, run, job, values))


def _opening(tx: Tx, run: Run, job: Job, values: dict[str, Any]) -> list[Block]:
    """Each run starts afresh, with the last result, so that the thousandth costs what the first did."""
    blocks = []
    if last := tx.find(JobOutput, job_id=job.id):
        blocks.append(prompt.tagged("data", last.text[:MAX_RECALLED_CHARS], of="what this job last reported"))
    if values:
        blocks.append(prompt.tagged("data", orjson.dumps(values).decode(), of="this run's inputs"))
    if data := run.input.get("data"):
        blocks.append(prompt.tagged("data", data, of="what started this run"))
    if run.retry_of and (done := calls.carried_out_by(tx, tx.get(Run, run.retry_of))):
        acts = "; ".join(f"{call.input['verb']} {shortened(str(call.input['args']), 500)}" for call in done)
        blocks.append(prompt.tagged("notice", f"This is a retry. Already carried out, or possibly so: {acts}"))
    speaker = {
        "from": tx.get(Member, run.requester_id).name,
        "job": f"{job_ref(job.id)} {job.name}",
        "at": f"{local_time(tx.now, job.timezone):%a %F %R} {job.timezone}",
    }
    return [*blocks, prompt.tagged("message", job.message or "", **speaker)]


def _finish(tx: Tx, run: Run, said: str) -> None:
    runs.complete(tx, run, "" if said.strip(" .`*\n").endswith(NOTHING_TO_SAY) else said)


def _retry(tx: Tx, failed: Run) -> Run:
    from jobs.schedules import firing  # It starts runs of this kind.

    job = tx.find(Job, id=failed.input["job"])
    if job is None or job.state == State.ARCHIVED or (job.expires_at and job.expires_at <= tx.now):
        raise Refusal(
            Code.NOT_FOUND,
            "Its job was deleted or archived, or has expired. /job archived lists those that can be resumed.",
            "Su tarea programada se eliminó, se archivó o ha caducado. Con /programa archivadas ves las que puedes "
            "reanudar.",
        )
    if job.member_id != failed.requester_id:
        raise Refusal(
            Code.CONFLICT,
            "Its job has been changed by someone else. Look at it first: /job {ref}",
            "Otra persona ha cambiado su tarea programada. Mírala antes: /programa {ref}",
            ref=job_ref(job.id),
        )
    return firing.start(tx, job, {name: failed.input[name] for name in ("inputs", "data") if name in failed.input})


_DUTY = Duty(_finish, rules=RULES)
feature.kind(RunKind(KIND, _begin, retry=_retry))
