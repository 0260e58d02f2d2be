"""A stand-in for Anthropic's API, with a scripted model behind it."""

import asyncio
import inspect
import json
from collections import deque
from dataclasses import dataclass
from itertools import count
from typing import get_args

from aiohttp import web
from anthropic.types import Model

from tests.standins import anthropic_rules as rules
from tests.standins.anthropic_prompt import BYTES_PER_TOKEN, Cache, Prefix, as_blocks, within
from tests.standins.anthropic_replies import blocks, breaks, calls, cuts, fails, held, says, together, uses
from tests.standins.anthropic_shapes import Malformed, Refused
from tests.standins.anthropic_stream import error_body, interruption, stream
from tests.standins.server import PATIENCE_SECONDS, Server, changed, excerpt, until

__all__ = ["Anthropic", "blocks", "breaks", "calls", "cuts", "fails", "held", "says", "together", "uses"]

MAX_IMAGE_TOKENS = 1600  # The API scales pictures down, so a large one does not fill the context.
ID_PREFIXES = {"tool_use": "toolu", "server_tool_use": "srvtoolu"}
NO_PREFILL = "This model does not support assistant message prefill. The conversation must end with a user message."


@dataclass(frozen=True)
class Request:
    body: dict
    size: int  # In bytes.
    headers: dict

    @property
    def text(self):
        """Everything in the user's messages, tool results included."""
        return "\n".join(_text_of(message["content"]) for message in self._from_user())

    @property
    def last(self):
        """The same, for the last user message only."""
        return _text_of(self._from_user()[-1]["content"])

    @property
    def results(self):
        last = as_blocks(self.body["messages"][-1]["content"])
        return [block for block in last if block["type"] == "tool_result"]

    def _from_user(self):
        return [message for message in self.body["messages"] if message["role"] == "user"]


