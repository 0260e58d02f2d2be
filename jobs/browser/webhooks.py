"""Posts a run's result to a program, signed as the Standard Webhooks convention says."""

import base64
import hmac
import secrets
from dataclasses import dataclass
from functools import partial

import orjson

from engine.kernel import outbox, runs
from engine.kernel.catalog import Feature
from engine.kernel.core import Kernel
from engine.kernel.courier import Record, Send
from engine.kernel.phrases import Phrase
from engine.kernel.refs import run_ref
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.sending import TryLater, Undeliverable
from engine.kernel.tx import Tx
from engine.kernel.values import Name
from engine.kernel.verbs import NO_AGENT, Call, Effect
from engine.tools.web.addresses import host_of
from engine.tools.web.client import fetch
from engine.tools.web.verbs import PrivateHosts
from jobs.browser.finding import bot_named, bot_ref
from storage.tables import Notice, Run
from storage.tables.bots import Bot

feature = Feature()

WEBHOOK = "webhook"
"""The kind of notice, and of address. Each run has its own, so that none waits for another."""
TIMEOUT_S = 15
GIVE_UP_AFTER_MIN = 60
MIN_RETRY_S, MAX_RETRY_S = 5, 10 * 60
_KEY_PREFIX = "whsec_"
_PASSING_STATUSES = (408, 425, 429)
_LATE = Phrase(
    "The webhook has not been delivered yet, and is being retried. {cause}",
    "El webhook aún no se ha entregado y se sigue intentando. {cause}",
    cause="",
)


@dataclass(frozen=True)
class WebhookKey:
    bot: str
    key: str


@feature.verb(
    "bots.webhook_key",
    needs=Permission.BOT_MANAGE,
    effect=Effect.REVERSIBLE,
    callers=NO_AGENT,
    private=True,
    secret=True,
)
def webhook_key(call: Call, bot: Name, renew: bool = False) -> WebhookKey:
    """Get the key that a bot's webhooks are signed with, or with `renew`, replace it."""
    tx, found = call.tx, bot_named(call.tx, bot)
    if renew:
        found = tx.update(found, sealed_webhook_key=new_key(tx))
    return WebhookKey(bot_ref(found.id), tx.kernel.vault.open(found.sealed_webhook_key))


def new_key(tx: Tx) -> bytes:
    return tx.kernel.vault.seal(_KEY_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode())


def post(tx: Tx, bot: Bot, run: Run, subject: str) -> None:
    body = {
        "bot_id": bot_ref(bot.id),
        "bot_run_id": run_ref(run.id),
        "status": run.state,
        "inputs": run.input["inputs"],
        "output": run.output,
    }
    if reason := runs.reason_of(run):
        body["error"] = str(reason)
    if flow_run := run.input.get("flow_run"):
        body["flow_run_id"] = run_ref(flow_run)
    signing = {"id": f"msg_{secrets.token_hex(16)}", "key": bot.sealed_webhook_key.decode()}
    payload = {"run": run.id, "url": bot.webhook, "body": tx.mask.deep(body), **signing}
    outbox.post(tx, f"{WEBHOOK}:{run.id}", WEBHOOK, payload, priority=outbox.Priority.POST, subject=subject)


def note_delay(tx: Tx, run_id: int, cause: Phrase | None) -> None:
    """The run has one such warning for as long as its webhook is being retried."""
    run = tx.get(Run, run_id)
    run = tx.update(run, warnings=[warning for warning in run.warnings if warning["en"] != _LATE.en])
    if cause:
        runs.warn(tx, run, Phrase(_LATE.en, _LATE.es, cause=cause))


class WebhookCarrier:
    def prepare(self, tx: Tx, notice: Notice) -> Send:
        return partial(_deliver, tx.kernel, notice)


feature.carriers[WEBHOOK] = WebhookCarrier()


async def _deliver(kernel: Kernel, notice: Notice) -> Record:
    def record(tx: Tx) -> None:
        outbox.delivered(tx, notice)
        note_delay(tx, notice.payload["run"], None)

    try:
        await _send(kernel, notice)
    except Refusal as refusal:
        waited_s = kernel.clock.now() - notice.created_at
        if refusal.code not in (Code.UNAVAILABLE, Code.UNKNOWN_RESULT) or waited_s >= GIVE_UP_AFTER_MIN * 60:
            raise Undeliverable(refusal.phrase) from None
        await kernel.write(note_delay, notice.payload["run"], refusal.phrase)
        raise TryLater(min(max(waited_s, MIN_RETRY_S), MAX_RETRY_S)) from None
    return record


async def _send(kernel: Kernel, notice: Notice) -> None:
    given, moment = notice.payload, str(int(kernel.clock.now()))
    body, key = orjson.dumps(given["body"]), kernel.vault.open(given["key"].encode()).removeprefix(_KEY_PREFIX)
    signature = hmac.digest(base64.b64decode(key), f"{given['id']}.{moment}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "webhook-id": given["id"],
        "webhook-timestamp": moment,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    allowed = kernel.part(PrivateHosts).allowed
    answer = await fetch("POST", given["url"], headers=headers, body=body, allow_hosts=allowed, timeout_s=TIMEOUT_S)
    if not 200 <= answer.status < 300:
        raise Refusal(
            Code.UNAVAILABLE if answer.status >= 500 or answer.status in _PASSING_STATUSES else Code.FAILED,
            "{host} answered HTTP {status}.",
            "{host} respondió HTTP {status}.",
            host=host_of(given["url"]),
            status=answer.status,
        )
