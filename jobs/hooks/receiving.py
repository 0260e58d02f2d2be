"""Takes what is posted to a hook. Everything that follows from it commits before the sender is answered."""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from engine.kernel import access, gate
from engine.kernel.events import Happened
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.vault import digest
from engine.kernel.verbs import Caller, Via
from jobs.hooks import alerts, payloads
from storage.tables import Member, Receipt
from storage.tables.jobs import Hook, Job

MAX_DATA_CHARS = 100_000
MAX_EVENT_CHARS = 8000
_DELIVERY_HEADERS = ("x-github-delivery", "idempotency-key", "webhook-id")


@dataclass(frozen=True)
class Delivery:
    report: payloads.Report | None
    text: str
    inputs: Any
    key: str | None


def hook_ref(hook_id: int) -> str:
    return f"H-{hook_id}"


def authenticated(tx: Tx, ref: str, headers: Mapping[str, str], body: bytes) -> Hook:
    hook = tx.find(Hook, id=number_in(ref, "H"))
    token = tx.kernel.vault.open(hook.sealed_token).encode() if hook else b""
    proofs = {
        b"bearer " + token: headers.get("authorization", "")[:7].lower() + headers.get("authorization", "")[7:],
        b"sha256=" + hmac.new(token, body, "sha256").hexdigest().encode(): headers.get("x-hub-signature-256", ""),
    }
    if hook is None or not any(
        hmac.compare_digest(right, given.encode(errors="replace")) for right, given in proofs.items()
    ):
        raise Refusal(
            Code.UNAUTHENTICATED,
            "No such hook, or the wrong token. Send it as `Authorization: Bearer`, or sign with X-Hub-Signature-256.",
            "No existe ese hook o el token no es correcto. Envíalo como `Authorization: Bearer` o firma con "
            "X-Hub-Signature-256.",
        )
    return hook


def delivery_of(payload: Any, headers: Mapping[str, str]) -> Delivery:
    try:
        text = orjson.dumps(payload).decode()
    except TypeError:
        raise Refusal(Code.TOO_LARGE, "The JSON is too deeply nested.", "El JSON está demasiado anidado.") from None
    inputs = payload.get("inputs") if isinstance(payload, dict) else None
    key = next(filter(None, map(headers.get, _DELIVERY_HEADERS)), None)
    return Delivery(payloads.read(payload, headers.get("x-github-event")), text, inputs, key and digest(key))


def take(tx: Tx, hook_id: int, delivery: Delivery) -> Refusal | None:
    """If its work cannot start, the payload is posted all the same, and the sender is to be told why."""
    hook = tx.get(Hook, hook_id)
    member, ref = tx.get(Member, hook.member_id), hook_ref(hook.id)
    access.require(member, Permission.HOOK_MANAGE)
    receipt = f"hook:{hook.id}:{delivery.key}"
    if delivery.key and tx.insert_new(Receipt, key=receipt, at=tx.now) is None:
        return None
    text, refused = tx.mask(delivery.text), None
    try:
        _start_its_work(tx, hook, member, delivery.inputs, text)
    except Refusal as refusal:
        refused = refusal
        tx.delete(Receipt, key=receipt)  # So that sending it again does start it.
    if hook.address and delivery.report:
        alerts.take(tx, hook, delivery.report)
    tx.emit(Happened(f"hook:{ref}", f"{hook.name} received: {text[:MAX_EVENT_CHARS]}", {"hook": ref}))
    return refused


def _start_its_work(tx: Tx, hook: Hook, member: Member, inputs: Any, text: str) -> None:
    if hook.verb is None:
        return
    job, takes = tx.find(Job, id=number_in(hook.args.get("job", ""), "J")), tx.kernel.catalog.verb(hook.verb).parameters
    # A payload may have `inputs` for reasons of its own, as GitHub's do.
    given = {"inputs": None if job and not job.inputs else inputs, "data": text[:MAX_DATA_CHARS]}
    args = {name: value for name, value in given.items() if value and name in takes} | hook.args
    gate.submit(tx, Caller(member, Via.API), hook.verb, args)  # Making the hook was its member's yes to this one call.
