"""Deletes what has been kept long enough and is no longer in use.

It walks each table a window of rows at a time, from the newest. It looks as a reader, and takes the writer only for a
window with something to delete, where it looks again.
"""

import re
from collections.abc import AsyncIterator, Callable, Sequence
from datetime import date, timedelta
from functools import partial
from typing import Any

import orjson
import structlog
from sqlalchemy import ColumnElement, delete, exists, func, select, tuple_
from sqlmodel import SQLModel, col

from engine.agents import budget
from engine.kernel import decisions, outbox, runs
from engine.kernel.addresses import TERMINAL
from engine.kernel.catalog import Feature, RunKind
from engine.kernel.claims import Claim
from engine.kernel.events import Tidying
from engine.kernel.tx import Tx
from engine.tools.upkeep import uses
from engine.tools.upkeep.holding import HOLD
from engine.tools.upkeep.uses import DAY_S, HISTORY_KEPT_S, Family, Named
from storage import schema
from storage.prepared import table_of
from storage.tables import (
    Action,
    Conversation,
    Copy,
    Decision,
    EntryCode,
    FileChunk,
    Notice,
    Numbering,
    Receipt,
    Replay,
    Run,
    Spend,
    StoredFile,
)
from storage.tables.jobs import Alert, Job, JobRun
from storage.tables.library import Proposal
from storage.tables.tasks import Task

log = structlog.get_logger()
feature = Feature()

RECEIPTS_KEPT_S = 14 * DAY_S
"""WhatsApp delivers again for up to seven."""
REPLAYS_KEPT_S = 7 * DAY_S
NOTICES_KEPT_S = 30 * DAY_S
BUTTONS_KEPT_S = 400 * DAY_S
"""Since they were last shown. No decision or wait lasts more than 366 days without its card being drawn again."""
SPENDING_KEPT_DAYS = 400
LIMIT_S = 6 * 3600
ROWS_A_WINDOW = 500
RUNS_A_WINDOW = 100
DECISIONS_A_WINDOW = 25
CHUNKS_AT_ONCE = 4

Where = Sequence[ColumnElement[bool]]
_DONE_WITH = col(Notice.state).in_([outbox.State.SENT, outbox.State.FAILED])
_SUBJECTS: dict[str, type[Alert | Proposal | Run]] = {
    "alert": Alert,
    "proposal": Proposal,
    "run": Run,
    "bot_progress": Run,
}
"""What a copy may be about, besides decisions and tasks, whose copies go in the same commit as they do."""
_MENTION = re.compile(rb'"(run|decision|task|files?)":\[?([0-9][0-9,]*)|"([RDTF])-([0-9]+)"')


@feature.on(Tidying)
def _once_a_day(tx: Tx, event: Tidying) -> None:
    under_way = tx.count(Run, col(Run.state).in_(runs.UNFINISHED), col(Run.lane) == PRUNE.name)
    if not (under_way or tx.fact(HOLD)):
        runs.create(tx, PRUNE, lane=PRUNE.name, background=True)


