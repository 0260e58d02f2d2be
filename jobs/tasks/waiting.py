"""A waiting task is a row and one pending run. News in its inbox wakes it; so does its limit, to a fallback."""

from typing import Any

from engine.agents import inbox, prompt
from engine.agents.toolbox import HeldUp
from engine.kernel import decisions, members, runs
from engine.kernel.briefs import Audience, Brief, Option
from engine.kernel.catalog import Feature
from engine.kernel.events import DecisionSettled
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Refusal
from engine.kernel.tx import Tx
from engine.tools.environments import presence
from jobs.tasks import closing, records
from jobs.tasks.records import Result, State, task_ref
from storage.tables import Decision, InboxEntry, Member, Run
from storage.tables.tasks import Task

feature = Feature()

LATE = "task_late"
"""The kind of decision that asks what to do about a wait that has run out."""
MAX_REMINDERS = 2
GRACE_S = 24 * 3600
"""After a reminder, or when told to wait longer."""
ENVIRONMENT_LIMIT_S = 3 * 86400

_DEADLINE_CAME = Phrase("Its deadline passed", "Venció su plazo")
_RAN_OUT = Phrase("Its wait ran out", "Se agotó la espera")
_GO_ON = Option("go_on", Phrase("Go on without it", "Seguir sin ello"), tone="primary")
_WAIT = Option("wait", Phrase("Keep waiting", "Seguir esperando"), Phrase("for one more day.", "un día más."))
_BLOCK = Option(
    "block",
    Phrase("Close it", "Cerrarla"),
    Phrase("as blocked; it can be reopened.", "como bloqueada; se podrá reabrir."),
)


def next_leg(tx: Tx, task: Task, *, until: float | None = None, **columns: Any) -> Task:
    """Make its one unfinished run, which waits if it has an `until`."""
    member = tx.get(Member, task.member_id)
    leg = runs.create(
        tx,
        tx.kernel.catalog.kinds[records.LEG],
        state=runs.State.PENDING if until else runs.State.QUEUED,
        wake_at=until and min(until, task.deadline or until),
        lane=records.subject_of(task),
        background=True,
        requester_id=member.id,
        agent_id=task.agent_id,
        conversation_id=task.conversation_id,
        address=task.address,
        private=members.is_private(tx, member, task.address),
        input={
            "task": task.id,
            "summary": Phrase.literal(f"{task_ref(task.id)} {task.title}").dump(),
            "environment": task.environment,
            "holder": records.subject_of(task),
            "under": records.subject_of(task),
        },
        **columns,
    )
    return tx.update(task, leg_id=leg.id)


def begin(tx: Tx, task: Task, leg: Run, wait: dict[str, Any], did: str | None = None) -> Task:
    """End this leg, and wait. The check for news is in the same transaction, so none is missed."""
    task = tx.update(task, leg_id=None)
    runs.complete(tx, leg, {"did": did, "then": wait["reason"]})
    state = State.NEEDS_REVIEW if wait["kind"] == "decision" or wait.get("question") else State.WAITING
    task = records.change(tx, tx.get(Task, task.id), state=state, wait=wait)
    back = presence.back_key(task.environment) if wait["kind"] == "environment" else None
    # While the question about its lateness is open, that question's own deadline is the limit.
    until = tx.get(Decision, wait["question"]).deadline + 1 if wait.get("question") else wait["until"]
    task = next_leg(tx, task, until=until, event_key=back)
    if has_news(tx, task) or (back and presence.is_online(tx, task.environment)):
        wake(tx, task)
    return task


def tell(tx: Tx, task: Task, text: str, tag: str = "notice", **attributes: str) -> None:
    inbox.deliver(tx, task.conversation_id, task.member_id, [prompt.tagged(tag, text, **attributes)])


def has_news(tx: Tx, task: Task) -> bool:
    return inbox.next_speaker(tx, task.conversation_id) is not None


def wake(tx: Tx, task: Task) -> None:
    leg = tx.find(Run, id=task.leg_id)
    if leg and leg.state == runs.State.PENDING:
        runs.wake(tx, leg)


def is_over(tx: Tx, task: Task, leg: Run) -> bool:
    """Whether a woken task should work. If not, its fallback has been applied, with no model call."""
    wait = task.wait or {}
    awaited = tx.find(Decision, id=wait.get("decision"))
    expired = awaited is not None and awaited.state == decisions.State.EXPIRED and not wait.get("question")
    if expired and len(news := _news(tx, task)) == 1:
        tx.update(news[0], member_id=None)  # Word that nobody answered is kept, and is no reason to go on.
    question = tx.find(Decision, id=wait.get("question"), state=decisions.State.OPEN)
    if wait.get("kind") == "environment":
        _look_for_its_environment(tx, task)
    elif wait.get("kind") == "time" and wait["until"] <= tx.now:
        tell(tx, task, "The time that you were waiting for has come.")
    if not wait or has_news(tx, task):
        if question:
            decisions.settle(tx, question, decisions.State.WITHDRAWN)
        return True
    has_time = wait["until"] > tx.now and not (expired or wait.get("question"))
    if task.deadline and task.deadline <= tx.now:
        _give_up(tx, task, _DEADLINE_CAME)
    elif has_time or (question and question.deadline > tx.now):
        begin(tx, task, leg, wait)
    else:
        _fall_back(tx, task, leg, wait)
    return False


