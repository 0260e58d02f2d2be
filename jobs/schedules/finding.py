"""Finding a job, for those who may see it."""

from enum import StrEnum

from engine.kernel.addresses import place_of
from engine.kernel.phrases import folded, shortened
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, may
from engine.kernel.verbs import Call
from storage.tables.jobs import Job


class State(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    FINISHED = "finished"
    ARCHIVED = "archived"


def job_ref(job_id: int) -> str:
    return f"J-{job_id}"


def lane_of(job: Job) -> str:
    """Also the holder of what it has been allowed to do unasked."""
    return f"job:{job.id}"


def called(call: Call, ref: str) -> list[Job]:
    """By id, or by name, whatever the case or accents. Those in use go before those that are over."""
    by_id = call.tx.find_all(Job, id=number_in(ref, "J"))
    found = [job for job in by_id or call.tx.find_all(Job, name_key=folded(ref)) if _is_visible(call, job)]
    return [job for job in found if job.state in (State.ACTIVE, State.PAUSED)] or found


def named(call: Call, ref: str) -> Job:
    found = called(call, ref)
    if len(found) > 1:
        raise Refusal(
            Code.INVALID,
            "Several jobs are called “{name}”. Say which: {refs}.",
            "Hay varias tareas programadas que se llaman «{name}». Indica cuál: {refs}.",
            name=found[0].name,
            refs=", ".join(job_ref(job.id) for job in found[-10:]),
        )
    if not found:
        raise Refusal(
            Code.NOT_FOUND,
            "There is no job “{name}” that you can see here. /job lists yours.",
            "Aquí no puedes ver ninguna tarea programada «{name}». Con /programa ves las tuyas.",
            name=shortened(ref, 60),
        )
    return found[0]


def own(call: Call, ref: str) -> Job:
    """For what sharing does not hand over."""
    job = named(call, ref)
    if job.creator_id != call.member.id and not may(call.member, Permission.CRONJOB_VIEW_ALL):
        raise Refusal(
            Code.FORBIDDEN,
            "{ref} is only shared with you. Its creator or an admin can do that.",
            "{ref} solo está compartida contigo. Puede hacerlo quien la creó o un administrador.",
            ref=job_ref(job.id),
        )
    return job


def _is_visible(call: Call, job: Job) -> bool:
    caller = call.caller
    if job.shared:
        return True
    # What an agent reads in a group, the group can get out of it.
    if caller.agent and not caller.private and place_of(job.address) != place_of(caller.address or ""):
        return False
    return call.member.id in (job.creator_id, job.member_id) or may(call.member, Permission.CRONJOB_VIEW_ALL)
