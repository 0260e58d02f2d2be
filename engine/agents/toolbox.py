"""Carries a model's tool calls to the gate, and their results back."""

from dataclasses import dataclass
from typing import Any

import orjson
import structlog

from engine.agents import prompt, transcript
from engine.agents.replies import Block
from engine.kernel import calls, gate, journal, outbox, runs
from engine.kernel.catalog import Feature
from engine.kernel.events import Event, RunEnded
from engine.kernel.phrases import Phrase
from engine.kernel.refs import decision_ref
from engine.kernel.refusals import Code, NeedsPerson, NotNow, Refusal, unexpected
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller, Verb, Via
from storage import files
from storage.tables import Agent, Conversation, Member, Run, Step

log = structlog.get_logger()
feature = Feature()

MAX_RESULT_CHARS = 16_000
PAGE_CHARS = 12_000


@dataclass(frozen=True)
class HeldUp(Event):
    """It parked, since one of its calls cannot be made yet."""

    run: Run
    reason: Phrase


def use(tx: Tx, run: Run, tool_use: Block) -> int | None:
    """Journal the call's result. If it is an outside action that has not ended, return the run to wait for."""
    try:
        with tx.savepoint():
            result = _attempt(tx, run, tool_use)
        if isinstance(result, gate.Started):
            return result.run_id
        answer(tx, run, tool_use, text_for(tx, run, result.result))
    except Refusal as refusal:
        if isinstance(refusal, NotNow) and run.background and run.state == runs.State.RUNNING:
            runs.park(tx, run, event_key=refusal.event_key)
            tx.emit(HeldUp(tx.get(Run, run.id), refusal.phrase))
            return None
        answer(tx, run, tool_use, _explained(tx, refusal, tool_use), failed=True)
        if isinstance(refusal, NeedsPerson) and run.address:
            outbox.say(tx, run.address, refusal.phrase, reader_id=run.requester_id)
    return None


def answer(tx: Tx, run: Run, tool_use: Block, content: str | list[Block], *, failed: bool = False) -> None:
    block = {"type": "tool_result", "tool_use_id": tool_use["id"], "content": tx.mask.deep(content), "is_error": failed}
    journal.append(tx, run, journal.Kind.RESULT, {"blocks": [block]}, tx.get(Conversation, run.conversation_id))


def text_for(tx: Tx, run: Run, result: Any) -> str:
    """A long result is stored, and only its first page goes into the transcript."""
    text = result if isinstance(result, str) else orjson.dumps(result).decode()
    if len(text) <= MAX_RESULT_CHARS:
        return text or "(empty)"
    file = files.save(tx, "result.txt", "text/plain", text.encode(), run_id=run.id, now=tx.now)
    return page_of(text, f"F-{file.id}", 0)


def page_of(text: str, ref: str, offset: int) -> str:
    end = min(offset + PAGE_CHARS, len(text))
    more = f' For more: results.read {{"ref": "{ref}", "offset": {end}}}' if end < len(text) else ""
    return f"{text[offset:end]}\n\n[Characters {min(offset, end)} to {end} of {len(text)}.{more}]"


def purpose_of(tool_use: Block) -> str:
    given = tool_use["input"] if isinstance(tool_use["input"], dict) else {}
    return str(given.get("description") or "")


def _key(tx: Tx, run: Run, tool_use: Block) -> str:
    # Some servers number their tool calls from one in every reply.
    reply = tx.find_all(Step, run_id=run.id, kind=journal.Kind.REPLY)[-1]
    return f"call:{reply.id}:{tool_use['id']}"


def _attempt(tx: Tx, run: Run, tool_use: Block) -> gate.Done | gate.Started:
    key = _key(tx, run, tool_use)
    if begun := tx.find(Run, key=key):
        return gate.Done(calls.result_of(begun)) if runs.is_over(begun) else gate.Started(begun.id)
    agent, given = tx.get(Agent, run.agent_id), tool_use["input"]
    name, args = (given.get("verb"), given.get("args") or {}) if isinstance(given, dict) else (None, None)
    if tool_use["name"] not in ("execute", "describe") or not isinstance(name, str) or not isinstance(args, dict):
        usage = "Call execute with `verb` (text) and `args` (an object), or describe with `verb`."
        raise Refusal.of(Code.INVALID, Phrase.literal(usage))
    if tool_use["name"] == "describe":
        return gate.Done(_describe(tx, agent, name))
    caller = Caller(tx.get(Member, run.requester_id), Via.AGENT, run.address, run.private, agent, run)
    try:
        outcome = gate.submit(tx, caller, name, args, key=key, purpose=purpose_of(tool_use))
    except Refusal:
        raise
    except Exception:
        log.exception("verb.crashed", verb=name, run=run.id)
        raise unexpected() from None
    if isinstance(outcome, gate.InReview):
        ref = decision_ref(outcome.decision_id)
        return gate.Done(f"In review as {ref}: not done yet. A person has its card. The answer comes as a notice.")
    return outcome


def _describe(tx: Tx, agent: Agent, name: str) -> str:
    area = [verb for verb in prompt.verbs_for(tx, agent) if verb.area == name.rstrip(".*")]
    if area:
        return prompt.signatures(area)
    verb = tx.kernel.catalog.verb(name, tx)
    return f"{verb.doc}\n{_schema(verb)}"


def _schema(verb: Verb) -> str:
    return f"Schema of args: {orjson.dumps(verb.schema).decode()}"


def _explained(tx: Tx, refusal: Refusal, tool_use: Block) -> str:
    given = tool_use["input"]
    verb = tx.kernel.catalog.find(str(given.get("verb")), tx) if isinstance(given, dict) else None
    schema = f"\n{_schema(verb)}" if verb and refusal.code == Code.INVALID else ""
    return f"Error ({refusal.code}): {refusal}{schema}"


@feature.on(RunEnded)
def _answer_what_is_left(tx: Tx, event: RunEnded) -> None:
    """However a run ends, each of its tool calls has a result, or no later request would be accepted."""
    run = event.run
    if run.conversation_id is None or run.state == runs.State.COMPLETED:
        return
    for tool_use in transcript.unanswered(transcript.spoken(tx, run)):
        if tx.find(Run, key=_key(tx, run, tool_use)):
            use(tx, run, tool_use)  # Its call has ended too, so this only reports how.
        else:
            answer(tx, run, tool_use, f"Not run: the turn ended first ({run.state}).", failed=True)
