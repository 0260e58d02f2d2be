"""Real mail servers on loopback: aiosmtpd to send to, and Dovecot to read from.

smtp, inbox = await office.add(Smtp()), await office.add(Dovecot(now=office.clock.now))
await office.start(**smtp.env, **inbox.env)
"""

import asyncio
import email
import grp
import imaplib
import logging
import mimetypes
import os
import pwd
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email import policy
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from ipaddress import ip_address
from itertools import count
from pathlib import Path
from urllib.parse import quote

from aiosmtpd.smtp import SMTP, AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.office import eventually
from tests.servers import free_port
from tests.standins.server import Hold, changed, until

ADDRESS = "office@example.com"
PASSWORD = "mail/pass#wörd-41"
_LOGIN = f"{quote(ADDRESS, safe='')}:{quote(PASSWORD, safe='')}"

logging.getLogger("mail.log").setLevel(logging.CRITICAL)


def message(subject="Hello", text="Hello.", *, sender="Portal <no-reply@portal.example>", html=None, files=None):
    """`files` maps names to bytes."""
    mail = EmailMessage(policy.SMTP)
    mail["From"], mail["To"], mail["Subject"] = sender, ADDRESS, subject
    mail["Date"], mail["Message-ID"] = formatdate(), make_msgid(domain="portal.example")
    mail.set_content(text)
    if html:
        mail.add_alternative(html, subtype="html")
    for name, data in (files or {}).items():
        main, sub = (mimetypes.guess_type(name)[0] or "application/octet-stream").split("/")
        mail.add_attachment(data, maintype=main, subtype=sub, filename=name)
    return mail


