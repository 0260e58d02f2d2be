"""A task's states, who may reach it, and its card and thread."""

from enum import StrEnum
from typing import Any

from engine.kernel import access, members, outbox, pacing
from engine.kernel.addresses import place_of
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import is_admin
from engine.kernel.tx import Tx
from engine.kernel.verbs import Call, Caller, Via
from engine.tools.mail import watching
from storage.tables import Agent, Member, Run
from storage.tables.tasks import Task

LEG = "task_leg"
CARD = "task"
LINE = "task_line"
"""The kind of notice that a task says a line with, to which a reply goes back to the task."""


class State(StrEnum):
    ACCEPTED = "accepted"
    WORKING = "working"
    WAITING = "waiting"
    NEEDS_REVIEW = "needs_review"
    CLOSED = "closed"


class Result(StrEnum):
    DONE = "done"
    BLOCKED = "blocked"
    FAILED = "failed"
    CANCELLED = "cancelled"


def task_ref(task_id: int) -> str:
    return f"T-{task_id}"


def subject_of(task: Task) -> str:
    return f"{CARD}:{task.id}"


def change(tx: Tx, task: Task, **values: Any) -> Task:
    """Change it, and have its card show that."""
    pacing.refresh(tx, subject_of(task), CARD, {"task": task.id})
    return tx.update(task, **values)


def stop_listening(tx: Tx, task: Task) -> Task:
    if task.topic and task.topic.startswith("mail:"):
        watching.unwatch(tx, task.topic.removeprefix("mail:"))
    return tx.update(task, topic=None)


def post(tx: Tx, task: Task, kind: str, payload: dict[str, Any], *, to: Member | None = None) -> None:
    """In its thread, or `to` somebody in private."""
    outbox.post(
        tx,
        to.address if to else task.address,
        kind,
        {"task": task.id, **payload},
        subject=f"{subject_of(task)}:post",
        under=None if to else subject_of(task),
        reader_id=to.id if to else task.member_id,
        sender_id=task.member_id,
    )


def say(tx: Tx, task: Task, phrase: Phrase, *, to: Member | None = None) -> None:
    post(tx, task, LINE, {"phrase": tx.mask.deep(phrase.dump())}, to=to)


def agents_caller(tx: Tx, task: Task) -> Caller:
    member = tx.get(Member, task.member_id)
    private = members.is_private(tx, member, task.address)
    return Caller(member, Via.AGENT, task.address, private, tx.get(Agent, task.agent_id))


def visible(call: Call, ref: str) -> Task:
    """Open to whoever it works for, the people where it posts, and admins. In a group, only that group's are."""
    tx, caller = call.tx, call.caller
    task = tx.find(Task, id=number_in(ref, "T"))
    if task and not caller.private and place_of(task.address) != place_of(caller.address or ""):
        task = None
    if task is None or not (leads(call.member, task) or members.is_at(tx, call.member, task.address)):
        raise not_found(ref)
    return task


def read(call: Call, ref: str) -> Task:
    """An admin's reading of somebody else's task is audited."""
    task = visible(call, ref)
    if task.member_id != call.member.id and not members.is_at(call.tx, call.member, task.address):
        access.audit_reading(call.tx, call.caller, "tasks.get", {"task": task_ref(task.id)})
    return task


def led(call: Call, ref: str) -> Task:
    task = visible(call, ref)
    if not leads(call.member, task):
        raise Refusal(
            Code.FORBIDDEN,
            "{ref} works for someone else. They or an admin can do that.",
            "{ref} trabaja para otra persona. Puede hacerlo ella o un administrador.",
            ref=task_ref(task.id),
        )
    return task


def leads(member: Member, task: Task) -> bool:
    return member.id == task.member_id or is_admin(member)


def at_work(call: Call) -> tuple[Task, Run]:
    """The task whose own leg makes this call."""
    run = call.caller.run
    task = call.tx.find(Task, id=run.input["task"], leg_id=run.id) if run and run.kind == LEG else None
    if task is None or run is None:
        raise Refusal(
            Code.CONFLICT,
            "That is only for a task's own work. From outside it, use tasks.say or tasks.cancel.",
            "Eso es solo para el trabajo de la propia tarea. Desde fuera, usa tasks.say o tasks.cancel.",
        )
    return task, call.tx.get(Run, run.id)


def require_open(task: Task) -> Task:
    if task.state == State.CLOSED:
        raise Refusal(
            Code.CONFLICT,
            "{ref} is closed. To take it up again: /task reopen {ref}",
            "{ref} está cerrada. Para retomarla: /tarea reabrir {ref}",
            ref=task_ref(task.id),
        )
    return task


def not_found(ref: str) -> Refusal:
    return Refusal(
        Code.NOT_FOUND,
        "There is no task {ref} that you can open here. /task lists yours.",
        "Aquí no puedes abrir ninguna tarea {ref}. Con /tarea ves las tuyas.",
        ref=shortened(ref, 30),
    )
