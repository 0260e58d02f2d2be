"""The gate that every call passes, whichever way it came: permission, review, audit."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson
from sqlmodel import col

from engine.kernel import access, calls, decisions, doubts, reviews, runs
from engine.kernel.masking import Mask
from engine.kernel.phrases import Phrase
from engine.kernel.refs import decision_ref, run_ref
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import is_admin
from engine.kernel.tx import Tx
from engine.kernel.values import check_nesting
from engine.kernel.verbs import Call, Caller, Effect, Stakes, Verb, Via
from storage import files
from storage.tables import Allowance, Decision, Run

if TYPE_CHECKING:
    from engine.kernel.core import Kernel

MAX_ARGS_BYTES = 2**20


@dataclass(frozen=True)
class Done:
    result: Any
    """As JSON values."""


@dataclass(frozen=True)
class Started:
    run_id: int


@dataclass(frozen=True)
class InReview:
    run_id: int
    decision_id: int


Outcome = Done | Started | InReview


def submit(
    tx: Tx,
    caller: Caller,
    name: str,
    args: Mapping[str, Any],
    *,
    key: str | None = None,
    purpose: str = "",
    cleared: str | None = None,
) -> Outcome:
    """Call a verb. A refusal leaves nothing written. `key` names the run, if the call needs one.

    `cleared` is the `clearance` that was approved beforehand, for work that goes on unattended.
    """
    verb, caller = tx.kernel.catalog.verb(name, tx), access.bounded(tx, caller)
    access.check(verb, caller)
    _check_content(tx, verb, args)
    parsed = verb.parse(args)
    call = Call(tx, caller)
    with tx.savepoint():
        stakes = verb.stakes(call, parsed)
        fingerprint, in_review = None, False
        if stakes.effect == Effect.IRREVERSIBLE:
            fingerprint = _fingerprint(verb, parsed)
            doubts.refuse_if_in_doubt(tx, fingerprint)
            in_review = _needs_review(tx, caller, verb, stakes, fingerprint, cleared)
        if not (in_review or verb.outside):
            result = verb.dump(verb.function(Call(tx, caller, stakes.files, purpose), **parsed))
            if stakes.effect != Effect.READ:
                access.audit(tx, caller, name, {} if verb.secret else args, runs.State.COMPLETED)
            return Done(result if verb.secret else tx.mask.deep(result))
        enclosed = stakes.files()
        if in_review and (twin := _already_in_review(tx, caller, fingerprint, enclosed)):
            return twin
        run = _create_run(tx, caller, verb, args, stakes, in_review, key=key, fingerprint=fingerprint)
        if enclosed:
            copies = [files.save(tx, *file, run_id=run.id, now=tx.now).id for file in enclosed]
            run = tx.update(run, input=run.input | {"files": copies})
        if not in_review:
            return Started(run.id)
        access.audit(tx, caller, name, args, runs.State.NEEDS_REVIEW, run_id=run.id)
        return InReview(run.id, reviews.ask(tx, run, caller, stakes, purpose).id)


def clearance(verb: Verb, stakes: Stakes) -> str:
    """What a yes given once covers. It stops covering a call that has come to reach further."""
    return f"{verb.name} {stakes.scope.key if stakes.scope else ''}"


def review_again(tx: Tx, expired: Run) -> Run:
    """A new run for a call whose review expired. Its arguments are the same, and it is checked at approval."""
    kept = ("input", "fingerprint", "requester_id", "agent_id", "conversation_id", "address", "private")
    columns = {name: getattr(expired, name) for name in (*kept, "parent_id", "root_id", "depth", "background")}
    return runs.create(tx, calls.CALL, state=runs.State.NEEDS_REVIEW, **columns)


async def call(
    kernel: "Kernel", who: Callable[[Tx], Caller], name: str, args: Mapping[str, Any], *, purpose: str = ""
) -> Any:
    """Call a verb from outside any transaction, and wait for its result."""
    verb = kernel.catalog.verbs.get(name) or await kernel.read(lambda tx: kernel.catalog.verb(name, tx))
    only_reads = verb.effect == Effect.READ and not (verb.outside or verb.audited)
    transact = kernel.read if only_reads else kernel.write
    return await result_of(kernel, await transact(lambda tx: submit(tx, who(tx), name, args, purpose=purpose)))


async def result_of(kernel: "Kernel", outcome: Outcome) -> Any:
    match outcome:
        case Done(result):
            return result
        case Started(run_id):
            return calls.result_of(await kernel.outcome(run_id))
        case InReview(run_id, decision_id):
            return {"id": run_ref(run_id), "state": "needs_review", "decision": decision_ref(decision_id)}


def _check_content(tx: Tx, verb: Verb, args: Mapping[str, Any]) -> None:
    try:
        fits = len(orjson.dumps(args)) <= MAX_ARGS_BYTES
    except TypeError:
        fits = False
    if not fits:
        raise Refusal(
            Code.TOO_LARGE,
            "The arguments are too large or too deeply nested: the limit is 1 MB of JSON.",
            "Los argumentos son demasiado grandes o están demasiado anidados: el límite es 1 MB de JSON.",
        )
    check_nesting(args)
    if (Mask() if verb.secret else tx.mask).deep(args) != args:
        raise Refusal(
            Code.INVALID,
            "The arguments hold a stored secret or a NUL character. Refer to a secret by name, as {{{{secret:NAME}}}}.",
            "Los argumentos contienen un secreto guardado o un carácter NUL. Menciona el secreto por su nombre: "
            "{{{{secret:NOMBRE}}}}.",
        )


def _fingerprint(verb: Verb, parsed: Mapping[str, Any]) -> str:
    """The same for the same call, however it was spelt, and however long it would wait."""
    essence = {name: value for name, value in parsed.items() if name != "timeout_s"}
    return hashlib.sha256(orjson.dumps([verb.name, essence], option=orjson.OPT_SORT_KEYS)).hexdigest()


def _needs_review(tx: Tx, caller: Caller, verb: Verb, stakes: Stakes, fingerprint: str, cleared: str | None) -> bool:
    if cleared == clearance(verb, stakes):
        return _repeats_an_attempt(tx, caller, fingerprint)  # Each firing is meant to do what the last one did.
    if caller.via == Via.JOB and caller.agent is None:  # Nobody is there, so the call is nobody's yes.
        return True
    if not caller.is_model:  # A person's own call is their yes.
        return stakes.unconfirmed or (stakes.admin_only and not is_admin(caller.member))
    if caller.agent is None:  # Standing permissions are given to our own agents alone.
        return True
    scope, holder = stakes.scope and stakes.scope.key, caller.run and caller.run.input.get("holder")
    standing = tx.find_all(Allowance, verb=verb.name, scope=scope, agent_id=caller.agent.id)
    allowed = any(allowance.holder in ("", holder) for allowance in standing)
    return not allowed or _would_repeat(tx, caller, fingerprint)


def _would_repeat(tx: Tx, caller: Caller, fingerprint: str) -> bool:
    """A standing permission does not cover doing again what an earlier attempt did, or may have done."""
    last = tx.select(Run, col(Run.fingerprint) == fingerprint, order_by=[col(Run.id).desc()], limit=1)
    if last and last[0].state != runs.State.COMPLETED and (last[0].output or {}).get("happened"):
        return True
    return _repeats_an_attempt(tx, caller, fingerprint)


def _repeats_an_attempt(tx: Tx, caller: Caller, fingerprint: str) -> bool:
    retried = caller.run and caller.run.retry_of
    done = calls.carried_out_by(tx, tx.get(Run, retried)) if retried else []
    return any(run.fingerprint == fingerprint for run in done)


def _already_in_review(
    tx: Tx, caller: Caller, fingerprint: str | None, enclosed: Sequence[files.Content]
) -> InReview | None:
    same = {"requester_id": caller.member.id, "conversation_id": caller.run and caller.run.conversation_id}
    alike = tx.find_all(Run, fingerprint=fingerprint, state=runs.State.NEEDS_REVIEW, **same)
    data = [file.data for file in enclosed]
    twin = next((run for run in alike if [files.load(tx, n) for n in run.input.get("files", ())] == data), None)
    decision = twin and tx.find(Decision, run_id=twin.id, state=decisions.State.OPEN)
    return InReview(twin.id, decision.id) if twin and decision else None


def _create_run(
    tx: Tx,
    caller: Caller,
    verb: Verb,
    args: Mapping[str, Any],
    stakes: Stakes,
    in_review: bool,
    **columns: Any,
) -> Run:
    summary = stakes.summary or Phrase("Run {verb}", "Ejecutar {verb}", verb=verb.name)
    aside = verb.private and not caller.private  # A run, with its result, is open to everyone at its address.
    return runs.create(
        tx,
        calls.CALL,
        state=runs.State.NEEDS_REVIEW if in_review else runs.State.QUEUED,
        parent=caller.run,
        awaited=bool(caller.run) and not in_review,
        requester_id=caller.member.id,
        address=caller.member.address if aside else caller.address,
        private=caller.private or aside,
        time_left_s=max(calls.CALL.limit_s, caller.run.time_left_s if caller.run else 0),
        input={
            "verb": verb.name,
            "args": args,
            "via": caller.via,
            "key": caller.key.id if caller.key else None,
            "effect": stakes.effect,
            "scope": stakes.scope and stakes.scope.key,
            "summary": summary.dump(),
            "under": caller.run and caller.run.input.get("under"),
            "folder": str(Path.cwd()) if caller.via == Via.CLI else None,  # The service may be the one to run it.
        },
        **columns,
    )