def certificate(folder):
    """A file with a key and a self-signed certificate for 127.0.0.1. Name it in SSL_CERT_FILE to trust it."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=Test mail server")
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
    pem, file = serialization.Encoding.PEM, Path(folder) / "certificate.pem"
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(draft.sign(key, hashes.SHA256()).public_bytes(pem) + secret)
    return file


@dataclass
class Received:
    sender: str
    recipients: list[str]
    source: bytes
    encrypted: bool

    @property
    def message(self):
        return email.message_from_bytes(self.source, policy=policy.default)

    @property
    def subject(self):
        return self.message["Subject"]

    @property
    def text(self):
        return self.message.get_body(["plain"]).get_content().replace("\r\n", "\n").strip()

    @property
    def html(self):
        return self.message.get_body(["html"]).get_content()

    @property
    def files(self):
        return {part.get_filename(): part.get_payload(decode=True) for part in self.message.iter_attachments()}


class Smtp:
    """Takes mail only after a sign-in. With a `certificate` it offers STARTTLS, or if `implicit`, speaks only TLS."""

    def __init__(self, certificate=None, implicit=False):
        self.port = free_port()
        self.received, self.logins, self.violations = [], [], []
        self.refused = {}  # By recipient, the reply that it gets, such as "550 No such user".
        self.verdicts = []  # Replies to the next messages, which are then not kept.
        self.hang_ups = 0  # That many of the next messages are kept, and the connection is cut with no reply.
        self._holds, self._sessions, self._tls, self._implicit = [], [], None, implicit
        if certificate:
            self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            self._tls.load_cert_chain(certificate)

    @property
    def url(self):
        return f"smtp{'s' * self._implicit}://{_LOGIN}@127.0.0.1:{self.port}"

    @property
    def env(self):
        return {"RELEVO_SMTP_URL": self.url, "RELEVO_MAIL_FROM": f"The Office <{ADDRESS}>"}

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.stop()

    async def start(self):
        tls = self._tls if self._implicit else None
        self._server = await asyncio.get_running_loop().create_server(self._session, "127.0.0.1", self.port, ssl=tls)

    async def stop(self):
        self._server.close()
        for session in self._sessions:
            if session.transport:
                session.transport.abort()
        await self._server.wait_closed()

    def hold(self):
        """The next message is kept, and its reply waits until the hold is released."""
        self._holds.append(Hold("a mail"))
        return self._holds[-1]

    async def receives(self, n=1):
        """Wait until it has this many, and return the last of them."""
        await until(lambda: len(self.received) >= n, what=f"mail number {n}")
        return self.received[n - 1]

    def _session(self):
        session = SMTP(
            self,
            hostname="mail.example.com",
            tls_context=None if self._implicit else self._tls,
            authenticator=self._authenticate,
            auth_require_tls=False,
        )
        self._sessions.append(session)
        return session

    def _authenticate(self, server, session, envelope, mechanism, given):
        self.logins.append(given.login.decode())
        changed()
        return AuthResult(success=tuple(given) == (ADDRESS.encode(), PASSWORD.encode()), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if not session.authenticated:
            return "530 5.7.0 Authentication required"
        if address in self.refused:
            return self.refused[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if self.verdicts:
            return self.verdicts.pop(0)
        if not envelope.content.isascii():
            self.violations.append("A mail had 8-bit content that it did not announce.")
        encrypted = server.transport.get_extra_info("ssl_object") is not None
        self.received.append(Received(envelope.mail_from, envelope.rcpt_tos, envelope.content, encrypted))
        changed()
        if self._holds:
            await self._holds.pop(0).park(server)
        if self.hang_ups:
            self.hang_ups -= 1
            server.transport.abort()
        return "250 OK"


_DOVECOT_CONF = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
{ssl}
disable_plaintext_auth = no
auth_failure_delay = 0
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:{folder}/mail
mail_fsync = never
mail_max_userip_connections = 100
passdb {{
  driver = passwd-file
  args = {folder}/passwords
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={folder}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


class Dovecot:
    """One account. With a `certificate` it offers STARTTLS, and TLS at `tls_url`. `now` dates what arrives."""

    def __init__(self, now=time.time, certificate=None):
        self.now, self._certificate, self._names = now, certificate, count()
        self.port, self._tls_port = free_port(), free_port() if certificate else 0
        self.violations = []
        self._account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        self._process = None

    @property
    def url(self):
        return f"imap://{_LOGIN}@127.0.0.1:{self.port}"

    @property
    def tls_url(self):
        return f"imaps://{_LOGIN}@127.0.0.1:{self._tls_port}"

    @property
    def env(self):
        return {"RELEVO_IMAP_URL": self.url}

    @property
    def log(self):
        return (self._folder / "log").read_text() if (self._folder / "log").exists() else ""

    async def __aenter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="relevo-imap-", dir="/tmp"))  # Its sockets need short paths.
        self._prepare()
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.stop()
        if marked := [file.name for file in self._folder.glob("mail/cur/*:2,*S*")]:
            self.violations.append(f"Mail was marked as read: {marked}")
        shutil.rmtree(self._folder, ignore_errors=True)

    async def start(self):
        async def is_up():
            assert self._process.poll() is None, self.log
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        program = shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin:/opt/homebrew/sbin")
        assert program, "Dovecot is not installed. `make test` installs it."
        command = [program, "-F", "-c", self._folder / "dovecot.conf"]
        self._process = await asyncio.to_thread(subprocess.Popen, command, start_new_session=True)
        await eventually(is_up, "Dovecot to start")

    async def stop(self):
        """Killed with all its children, since a clean stop takes it a second."""
        if self._process and self._process.poll() is None:
            os.killpg(self._process.pid, 9)
            await asyncio.to_thread(self._process.wait)
            await eventually(self._is_down, "Dovecot to let go of its port")
            (self._folder / "run/master.pid").unlink(missing_ok=True)

    def deliver(self, mail, at=None):
        """Put a message, or its bytes, in the inbox, as a delivery agent would."""
        name = f"{int(time.time())}.M{next(self._names):06}.test"
        draft, at = self._folder / "mail/tmp" / name, at or self.now()
        draft.write_bytes(mail if isinstance(mail, bytes) else mail.as_bytes())
        self._own(draft)
        os.utime(draft, (at, at))
        draft.rename(self._folder / "mail/new" / name)

    async def renumber(self):
        """What a restore from backup does: the same mails, under a new UIDVALIDITY and other UIDs."""
        await self.stop()
        for file in self._folder.glob("mail/dovecot*"):
            file.unlink()
        uids = self._folder / "mail/dovecot-uidlist"
        uids.write_text(f"3 V{1000 + next(self._names)} N500\n")
        self._own(uids)
        await self.start()

    def unread(self):
        """How many mails a person's mail program would show as unread."""
        with imaplib.IMAP4("127.0.0.1", self.port) as client:
            client.authenticate("PLAIN", lambda _: f"\0{ADDRESS}\0{PASSWORD}".encode())
            client.select(readonly=True)
            return len(client.search(None, "UNSEEN")[1][0].split())

    async def _is_down(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) != 0

    def _prepare(self):
        folder, account, pem = self._folder, self._account, self._certificate
        for name in ("mail/tmp", "mail/new", "mail/cur"):
            (folder / name).mkdir(parents=True)
        (folder / "passwords").write_text(f"{ADDRESS}:{{PLAIN}}{PASSWORD}\n", encoding="utf-8")
        settings = _DOVECOT_CONF.format(
            folder=folder,
            ssl=f"ssl = yes\nssl_cert = <{pem}\nssl_key = <{pem}" if pem else "ssl = no",
            user=account.pw_name,
            group=grp.getgrgid(account.pw_gid).gr_name,
            uid=account.pw_uid,
            gid=account.pw_gid,
            port=self.port,
            tls_port=self._tls_port,
        )
        (folder / "dovecot.conf").write_text(settings)
        for path in (folder, *folder.rglob("*")):
            self._own(path)

    def _own(self, path):
        os.chown(path, self._account.pw_uid, self._account.pw_gid)
