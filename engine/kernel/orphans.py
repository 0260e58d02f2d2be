"""Finds the running runs that nobody is working on, and puts them back."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

import structlog

from engine.kernel import runs
from engine.kernel.runs import State
from engine.kernel.tx import Tx
from storage import presence
from storage.tables import Run

log = structlog.get_logger()

Running = Mapping[str, Any]
"""A running run's `id`, `epoch`, `holder` and `wake_at`."""


def unattended(tx: Tx, running: Iterable[Running]) -> list[Running]:
    """Those whose process is not to be seen, and ours that we know nothing of, as when a commit's reply is lost."""
    backend, worker = tx.kernel.db.backend, tx.kernel.worker
    others = [run for run in running if not (run["holder"] == backend.process and worker.is_at(run["id"]))]
    gone = presence.absent(tx, backend, {run["holder"] for run in others} - {backend.process}) | {backend.process}
    return [run for run in others if run["holder"] in gone]


def put_back(tx: Tx, suspects: Iterable[Running]) -> None:
    for suspect in unattended(tx, suspects):
        if run := tx.find(Run, id=suspect["id"], epoch=suspect["epoch"], state=State.RUNNING):
            log.info("run.orphaned", run=run.id)
            # Nobody knows when it stopped, so the time that it lay there is not counted against it.
            runs.interrupt(tx, tx.update(run, wake_at=tx.now + run.time_left_s), clean=False)


class Vigil:
    """Gives a process that has only lost its connection the time to come back."""

    def __init__(self) -> None:
        self._since: dict[tuple[int, int], float] = {}

    def given_up(self, suspects: list[Running], now: float) -> list[Running]:
        """One that is about to time out cannot wait: the whole cluster may have been down."""
        at, earlier = time.monotonic(), self._since
        self._since = {key: earlier.get(key, at) for key in ((run["id"], run["epoch"]) for run in suspects)}
        return [
            run
            for run in suspects
            if at - self._since[run["id"], run["epoch"]] >= presence.GRACE_S or run["wake_at"] <= now
        ]

    def start_over(self) -> None:
        self._since = {}
