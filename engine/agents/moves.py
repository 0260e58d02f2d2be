"""What an agent's run does next. This reads only the journal, so it is also how a run resumes after a crash."""

from dataclasses import dataclass
from typing import Any

from engine.agents import budget, definitions, inbox, outages, prices, prompt, toolbox, transcript
from engine.agents.duties import Duty, Tool
from engine.agents.model import NOT_CONFIGURED, Model
from engine.agents.replies import Block, text_of
from engine.kernel import decisions, journal, runs
from engine.kernel.events import Event
from engine.kernel.journal import Kind
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from storage.tables import Agent, Conversation, Decision, Prompt, Run, Spend, Step

USUAL_WINDOW_TOKENS = 200_000
SUMMARISE_AT_SHARE = 0.7
MAX_OUTPUT_TOKENS = 16_000
_CACHED = {"type": "ephemeral"}


@dataclass(frozen=True)
class OutOfBudget(Event):
    run: Run
    reason: Phrase


@dataclass(frozen=True)
class Ask:
    request: dict[str, Any]
    reserved: budget.Reserved
    said: str
    summarising: bool


@dataclass(frozen=True)
class AwaitCall:
    run_id: int
    purpose: str
    said: str


@dataclass(frozen=True)
class UseTool:
    tool: Tool
    tool_use: Block


Move = Ask | AwaitCall | UseTool | budget.Crowded | None
"""None means that the run has ended or parked."""


def next_move(tx: Tx, run: Run, duty: Duty) -> Move:
    steps = transcript.spoken(tx, run)
    replies = [step for step in steps if step.kind == Kind.REPLY]
    said = "\n\n".join(filter(None, (text_of(step.content["blocks"]) for step in replies)))
    calls = transcript.unanswered(steps)
    for tool_use in calls:
        if replies[-1].content["stop"] == "max_tokens":
            toolbox.answer(tx, run, tool_use, "Not run: your reply was cut short. Use smaller steps.", failed=True)
        elif tool := duty.tool(tool_use["name"]):
            return UseTool(tool, tool_use)
        elif duty.verbs is None:
            toolbox.answer(tx, run, tool_use, "There is no such tool here.", failed=True)
        elif run_id := toolbox.use(tx, run, tool_use):
            return AwaitCall(run_id, toolbox.purpose_of(tool_use), said)
        if tx.get(Run, run.id).state != runs.State.RUNNING:
            return None  # One of its own calls ended or parked it.
    has_spoken = not calls and steps[-1].kind == Kind.REPLY and steps[-1].content["stop"] != "pause_turn"
    is_paused = steps[-1].kind == Kind.REPLY and not calls and not has_spoken
    if not (is_paused or _hears_more(tx, run)) and has_spoken:
        nudge = _conclude(tx, run, duty, steps[-1], said)
        if nudge is None:
            return None
        heard = {"blocks": [prompt.tagged("notice", nudge)]}
        journal.append(tx, run, Kind.HEARD, heard, tx.get(Conversation, run.conversation_id))
    try:
        if len(replies) >= duty.max_steps:
            raise Refusal(
                Code.FAILED,
                "I stopped after {steps} steps without finishing. Ask me to go on if you want more.",
                "Me he detenido tras {steps} pasos sin terminar. Pídeme que siga si quieres más.",
                steps=duty.max_steps,
            )
        return None if outages.waits(tx, run) else _ask(tx, tx.get(Run, run.id), duty, said)
    except Refusal as refusal:  # Failed here, so that the steps in this transaction are kept.
        runs.fail(tx, run, refusal)
        return None


def may_ask(tx: Tx, run: Run, duty: Duty) -> bool:
    """Before work that is wasted unless the model can then be asked. False means that the run has parked."""
    if outages.is_on(tx) and outages.waits(tx, run):
        return False
    agent, model = tx.get(Agent, run.agent_id), _model_of(tx, run, duty)
    room = {"input_tokens": duty.segment_tokens, "max_tokens": MAX_OUTPUT_TOKENS, "run_limit": duty.max_cost}
    reserved = budget.reserve(tx, run, agent, model, prices.rates_for(tx, model), **room)
    if isinstance(reserved, budget.Reserved):
        tx.delete(Spend, id=reserved.spend.id)
    elif isinstance(reserved, budget.Exhausted):
        tx.emit(OutOfBudget(run, budget.park(tx, run, agent, reserved)))
    return not isinstance(reserved, budget.Exhausted)


