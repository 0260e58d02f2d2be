"""Events that tasks wait for: a row's change, a monitor's finding, a hook's payload, a mail."""

from collections.abc import Mapping
from typing import Any

from sqlmodel import col

from engine.kernel.catalog import Feature
from engine.kernel.events import Happened, Tidying
from engine.kernel.phrases import folded
from engine.kernel.tx import Tx
from engine.kernel.vault import digest
from engine.tools.mail import watching
from jobs.tasks import records, waiting
from jobs.tasks.records import State
from storage.tables import StoredFile
from storage.tables.tasks import Task, TaskEvent

feature = Feature()

SAME_EVENT_S = 600
"""The very same event again within this is a copy of the first."""
EVENTS_KEPT_S = 2 * 86400


def listen(tx: Tx, task: Task, topic: str) -> None:
    """What happened since its leg was woken counts, so there is no moment at which an event is missed."""
    task = tx.update(task, topic=topic)
    for past in tx.select(TaskEvent, col(TaskEvent.topic) == topic, col(TaskEvent.at) >= task.listens_since):
        if _take(tx, task, Happened(topic, past.text, past.data), past.caused_by):
            return


def meets(values: Mapping[str, Any], where: Mapping[str, Any]) -> bool:
    found = {folded(name): value for name, value in values.items()}
    return all(_same(found.get(folded(name)), wanted) for name, wanted in where.items())


def unknown(values: Mapping[str, Any], where: Mapping[str, Any]) -> str | None:
    return next((name for name in where if folded(name) not in map(folded, values)), None)


def _same(value: Any, wanted: Any) -> bool:
    return value == wanted or folded(str(value)) == folded(str(wanted))


@feature.on(Happened)
def _hear(tx: Tx, event: Happened) -> None:
    caused_by = tx.cause.conversation_id if tx.cause else None
    if tx.find(Task, state=State.WORKING) or tx.find(Task, state=State.ACCEPTED):
        tx.insert(TaskEvent, topic=event.topic, at=tx.now, text=event.text, data=dict(event.data), caused_by=caused_by)
    for task in tx.find_all(Task, topic=event.topic):
        _take(tx, task, event, caused_by)


def _take(tx: Tx, task: Task, event: Happened, caused_by: int | None) -> bool:
    seen, last = digest(event.text), task.last_event or {}
    is_a_copy = last.get("digest") == seen and tx.now - last["at"] < SAME_EVENT_S
    where = (task.wait or {}).get("where") or {}
    if is_a_copy or caused_by == task.conversation_id or not meets(event.data.get("values", {}), where):
        return False
    task = tx.update(
        task, state=State.WORKING, topic=None, last_event={"digest": seen, "at": tx.now}, listens_since=tx.now
    )
    watching.unwatch(tx, records.subject_of(task))
    kept = "".join(
        f"\nAttached, as a stored file: {_kept(tx, task, file_id)}" for file_id in event.data.get("files", ())
    )
    waiting.tell(tx, task, event.text + kept, "data", of="the event that you were waiting for")
    return True


def _kept(tx: Tx, task: Task, file_id: int) -> str:
    file = tx.update(tx.get(StoredFile, file_id), run_id=task.leg_id)
    return f"F-{file.id} ({file.name})"


@feature.on(Tidying)
def _forget_old_events(tx: Tx, event: Tidying) -> None:
    event.delete(tx, TaskEvent, col(TaskEvent.at) < tx.now - EVENTS_KEPT_S)
