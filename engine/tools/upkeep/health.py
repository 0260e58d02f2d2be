"""What an operator must not have to dig for: a database that takes no writes, and runs that fail."""

import time

import structlog

from engine.kernel import runs
from engine.kernel.catalog import Feature
from engine.kernel.core import Kernel
from engine.kernel.events import RunEnded
from engine.kernel.tx import Tx
from storage.errors import StorageUnavailable
from storage.tables import Fact

log = structlog.get_logger()
feature = Feature()

SUSPECT_FOR_S = 3600
_PROBE = "write_probe"
PROBE_BYTES = 256 * 1024
"""More than taking a message writes: the last free pages of a full disk must not pass for room."""


async def can_write(kernel: Kernel) -> bool:
    """A full disk can still be read. So for a while after any write has failed, one is tried."""
    broke_at = kernel.db.last_broke_at
    if broke_at and time.monotonic() - broke_at < SUSPECT_FOR_S:
        try:
            await kernel.write(lambda tx: tx.set_fact(_PROBE, f"{tx.now:20.6f}" * (PROBE_BYTES // 20)))
            await kernel.write(lambda tx: tx.delete(Fact, name=_PROBE))
        except StorageUnavailable:
            return False
    return True


@feature.on(RunEnded)
def _log_a_failure(tx: Tx, event: RunEnded) -> None:
    """Without its reason, which may quote what somebody wrote. `/run` shows that to those who may see it."""
    run = event.run
    if run.state in (runs.State.FAILED, runs.State.TIMEOUT):
        tx.after_commit(log.warning, "run.failed", run=run.id, kind=run.kind, state=run.state, code=run.code)
