"""While the provider keeps failing, background work waits for it, instead of failing run by run."""

from engine.kernel import members, outbox, runs
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Refusal
from engine.kernel.roles import Role
from engine.kernel.tx import Tx
from storage.tables import Fact, Run

RETRY_EVERY_S = 300
_DOWN_UNTIL = "model_down_until"
_BACK = "model"


def is_on(tx: Tx) -> bool:
    """Whether the provider is down, and it is not yet time to try it again."""
    return bool(tx.fact(_DOWN_UNTIL, 0) > tx.now)


def waits(tx: Tx, run: Run) -> bool:
    """Park a background run if the provider is down. Now and then one run is let through, to find out."""
    until = tx.fact(_DOWN_UNTIL) if run.background else None
    if until is None:
        return False
    if until <= tx.now:
        tx.set_fact(_DOWN_UNTIL, tx.now + RETRY_EVERY_S)
        return False
    runs.park(tx, run, event_key=_BACK, until=until)
    return True


def began(tx: Tx, run: Run, cause: Refusal) -> None:
    """A person in a chat is told at once. Other work waits, and the admins are told once."""
    if not run.background:
        runs.fail(tx, run, cause)
        return
    if tx.fact(_DOWN_UNTIL) is None:
        paused = Phrase(
            "Background work is paused, and will go on by itself when the model is back. {cause}",
            "El trabajo en segundo plano está en pausa y seguirá solo cuando vuelva el modelo. {cause}",
            cause=cause.phrase,
        )
        for admin in members.with_role(tx, Role.ADMIN):
            outbox.tell(tx, admin, paused)
    tx.set_fact(_DOWN_UNTIL, tx.now + RETRY_EVERY_S)
    waits(tx, run)


def ended(tx: Tx) -> None:
    if tx.delete(Fact, name=_DOWN_UNTIL):
        runs.wake_all(tx, _BACK)
