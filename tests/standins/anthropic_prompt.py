"""A request's prompt as the model reads it: tools, system and messages, in one run of blocks."""

import hashlib
import json
from typing import NamedTuple

BYTES_PER_TOKEN = 4
CACHE_LOOKBACK_BLOCKS = 20


class Part(NamedTuple):
    role: str  # A message's role, or "tools" or "instructions" for what comes before the messages.
    path: str  # Where it is in the request, as errors name it.
    block: dict


def as_blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def parts_of(body):
    parts = [Part("tools", f"tools.{index}", tool) for index, tool in enumerate(body.get("tools", []))]
    for index, block in enumerate(as_blocks(body.get("system") or [])):
        parts.append(Part("instructions", f"system.{index}", block))
    for position, message in enumerate(body["messages"]):
        for index, block in enumerate(as_blocks(message["content"])):
            parts.append(Part(message["role"], f"messages.{position}.content.{index}", block))
    return parts


def within(block):
    """A block, and the blocks inside it if it is a tool result."""
    inner = block.get("content") if block.get("type") == "tool_result" else None
    return [block, *inner] if isinstance(inner, list) else [block]


class Prefix:
    """A running hash of a prompt, blind to cache_control and to spellings that mean the same."""

    def __init__(self, parts=()):
        self.size = 0
        self._hash = hashlib.sha256()
        for part in parts:
            self.add(part.role, part.block)

    @property
    def fingerprint(self):
        return self._hash.hexdigest()

    def add(self, role, block):
        data = json.dumps(_essence(block), sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
        self._hash.update(role.encode() + data)
        self.size += len(data)

    def sign(self, thinking):
        return hashlib.sha256((self.fingerprint + thinking).encode()).hexdigest()


def _essence(block):
    kept = {name: value for name, value in block.items() if name != "cache_control" and value is not None}
    if kept.get("type") == "tool_result" and "content" in kept:
        kept["content"] = [_essence(inner) for inner in as_blocks(kept["content"])]
    return kept


def breakpoints(body, parts):
    """The index of the part at which each cache breakpoint falls."""
    marked = [index for index, part in enumerate(parts) for block in within(part.block) if block.get("cache_control")]
    return [*marked, len(parts) - 1] if body.get("cache_control") else marked


class Cache:
    def __init__(self):
        self._written = set()

    def usage(self, body, parts, total_tokens):
        """Split the prompt's tokens into those read from the cache, those written to it and the rest."""
        marks = breakpoints(body, parts)
        prefix, read, cached = Prefix(), 0, 0
        for index, part in enumerate(parts):
            prefix.add(part.role, part.block)
            key = (body["model"], prefix.fingerprint)
            tokens = min(prefix.size // BYTES_PER_TOKEN, total_tokens)
            if key in self._written and any(0 <= mark - index <= CACHE_LOOKBACK_BLOCKS for mark in marks):
                read = tokens
            if index in marks:
                self._written.add(key)
                cached = tokens
        return {
            "input_tokens": total_tokens - cached,
            "cache_creation_input_tokens": cached - read,
            "cache_read_input_tokens": read,
        }
