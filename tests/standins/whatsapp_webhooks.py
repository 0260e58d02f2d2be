"""What Meta has to tell us: queued, batched, signed, and posted until it gets a 200."""

import asyncio
import hashlib
import hmac
import json
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

import aiohttp

from tests.standins.server import changed, watch

RETRY_SECONDS = 0.05
LOOPBACK_HOSTS = {"127.0.0.1", "localhost", "::1"}
ACCOUNT_ID = "102290129340398"


def require_loopback(url):
    assert urlsplit(url).hostname in LOOPBACK_HOSTS, "The stand-in posts only to loopback."


class Delivery(NamedTuple):
    """One POST. Its bytes are the same every time it is sent."""

    payload: dict

    @property
    def body(self):
        # As Meta writes it, so that a signature checked over JSON that was read and written again fails.
        return json.dumps(self.payload, separators=(",", ":")).replace("/", "\\/").encode()


class Webhooks:
    def __init__(self, app_secret, metadata):
        self.url = None
        self.at_once = 1  # Meta posts many at a time, in no order. With one, a test knows the order.
        self.pending = []
        self.delivered = []
        self.statuses = []  # The HTTP status of each attempt, or None where there was no answer.
        self._app_secret = app_secret
        self._metadata = metadata
        self._batch = None

    def aim(self, url):
        if url is not None:
            require_loopback(url)
        self.url = url
        changed()

    def headers(self, body):
        signature = hmac.new(self._app_secret.encode(), body, hashlib.sha256).hexdigest()
        return {"content-type": "application/json", "x-hub-signature-256": f"sha256={signature}"}

    def push(self, value):
        """Queue a change's `value`. In a batch it joins the last change if they are alike, as on the real service."""
        delivery = self._batch or Delivery({"object": "whatsapp_business_account", "entry": []})
        value = {"messaging_product": "whatsapp", "metadata": self._metadata, **value}
        entries = delivery.payload["entry"]
        last = entries[-1]["changes"][0]["value"] if entries else {}
        if last.keys() == value.keys() and last["metadata"] == value["metadata"] and "messages" in value:
            last["messages"] = last["messages"] + value["messages"]
            # Each contact is given once, and in no useful order.
            newcomers = [each for each in value.get("contacts", ()) if each not in last.get("contacts", ())]
            last["contacts"] = newcomers + last.get("contacts", [])
        else:
            entries.append({"id": ACCOUNT_ID, "changes": [{"value": value, "field": "messages"}]})
        if self._batch is None:
            self.queue(delivery)
        return delivery

    @contextmanager
    def batch(self):
        delivery = self._batch = Delivery({"object": "whatsapp_business_account", "entry": []})
        try:
            yield delivery
        finally:
            self._batch = None
        self.queue(delivery)

    def queue(self, delivery):
        self.pending.append(delivery)
        changed()

    async def feed(self):
        """Post each until it gets a 200. Runs until cancelled."""
        posting = []

        async def deliver(delivery):
            while (status := await self._post(session, delivery.body)) != 200:
                self.statuses.append(status)
                changed()
                await asyncio.sleep(RETRY_SECONDS)
                await watch(lambda: self.url)
            self.statuses.append(status)
            self.pending.remove(delivery)
            posting.remove(delivery)
            self.delivered.append(delivery)
            changed()

        async with aiohttp.ClientSession() as session, asyncio.TaskGroup() as posts:
            while True:
                await watch(lambda: self.url and len(posting) < min(self.at_once, len(self.pending)))
                posting.append(self.pending[len(posting)])
                posts.create_task(deliver(posting[-1]))

    async def _post(self, session, body):
        try:
            async with session.post(self.url, data=body, headers=self.headers(body), allow_redirects=False) as answer:
                return answer.status
        except (aiohttp.ClientError, TimeoutError):
            return None
