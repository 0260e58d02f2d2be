"""One-use links and the sessions that they open. Only digests are stored."""

import hmac
import secrets
from collections.abc import Mapping
from typing import Any

from engine.kernel import access, gate, runs
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from engine.kernel.vault import digest
from engine.kernel.verbs import Caller, Via
from storage.tables import Member
from storage.tables.sessions import WebLink, WebSession

LINK_LASTS_S = 10 * 60
SESSION_LASTS_S = 14 * 86400


def make_link(tx: Tx, member: Member, verb: str | None = None, args: Mapping[str, Any] | None = None) -> str:
    """Its token follows the `#`, which no browser, link preview or proxy sends or logs."""
    token, config = _token(), tx.kernel.config
    link = tx.insert(
        WebLink,
        id=secrets.token_hex(8),
        digest=digest(token),
        member_id=member.id,
        verb=verb,
        args=dict(args or {}),
        expires_at=tx.now + LINK_LASTS_S,
    )
    return f"{config.public_url or config.local_url}/link/{link.id}#{token}"


def standing(tx: Tx, link_id: str) -> WebLink:
    link = tx.find(WebLink, id=tx.mask(link_id))
    if link is None or link.expires_at <= tx.now:
        raise _spent()
    return link


def sign_in(tx: Tx, link_id: str, token: str) -> str:
    """Use the link up, and return the new session's token."""
    link, session = _use(tx, link_id, token), _token()
    if link.verb:
        raise _spent()
    tx.insert(WebSession, digest=digest(session), member_id=link.member_id, expires_at=tx.now + SESSION_LASTS_S)
    access.audit(tx, _caller(tx, link.member_id), "sessions.sign_in", {}, runs.State.COMPLETED)
    return session


def enter_secret(tx: Tx, link_id: str, token: str, value: str) -> None:
    """A value that is refused leaves the link as it was."""
    with tx.savepoint():
        link = _use(tx, link_id, token)
        if link.verb is None:
            raise _spent()
        gate.submit(tx, _caller(tx, link.member_id), link.verb, link.args | {"value": value})


def sign_out(tx: Tx, session: str) -> None:
    tx.delete(WebSession, digest=digest(session))


def caller_with(tx: Tx, session: str) -> Caller:
    found = tx.find(WebSession, digest=digest(session))
    if found is None or found.expires_at <= tx.now:
        raise Refusal(
            Code.UNAUTHENTICATED,
            "Send /me web to Relevo in a chat, and open the link that you get.\nOn the server: relevo me web",
            "Envía /yo web a Relevo por chat y abre el enlace que recibas.\nEn el servidor: relevo yo web",
        )
    return _caller(tx, found.member_id)


def end_all(tx: Tx, member: Member) -> None:
    tx.delete(WebLink, member_id=member.id)
    tx.delete(WebSession, member_id=member.id)


def _token() -> str:
    """It has an API key's shape, by which it is masked if someone quotes it to an agent."""
    return f"rlv_{secrets.token_urlsafe(32)}"


def _caller(tx: Tx, member_id: int) -> Caller:
    return Caller(tx.get(Member, member_id), Via.WEB)


def _use(tx: Tx, link_id: str, token: str) -> WebLink:
    link = standing(tx, link_id)
    if not hmac.compare_digest(link.digest, digest(token.rpartition("#")[2].strip())):
        raise Refusal(
            Code.FORBIDDEN,
            "That is not the whole link. Open it again from your chat, or copy all of it.",
            "El enlace no está completo. Vuelve a abrirlo desde el chat o cópialo entero.",
        )
    if not tx.delete(WebLink, id=link.id):
        raise _spent()
    return link


def _spent() -> Refusal:
    return Refusal(
        Code.NOT_FOUND,
        "This link has been used, or has expired. Ask for another in chat: /me web, or /me secret for a secret.",
        "Este enlace ya se usó o ha caducado. Pide otro por chat: /yo web o, para un secreto, /yo secreto.",
    )
