"""Builds a model's reply, block for block, from the events of its stream."""

from dataclasses import dataclass, field
from typing import Any

import orjson

from engine.kernel.masking import Mask

Block = dict[str, Any]

_storable = Mask()


@dataclass
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    web_search_requests: int = 0

    @property
    def context_tokens(self) -> int:
        cached = self.cache_read_input_tokens + self.cache_creation_input_tokens
        return self.input_tokens + cached + self.output_tokens

    def update(self, reported: dict[str, Any]) -> None:
        """Each report gives totals so far, and may leave some out."""
        for name, value in (reported | (reported.get("server_tool_use") or {})).items():
            if name in vars(self) and value is not None:
                setattr(self, name, value)


@dataclass
class Reply:
    stop: str | None = None
    complete: bool = False
    usage: Usage = field(default_factory=Usage)
    _blocks: dict[int, Block] = field(default_factory=dict)
    _pieces: dict[int, list[str]] = field(default_factory=dict)

    def take(self, event: dict[str, Any]) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._take_delta(event["index"], event["delta"])
            case "content_block_start":
                self._blocks[event["index"]], self._pieces[event["index"]] = event["content_block"], []
            case "message_start":
                self.usage.update(event["message"].get("usage") or {})
            case "message_delta":
                self.stop = event["delta"].get("stop_reason")
                self.usage.update(event.get("usage") or {})
            case "message_stop":
                self.complete = True

    def blocks(self) -> list[Block]:
        """Without those that the API would refuse to be sent back: blank text, and thinking that was cut."""
        built = (_finished(block, "".join(self._pieces[index])) for index, block in self._blocks.items())
        return [
            block
            for block in built
            if (block["type"] != "text" or block["text"].strip())
            and (block["type"] != "thinking" or block.get("signature") or self.stop != "max_tokens")
        ]

    def _take_delta(self, index: int, delta: dict[str, Any]) -> None:
        block = self._blocks[index]
        match delta["type"]:
            case "text_delta":
                self._pieces[index].append(delta["text"])
            case "thinking_delta":
                self._pieces[index].append(delta["thinking"])
            case "input_json_delta":
                self._pieces[index].append(delta["partial_json"])
            case "signature_delta":
                block["signature"] = delta["signature"]
            case "citations_delta":
                block["citations"] = [*(block.get("citations") or []), delta["citation"]]


def _finished(block: Block, streamed: str) -> Block:
    kind = block["type"]
    if kind in ("text", "thinking"):
        return block | {kind: _storable(block.get(kind, "") + streamed)}
    if streamed:
        try:
            return block | {"input": orjson.loads(streamed)}
        except orjson.JSONDecodeError:
            return block | {"input": {}}  # It was cut short. With no arguments, it is refused and not run.
    return block


def text_of(blocks: list[Block]) -> str:
    """Neighbouring text blocks are one passage, which citations have cut in pieces."""
    passages = "".join(block["text"] if block["type"] == "text" else "\0" for block in blocks).split("\0")
    return "\n\n".join(passage.strip() for passage in passages if passage.strip())