def _model_of(tx: Tx, run: Run, duty: Duty) -> str:
    provider = tx.kernel.part(Model)
    if not provider.configured:
        raise Refusal.of(Code.UNAVAILABLE, NOT_CONFIGURED)
    return duty.model or tx.get(Agent, run.agent_id).model or provider.name


def _hears_more(tx: Tx, run: Run) -> bool:
    """A chat leaves what came meanwhile to its next turn. Background work has no next turn."""
    entries = inbox.waiting_for(tx, run) if run.background else []
    if entries:
        inbox.take(tx, run, entries)
    return bool(entries)


def _conclude(tx: Tx, run: Run, duty: Duty, last: Step, said: str) -> str | None:
    if (run.background and duty.parks) and (
        tx.find(Run, parent_id=run.id, ended_at=None) or tx.find(Decision, run_id=run.id, state=decisions.State.OPEN)
    ):
        runs.park(tx, run, event_key=inbox.InboxFilled(last.conversation_id or 0).key)
        return None
    if last.content["stop"] == "max_tokens":
        cut = Phrase(
            "The answer was cut at its length limit. Ask me to go on.",
            "La respuesta se cortó al llegar a su límite de longitud. Pídeme que siga.",
        )
        runs.warn(tx, run, cut)
        run = tx.get(Run, run.id)
    # Nobody watched background work go by, so what counts is how it ended.
    return duty.finish(tx, run, tx.mask(text_of(last.content["blocks"]) if run.background else said))


def _ask(tx: Tx, run: Run, duty: Duty, said: str) -> Move:
    provider, model = tx.kernel.part(Model), _model_of(tx, run, duty)
    conversation, agent = tx.get(Conversation, run.conversation_id), definitions.in_service(tx.get(Agent, run.agent_id))
    rates = prices.rates_for(tx, model)
    window = provider.context_tokens or rates.context_tokens or USUAL_WINDOW_TOKENS
    is_long = conversation.context_tokens >= min(duty.segment_tokens, SUMMARISE_AT_SHARE * window)
    if is_long and duty.recap:
        conversation, is_long = transcript.open_segment(tx, run, conversation, tx.mask.deep(duty.recap(tx, run))), False
    if conversation.prompt is None:
        conversation = tx.update(conversation, prompt=prompt.frozen_for(tx, agent, duty), agent_version=agent.version)
    frozen, steps = tx.get(Prompt, conversation.prompt), transcript.segment_of(tx, conversation)
    summarising = is_long and steps[-1].kind != Kind.REPLY
    request = {
        "model": model,
        # One breakpoint is shared by all of the agent's conversations, and the other follows this one's end.
        "system": [{"type": "text", "text": frozen.system, "cache_control": _CACHED}],
        "cache_control": _CACHED,
        "tools": frozen.tools,
        "messages": transcript.messages_of(steps, *([prompt.tagged("notice", prompt.SUMMARISE)] * summarising)),
        **provider.options_for(model),
    }
    if agent.effort:
        request["output_config"] = {"effort": agent.effort}
    input_tokens = transcript.input_tokens(request, conversation.context_tokens)
    has_history = len(steps) > 1 and steps[-1].kind == Kind.HEARD and not duty.recap
    if has_history and budget.worst_cost(rates, input_tokens) > duty.max_cost:
        # No run could pay to have it read, or even summarised, so every later turn would be refused too.
        transcript.start_from_digest(tx, run, conversation, steps)
        return _ask(tx, run, duty, said)
    reserved = budget.reserve(
        tx,
        run,
        agent,
        model,
        rates,
        input_tokens=input_tokens,
        max_tokens=min(MAX_OUTPUT_TOKENS, window // 4),
        run_limit=duty.max_cost,
    )
    if isinstance(reserved, budget.Exhausted):
        tx.emit(OutOfBudget(run, budget.park(tx, run, agent, reserved)))
        return None
    if isinstance(reserved, budget.Crowded):
        return reserved
    return Ask(request | {"max_tokens": reserved.max_tokens}, reserved, said, summarising)
