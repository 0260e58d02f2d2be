"""The one agent loop: make the next move, journal what came of it, and repeat."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

import structlog

from engine.agents import budget, inbox, outages, toolbox, transcript
from engine.agents.duties import Duty
from engine.agents.model import Model, NoSuchModel, Rejected, Transient, unavailable
from engine.agents.moves import Ask, AwaitCall, Move, UseTool, next_move
from engine.agents.replies import Block, Reply, text_of
from engine.kernel import journal, runs
from engine.kernel.catalog import Work
from engine.kernel.claims import Claim
from engine.kernel.clock import backoff_s
from engine.kernel.events import Event
from engine.kernel.phrases import shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.signals import Preview
from engine.kernel.tx import Tx
from storage.tables import Agent, Conversation, Run, Step

log = structlog.get_logger()

RETRY_DEADLINE_S = 120
CROWDED_PAUSE_S = 0.25
PREVIEW_EVERY_S = 0.1


@dataclass(frozen=True)
class ModelReplied(Event):
    run: Run
    blocks: list[Block]


class Abort(Exception):
    """From a tool: no model can put this right, so the run fails with it."""

    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


def begin(tx: Tx, run: Run, duty: Duty) -> Work | None:
    """For a run kind's `begin`, once the run has heard what it is to do."""
    move = next_move(tx, run, duty)
    return (lambda claim: _Loop(claim, duty).play(move)) if move else None


def begin_with(tx: Tx, run: Run, duty: Duty, opening: Callable[[], list[Block]]) -> Work | None:
    """The same for work that no chat message starts. It gets a conversation of its own, unless it was given one."""
    if tx.find(Step, run_id=run.id, kind=journal.Kind.HEARD) is None:
        if run.conversation_id is None:
            conversation = inbox.start(tx, tx.get(Agent, run.agent_id), private=run.private)
            run = tx.update(run, conversation_id=conversation.id)
        inbox.take(tx, run, inbox.waiting_for(tx, run), tx.mask.deep(opening()))
    return begin(tx, run, duty)


def begin_afresh(tx: Tx, run: Run, duty: Duty, opening: Callable[[], list[Block]]) -> Work | None:
    """For a run that resumes without what its transcript speaks of. Its unanswered calls are not made."""
    for tool_use in transcript.unanswered(transcript.spoken(tx, run)):
        toolbox.answer(tx, run, tool_use, "Not run: the run began again.", failed=True)
    transcript.open_segment(tx, run, tx.get(Conversation, run.conversation_id), tx.mask.deep(opening()))
    return begin(tx, run, duty)


@dataclass
class _Loop:
    claim: Claim
    duty: Duty
    failures: list[float] = field(default_factory=list)
    """When each attempt failed, since the last one that worked."""
    restarted: bool = False
    """The history was just rejected, and replaced."""

    async def play(self, move: Move) -> None:
        kernel = self.claim.kernel
        while move:
            if isinstance(move, Ask):
                move = await self._ask(move)
                continue
            if isinstance(move, UseTool):
                move = await self._use(move)
                continue
            if isinstance(move, AwaitCall):
                self._preview(move.said, move.purpose)
                await kernel.outcome(move.run_id)
            else:
                await kernel.clock.sleep(CROWDED_PAUSE_S)
            move = await self.claim.write(next_move, self.duty)

    async def _use(self, use: UseTool) -> Move:
        given = use.tool_use["input"]
        try:
            content, failed = await use.tool.use(self.claim, given if isinstance(given, dict) else {}), False
        except Refusal as refusal:
            content, failed = f"Error ({refusal.code}): {refusal}", True
        except Abort as abort:
            await self.claim.finish(runs.fail, abort.refusal)
            return None

        def record(tx: Tx, run: Run) -> Move:
            toolbox.answer(tx, run, use.tool_use, content, failed=failed)
            return next_move(tx, run, self.duty)

        return await self.claim.write(record)

    async def _ask(self, ask: Ask) -> Move:
        reply = Reply()
        try:
            await self._stream(ask, reply)
        except Transient as fault:
            return await self._retry(ask, reply, fault)
        except Rejected as fault:
            again, self.restarted = self.restarted, True
            return await self.claim.write(_start_afresh, self.duty, ask, reply, str(fault), again)
        except Refusal as refusal:
            await self.claim.write(_give_up, ask, reply, refusal)
            return None
        self.failures, self.restarted = [], False
        return await self.claim.write(_record, self.duty, ask, reply)

    async def _stream(self, ask: Ask, reply: Reply) -> None:
        kernel, loop = self.claim.kernel, asyncio.get_running_loop()
        if stored := transcript.stored_blocks(ask.request["messages"]):
            await kernel.read(transcript.load_files, stored)
        timer: asyncio.TimerHandle | None = None

        def show() -> None:
            nonlocal timer
            timer = None
            self._preview("\n\n".join(filter(None, (ask.said, text_of(reply.blocks())))))

        def progress() -> None:
            nonlocal timer
            if timer is None and not ask.summarising:
                timer = loop.call_later(PREVIEW_EVERY_S, show)

        self._preview(ask.said)
        try:
            await kernel.part(Model).stream(ask.request, reply, progress)
        finally:
            if timer:
                timer.cancel()

    async def _retry(self, ask: Ask, reply: Reply, fault: Transient) -> Move:
        clock = self.claim.kernel.clock
        self.failures.append(clock.now())
        wait_s = fault.retry_after_s or backoff_s(len(self.failures))
        log.warning("model.failed", cause=str(fault), attempt=len(self.failures))
        if clock.now() + wait_s - self.failures[0] > RETRY_DEADLINE_S:
            await self.claim.write(_give_up, ask, reply, unavailable(str(fault)))
            return None
        await self.claim.write(budget.settle, ask.reserved, reply.usage)
        await clock.sleep(wait_s)
        return await self.claim.write(next_move, self.duty)

    def _preview(self, text: str, step: str = "") -> None:
        kernel, run = self.claim.kernel, self.claim.run
        if run.address and self.duty.previews and not run.background:
            mask = kernel.vault.mask
            kernel.dispatcher.publish(Preview(run.id, run.address, run.requester_id, mask(text), mask(step)))


