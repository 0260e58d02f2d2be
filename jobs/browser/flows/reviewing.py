"""A person approves or corrects what was extracted, and the bot starts with that."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from engine.kernel import decisions, gate, runs
from engine.kernel.briefs import APPROVE, REJECT, Audience, Brief, Option
from engine.kernel.catalog import Feature
from engine.kernel.events import DecisionSettled
from engine.kernel.invalid import refusal_for
from engine.kernel.phrases import Phrase, joined
from engine.kernel.refs import run_ref
from engine.kernel.refusals import Code, Refusal
from engine.kernel.reviews import shown_whole
from engine.kernel.tx import Tx
from engine.kernel.verbs import Call, Caller, Via
from jobs.browser import captures, starting, variables
from jobs.browser.finding import bot_ref, file_ref, key_of
from storage.tables import Member, Run, StoredFile
from storage.tables.bots import Bot

feature = Feature()

REVIEW = "flow_review"
CORRECT = Option(
    "correct",
    Phrase("Correct", "Corregir"),
    Phrase(
        "reply with field=value for each one that is wrong, and it goes on with those.",
        "responde con campo=valor por cada dato incorrecto y sigue con esos.",
    ),
    takes_text=True,
)


def all_optional(fields: captures.Declared) -> captures.Declared:
    """So that a model can say that the document lacks one."""
    return [{**field, "optional": True} for field in fields]


def is_needed(tx: Tx, run: Run) -> bool:
    """Also in a flow with no review, a document that has started its bot does not start it again unasked."""
    return bool(run.input["flow"]["review"] or tx.find(Run, key=_handed_key(run)))


def ask(tx: Tx, run: Run, values: dict[str, Any]) -> None:
    flow = run.input["flow"]
    bot, missing = tx.find(Bot, id=flow["bot_id"]), _missing(flow["fields"], values)
    details, long = shown_whole(tx, run, {name: "—" if v is None else v for name, v in values.items()}, "fields")
    starts = Phrase("“{name}” starts with them.", "«{name}» empieza con ellos.", name=bot.name) if bot else None
    notes = [Phrase("I did not find: {names}.", "No encontré: {names}.", names=", ".join(missing))] if missing else []
    if purpose := run.input["purpose"]:  # Such as the mail that it came in.
        notes.insert(0, Phrase("It came with “{purpose}”.", "Llegó con «{purpose}».", purpose=purpose))
    if earlier := tx.find(Run, key=_handed_key(run)):
        again = (
            "This same document already started the bot, in {ref}.",
            "Este mismo documento ya inició el bot en {ref}.",
        )
        notes.append(Phrase(*again, ref=run_ref(earlier.id)))
    # Whoever gave the document has it at hand. Others need it to check against.
    document = (run.input["file"],) if flow["reviewers"] or not run.address else ()
    brief = Brief(
        title=Phrase.literal(f"{flow['name']}: {tx.get(StoredFile, run.input['file']).name}"),
        changed=joined(notes, " ") if notes else None,
        details=details,
        files=(*long, *document),
        question=Phrase("Are these values right?", "¿Son correctos estos datos?"),
        options=(replace(APPROVE, leads_to=starts), CORRECT, REJECT),
        fallback=Phrase("nothing is started.", "no se inicia nada."),
        lapses=True,
    )
    to = Audience.of(flow["reviewers"] or [f"member:{run.requester_id}"])
    decisions.ask(tx, REVIEW, brief, to, data=values, run_id=run.id, requester_id=run.requester_id, origin=run.address)
    runs.park(tx, run)


def hand_on(tx: Tx, run: Run, values: dict[str, Any]) -> dict[str, Any]:
    """Start the flow's bot, if it has one, and return the flow's output."""
    flow = run.input["flow"]
    if missing := _missing(flow["fields"], values):
        raise Refusal(
            Code.INVALID,
            "Nothing was started, because this is missing: {names}. In a review, give it as {first}=…",
            "No se ha iniciado nada porque falta: {names}. En una revisión, indícalo como {first}=…",
            names=", ".join(missing),
            first=missing[0],
        )
    if flow["bot_id"] is None:
        return {"values": values, "bot_run": None}
    bot = tx.find(Bot, id=flow["bot_id"])
    if bot is None:
        raise Refusal(Code.NOT_FOUND, "The flow's bot has been deleted.", "El bot de este flujo se ha eliminado.")
    caller = Caller(tx.get(Member, run.requester_id), Via.JOB, run.address, run.private, run=run)
    args = {"bot": bot_ref(bot.id), "inputs": variables.from_upstream(bot, values)}
    # The yes was the review, or without one, the call that started the flow.
    cleared = gate.clearance(tx.kernel.catalog.verb("bots.run"), starting.stakes_of(Call(tx, caller), bot))
    outcome = gate.submit(tx, caller, "bots.run", args | {"files": [file_ref(run.input["file"])]}, cleared=cleared)
    assert isinstance(outcome, gate.Done)
    tx.update_where(Run, {"key": _handed_key(run)}, key=None)
    tx.update(run, key=_handed_key(run))
    return {"values": values, "bot_run": outcome.result["id"]}


def _handed_key(run: Run) -> str:
    """Held by the latest run of a flow that gave this document to its bot."""
    return f"flow:{run.input['flow']['id']}:{run.input['digest']}"


@feature.on(DecisionSettled)
def _go_on(tx: Tx, event: DecisionSettled) -> None:
    """A refusal here undoes the answer, so the decision stays open and its reviewer is told why."""
    decision = event.decision
    run = tx.get(Run, decision.run_id) if decision.kind == REVIEW else None
    if run is None or runs.is_over(run):
        return
    if decision.state == decisions.State.EXPIRED:
        runs.fail(tx, run, Refusal(Code.FAILED, "Nobody reviewed it in time.", "Nadie lo revisó a tiempo."))
    elif decision.choice in (APPROVE.key, CORRECT.key):
        values = decision.data
        if decision.choice == CORRECT.key or variables.pairs_in(decision.note or ""):
            values = _corrected(run.input["flow"]["fields"], values, decision.note or "")
        runs.wake(tx, tx.update(run, input=run.input | {"result": hand_on(tx, run, values)}))
    else:
        runs.cancel(tx, run, Phrase("Its values were rejected.", "Se rechazaron sus datos."))


def _missing(fields: captures.Declared, values: Mapping[str, Any]) -> list[str]:
    return [field["name"] for field in fields if not field["optional"] and values[field["name"]] in (None, "")]


def _corrected(fields: captures.Declared, values: dict[str, Any], words: str) -> dict[str, Any]:
    names, pairs = {key_of(field["name"]): field["name"] for field in fields}, variables.pairs_in(words)
    if not pairs:
        raise Refusal(
            Code.INVALID,
            "Nothing was changed. Write each correction as field=value. The fields are: {names}.",
            "No se ha cambiado nada. Escribe cada corrección como campo=valor. Los campos son: {names}.",
            names=", ".join(names.values()),
        )
    changes = {names.get(key_of(name), name): value or None for name, value in pairs.items()}
    try:
        return captures.validated(all_optional(fields), values | changes)
    except ValidationError as error:
        raise refusal_for(error, known=list(names.values())) from None
