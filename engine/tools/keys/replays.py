"""Makes it safe to send an API call again: the call and the record of it commit together."""

from collections.abc import Mapping
from typing import Any

import orjson

from engine.kernel import gate
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from engine.kernel.vault import digest
from engine.kernel.verbs import Caller
from storage.tables import Replay

_OUTCOMES: Mapping[str, type[gate.Outcome]] = {kind.__name__: kind for kind in (gate.Done, gate.Started, gate.InReview)}


def submit_once(tx: Tx, caller: Caller, key: str, verb: str, args: Mapping[str, Any]) -> gate.Outcome:
    """The outcome is kept sealed, since it may hold a new key or a code."""
    assert caller.key is not None
    vault, identity = tx.kernel.vault, {"key_id": caller.key.id, "key": digest(key)}
    fingerprint = vault.sign(orjson.dumps([verb, args], option=orjson.OPT_SORT_KEYS))
    earlier = tx.find(Replay, **identity)
    if earlier is None:
        outcome = gate.submit(tx, caller, verb, args)
        sealed = vault.seal(orjson.dumps([type(outcome).__name__, outcome]).decode())
        tx.insert(Replay, **identity, fingerprint=fingerprint, sealed_outcome=sealed, created_at=tx.now)
        return outcome
    if earlier.fingerprint != fingerprint:
        raise Refusal(
            Code.INVALID,
            "That Idempotency-Key was used for another call. Give each call its own.",
            "Esa Idempotency-Key ya se usó para otra llamada. Pon una distinta en cada una.",
        )
    kind, fields = orjson.loads(vault.open(earlier.sealed_outcome))
    return _OUTCOMES[kind](**fields)
