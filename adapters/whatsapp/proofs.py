"""How Meta and we show each other that we know the same secrets."""

import hashlib
import hmac
from collections.abc import Mapping

from conversations.port import HookRequest

SIGNATURE_HEADER = "x-hub-signature-256"


def digest(app_secret: str, data: bytes) -> str:
    return hmac.new(app_secret.encode(), data, hashlib.sha256).hexdigest()


def is_signed(request: HookRequest, app_secret: str) -> bool:
    """With no secret nothing is, or anyone could post as an owner."""
    given = request.headers.get(SIGNATURE_HEADER, "")
    return bool(app_secret) and _same(given, f"sha256={digest(app_secret, request.body)}")


def challenge_in(query: Mapping[str, str], verify_token: str) -> str | None:
    """What to echo when Meta is told of our URL, if it knows the verify token."""
    known = bool(verify_token) and _same(query.get("hub.verify_token", ""), verify_token)
    return query.get("hub.challenge") if known and query.get("hub.mode") == "subscribe" else None


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())
