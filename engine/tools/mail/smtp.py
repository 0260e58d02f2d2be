"""Hands a letter to the mail server. Every refusal but `UNKNOWN_RESULT` is a promise that it did not go."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from aiosmtplib import SMTP, SMTPDataError, SMTPException, SMTPRecipientRefused, SMTPResponseException

from engine.kernel.refusals import Code, Refusal
from engine.tools.mail.letters import Letter
from engine.tools.mail.servers import TIMEOUT_S, MailServers, Server, cause_of

VERDICT_TIMEOUT_S = 180
"""Servers scan a message before they accept it, and giving up early would leave the result unknown."""
GOODBYE_TIMEOUT_S = 1
FIRST_PERMANENT_CODE = 500


async def hand_over(servers: MailServers, letter: Letter, recipients: Sequence[str]) -> dict[str, str]:
    """Returns the recipients that the server refused, with its reasons. It took the mail for all the others."""
    server = servers.smtp
    async with servers.smtp_slots, _connected(server) as client:
        data = await asyncio.to_thread(letter.as_bytes)
        size = [f"SIZE={len(data)}"] if client.supports_extension("size") else []
        await client.mail(letter.sender.address, options=size)
        refused = []
        for recipient in recipients:
            try:
                await client.rcpt(recipient)
            except SMTPRecipientRefused as error:
                refused.append(error)
        if len(refused) == len(recipients):
            raise _not_taken(min(error.code for error in refused), "; ".join(map(_about_recipient, refused)))
        try:
            await client.data(data, timeout=VERDICT_TIMEOUT_S)
        except SMTPDataError as error:
            raise (_not_taken(error.code, _said(error)) if error.code >= 400 else _unknown(error)) from None
        except (SMTPException, OSError) as error:
            raise _unknown(error) from None
    return {error.recipient: _said(error) for error in refused}


async def check(servers: MailServers) -> str:
    """Sign in, and send nothing."""
    sender = servers.sender
    async with _connected(servers.smtp):
        return f"{sender.address} ({servers.smtp.host})"


@asynccontextmanager
async def _connected(server: Server) -> AsyncIterator[SMTP]:
    client = SMTP(
        hostname=server.host,
        port=server.port,
        use_tls=server.tls,
        # A relay on this machine that asks for no password seldom has a certificate that could be verified.
        start_tls=False if server.is_local and not server.user else None,
        tls_context=await asyncio.to_thread(ssl.create_default_context),
        timeout=TIMEOUT_S,
    )
    try:
        await client.connect()
        if client.is_ehlo_or_helo_needed:
            await client.ehlo()
        if server.user:
            await _sign_in(client, server)
        yield client
        with suppress(SMTPException, OSError):
            await client.quit(timeout=GOODBYE_TIMEOUT_S)
    except SMTPResponseException as error:
        raise _not_taken(error.code, _said(error)) from None
    except (SMTPException, OSError) as error:
        raise server.unreachable(error) from None
    finally:
        client.close()


async def _sign_in(client: SMTP, server: Server) -> None:
    server.require_privacy(encrypted=client.get_transport_info("sslcontext") is not None)
    try:
        await client.login(server.user, server.password)
    except SMTPResponseException as error:
        if error.code < FIRST_PERMANENT_CODE:
            raise
        raise server.refused_login(_said(error)) from None


def _said(error: SMTPResponseException) -> str:
    return cause_of(f"{error.code} {error.message}")


def _about_recipient(error: SMTPRecipientRefused) -> str:
    return f"{error.recipient}: {_said(error)}"


def _not_taken(code: int, cause: str) -> Refusal:
    if code < FIRST_PERMANENT_CODE:
        return Refusal(
            Code.UNAVAILABLE,
            "The mail server cannot take the mail just now ({cause}). Nothing was sent. Try again later.",
            "El servidor de correo no puede aceptarlo ahora ({cause}). No se envió nada. Inténtalo más tarde.",
            cause=cause_of(cause),
        )
    return Refusal(
        Code.FAILED,
        "The mail server refused the mail ({cause}). Nothing was sent. Correct that and send it again.",
        "El servidor de correo lo rechazó ({cause}). No se envió nada. Corrígelo y vuelve a enviarlo.",
        cause=cause_of(cause),
    )


def _unknown(error: Exception) -> Refusal:
    return Refusal(
        Code.UNKNOWN_RESULT,
        "The mail was handed to the server, which did not say whether it took it ({cause}).",
        "El correo se entregó al servidor, que no llegó a decir si lo aceptaba ({cause}).",
        cause=cause_of(error),
    )
