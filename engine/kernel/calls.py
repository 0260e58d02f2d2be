"""The run that carries out one call: an outside action, or any call that had to be reviewed."""

from functools import partial
from typing import Any

from engine.kernel import access, decisions, doubts, journal, runs
from engine.kernel.catalog import Feature, RunKind, Work
from engine.kernel.claims import Claim
from engine.kernel.events import RunEnded
from engine.kernel.refusals import Code, NotNow, Refusal
from engine.kernel.tx import Tx
from engine.kernel.verbs import Call, Caller, Effect, Errand, Verb, Via
from storage import files
from storage.tables import Agent, ApiKey, Decision, Member, Run

feature = Feature()

APPROVAL_KEEPS_S = 86400
"""How long background work's approved call waits for what it needs, such as a computer that is offline."""


def caller_of(tx: Tx, run: Run) -> Caller:
    """Whoever asked for this call, as they are now."""
    key_id = run.input.get("key")
    caller = Caller(
        member=tx.get(Member, run.requester_id),
        via=Via(run.input["via"]),
        address=run.address,
        private=run.private,
        agent=tx.get(Agent, run.agent_id) if run.agent_id else None,
        run=tx.get(Run, run.parent_id) if run.parent_id else None,
        key=tx.get(ApiKey, key_id) if key_id else None,
    )
    return access.bounded(tx, caller)


def result_of(run: Run) -> Any:
    """What an ended call returned, or its refusal."""
    if run.state == runs.State.COMPLETED:
        return run.output
    if run.in_doubt:
        raise doubts.refusal_for(run)
    cancelled = Refusal(Code.FAILED, "It was cancelled.", "Se canceló.")
    raise Refusal.of(Code(run.code or Code.FAILED), runs.reason_of(run) or cancelled.phrase)


def carried_out_by(tx: Tx, run: Run) -> list[Run]:
    """The irreversible calls that were done, or may have been, by this run and by those that it retries."""
    acts = [call for call in tx.find_all(Run, parent_id=run.id) if call.fingerprint]
    done = [call for call in acts if call.state == runs.State.COMPLETED or doubts.may_have_happened(tx, call)]
    return done + (carried_out_by(tx, tx.get(Run, run.retry_of)) if run.retry_of else [])


def _begin(tx: Tx, run: Run) -> Work | None:
    resumed = journal.began_to_act(tx, run)
    verb, caller = tx.kernel.catalog.verb(run.input["verb"], tx), caller_of(tx, run)
    if resumed and run.input["effect"] != Effect.READ and not verb.resumes:
        raise Refusal(
            Code.UNKNOWN_RESULT,
            "The service stopped while it was under way, so it may have been done in part or in full.",
            "El servicio se detuvo mientras se hacía, así que puede haberse hecho en parte o del todo.",
        )
    access.check(verb, caller)
    args = verb.parse(run.input["args"])
    try:
        stakes = verb.stakes(Call(tx, caller), args)
    except NotNow as refusal:
        approval = tx.find(Decision, run_id=run.id, state=decisions.State.ANSWERED) if run.background else None
        until = (approval.settled_at or 0) + APPROVAL_KEEPS_S if approval else 0
        if approval is None or resumed or until <= tx.now:
            raise
        runs.park(tx, run, event_key=refusal.event_key, until=until)
        decisions.refresh(tx, approval)
        return None
    same = run.fingerprint and run.input["scope"] == (stakes.scope and stakes.scope.key)
    if stakes.effect == Effect.IRREVERSIBLE and not same:
        raise Refusal(
            Code.CONFLICT,
            "It would no longer do the same as when it was asked for, so it was not done. Ask for it again.",
            "Ya no haría lo mismo que cuando se pidió, así que no se ha hecho. Vuelve a pedirlo.",
        )
    if run.fingerprint:
        doubts.refuse_if_in_doubt(tx, run.fingerprint)
    if not verb.outside:
        call = Call(tx, caller, lambda: [files.content(tx, file_id) for file_id in run.input.get("files", ())])
        _complete(tx, run, verb, verb.function(call, **args))
        return None
    if not resumed:
        journal.append(tx, run, journal.Kind.INTENT, {"verb": verb.name})
    return partial(_act, verb, caller, args)


async def _act(verb: Verb, caller: Caller, args: dict[str, Any], claim: Claim) -> None:
    result = await verb.function(Errand(claim, caller), **args)
    await claim.finish(_complete, verb, result)


def _complete(tx: Tx, run: Run, verb: Verb, result: Any) -> None:
    output = verb.dump(result)
    runs.complete(tx, run, output if verb.secret else tx.mask.deep(output))


CALL = feature.kind(RunKind("verb", _begin, outlived=True))


@feature.on(RunEnded)
def _account_for_it(tx: Tx, event: RunEnded) -> None:
    run = event.run
    if run.kind != CALL.name or run.input["effect"] == Effect.READ:
        return
    if run.fingerprint and doubts.may_have_happened(tx, run):
        run = doubts.ask(tx, run)
    outcome = Code.UNKNOWN_RESULT if run.in_doubt else run.state
    who = {"run_id": run.id, "approved_by": run.input.get("approved_by")}
    access.audit(tx, caller_of(tx, run), run.input["verb"], run.input["args"], outcome, **who)
    if approval := tx.find(Decision, run_id=run.id, state=decisions.State.ANSWERED):
        decisions.refresh(tx, approval)