def _look_for_its_environment(tx: Tx, task: Task) -> None:
    try:
        if presence.is_online(tx, presence.usable(tx, tx.get(Member, task.member_id), task.environment)):
            tell(tx, task, f"The environment {task.environment} is back.")
    except Refusal as refusal:
        tell(tx, task, f"You can no longer work in {task.environment}. {refusal}")


def _news(tx: Tx, task: Task) -> list[InboxEntry]:
    return tx.find_all(InboxEntry, conversation_id=task.conversation_id, member_id=task.member_id)


def _fall_back(tx: Tx, task: Task, leg: Run, wait: dict[str, Any]) -> None:
    if wait["fallback"] == "block" or wait.get("question"):
        _give_up(tx, task, _RAN_OUT)
    elif wait["fallback"] == "remind" and wait.get("reminders", 0) < MAX_REMINDERS and wait["kind"] != "decision":
        _remind(tx, task, wait)
        begin(tx, task, leg, wait | {"until": tx.now + GRACE_S, "reminders": wait.get("reminders", 0) + 1})
    else:
        begin(tx, task, leg, wait | {"question": _ask(tx, task, wait).id})


def _give_up(tx: Tx, task: Task, cause: Phrase) -> None:
    reason = Phrase(
        "{cause}. It was waiting for: {what}",
        "{cause}. Estaba esperando: {what}",
        cause=cause,
        what=Phrase.load((task.wait or {})["reason"]),
    )
    closing.close(tx, task, Result.BLOCKED, reason=reason)


def _remind(tx: Tx, task: Task, wait: dict[str, Any]) -> None:
    """Only somebody who was written to before, which may have taken a yes, is written to again."""
    asked = task.asked.get(str(wait.get("person")))
    what = Phrase.literal(asked) if asked else Phrase.load(wait["reason"])
    line = Phrase("Reminder. I am still waiting for: {what}", "Recordatorio. Sigo esperando: {what}", what=what)
    records.say(tx, task, line, to=tx.get(Member, wait["person"]) if asked else None)


def _ask(tx: Tx, task: Task, wait: dict[str, Any]) -> Decision:
    checkpoint = task.checkpoint or {}
    course = wait.get("if_late") or "; ".join(checkpoint.get("assumptions", []))
    go_on = (
        Phrase.literal(course) if course else Phrase("with stated assumptions.", "con supuestos que dejaré indicados.")
    )
    brief = Brief(
        title=Phrase.literal(f"{task_ref(task.id)} {task.title}"),
        changed=Phrase(
            "This has not come in time: {what}{blocker}",
            "Esto no ha llegado a tiempo: {what}{blocker}",
            what=Phrase.load(wait["reason"]),
            blocker=Phrase("\nBlocked: {b}", "\nBloqueado: {b}", b=checkpoint["blocker"])
            if checkpoint.get("blocker")
            else "",
        ),
        done=Phrase.literal(shortened(checkpoint["last_action"], 300)) if checkpoint else None,
        question=Phrase("How shall I go on?", "¿Cómo sigo?"),
        options=(Option(_GO_ON.key, _GO_ON.label, go_on, "primary"), _WAIT, _BLOCK),
        fallback=Phrase("it closes as blocked.", "se cierra como bloqueada."),
        lapses=True,
    )
    to, data = Audience(members=(task.member_id,)), {"task": task.id, "course": str(go_on)}
    return decisions.ask(tx, LATE, brief, to, data=data, requester_id=task.member_id, origin=task.address)


@feature.on(DecisionSettled)
def _do_as_told(tx: Tx, event: DecisionSettled) -> None:
    decision = event.decision
    task = tx.find(Task, id=decision.data["task"]) if decision.kind == LATE else None
    if task is None or (task.wait or {}).get("question") != decision.id:
        return
    by = tx.get(Member, decision.answered_by).name if decision.answered_by else None
    if decision.choice == _BLOCK.key:
        _give_up(tx, task, Phrase("{name} chose to close it", "{name} decidió cerrarla", name=by))
        return
    if decision.choice == _GO_ON.key:
        course = decision.data["course"]
        tell(tx, task, f"What you were waiting for did not come. {by} chose to go on without it: {course}")
    elif decision.choice == _WAIT.key:
        tx.update(task, wait=(task.wait or {}) | {"question": None, "decision": None, "until": tx.now + GRACE_S})
    wake(tx, task)


@feature.on(inbox.InboxFilled)
def _wake_for_news(tx: Tx, event: inbox.InboxFilled) -> None:
    task = tx.find(Task, conversation_id=event.conversation_id)
    if task and has_news(tx, task):
        wake(tx, task)


@feature.on(HeldUp)
def _wait_where_it_is(tx: Tx, event: HeldUp) -> None:
    """Its environment went away in the middle of a leg, which is parked at the very call that needs it."""
    task = tx.find(Task, id=event.run.input["task"]) if event.run.kind == records.LEG else None
    if task is None:
        return
    wait = task.wait or {}
    if wait.get("kind") != "environment":
        until = tx.now + ENVIRONMENT_LIMIT_S
        wait = {"kind": "environment", "reason": event.reason.dump(), "until": until, "fallback": "block"}
        records.say(tx, task, event.reason)
    task = records.change(tx, task, state=State.WAITING, wait=wait)
    if task.deadline and task.deadline <= tx.now:
        _give_up(tx, task, _DEADLINE_CAME)
    elif wait["until"] <= tx.now:
        _give_up(tx, task, _RAN_OUT)
    else:
        runs.postpone(tx, event.run, min(wait["until"], task.deadline or wait["until"]))
