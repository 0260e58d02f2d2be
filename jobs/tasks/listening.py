"""Events that tasks wait for: a row's change, a table's new rows, a job's finding, a hook's payload, a mail.

Events are kept for a while, and a task remembers how far it has read each source. So it misses none that comes while
it works or waits for something else, and hears none twice.
"""

from collections.abc import Mapping
from typing import Any

from sqlmodel import col

from engine.kernel import access, gate
from engine.kernel.catalog import Feature
from engine.kernel.events import Happened, Tidying
from engine.kernel.phrases import folded
from engine.kernel.refusals import Refusal
from engine.kernel.tx import Tx
from engine.kernel.vault import digest
from engine.kernel.verbs import Call
from engine.tools.mail import readers, watching
from jobs.tasks import records, waiting
from jobs.tasks.records import State
from storage.tables.tasks import Task, TaskEvent

feature = Feature()

SAME_EVENT_S = 600
"""The very same event again within this is a copy of the first."""
EVENTS_KEPT_S = 2 * 86400
MAX_EVENTS_READ = 200
MAX_EVENTS_TOLD = 10
MAX_SOURCES_RECALLED = 20

_READ_WITH = {"row": "rows.get", "table": "tables.get", "job": "jobs.status", "hook": "hooks.get"}
_OPEN = [state for state in State if state != State.CLOSED]


def look_at(tx: Tx, task: Task, source: str, args: Mapping[str, Any]) -> dict[str, Any]:
    """The source as the task's agent would read it now. It refuses as that reading would."""
    caller = access.bounded(tx, records.agents_caller(tx, task))
    if source == "mail":
        readers.require_reader(Call(tx, caller))
        access.check(tx.kernel.catalog.verb("mail.read"), caller)
        return {"id": f"{records.subject_of(task)}:{digest(str(args))[:12]}"}
    outcome = gate.submit(tx, caller, _READ_WITH[source], args)
    assert isinstance(outcome, gate.Done)
    return dict(outcome.result)


def listen(tx: Tx, task: Task, topic: str, mail: Mapping[str, Any] | None) -> None:
    """A source that is new to it counts from when its leg was woken."""
    others = [place for place in task.heard if place["topic"] != topic]
    unread: dict[str, Any] = {"topic": topic, "since": task.listens_since, "read": 0, "digest": None, "at": 0}
    place = next((place for place in task.heard if place["topic"] == topic), unread)
    if mail is not None:
        watching.watch(tx, topic.removeprefix("mail:"), **mail, since=place["since"])
    _catch_up(tx, tx.update(task, topic=topic, heard=[*others, place][-MAX_SOURCES_RECALLED:]))


@feature.on(Happened)
def _hear(tx: Tx, event: Happened) -> None:
    if any(tx.find(Task, state=state) for state in _OPEN):
        caused_by = tx.cause.conversation_id if tx.cause else None
        tx.insert(TaskEvent, topic=event.topic, at=tx.now, text=event.text, data=dict(event.data), caused_by=caused_by)
        for task in tx.find_all(Task, topic=event.topic):
            _catch_up(tx, task)


def _catch_up(tx: Tx, task: Task) -> None:
    source, _, ref = (task.topic or "").partition(":")
    try:
        news = _news(tx, task, source, look_at(tx, task, source, {source: ref}))
    except Refusal as refusal:
        news = [f"You can no longer follow {ref}. {refusal}"]
    if news:
        task = records.stop_listening(tx, task)
        for text in news:
            waiting.tell(tx, task, text, "data", of="the event that you were waiting for")


def _news(tx: Tx, task: Task, source: str, found: Mapping[str, Any]) -> list[str]:
    where = (task.wait or {}).get("where") or {}
    if source == "row" and where:  # What counts is what it has now, not how it came to have it.
        return [f"Row {found['id']} has: {found['values']}"] if _meets(found["values"], where) else []
    news = [_told(event) for event in _unheard(tx, task, where)]
    if len(news) > MAX_EVENTS_TOLD:
        return [f"Only the latest {MAX_EVENTS_TOLD} follow. Read the source for the rest.", *news[-MAX_EVENTS_TOLD:]]
    if source == "job" and not news and found["state"] in ("finished", "archived") and not found["under_way"]:
        return [f"{found['id']} has ended, and will report nothing more."]
    return news


def _unheard(tx: Tx, task: Task, where: Mapping[str, Any]) -> list[TaskEvent]:
    """Oldest first. From here on they count as read."""
    *others, place = task.heard
    unread = (col(TaskEvent.id) > place["read"], col(TaskEvent.at) >= place["since"])
    newest = tx.select(
        TaskEvent,
        col(TaskEvent.topic) == task.topic,
        *unread,
        order_by=[col(TaskEvent.id).desc()],
        limit=MAX_EVENTS_READ,
    )
    events = []
    for event in reversed(newest):
        place = place | {"read": event.id}
        is_a_copy = place["digest"] == digest(event.text) and event.at - place["at"] < SAME_EVENT_S
        # An import does not say what its rows have, so any of them may be the one.
        fits = "values" not in event.data or _meets(event.data["values"], where)
        if fits and not is_a_copy and event.caused_by != task.conversation_id:
            place |= {"digest": digest(event.text), "at": event.at}
            events.append(event)
    tx.update(task, heard=[*others, place])
    return events


def _told(event: TaskEvent) -> str:
    hint = "\n\n(To put its attachments in your workspace: mail.read with its id and save true.)"
    return event.text + hint * bool(event.data.get("files"))


def _meets(values: Mapping[str, Any], where: Mapping[str, Any]) -> bool:
    found = {folded(name): value for name, value in values.items()}
    return all(_same(found.get(folded(name)), wanted) for name, wanted in where.items())


def _same(value: Any, wanted: Any) -> bool:
    return value == wanted or folded(str(value)) == folded(str(wanted))


@feature.on(Tidying)
def _forget_old_events(tx: Tx, event: Tidying) -> None:
    event.delete(tx, TaskEvent, col(TaskEvent.at) < tx.now - EVENTS_KEPT_S)
