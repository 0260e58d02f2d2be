"""The two mail servers: where they are, what may cross to them, and what to say when they fail."""

import asyncio
import ipaddress
import ssl
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from engine.tools.mail.addresses import Party, party_in

TIMEOUT_S = 30
MAX_SMTP_CONNECTIONS = 4
MAX_CAUSE_CHARS = 200
_PORTS = {"smtp": 587, "smtps": 465, "imap": 143, "imaps": 993}


@dataclass(frozen=True)
class Server:
    """Its refusals are `UNAVAILABLE` if waiting may help, and `FAILED` if a person must change something."""

    setting: str
    host: str
    port: int
    tls: bool
    """From the first byte. Otherwise the connection is upgraded if the server offers that."""
    user: str
    password: str = field(repr=False)
    folder: str

    @property
    def is_local(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def require_privacy(self, *, encrypted: bool) -> None:
        if not (encrypted or self.is_local):
            raise self.misconfigured(
                Phrase(
                    "offers no encryption, so the password was not sent",
                    "no ofrece cifrado, así que no se le envió la contraseña",
                )
            )

    def misconfigured(self, problem: Phrase) -> Refusal:
        return Refusal(
            Code.FAILED,
            "The mail server {host} {problem}. An admin can correct {setting} with: relevo setup mail",
            "El servidor de correo {host} {problem}. Un administrador puede corregir {setting} con: relevo setup mail",
            host=self.host,
            problem=problem,
            setting=self.setting,
        )

    def refused_login(self, cause: object) -> Refusal:
        return self.misconfigured(
            Phrase(
                "refused the user name or password ({cause})",
                "rechazó el usuario o la contraseña ({cause})",
                cause=cause_of(cause),
            )
        )

    def unreachable(self, error: BaseException) -> Refusal:
        for cause in (error, error.__cause__):
            if isinstance(cause, ssl.SSLCertVerificationError):
                return self.misconfigured(
                    Phrase(
                        "has a certificate that cannot be trusted ({cause})",
                        "tiene un certificado que no es de confianza ({cause})",
                        cause=cause_of(cause.verify_message),
                    )
                )
        return Refusal(
            Code.UNAVAILABLE,
            "The mail server {host} is not available ({cause}). Try again later; if it lasts, an admin can check "
            "{setting} with: relevo doctor",
            "El servidor de correo {host} no está disponible ({cause}). Inténtalo más tarde; si sigue así, un "
            "administrador puede revisar {setting} con: relevo doctor",
            host=self.host,
            cause=cause_of(error),
            setting=self.setting,
        )


@dataclass(frozen=True, repr=False)
class MailServers:
    """The settings. Each property refuses, saying how to set it up, if its own is missing or wrong."""

    smtp_url: str | None = None
    mail_from: str | None = None
    imap_url: str | None = None
    smtp_slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_SMTP_CONNECTIONS))

    @property
    def smtp(self) -> Server:
        if not self.smtp_url:
            raise Refusal(
                Code.FAILED,
                "Sending mail is not set up. An admin can add it with: relevo setup mail",
                "El envío de correo no está configurado. Un administrador puede añadirlo con: relevo setup mail",
            )
        return _server_at(self.smtp_url, "RELEVO_SMTP_URL")

    @property
    def imap(self) -> Server:
        if not self.imap_url:
            raise Refusal(
                Code.FAILED,
                "No mailbox is connected. An admin can connect one with: relevo setup mail",
                "No hay ningún buzón conectado. Un administrador puede conectarlo con: relevo setup mail",
            )
        return _server_at(self.imap_url, "RELEVO_IMAP_URL")

    @property
    def sender(self) -> Party:
        user = self.smtp.user
        sender = party_in(self.mail_from or user)
        if sender is None:
            raise Refusal(
                Code.FAILED,
                "RELEVO_MAIL_FROM must be the address that mail is sent from, such as Sales <sales@example.com>. "
                "An admin can set it with: relevo setup mail",
                "RELEVO_MAIL_FROM debe ser la dirección desde la que se envía, como Ventas <ventas@example.com>. "
                "Un administrador puede indicarla con: relevo setup mail",
            )
        return sender


def cause_of(cause: object) -> str:
    text = cause.decode(errors="replace") if isinstance(cause, bytes) else str(cause)
    return shortened(text, MAX_CAUSE_CHARS).rstrip(".") or type(cause).__name__


def _server_at(url: str, setting: str) -> Server:
    try:
        parts = urlsplit(url)
        # A `/`, `?` or `#` in a password ends the host early, and part of the password would be taken for it.
        if parts.hostname and parts.hostname.encode("idna") and "@" not in parts.path + parts.query + parts.fragment:
            user, password = unquote(parts.username or ""), unquote(parts.password or "")
            port = parts.port or (25 if parts.scheme == "smtp" and not user else _PORTS[parts.scheme])
            folder = unquote(parts.path.strip("/")) or "INBOX"
            return Server(setting, parts.hostname, port, parts.scheme.endswith("s"), user, password, folder)
    except ValueError:
        pass
    raise Refusal(
        Code.FAILED,
        "{setting} must look like {example}, with any / ? # or % in the password percent-encoded. To have it "
        "written for you, run: relevo setup mail",
        "{setting} debe tener la forma {example}, con los / ? # y % de la contraseña codificados con %. Para que se "
        "escriba solo, ejecuta: relevo setup mail",
        setting=setting,
        example=f"{url[:4]}s://USER:PASSWORD@HOST",
    )