def _record(tx: Tx, run: Run, duty: Duty, ask: Ask, reply: Reply) -> Move:
    budget.settle(tx, run, ask.reserved, reply.usage)
    outages.ended(tx)
    conversation, blocks = tx.get(Conversation, run.conversation_id), reply.blocks()
    if ask.summarising:
        steps = transcript.segment_of(tx, conversation)
        summary = (reply.stop == "end_turn" and text_of(blocks)) or transcript.digest(steps)
        transcript.new_segment(tx, run, conversation, summary, carry=transcript.just_heard(steps))
    elif reply.stop == "refusal":
        declined = Refusal(
            Code.FORBIDDEN,
            "The model declined to answer that. Try putting it another way.",
            "El modelo no ha querido responder a eso. Prueba a decirlo de otra forma.",
        )
        _fail_and_forget(tx, run, declined)
        return None
    else:
        journal.append(tx, run, journal.Kind.REPLY, {"blocks": blocks, "stop": reply.stop}, conversation)
        tx.update(conversation, context_tokens=reply.usage.context_tokens)
        tx.emit(ModelReplied(run, blocks))
    return next_move(tx, run, duty)


def _give_up(tx: Tx, run: Run, ask: Ask, reply: Reply, cause: Refusal) -> None:
    budget.settle(tx, run, ask.reserved, reply.usage)
    if isinstance(cause, NoSuchModel) and ask.request["model"] != tx.kernel.part(Model).name:
        runs.fail(tx, run, cause)  # One agent's or job's slip is no reason to pause everyone's work.
    else:
        outages.began(tx, run, cause)


def _start_afresh(tx: Tx, run: Run, duty: Duty, ask: Ask, reply: Reply, cause: str, again: bool) -> Move:
    """A rejected history never wedges a conversation: it goes on in a new segment, from plain text."""
    budget.settle(tx, run, ask.reserved, reply.usage)
    cause = shortened(tx.mask(cause), 300)
    log.warning("model.rejected", cause=cause, run=run.id)
    if again:
        rejected = Refusal(
            Code.INVALID,
            "The model provider rejected this request ({cause}). Try it shorter, or without its files.",
            "El proveedor del modelo rechazó esta petición ({cause}). Prueba con algo más corto o sin archivos.",
            cause=cause,
        )
        _fail_and_forget(tx, run, rejected)
        return None
    conversation = tx.get(Conversation, run.conversation_id)
    if duty.recap:
        transcript.open_segment(tx, run, conversation, tx.mask.deep(duty.recap(tx, run)))
        return next_move(tx, run, duty)
    transcript.start_from_digest(tx, run, conversation, transcript.segment_of(tx, conversation))
    return next_move(tx, run, duty)


def _fail_and_forget(tx: Tx, run: Run, refusal: Refusal) -> None:
    """Leave this run's steps out of what the model is sent next, or every later turn would fail as it did."""
    conversation = tx.get(Conversation, run.conversation_id)
    began_in = journal.steps_of(tx, run)[0].segment
    earlier = tx.find_all(Step, conversation_id=conversation.id, segment=began_in)
    summary = transcript.digest([step for step in earlier if step.run_id != run.id])
    done = [call.input["verb"] for call in tx.find_all(Run, parent_id=run.id, state=runs.State.COMPLETED)]
    outcome = f"A later request failed and is left out here. Calls it had made: {', '.join(done) or 'none'}."
    transcript.new_segment(tx, run, conversation, f"{summary}\n{outcome}")
    runs.fail(tx, run, refusal)