async def _prune(claim: Claim) -> None:
    """What names another thing goes before it."""
    now = claim.kernel.clock.now()
    long_ago, deleted = now - HISTORY_KEPT_S, dict[str, int]()

    async def sweep(model: type[SQLModel], *where: ColumnElement[bool]) -> None:
        await walk(model, ROWS_A_WINDOW, partial(_keys, model, where), partial(_delete_keys, model))

    async def walk(
        model: type[SQLModel], size: int, find: Callable[..., list[Any]], remove: Callable[..., int]
    ) -> None:
        name = str(model.__tablename__)
        async for window in _windows(claim, model, size):
            if await claim.kernel.read(find, window):
                count = await claim.write(lambda tx, run, window: remove(tx, find(tx, window)), window)
                deleted[name] = deleted.get(name, 0) + count

    await sweep(Receipt, col(Receipt.at) < now - RECEIPTS_KEPT_S)
    await sweep(Replay, col(Replay.created_at) < now - REPLAYS_KEPT_S)
    await sweep(Notice, _DONE_WITH, func.coalesce(Notice.sent_at, Notice.created_at) < now - NOTICES_KEPT_S)
    # Whoever runs the command line is an admin, and so is written to, though they may never open the terminal's chat.
    await sweep(Notice, col(Notice.address) == TERMINAL, col(Notice.created_at) < now - NOTICES_KEPT_S)
    await sweep(EntryCode, col(EntryCode.expires_at) < now)
    await sweep(Action, col(Action.shown_at) < now - BUTTONS_KEPT_S)
    await sweep(Numbering, col(Numbering.shown_at) < now - BUTTONS_KEPT_S)
    first_day = date.fromisoformat(await claim.kernel.read(budget.today)) - timedelta(days=SPENDING_KEPT_DAYS)
    await sweep(Spend, col(Spend.day) < first_day.isoformat(), col(Spend.held).is_(None))
    named = await _named(claim)
    await walk(Task, RUNS_A_WINDOW, partial(_closed_tasks, named), _delete_tasks)
    await walk(Run, RUNS_A_WINDOW, partial(_old_families, named), _delete_families)
    await walk(Decision, DECISIONS_A_WINDOW, partial(_lone_decisions, named), _delete_families)
    ran_once = (col(Job.listing) == "finished", col(Job.runs_started) == 1, col(Job.created_at) < long_ago)
    await sweep(Job, *ran_once, ~exists().where(col(JobRun.job_id) == Job.id))
    unspoken = [~exists().where(col(user.conversation_id) == Conversation.id) for user in (Run, Decision, Task)]
    closed = (col(Conversation.open_at).is_(None), col(Conversation.created_at) < long_ago)
    await walk(
        Conversation,
        RUNS_A_WINDOW,
        partial(_keys, Conversation, [*closed, *unspoken]),
        partial(_delete_keys, Conversation),
    )
    for prefix, model in _SUBJECTS.items():
        await walk(Copy, ROWS_A_WINDOW, partial(_orphaned_copies, prefix, model), partial(_delete_keys, Copy))
    deleted[StoredFile.__tablename__] = await _prune_files(claim, long_ago)
    log.info("pruned", **deleted)
    await claim.finish(runs.complete, deleted)


PRUNE = feature.kind(RunKind("pruning", lambda tx, run: _prune, limit_s=LIMIT_S))


async def _windows(claim: Claim, model: type[SQLModel], size: int) -> AsyncIterator[Where]:
    columns = list(table_of(model).primary_key)
    key, downwards = tuple_(*columns), [column.desc() for column in columns]

    def edge(tx: Tx, below: Where) -> Any:
        return tx.execute(select(*columns).where(*below).order_by(*downwards).offset(size - 1).limit(1)).first()

    below: Where = []
    while last := await claim.kernel.read(edge, below):
        yield [*below, key >= tuple(last)]
        below = [key < tuple(last)]
    yield below


async def _named(claim: Claim) -> Named:
    named = Named()
    sets = {b"r": named.runs, b"d": named.decisions, b"t": named.tasks, b"f": named.files}

    def look(tx: Tx, window: Where) -> None:
        for payload in tx.execute(select(col(Notice.payload)).where(*window, ~_DONE_WITH)).scalars():
            for word, number, letter, ref in _MENTION.findall(orjson.dumps(payload)):
                sets[(word or letter)[:1].lower()].update(map(int, filter(None, (number or ref).split(b","))))

    async for window in _windows(claim, Notice, RUNS_A_WINDOW):
        await claim.kernel.read(look, window)
    return named


def _keys(model: type[SQLModel], where: Where, tx: Tx, window: Where) -> list[Any]:
    return [tuple(row) for row in tx.execute(select(*table_of(model).primary_key).where(*window, *where))]


def _delete_keys(model: type[SQLModel], tx: Tx, keys: list[Any]) -> int:
    names = [column.name for column in table_of(model).primary_key]
    return sum(tx.delete(model, **dict(zip(names, key, strict=True))) for key in keys)