class Anthropic(Server):
    key = "stand-in-key-that-opens-nothing"

    def __init__(self):
        super().__init__()
        self.requests = []  # To /v1/messages with the right key, whether or not they were then refused.
        self.refusals = []  # Errors that a correct client can meet too, such as too long a prompt.
        self.script = deque()
        self.models = set(get_args(get_args(Model)[0]))
        self.context_tokens = 1_000_000
        self.thinking = True
        self._fallback = None
        self._cache = Cache()
        self._paused = set()  # The fingerprints of conversations that stopped with pause_turn.
        self._serial = count(1)

    def will(self, *replies):
        self.script.extend(replies)

    def always(self, answer):
        """When the script has run out, reply with `answer(request)`."""
        self._fallback = answer

    async def asked(self, times=1, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        """Wait for that many requests, and return the last of them."""
        await until(lambda: len(self.requests) >= times, timeout, f"{times} requests to the model")
        return self.requests[times - 1]

    async def handle(self, request):
        try:
            bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
            if request.headers.get("x-api-key", bearer) != self.key:
                raise Refused(401, "authentication_error", "invalid x-api-key")
            if not request.headers.get("anthropic-version"):
                raise Malformed("anthropic-version: header is required")
            match request.method, request.path.split("/")[1:]:
                case "POST", ["v1", "messages"]:
                    return await self._answer(request)
                case "GET", ["v1", "models", model]:
                    return web.json_response(self._model_info(model))
            self.violations.append(f"{request.method} {request.path}: no such endpoint")
            return _failure(404, "not_found_error", "Not found")
        except Refused as refused:
            (self.violations if isinstance(refused, Malformed) else self.refusals).append(str(refused))
            return _failure(refused.status, refused.kind, str(refused))

    def describe(self):
        yield f"{len(self.requests)} requests, {len(self.script)} scripted replies left"
        for request in self.requests[-5:]:
            yield f"asked {excerpt(request.body.get('messages', [])[-1:])}"
        for refusal in self.refusals[-5:]:
            yield f"refused {refusal}"

    def _model_info(self, model):
        if model not in self.models:
            raise Refused(404, "not_found_error", f"model: {model}")
        return {
            "type": "model",
            "id": model,
            "display_name": model.replace("-", " ").title(),
            "created_at": "2026-01-01T00:00:00Z",
            "lifecycle": "active",
            "max_input_tokens": self.context_tokens,
            "max_tokens": 128_000,
        }

    async def _answer(self, request):
        asked = await self._record(request)
        betas = [beta.strip() for beta in request.headers.get("anthropic-beta", "").split(",") if beta]
        parts = rules.check(asked.body, betas)
        prefix = Prefix(parts)
        if asked.body["messages"][-1]["role"] == "assistant" and prefix.fingerprint not in self._paused:
            raise Malformed(NO_PREFILL)
        if (tokens := _tokens(asked, parts)) > self.context_tokens:
            complaint = f"prompt is too long: {tokens} tokens > {self.context_tokens} maximum"
            raise Refused(400, "invalid_request_error", complaint)

        reply = await self._next_reply(asked)
        streaming = asked.body.get("stream") and not reply.failure
        if reply.hold and not (streaming and reply.hold_after_text):
            await reply.hold.park(request)
        if reply.failure:
            return _failure(*reply.failure)

        message = self._compose(asked.body, reply, prefix, self._cache.usage(asked.body, parts, tokens))
        if streaming:
            return await stream(request, message, reply)
        if reply.error:
            status = 529 if reply.error == "overloaded_error" else 500
            return web.json_response(interruption(reply.error), status=status)
        if reply.cut:
            raise asyncio.CancelledError  # Closes the connection without an answer.
        return web.json_response(message)

    async def _record(self, request):
        data = await request.read()
        try:
            body = json.loads(data)
            json.dumps(body, ensure_ascii=False).encode()  # Half a surrogate pair fails here.
        except ValueError as error:
            raise Malformed(f"The request body is not valid JSON: {error}") from None
        if not isinstance(body, dict):
            raise Malformed("The request body must be a JSON object")
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.requests.append(Request(body, len(data), headers))
        changed()
        return self.requests[-1]

    async def _next_reply(self, asked):
        if self.script:
            return self.script.popleft()
        if self._fallback is None:
            raise Malformed(f"The script has no reply left for {excerpt(asked.last)}")
        reply = self._fallback(asked)
        return await reply if inspect.isawaitable(reply) else reply

    def _compose(self, body, reply, prefix, usage):
        content = [dict(block) for block in reply.content]
        if self.thinking and not (content and content[0]["type"] == "thinking"):
            content.insert(0, {"type": "thinking", "thinking": ""})
        for block in content:
            if block["type"] == "thinking":
                block["signature"] = prefix.sign(block["thinking"])
            elif block["type"] in ID_PREFIXES and "id" not in block:
                block["id"] = self._new_id(ID_PREFIXES[block["type"]])
            prefix.add("assistant", block)
        if reply.stop == "pause_turn":
            self._paused.add(prefix.fingerprint)

        return {
            "id": self._new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": reply.stop,
            "stop_sequence": None,
            "usage": _usage(reply, usage),
        }

    def _new_id(self, prefix):
        return f"{prefix}_{next(self._serial):024}"


def _text_of(content):
    texts = []
    for block in as_blocks(content):
        if block["type"] == "text":
            texts.append(block["text"])
        elif block["type"] == "tool_result":
            texts.append(_text_of(block.get("content", "")))
    return "\n".join(texts)


def _tokens(asked, parts):
    images = [block for part in parts for block in within(part.block) if block.get("type") == "image"]
    sizes = [len(image["source"].get("data", "")) for image in images]
    scaled_away = sum(max(0, size - MAX_IMAGE_TOKENS * BYTES_PER_TOKEN) for size in sizes)
    return (asked.size - scaled_away) // BYTES_PER_TOKEN


def _usage(reply, prompt_usage):
    usage = prompt_usage | {"output_tokens": 1 + len(json.dumps(reply.content)) // BYTES_PER_TOKEN}
    if reply.input_tokens is not None:
        usage |= dict.fromkeys(prompt_usage, 0) | {"input_tokens": reply.input_tokens}
    if reply.output_tokens is not None:
        usage["output_tokens"] = reply.output_tokens
    if used := [block["name"] for block in reply.content if block["type"] == "server_tool_use"]:
        usage["server_tool_use"] = {f"{name}_requests": used.count(name) for name in ("web_search", "web_fetch")}
    return usage


def _failure(status, kind, message, retry_after=None):
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    return web.json_response(error_body(kind, message), status=status, headers=headers)
