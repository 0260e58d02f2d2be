"""The queue of updates, and the two ways it reaches a bot: long polling and a webhook."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

import aiohttp

from tests.standins.server import changed, watch
from tests.standins.telegram_rules import Refused

MAX_BATCH = 100
WEBHOOK_RETRY_SECONDS = 0.05
LOOPBACK_HOSTS = {"127.0.0.1", "localhost", "::1"}

OTHER_POLLER = "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running"
WEBHOOK_IS_SET = (
    "Conflict: can't use getUpdates method while webhook is active; use deleteWebhook to delete the webhook first"
)


class Updates:
    def __init__(self):
        self.pending = {}  # By update id, until confirmed.
        self.webhook = None  # The parameters of the setWebhook in force.
        self.webhook_error = None
        self._last_id = 700_000
        self._owed = set()  # Ids behind the bot's offset, which it must see before it can confirm them.
        self._allowed = []
        self._poller = None

    def push(self, update):
        update = {"update_id": self._last_id + 1, **update}
        if update["update_id"] <= self._last_id:
            self._owed.add(update["update_id"])
        self._last_id = update["update_id"]
        if not self._allowed or update.keys() & self._allowed:
            self.pending[update["update_id"]] = update
        changed()
        return update

    def redeliver(self, update):
        self.pending[update["update_id"]] = update
        self._owed.add(update["update_id"])
        changed()

    async def poll(self, params):
        if self.webhook:
            raise Refused(409, WEBHOOK_IS_SET)
        self._allowed = params.get("allowed_updates", self._allowed)
        self._confirm(params.get("offset", 0))

        # As on Telegram, the newcomer wins and the waiting poller gets the conflict.
        self._poller = me = object()
        changed()
        await watch(lambda: self.pending or self.webhook or self._poller is not me, params.get("timeout", 0))
        if self.webhook:
            raise Refused(409, "Conflict: terminated by setWebhook request")
        if self._poller is not me:
            raise Refused(409, OTHER_POLLER)

        limit = max(1, min(params.get("limit", MAX_BATCH), MAX_BATCH))
        batch = sorted(self.pending)[:limit]
        self._owed.difference_update(batch)
        return [self.pending[update_id] for update_id in batch]

    def _confirm(self, offset):
        ids = sorted(self.pending)
        passed = ids[:offset] if offset < 0 else [update_id for update_id in ids if update_id < offset]
        for update_id in set(passed) - self._owed:
            del self.pending[update_id]

    def set_webhook(self, params):
        """With no `url`, go back to polling."""
        url = params.get("url")
        if url and urlsplit(url).hostname not in LOOPBACK_HOSTS:
            raise Refused(400, "Bad Request: bad webhook: Failed to resolve host: Name or service not known")
        if params.get("drop_pending_updates"):
            self.pending.clear()
        self._allowed = params.get("allowed_updates", self._allowed)
        self.webhook = params if url else None
        self.webhook_error = None
        return True

    def webhook_info(self, _params):
        return {
            "url": self.webhook["url"] if self.webhook else "",
            "has_custom_certificate": False,
            "pending_update_count": len(self.pending),
            **({"last_error_message": self.webhook_error} if self.webhook_error else {}),
        }

    async def feed_webhook(self):
        """Post updates in order, each until it gets a 2xx. Runs until cancelled."""
        async with aiohttp.ClientSession() as session:
            while True:
                await watch(lambda: self.webhook and self.pending)
                update_id = min(self.pending)
                if error := await self._post(session, self.pending[update_id]):
                    self.webhook_error = error
                    changed()
                    await asyncio.sleep(WEBHOOK_RETRY_SECONDS)
                else:
                    self.pending.pop(update_id, None)
                    self._owed.discard(update_id)
                    changed()

    async def _post(self, session, update):
        """What went wrong, if anything."""
        secret = self.webhook.get("secret_token")
        headers = {"X-Telegram-Bot-Api-Secret-Token": secret} if secret else {}
        url = self.webhook["url"]
        with suppress(aiohttp.ClientError, TimeoutError):
            async with session.post(url, json=update, headers=headers, allow_redirects=False) as answer:
                if 200 <= answer.status < 300:
                    return None
                return f"Wrong response from the webhook: {answer.status} {answer.reason}"
        return "Connection refused"