def _closed_tasks(named: Named, tx: Tx, window: Where) -> list[Task]:
    unresolved = exists().where(col(Run.conversation_id) == Task.conversation_id, col(Run.in_doubt))
    closed = tx.select(Task, *window, col(Task.closed_at) < tx.now - HISTORY_KEPT_S, ~unresolved)
    return [task for task in closed if task.id not in named.tasks]


def _delete_tasks(tx: Tx, tasks: list[Task]) -> int:
    _forget_cards(tx, [f"task:{task.id}{part}" for task in tasks for part in ("", ":post")])
    return sum(tx.delete(Task, id=task.id) for task in tasks)


def _old_families(named: Named, tx: Tx, window: Where) -> list[Family]:
    heads = tx.execute(select(col(Run.id)).where(*window, uses.is_old_head(tx.now))).scalars().all()
    return uses.unused_families(tx, heads, named) if heads else []


def _lone_decisions(named: Named, tx: Tx, window: Where) -> list[Family]:
    old = tx.select(Decision, *window, uses.is_lone_decision(), col(Decision.settled_at) < tx.now - HISTORY_KEPT_S)
    return [family for decision in old if uses.is_settled(tx, family := Family(decisions=[decision]), named)]


def _delete_families(tx: Tx, families: list[Family]) -> int:
    """Steps, and what features keep about a run, go with it by their foreign keys."""
    settled = [decision.id for family in families for decision in family.decisions]
    for decision_id in settled:
        _forget_cards(tx, [f"{decisions.CARD}:{decision_id}", decisions.subject_alone(decision_id)])
        tx.delete(Decision, id=decision_id)
    ended = [run_id for family in families for run_id in family.runs]
    for part in uses.in_parts(ended):
        tx.execute(delete(Run).where(col(Run.id).in_(part)))
    return len(ended or settled)


def _forget_cards(tx: Tx, subjects: list[str]) -> None:
    for subject in subjects:
        tx.delete(Copy, subject=subject)


def _orphaned_copies(prefix: str, model: type[Alert | Proposal | Run], tx: Tx, window: Where) -> list[Any]:
    copies = tx.select(Copy, *window, col(Copy.subject).startswith(f"{prefix}:"))
    about = {int(copy.subject.split(":")[1]) for copy in copies}
    there = set(tx.execute(select(col(model.id)).where(col(model.id).in_(about))).scalars())
    return [(copy.address, copy.message_id) for copy in copies if int(copy.subject.split(":")[1]) not in there]


async def _prune_files(claim: Claim, long_ago: float) -> int:
    """Those whose run is gone, or that had none, unless a card may show them or some row has a key to them."""
    shown, deleted = (await _named(claim)).files, 0
    async for window in _windows(claim, Decision, RUNS_A_WINDOW):
        shown.update(await claim.kernel.read(_files_on_cards, window))
    unused = [col(StoredFile.created_at) < long_ago, ~exists().where(col(Run.id) == StoredFile.run_id)]
    for table in schema.metadata().sorted_tables:
        keys = [key for key in table.foreign_keys if key.references(table_of(StoredFile)) and not key.ondelete]
        unused += [col(StoredFile.id).not_in(select(key.parent).where(key.parent.is_not(None))) for key in keys]
    async for window in _windows(claim, StoredFile, ROWS_A_WINDOW):
        for (file_id,) in await claim.kernel.read(partial(_keys, StoredFile, unused), window):
            if file_id not in shown:
                while await claim.write(_shrink, file_id):
                    pass
                deleted += 1
    return deleted


def _files_on_cards(tx: Tx, window: Where) -> list[int]:
    briefs = tx.execute(select(col(Decision.brief)).where(*window)).scalars()
    return [file_id for brief in briefs for file_id in brief["files"]]


def _shrink(tx: Tx, run: Run, file_id: int) -> bool:
    """A large file goes a few chunks at a time. Returns whether any of it is left."""
    its = col(FileChunk.file_id) == file_id
    last = tx.execute(select(func.max(col(FileChunk.position))).where(its)).scalar() or 0
    if last < CHUNKS_AT_ONCE:
        tx.delete(StoredFile, id=file_id)
        return False
    tx.execute(delete(FileChunk).where(its, col(FileChunk.position) > last - CHUNKS_AT_ONCE))
    return True
