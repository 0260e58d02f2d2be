"""The record that lets each mail be used once."""

from sqlmodel import col

from engine.kernel.catalog import Feature
from engine.kernel.events import Tidying
from engine.kernel.tx import Tx
from engine.tools.mail.messages import Mail
from storage.tables.mail import MailUse

feature = Feature()

LOOK_BACK_S = 30 * 86400
"""No older mail is matched, so a record that is well past this age can go."""


def take(tx: Tx, mail: Mail, taker: str) -> MailUse | None:
    """None if this taker has had it already."""
    return tx.insert_new(MailUse, digest=mail.digest, taker=taker, at=tx.now)


@feature.on(Tidying)
def _forget(tx: Tx, event: Tidying) -> None:
    event.delete(tx, MailUse, col(MailUse.at) < tx.now - 2 * LOOK_BACK_S)
