"""A run's side of a call to a computer: leave it as a row, and wait for the row to get its report."""

import asyncio
from contextlib import suppress

from engine.kernel.refusals import Code, Refusal
from engine.kernel.signals import Nudge
from engine.kernel.tx import Tx
from engine.kernel.verbs import Effect, Errand
from engine.tools.environments import desk, presence, wire
from storage.errors import StorageUnavailable
from storage.tables import Run
from storage.tables.environments import Environment, EnvironmentCall, EnvironmentChunk

PICKUP_S = 5
REREAD_EVERY_S = 0.5


async def carry(errand: Errand, name: str, order: wire.Order) -> tuple[wire.Report, bytes]:
    """Have that computer do it. Returns its report, and the file if it read one."""
    claim, kernel, nudged = errand.claim, errand.claim.kernel, asyncio.Event()
    with kernel.dispatcher.listeners.watching(Nudge, claim.run.id, lambda _: nudged.set()):
        call = await claim.write(_post, name, order)
        try:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(REREAD_EVERY_S):
                        await nudged.wait()
                nudged.clear()
                # The computer goes on through an outage of the database, so giving up would only lose its result.
                with suppress(StorageUnavailable):
                    if await kernel.read(_is_settled, call.id) and (report := await claim.write(_outcome, call.id)):
                        break
            if report.refused:
                raise report.refused.refusal()
            chunks = await kernel.read(lambda tx: tx.find_all(EnvironmentChunk, call_id=call.id))
            return report, b"".join(chunk.data for chunk in chunks)
        finally:
            with suppress(StorageUnavailable):
                await asyncio.shield(kernel.write(_withdraw, call))


def lost(name: str) -> Refusal:
    return Refusal(
        Code.UNKNOWN_RESULT,
        "Contact with {name} was lost while this was under way there, so it may have been done in part or in full.",
        "Se perdió el contacto con {name} mientras se hacía allí, así que puede haberse hecho en parte o del todo.",
        name=name,
    )


def _post(tx: Tx, run: Run, name: str, order: wire.Order) -> EnvironmentCall:
    if not presence.is_online(tx, name):
        raise presence.offline(name)
    sealed = tx.kernel.vault.seal(order.model_dump_json())
    desk.ring(tx, name)
    tx.signal(Nudge(run.id))
    return tx.insert(
        EnvironmentCall, environment=name, run_id=run.id, epoch=run.epoch, sealed=sealed, created_at=tx.now
    )


def _is_settled(tx: Tx, call_id: int) -> bool:
    call = tx.get(EnvironmentCall, call_id)
    environment = tx.get(Environment, call.environment)
    if call.report is not None or environment.online_until <= tx.now:
        return True
    return call.session != environment.session if call.session else tx.now > call.created_at + PICKUP_S


def _outcome(tx: Tx, run: Run, call_id: int) -> wire.Report | None:
    if not _is_settled(tx, call_id):
        return None
    call = tx.get(EnvironmentCall, call_id)
    if call.report is not None:
        return wire.Report.model_validate(call.report)
    if call.session is None:
        # Taking the row away is what makes "not done" true. If that fails, it has just been handed out.
        if not tx.delete(EnvironmentCall, id=call.id, session=None):
            return None
        tx.update_where(Environment, {"name": call.environment}, online_until=0)
        desk.ring(tx, call.environment)
    did_nothing = call.session is None or run.input["effect"] == Effect.READ
    return wire.Report(refused=wire.Refused.of((presence.offline if did_nothing else lost)(call.environment)))


def _withdraw(tx: Tx, call: EnvironmentCall) -> None:
    """A computer stops whatever it holds that has no row."""
    if tx.delete(EnvironmentCall, id=call.id, report=None):
        desk.ring(tx, call.environment)
        tx.signal(Nudge(call.run_id))
    tx.delete(EnvironmentCall, id=call.id)
