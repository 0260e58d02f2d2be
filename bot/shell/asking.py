"""`relevo ask`: put a question to people, and wait. Only their approval is a success."""

import asyncio
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from bot.settings import Settings
from bot.shell.calling import Do, connected
from engine.kernel.refusals import Code, Refusal

APPROVED, NOT_APPROVED, UNANSWERED = 0, 1, 3
POLL_EVERY_S = 0.5
OUTAGE_GRACE_S = 60


async def ask(settings: Settings, args: Mapping[str, Any]) -> int:
    _, stop = settings.locale, asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with connected(settings) as do:
        decision = await do("decisions.ask", {**args, "lapses": True})  # Past its deadline, nothing waits for a yes.
        ref, deadline = decision["id"], datetime.fromisoformat(decision["deadline"])
        waiting = _(
            "{ref} waits for an answer until {at:when}.",
            "{ref} espera respuesta hasta el {at:when}.",
            ref=ref,
            at=deadline,
        )
        print(waiting, *_unserved(settings), file=sys.stderr, flush=True)
        while decision["state"] == "open":
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), POLL_EVERY_S)
            if stop.is_set():  # Nobody should be left approving a pipeline that is gone.
                decision = await do("decisions.withdraw", {"decision": ref})
                break
            decision = await _look(do, decision, deadline)
    if decision["state"] != "answered":
        print(_("{ref}: no answer.", "{ref}: sin respuesta.", ref=ref))
        return UNANSWERED
    if decision["choice"] == "approve":
        print(_("{id}: approved by {by}.", "{id}: aprobada por {by}.", **decision))
        return UNANSWERED if stop.is_set() else APPROVED
    print(_("{id}: rejected by {by}.", "{id}: rechazada por {by}.", **decision))
    return NOT_APPROVED


async def _look(do: Do, decision: dict[str, Any], deadline: datetime) -> Any:
    """The wait outlasts a restart of the service."""
    try:
        return await do("decisions.get", {"decision": decision["id"]})
    except Refusal as refusal:
        overdue = (datetime.now(deadline.tzinfo) - deadline).total_seconds() > OUTAGE_GRACE_S
        if overdue or refusal.code not in (Code.UNAVAILABLE, Code.RATE_LIMITED):
            raise
        return decision


def _unserved(settings: Settings) -> list[str]:
    if settings.relevo_url:
        return []
    from bot.service import service_lock

    with suppress(Refusal), service_lock(settings):
        return [
            settings.locale(
                "Relevo is not running, so its card goes out once you start it.",
                "Relevo no está en marcha, así que la tarjeta saldrá cuando lo arranques.",
            )
        ]
    return []
