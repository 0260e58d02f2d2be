"""Mail that a person arranged beforehand, such as a bot's result. It goes through the outbox, with no review."""

from collections.abc import Iterable, Sequence
from functools import partial

from engine.kernel import outbox
from engine.kernel.catalog import Feature
from engine.kernel.core import Kernel
from engine.kernel.courier import Record, Send
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.sending import TryLater, Undeliverable
from engine.kernel.tx import Tx
from engine.tools.mail import letters
from engine.tools.mail.addresses import recipients_in, require_some
from engine.tools.mail.servers import MailServers
from storage.tables import Notice

feature = Feature()

MAIL = "mail"
"""The kind of notice, and of address: `mail:ana@example.com`."""
GIVE_UP_AFTER_H = 24
MIN_RETRY_S, MAX_RETRY_S = 5, 15 * 60
MAX_SUBJECT_CHARS = 500


def post(
    tx: Tx,
    to: str | Iterable[str],
    subject: str,
    body: str,
    files: Sequence[int] = (),
    *,
    sender_id: int | None = None,
    subject_key: str | None = None,
) -> list[Notice]:
    """One notice for each recipient, so that each is retried or fails alone. All of them get the same mail.

    Only a bad address is refused here. Any other failure is a `NoticeFailed` whose notice has `subject_key` as its
    subject, and the member `sender_id` is told of it.
    """
    recipients = require_some(recipients_in(to))
    payload = {
        "to": recipients,
        "subject": shortened(tx.mask(subject), MAX_SUBJECT_CHARS),
        "body": tx.mask(body),
        "files": list(files),
        "token": letters.new_token(),
    }
    return [
        outbox.post(tx, f"{MAIL}:{recipient}", MAIL, payload, sender_id=sender_id, subject=subject_key)
        for recipient in recipients
    ]


class MailCarrier:
    def prepare(self, tx: Tx, notice: Notice) -> Send:
        return partial(_deliver, tx.kernel, notice)


feature.carriers[MAIL] = MailCarrier()


async def _deliver(kernel: Kernel, notice: Notice) -> Record:
    from engine.tools.mail.smtp import hand_over

    def record(tx: Tx) -> None:
        outbox.delivered(tx, notice)

    if notice.kind != MAIL:  # A card with the same subject was refreshed, and a mail cannot be.
        return record
    servers, given = kernel.part(MailServers), notice.payload
    try:
        attachments = await kernel.read(letters.attachments_of, given["files"])
        written = (servers.sender, given["to"], given["subject"], given["body"], given["token"], notice.created_at)
        letter = letters.Letter(*written, attachments=attachments, automatic=True)
        await hand_over(servers, letter, [notice.address.partition(":")[2]])
    except Refusal as refusal:
        raise _verdict(refusal, waited_s=kernel.clock.now() - notice.created_at) from None
    return record


def _verdict(refusal: Refusal, *, waited_s: float) -> TryLater | Undeliverable:
    if refusal.code not in (Code.UNAVAILABLE, Code.UNKNOWN_RESULT):
        return Undeliverable(refusal.phrase)
    if waited_s < GIVE_UP_AFTER_H * 3600:
        # By its age, so that the waits double and a restart does not shorten them.
        return TryLater(min(max(waited_s, MIN_RETRY_S), MAX_RETRY_S))
    gave_up = Phrase(
        "I tried for {hours} hours. {cause}",
        "Lo intenté durante {hours} horas. {cause}",
        hours=GIVE_UP_AFTER_H,
        cause=refusal.phrase,
    )
    return Undeliverable(gave_up)
