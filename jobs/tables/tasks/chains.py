"""A task that another row's task brings about is a link of that one's chain, whose length the kernel limits."""

from typing import Any

from engine.kernel import runs
from engine.kernel.verbs import Call
from jobs.tables.tasks.assignments import KIND
from storage.tables import Run


def acting_task(call: Call) -> Run | None:
    """The row task that makes this call, itself or through work that it started."""
    run = call.caller.run or call.tx.cause
    while run and run.kind != KIND:
        run = call.tx.get(Run, run.parent_id) if run.parent_id else None
    return run


def link(call: Call, count: int) -> dict[str, Any]:
    """Nothing if they are their rows' first runs. Refuses if the chain would grow too long."""
    cause = call.caller.run or call.tx.cause
    first = cause and (call.tx.find(Run, id=cause.root_id) if cause.root_id else cause)
    return runs.next_link(call.tx, cause, count) if cause and first and first.kind == KIND else {}
