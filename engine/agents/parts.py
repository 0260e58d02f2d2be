"""A journal's step, taken apart for people and programs: who said, thought and called what."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import orjson

from engine.agents.replies import Block, text_of
from engine.kernel.journal import Kind
from storage.tables import Step

_TAGGED = re.compile(r"<(\w+)([^\n]*)>\n(.*)\n</\1>", re.DOTALL)
_SPEAKER = re.compile(r' from="([^"]*)"')


@dataclass(frozen=True)
class Part:
    kind: Literal["message", "notice", "context", "thought", "said", "call", "result", "error"]
    text: str
    name: str = ""
    """Who wrote a message, or the verb or tool that was called."""
    purpose: str = ""


def parts_of(step: Step, *, indented: bool = False) -> Iterator[Part]:
    """A call's text is its arguments as JSON, on one line unless `indented`."""
    blocks = step.content.get("blocks", [])
    if step.kind == Kind.REPLY:
        yield from (Part("thought", block["thinking"]) for block in blocks if block.get("thinking"))
        if said := text_of(blocks):
            yield Part("said", said)
    for block in blocks:
        if block["type"] in ("tool_use", "server_tool_use"):
            yield _call(block, indented)
        elif block["type"] == "tool_result":
            text = block["content"] if isinstance(block["content"], str) else text_of(block["content"])
            yield Part("error" if block.get("is_error") else "result", text)
        elif block["type"] == "text" and step.kind == Kind.HEARD:
            yield _heard(block["text"])


def _call(block: Block, indented: bool) -> Part:
    given = block["input"] if isinstance(block["input"], dict) else {}
    name, args = (given.get("verb"), given.get("args", {})) if block["name"] == "execute" else (block["name"], given)
    text = orjson.dumps(args, option=orjson.OPT_INDENT_2 if indented else None).decode()
    return Part("call", text, str(name), str(given.get("description", "")))


def _heard(text: str) -> Part:
    tagged = _TAGGED.fullmatch(text)
    if tagged and tagged[1] == "message" and (speaker := _SPEAKER.search(tagged[2])):
        return Part("message", tagged[3], speaker[1])
    return Part("notice", tagged[3]) if tagged and tagged[1] == "notice" else Part("context", text)
