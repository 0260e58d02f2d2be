"""Once a day, deletes what has been kept long enough, a little at a time so that nothing else waits."""

from engine.kernel import runs
from engine.kernel.catalog import Feature, RunKind
from engine.kernel.events import ServiceStarted, Tidying
from engine.kernel.tx import Tx
from storage.tables import Run

feature = Feature()

EVERY_S = 86400
FIRST_AFTER_S = 600
_KEY = "tidying"


def _plan(tx: Tx, after_s: float) -> None:
    runs.create(tx, _TIDY, state=runs.State.PENDING, wake_at=tx.now + after_s, key=_KEY)


def _tidy(tx: Tx, run: Run) -> None:
    runs.complete(tx, tx.update(run, key=None))
    event = Tidying()
    tx.emit(event)
    _plan(tx, 0 if event.unfinished else EVERY_S)


_TIDY = feature.kind(RunKind("tidying", _tidy))


@feature.on(ServiceStarted)
def _make_sure_it_is_planned(tx: Tx, event: ServiceStarted) -> None:
    planned = tx.find(Run, key=_KEY)
    if planned and runs.is_over(planned):
        tx.update(planned, key=None)
    if planned is None or runs.is_over(planned):
        _plan(tx, FIRST_AFTER_S)
