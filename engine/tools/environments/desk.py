"""The service's side of a computer's requests. All that it knows is in rows, so any process can take any request."""

from dataclasses import dataclass

from sqlalchemy import select, update
from sqlmodel import col

from engine.kernel.phrases import shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.runs import State
from engine.kernel.signals import Nudge
from engine.kernel.tx import Tx
from engine.kernel.vault import digest
from engine.tools.environments import presence, wire
from storage.prepared import Prepared
from storage.tables import Member, Run
from storage.tables.environments import Environment, EnvironmentCall, EnvironmentChunk

REDIAL_S = 3
"""How long a computer whose connection broke has to come back before it counts as offline."""

_EDITIONS = Prepared(
    select(col(Environment.name), col(Environment.edition)).where(col(Environment.session).is_not(None))
)


@dataclass(frozen=True)
class Hold:
    """Keep the request open until then, or until the environment has another edition."""

    name: str
    edition: int
    until: float


def holder_of(tx: Tx, token: str | None) -> Environment:
    found = tx.find(Environment, digest=digest(token or ""))
    if found is None:
        raise Refusal(
            Code.UNAUTHENTICATED,
            "This token was revoked, or is not an environment's. Get a new one in chat with: /env create NAME",
            "Este token se revocó o no es el de un entorno. Pide otro en el chat con: /entorno crear NOMBRE",
        )
    return found


def greet(tx: Tx, token: str, hello: wire.Hello) -> None:
    """The newest `relevo connect` takes over, so that one that was killed never blocks its successor."""
    environment = holder_of(tx, token)
    if presence.canonical(hello.name) != environment.name:
        raise Refusal(
            Code.FORBIDDEN,
            "This token is for the environment {name}, not {given}. Use: relevo connect --name {name}",
            "Este token es del entorno {name}, no de {given}. Usa: relevo connect --name {name}",
            name=environment.name,
            given=shortened(hello.name, 60),
        )
    if environment.session != hello.session:
        tx.update(environment, session=hello.session, turn=0, confined=hello.confined)
        ring(tx, environment.name)
    _seen(tx, environment, for_s=wire.GRACE_S)


def poll(tx: Tx, token: str, asked: wire.Poll) -> wire.News | Hold:
    """Calls are handed only to a request that has just come, never to one that was held.

    A computer that went to sleep in the meantime takes nothing, so nothing is left in doubt.
    """
    environment = _served_by(tx, token, asked)
    if asked.turn <= environment.turn or not tx.update_where(Environment, _as_seen(environment), turn=asked.turn):
        return wire.News()  # It was overtaken, so nobody waits for the answer.
    news, wanted = wire.News(), set()
    for call in tx.find_all(EnvironmentCall, environment=environment.name):
        run = tx.find(Run, id=call.run_id, epoch=call.epoch, state=State.RUNNING)
        if run is None:
            continue
        wanted.add(call.id)
        if tx.update_where(EnvironmentCall, {"id": call.id, "session": None}, session=asked.session):
            order = wire.ORDER.validate_json(tx.kernel.vault.open(call.sealed))
            news.calls.append(wire.Handed(id=call.id, member=tx.get(Member, run.requester_id).name, order=order))
        elif call.session == asked.session and call.id not in asked.holding:
            report(tx, call, wire.Report(refused=wire.Refused.of(_never_arrived(environment.name))))
    news.stop = sorted(set(asked.holding) - wanted)
    if news.calls or news.stop or asked.at_once:
        _seen(tx, environment, for_s=wire.GRACE_S)
        return news
    hold_s = wire.BUSY_HOLD_S if asked.holding else wire.HOLD_S
    _seen(tx, environment, for_s=hold_s + wire.GRACE_S)
    return Hold(environment.name, environment.edition, tx.now + hold_s)


def hung_up(tx: Tx, name: str, asked: wire.Poll) -> None:
    still = {"name": name, "session": asked.session, "turn": asked.turn}
    tx.update_where(Environment, still, online_until=tx.now + REDIAL_S)


def leave(tx: Tx, token: str, visit: wire.Visit) -> None:
    disconnect(tx, _served_by(tx, token, visit))


def disconnect(tx: Tx, environment: Environment) -> None:
    tx.update(environment, session=None, online_until=0)
    for call in tx.find_all(EnvironmentCall, environment=environment.name):
        tx.signal(Nudge(call.run_id))


def awaited_call(tx: Tx, token: str, path: wire.CallPath) -> EnvironmentCall | None:
    """The call, if it was handed to this very session and its report is still wanted."""
    name = _served_by(tx, token, path).name
    return tx.find(EnvironmentCall, id=path.call, environment=name, session=path.session, report=None)


def keep_chunk(tx: Tx, call_id: int, position: int, data: bytes) -> None:
    if tx.find(EnvironmentCall, id=call_id, report=None):
        tx.put(EnvironmentChunk, call_id=call_id, position=position, data=data)


def report(tx: Tx, call: EnvironmentCall, how: wire.Report) -> None:
    if tx.update_where(
        EnvironmentCall, {"id": call.id, "report": None}, report=tx.mask.deep(how.model_dump(mode="json"))
    ):
        tx.signal(Nudge(call.run_id))


def ring(tx: Tx, name: str) -> None:
    """End the request that is being held, so that the computer asks again."""
    tx.execute(update(Environment).where(col(Environment.name) == name).values(edition=col(Environment.edition) + 1))


def editions(tx: Tx) -> dict[str, int]:
    return {row["name"]: row["edition"] for row in tx.query(_EDITIONS)}


def _served_by(tx: Tx, token: str, visit: wire.Visit) -> Environment:
    environment = holder_of(tx, token)
    if environment.session != visit.session:
        raise Refusal(
            Code.CONFLICT,
            "Another `relevo connect` has taken over {name}. If it was not you, run in chat: /env revoke {name}",
            "Otro `relevo connect` se ha hecho cargo de {name}. Si no has sido tú, escribe en el chat: "
            "/entorno revocar {name}",
            name=environment.name,
        )
    return environment


def _as_seen(environment: Environment) -> dict[str, object]:
    return {"name": environment.name, "session": environment.session, "turn": environment.turn}


def _seen(tx: Tx, before: Environment, *, for_s: float) -> None:
    tx.update(before, seen_at=tx.now, online_until=tx.now + for_s)
    # A process whose clock is ahead may have taken it for offline when this one never did.
    if before.online_until <= tx.now or tx.find(Run, event_key=presence.back_key(before.name)):
        tx.emit(presence.CameOnline(before.name))


def _never_arrived(name: str) -> Refusal:
    return Refusal(
        Code.UNAVAILABLE,
        "The connection to {name} broke before this reached it, so it was not done. Try again.",
        "La conexión con {name} se cortó antes de que esto le llegara, así que no se ha hecho. Vuelve a intentarlo.",
        name=name,
    )
