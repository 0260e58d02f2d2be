"""A run's journal as a person reads it: who said, thought and called what, and when."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import orjson
from sqlmodel import col

from engine.agents.replies import text_of
from engine.kernel import members
from engine.kernel.catalog import Feature
from engine.kernel.journal import Kind
from engine.kernel.phrases import Phrase
from engine.kernel.refs import run_ref
from engine.kernel.roles import Permission
from engine.kernel.values import Cursor, Limit, Name, local_time
from engine.kernel.verbs import NO_AGENT, Call, Effect
from engine.tools.runs.verbs import RunView, openable, view_of
from storage.tables import Agent, Run, Step

feature = Feature()

STEPS_A_PAGE = 100
MAX_ENTRY_CHARS = 20_000
_TAGGED = re.compile(r"<(\w+)([^\n]*)>\n(.*)\n</\1>", re.DOTALL)
_SPEAKER = re.compile(r' from="([^"]*)"')

EntryKind = Literal["message", "context", "thought", "said", "call", "result", "error"]


@dataclass(frozen=True)
class Entry:
    at: datetime
    kind: EntryKind
    text: str
    name: str = ""
    """Who wrote a message, or the verb or tool that was called."""
    purpose: str = ""


@dataclass(frozen=True)
class RunLog(RunView):
    agent: str | None
    parent: str | None
    duration_s: float | None
    output: Any
    warnings: list[str]
    items: list[Entry]
    next: str | None


@feature.verb("runs.log", needs=Permission.RUN_READ, effect=Effect.READ, callers=NO_AGENT, private=True, audited=True)
def log(call: Call, run: Name, limit: Limit = STEPS_A_PAGE, cursor: Cursor = "0") -> RunLog:
    """Get a run with its whole log, oldest first: each message, thought, call and result, with its time."""
    tx, found, locale = call.tx, openable(call, run), members.locale_of(call.tx, call.member)
    steps = tx.select(Step, col(Step.run_id) == found.id, col(Step.id) > int(cursor), limit=limit + 1)
    entries = [
        Entry(local_time(step.at, locale.zone), kind, text[:MAX_ENTRY_CHARS] + "…" * (len(text) > MAX_ENTRY_CHARS), *of)
        for step in steps[:limit]
        for kind, text, of in _parts(step)
    ]
    return RunLog(
        **vars(view_of(call, found)),
        agent=tx.get(Agent, found.agent_id).name if found.agent_id else None,
        parent=run_ref(found.parent_id) if found.parent_id and tx.find(Run, id=found.parent_id) else None,
        duration_s=round((found.ended_at or tx.now) - found.started_at, 1) if found.started_at else None,
        output=found.output,
        warnings=[locale.say(Phrase.load(warning)) for warning in found.warnings],
        items=entries,
        next=str(steps[limit - 1].id) if steps[limit:] else None,
    )


def _parts(step: Step) -> Iterator[tuple[EntryKind, str, tuple[str, ...]]]:
    blocks = step.content.get("blocks", [])
    if step.kind == Kind.REPLY:
        yield from (("thought", block["thinking"], ()) for block in blocks if block.get("thinking"))
        if said := text_of(blocks):
            yield "said", said, ()
    for block in blocks:
        if block["type"] in ("tool_use", "server_tool_use"):
            given = block["input"]
            args = given.get("args", {}) if block["name"] == "execute" else given
            name = str(given.get("verb")) if block["name"] == "execute" else block["name"]
            text = orjson.dumps(args, option=orjson.OPT_INDENT_2).decode()
            yield "call", text, (name, str(given.get("description", "")))
        elif block["type"] == "tool_result":
            text = block["content"] if isinstance(block["content"], str) else text_of(block["content"])
            yield "error" if block.get("is_error") else "result", text, ()
        elif block["type"] == "text" and step.kind == Kind.HEARD:
            tagged = _TAGGED.fullmatch(block["text"])
            speaker = _SPEAKER.search(tagged[2]) if tagged and tagged[1] == "message" else None
            yield ("message", tagged[3], (speaker[1],)) if tagged and speaker else ("context", block["text"], ())
