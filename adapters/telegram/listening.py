"""Keeping updates coming, by polling or by a webhook, through whatever goes wrong."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NoReturn, TypeVar

import structlog
from telegram.error import BadRequest, Conflict, NetworkError, RetryAfter, TelegramError

from adapters.telegram.failures import fault_for, says, wait_s
from adapters.telegram.receiving import Receiving
from adapters.telegram.transport import Api
from adapters.telegram.wire import UPDATE_KINDS
from engine.kernel.clock import Clock, backoff_s
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal

LONG_POLL_S = 25
POLL_MARGIN_S = 10
MAX_CONFLICT_WAIT_S = 5.0
"""Short, because the other reader is usually our own previous process on its way out."""
MAX_OUTAGE_WAIT_S = 15.0

NOT_STORED = Phrase(
    "Messages from Telegram cannot be stored just now. Telegram keeps them for a day. Check the database and the log.",
    "Ahora no se pueden guardar los mensajes de Telegram, que los conserva un día. "
    "Revisa la base de datos y el registro.",
)

T = TypeVar("T")
log = structlog.get_logger()


class Listening:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._api = api
        self._clock = clock
        self._failures = 0
        self.fault: Phrase | None = None

    async def poll(self, receiving: Receiving) -> NoReturn:
        offset = None
        while True:
            offset = await self.insist(partial(self._take_batch, receiving, offset))

    async def set_webhook(self, url: str, secret: str) -> None:
        params = {"url": url, "secret_token": secret, "allowed_updates": UPDATE_KINDS}
        try:
            await self._api.call("setWebhook", params)
        except BadRequest as error:
            raise Refusal(
                Code.INVALID,
                "Telegram refused the webhook ({detail}). RELEVO_PUBLIC_URL must be a public https address, "
                "and TELEGRAM_WEBHOOK_SECRET may hold only letters, digits, _ and -.",
                "Telegram ha rechazado el webhook ({detail}). RELEVO_PUBLIC_URL debe ser una dirección https "
                "pública y TELEGRAM_WEBHOOK_SECRET solo admite letras, cifras, _ y -.",
                detail=error.message,
            ) from None

    async def insist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Try until it works, with `fault` saying why it does not."""
        while True:
            try:
                result = await attempt()
            except Exception as error:
                await self._clock.sleep(self._note(error))
            else:
                if self.fault:
                    log.info("telegram.recovered")
                else:
                    # Only at the second success, so that two pollers that oust each other slow down.
                    self._failures = 0
                self.fault = None
                return result

    def _note(self, error: Exception) -> float:
        """Record the fault, and return how long to wait."""
        self._failures += 1
        first = self.fault is None
        if isinstance(error, TelegramError):
            self.fault = fault_for(error)
        else:
            self.fault = error.phrase if isinstance(error, Refusal) else NOT_STORED
        if first:
            log.warning("telegram.not_receiving", fault=str(self.fault), exc_info=self.fault is NOT_STORED)
        if isinstance(error, RetryAfter):
            return wait_s(error)
        most = MAX_CONFLICT_WAIT_S if isinstance(error, Conflict) else MAX_OUTAGE_WAIT_S
        return backoff_s(self._failures, most=most)

    async def _take_batch(self, receiving: Receiving, offset: int | None) -> int | None:
        """Return the offset that confirms this batch.

        It is used once and forgotten: after a quiet week Telegram numbers updates afresh, and an old
        offset would discard them unseen.
        """
        updates = await self._get_updates(offset)
        if not updates:
            return None
        await receiving.take(updates)
        ids = [update.get("update_id") for update in updates if isinstance(update, dict)]
        numbers = [number for number in ids if isinstance(number, int)]
        if not numbers:
            raise NetworkError("Updates without an id")
        return numbers[-1] + 1

    async def _get_updates(self, offset: int | None) -> Any:
        # After a fault, ask for an answer at once, so that a quiet bot is seen to be well again.
        hold_s = 0 if self.fault else LONG_POLL_S
        params = {"offset": offset, "timeout": hold_s, "allowed_updates": UPDATE_KINDS}
        ask = partial(self._api.call, "getUpdates", params, timeout_s=hold_s + POLL_MARGIN_S)
        try:
            return await ask()
        except Conflict as error:
            if not says(error, "webhook"):
                raise
        log.info("telegram.deleting_webhook")
        await self._api.call("deleteWebhook", {"drop_pending_updates": False})
        return await ask()
