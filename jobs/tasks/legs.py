"""One leg of a task: the agent loop, from the brief and the checkpoint, until the agent waits or closes."""

from functools import partial

from engine.agents import loop
from engine.agents.duties import Duty
from engine.agents.moves import OutOfBudget
from engine.kernel import access, journal, runs
from engine.kernel.catalog import Feature, RunKind, Work
from engine.kernel.events import AddressMoved, RunEnded
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import MICROS
from jobs.tasks import briefing, closing, records, waiting
from jobs.tasks.records import Result, State
from storage.tables import Conversation, Member, Run, Step
from storage.tables.tasks import Task

feature = Feature()

LEG_LIMIT_S = 30 * 60
MAX_LEGS = 500
MAX_FAILURES = 3
MAX_NUDGES = 2

_NUDGE = "Nobody saw that. End this leg with tasks.wait or tasks.close, or go on working."


def _begin(tx: Tx, leg: Run) -> Work | None:
    task = tx.get(Task, leg.input["task"])
    access.require(tx.get(Member, task.member_id), Permission.AGENT_RUN)
    if tx.find(Step, run_id=leg.id):
        work = loop.begin(tx, leg, _duty(task))
        if work and task.state != State.WORKING:
            records.change(tx, task, state=State.WORKING, wait=None)
        return work
    if not waiting.is_over(tx, task, leg):
        return None
    if reason := _spent(task):
        closing.close(tx, task, Result.FAILED, reason=reason)
        return None
    conversation = tx.get(Conversation, task.conversation_id)
    tx.update(conversation, segment=conversation.segment + 1, context_tokens=0, prompt=None)
    since = task.listens_since if leg.retry_of else leg.queued_at or tx.now
    working = {"state": State.WORKING, "wait": None, "legs_left": task.legs_left - 1, "listens_since": since}
    records.change(tx, records.stop_listening(tx, task), **working)
    return loop.begin_with(tx, leg, _duty(task), partial(briefing.opening, tx, task, leg))


def _duty(task: Task) -> Duty:
    return Duty(
        _finish,
        max_cost=min(Duty.max_cost, task.budget - task.cost),
        rules=briefing.RULES,
        verbs=("tasks.wait", "tasks.close", "tasks.ask"),
        parks=False,
    )


def _spent(task: Task) -> Phrase | None:
    if task.cost >= task.budget:
        return Phrase(
            "It used up its budget of {usd:usd}.", "Agotó su presupuesto de {usd:usd}.", usd=task.budget / MICROS
        )
    if task.legs_left <= 0:
        return Phrase("It was woken {n} times without finishing.", "Se reanudó {n} veces sin terminar.", n=MAX_LEGS)
    return None


def _finish(tx: Tx, leg: Run, said: str) -> str | None:
    """There is no pause without a checkpoint, so merely falling silent ends nothing."""
    steps = journal.steps_of(tx, leg)
    if sum(step.kind == journal.Kind.REPLY and step.content["stop"] != "tool_use" for step in steps) <= MAX_NUDGES:
        return _NUDGE
    stopped = Refusal(
        Code.FAILED, "The agent stopped without saying what comes next.", "El agente paró sin decir qué sigue."
    )
    runs.fail(tx, leg, stopped)
    return None


feature.kind(RunKind(records.LEG, _begin, limit_s=LEG_LIMIT_S, outlived=True))


@feature.on(RunEnded)
def _go_on(tx: Tx, event: RunEnded) -> None:
    leg = event.run
    task = tx.find(Task, id=leg.input["task"]) if leg.kind == records.LEG else None
    if task is None:
        return
    task = tx.update(task, cost=task.cost + tx.get(Run, leg.id).cost)
    if task.leg_id != leg.id:
        return  # It ended by waiting or closing.
    reason = runs.reason_of(leg)
    if leg.state == runs.State.CANCELLED:
        closing.close(tx, task, Result.CANCELLED, reason=reason)
    elif task.failures + 1 >= MAX_FAILURES or _spent(task):
        closing.close(tx, task, Result.FAILED, reason=_spent(task) or reason)
    else:
        waiting.next_leg(tx, tx.update(task, failures=task.failures + 1, wait=None), retry_of=leg.id)


@feature.on(OutOfBudget)
def _show_why_it_waits(tx: Tx, event: OutOfBudget) -> None:
    if event.run.kind == records.LEG:
        wait = {"kind": "budget", "reason": event.reason.dump(), "until": tx.get(Run, event.run.id).wake_at}
        records.change(tx, tx.get(Task, event.run.input["task"]), state=State.WAITING, wait=wait | {"fallback": None})


@feature.on(AddressMoved)
def _follow_the_group(tx: Tx, event: AddressMoved) -> None:
    tx.update_where(Task, {"address": event.old}, address=event.new)
