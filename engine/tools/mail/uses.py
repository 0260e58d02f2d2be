"""The record that lets each mail be used once."""

from sqlmodel import col

from engine.kernel.catalog import Feature
from engine.kernel.events import Tidying
from engine.kernel.tx import Tx
from engine.tools.mail.messages import Mail
from storage.tables import StoredFile
from storage.tables.mail import MailUse

feature = Feature()

LOOK_BACK_S = 30 * 86400
"""No older mail is matched, so a record that is well past this age can go."""
USES_WITH_FILES_A_TIDYING = 5


def take(tx: Tx, mail: Mail, taker: str) -> MailUse | None:
    """None if this taker has had it already."""
    return tx.insert_new(MailUse, digest=mail.digest, taker=taker, at=tx.now)


@feature.on(Tidying)
def _forget(tx: Tx, event: Tidying) -> None:
    is_old = col(MailUse.at) < tx.now - 2 * LOOK_BACK_S
    for use in tx.select(MailUse, is_old, col(MailUse.files).is_not(None), limit=USES_WITH_FILES_A_TIDYING):
        for file_id in use.files or ():
            tx.delete(StoredFile, id=file_id, run_id=None)  # One that a run has adopted is that run's to keep.
        tx.update(use, files=None)
        event.unfinished.append(StoredFile)
    event.delete(tx, MailUse, is_old, col(MailUse.files).is_(None))
