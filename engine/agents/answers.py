"""A decision never holds a transcript open: its answer, with the action's result, arrives as the next message."""

from engine.agents import inbox, prompt, toolbox
from engine.kernel import calls, decisions, reviews, runs
from engine.kernel.briefs import Brief
from engine.kernel.catalog import Feature
from engine.kernel.events import DecisionSettled, RunEnded
from engine.kernel.refs import decision_ref
from engine.kernel.refusals import Refusal
from engine.kernel.tx import Tx
from storage.tables import Decision, Member, Run

feature = Feature()


def _verdict(tx: Tx, decision: Decision) -> str:
    brief = Brief.load(decision.brief)
    about = f"{decision_ref(decision.id)} ({brief.title or brief.question})"
    if decision.state == decisions.State.EXPIRED:
        return f"Nobody answered {about} in time. That is not a yes."
    if decision.state == decisions.State.WITHDRAWN:
        return f"{about} was withdrawn."
    option = brief.option(decision.choice)
    wrote = f" They wrote: {decision.note}" if decision.note else ""
    return f"{tx.get(Member, decision.answered_by).name} answered {about}: {option and option.label}.{wrote}"


def _tell(tx: Tx, decision: Decision, text: str, *, wakes: bool) -> None:
    if decision.conversation_id is None:
        return
    requester = tx.get(Member, decision.requester_id)
    if wakes and requester.removed_at is None:
        inbox.deliver(tx, decision.conversation_id, requester.id, [prompt.tagged("notice", text)])
    else:
        inbox.note(tx, decision.conversation_id, text)
        tx.emit(inbox.InboxFilled(decision.conversation_id))  # A parked run has one thing less to wait for.


@feature.on(DecisionSettled)
def _report_the_answer(tx: Tx, event: DecisionSettled) -> None:
    decision = event.decision
    if decision.kind == reviews.KIND:
        if not runs.is_over(tx.get(Run, decision.run_id)):
            return  # It was approved, and is reported with its result.
        text = f"{_verdict(tx, decision)} It was not done."
    else:
        text = _verdict(tx, decision)
    _tell(tx, decision, text, wakes=decision.state != decisions.State.WITHDRAWN)


@feature.on(RunEnded)
def _report_the_result(tx: Tx, event: RunEnded) -> None:
    run = event.run
    if run.kind != calls.CALL.name or not run.conversation_id or not run.input.get("approved_by"):
        return
    run = tx.get(Run, run.id)
    decision = tx.find_all(Decision, run_id=run.id)[-1]
    try:
        result = f"It was done. Result: {toolbox.text_for(tx, run, calls.result_of(run))}"
    except Refusal as refusal:
        result = f"It did not complete: {refusal}"
    _tell(tx, decision, f"{_verdict(tx, decision)} {result}", wakes=run.state != runs.State.CANCELLED)
