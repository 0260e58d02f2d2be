"""An irreversible action that began and left no result goes to a person, and is not repeated meanwhile."""

from engine.kernel import decisions, journal, reviews, runs
from engine.kernel.briefs import Audience, Brief, Option
from engine.kernel.catalog import Feature
from engine.kernel.events import DecisionSettled
from engine.kernel.phrases import Phrase
from engine.kernel.refs import decision_ref
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from storage.tables import Decision, Run

feature = Feature()

KIND = "unknown_result"
HAPPENED = Option(
    "happened",
    Phrase("It happened", "Sí, se hizo"),
    Phrase("it is recorded as done.", "queda anotado como hecho."),
)
DID_NOT = Option(
    "did_not",
    Phrase("It did not", "No se hizo"),
    Phrase("it can be asked for again.", "se podrá volver a pedir."),
)


def may_have_happened(tx: Tx, run: Run) -> bool:
    if run.state == runs.State.COMPLETED or not journal.began_to_act(tx, run):
        return False
    # A verb that refuses promises that it did nothing. Our own reasons for ending a run promise nothing.
    return run.code in (None, Code.UNKNOWN_RESULT, Code.INTERNAL)


def ask(tx: Tx, run: Run) -> Run:
    details, files = reviews.details_of(tx, run)
    brief = Brief(
        title=Phrase("Unknown result", "Resultado desconocido"),
        changed=Phrase(
            "This began and left no result: {summary}. {reason}",
            "Esto empezó y no dejó resultado: {summary}. {reason}",
            summary=reviews.summary_of(run),
            reason=runs.reason_of(run) or "",
        ),
        details=details,
        files=files,
        question=Phrase("Can you check whether it happened?", "¿Puedes comprobar si llegó a hacerse?"),
        options=(HAPPENED, DID_NOT),
        fallback=Phrase("it is not repeated.", "no se repite."),
    )
    people = {run.requester_id, run.input.get("approved_by")}
    decisions.ask(
        tx,
        KIND,
        brief,
        Audience(members=tuple(sorted(filter(None, people)))),
        key=f"{KIND}:{run.fingerprint}",
        data={"run": run.id},
        requester_id=run.requester_id,
        origin=run.address,
    )
    return tx.update(run, in_doubt=True)


def refuse_if_in_doubt(tx: Tx, fingerprint: str) -> None:
    if tx.find(Run, fingerprint=fingerprint, in_doubt=True):
        raise Refusal(
            Code.CONFLICT,
            "This same call was begun before, and nobody knows yet whether it happened. It stays refused until "
            "someone answers: /review {decision}",
            "Esta misma acción ya se empezó y aún no se sabe si llegó a hacerse. No se repetirá hasta que "
            "alguien responda: /revisar {decision}",
            decision=decision_ref(tx.find_all(Decision, key=f"{KIND}:{fingerprint}")[-1].id),
        )


def refusal_for(run: Run) -> Refusal:
    return Refusal(
        Code.UNKNOWN_RESULT,
        "Nobody knows whether it happened. {reason} A person has been asked to check; do not repeat it.",
        "No se sabe si llegó a hacerse. {reason} Se ha pedido a una persona que lo compruebe; no lo repitas.",
        reason=runs.reason_of(run) or "",
    )


@feature.on(DecisionSettled)
def _lift_the_doubt(tx: Tx, event: DecisionSettled) -> None:
    decision = event.decision
    if decision.kind == KIND and decision.state == decisions.State.ANSWERED:
        run = tx.get(Run, decision.data["run"])
        tx.update(run, in_doubt=False, output={"happened": decision.choice == HAPPENED.key})
