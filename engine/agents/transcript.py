"""A conversation's steps as the model is sent them. Within a segment, they only ever grow at the end."""

import base64
from typing import Any

import orjson

from engine.agents import prompt
from engine.agents.replies import Block, text_of
from engine.kernel import journal
from engine.kernel.journal import Kind
from engine.kernel.tx import Tx
from storage import files
from storage.tables import Conversation, Run, Step

Message = dict[str, Any]

STORED = "stored"
"""The source of an image or document block whose bytes are a stored file."""
BYTES_A_TOKEN = 3
FILE_TOKENS = {"image": 5_000, "document": 50_000}
MAX_DIGEST_CHARS = 24_000
MAX_DIGEST_RESULT_CHARS = 600


def segment_of(tx: Tx, conversation: Conversation) -> list[Step]:
    return tx.find_all(Step, conversation_id=conversation.id, segment=conversation.segment)


def messages_of(steps: list[Step], *more: Block) -> list[Message]:
    messages: list[Message] = []
    turns = [("assistant" if step.kind == Kind.REPLY else "user", step.content["blocks"]) for step in steps]
    for role, blocks in [*turns, ("user", more)]:
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": list(blocks)})
    return messages


def stored_blocks(messages: list[Message]) -> list[Block]:
    blocks = [block for message in messages if message["role"] == "user" for block in message["content"]]
    inside = [inner for block in blocks if isinstance(block.get("content"), list) for inner in block["content"]]
    return [block for block in blocks + inside if block["type"] in FILE_TOKENS]


def load_files(tx: Tx, blocks: list[Block]) -> None:
    """Put the bytes into these blocks of a request."""
    for block in blocks:
        data = base64.b64encode(files.load(tx, block["source"]["file"])).decode()
        block["source"] = {"type": "base64", "media_type": block["source"]["media_type"], "data": data}


def estimate_tokens(request: dict[str, Any]) -> int:
    """On the high side, since it is what is reserved."""
    attached = sum(FILE_TOKENS[block["type"]] for block in stored_blocks(request["messages"]))
    return len(orjson.dumps(request)) // BYTES_A_TOKEN + attached


def spoken(tx: Tx, run: Run) -> list[Step]:
    """A run's steps that are part of a transcript: not its intents."""
    return [step for step in journal.steps_of(tx, run) if step.conversation_id]


def input_tokens(request: dict[str, Any], measured: int) -> int:
    """Only what came after the last reply is guessed at, if the provider `measured` the rest."""
    whole = estimate_tokens(request)
    return min(whole, measured + estimate_tokens({"messages": request["messages"][-1:]})) if measured else whole


def unanswered(steps: list[Step]) -> list[Block]:
    """The tool calls of the last reply that have no result yet."""
    answered = set()
    for step in reversed(steps):
        if step.kind == Kind.REPLY:
            return [b for b in step.content["blocks"] if b["type"] == "tool_use" and b["id"] not in answered]
        answered |= {block.get("tool_use_id") for block in step.content["blocks"]}
    return []


def new_segment(
    tx: Tx, run: Run, conversation: Conversation, summary: str, *, carry: list[Step] | None = None
) -> Conversation:
    """Start afresh, with today's prompt, from a summary and some steps kept word for word. The old steps stay."""
    blocks = [prompt.tagged("summary", summary, of="the conversation so far")] if summary else []
    blocks += [block for step in carry or () for block in step.content["blocks"]]
    if not carry:
        blocks.append(prompt.tagged("notice", "Carry on from here."))
    return open_segment(tx, run, conversation, blocks)


def open_segment(tx: Tx, run: Run, conversation: Conversation, blocks: list[Block]) -> Conversation:
    conversation = tx.update(conversation, segment=conversation.segment + 1, context_tokens=0, prompt=None)
    journal.append(tx, run, Kind.HEARD, {"blocks": blocks, "opens_segment": True}, conversation)
    return conversation


def start_from_digest(tx: Tx, run: Run, conversation: Conversation, steps: list[Step]) -> None:
    """Only what has not been answered yet is kept word for word."""
    carry = just_heard(steps)
    new_segment(tx, run, conversation, digest(steps[: len(steps) - len(carry)]), carry=carry)


def just_heard(steps: list[Step]) -> list[Step]:
    """The messages at the end, which the model has not answered yet."""
    return steps[-1:] if steps and steps[-1].kind == Kind.HEARD else []


def digest(steps: list[Step]) -> str:
    """The end of these steps as plain text: a summary that needs no model, and that no provider can reject."""
    whole = "\n".join(filter(None, map(readable, steps)))
    # At most half, so that a history which was too long gets shorter each time.
    room = MAX_DIGEST_CHARS if len(whole) < MAX_DIGEST_CHARS // 8 else min(MAX_DIGEST_CHARS, len(whole) // 2)
    return whole if len(whole) <= room else "…" + whole[-room:]


def readable(step: Step) -> str:
    blocks = step.content.get("blocks", [])
    if step.kind == Kind.RESULT:
        content = blocks[0]["content"]
        return f"Result: {(content if isinstance(content, str) else text_of(content))[:MAX_DIGEST_RESULT_CHARS]}"
    said = text_of(blocks)
    if step.kind != Kind.REPLY:
        return said
    calls = [f"Called {orjson.dumps(b['input']).decode()}" for b in blocks if b["type"] == "tool_use"]
    return "\n".join(([f"Agent: {said}"] if said else []) + [call[:MAX_DIGEST_RESULT_CHARS] for call in calls])
