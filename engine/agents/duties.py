"""All that differs, for the one agent loop, between kinds of run."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from engine.agents.replies import Block
from engine.kernel.claims import Claim
from engine.kernel.tx import Tx
from engine.kernel.values import MICROS
from storage.tables import Run


@dataclass(frozen=True)
class Tool:
    """A tool that one kind of run has for itself. It passes no gate, so it acts only within what the run was let do."""

    name: str
    description: str
    schema: dict[str, Any]
    use: Callable[[Claim, dict[str, Any]], Awaitable[str | list[Block]]]
    """A `Refusal` goes back to the model. It may end the run, or fail it with `loop.Abort`."""


@dataclass(frozen=True)
class Duty:
    finish: Callable[[Tx, Run, str], str | None]
    """Given what the agent said, it ends the run, or returns what to tell the agent so that it goes on."""
    max_steps: int = 50
    max_cost: int = 2 * MICROS
    model: str | None = None
    """In place of the agent's."""
    rules: str = ""
    """Added to the system prompt. It must not vary from run to run, or they share no cached prefix."""
    verbs: tuple[str, ...] | None = ()
    """More verbs whose signatures it is given. With None it has no verbs at all, and `rules` is its whole prompt."""
    tools: tuple[Tool, ...] = ()
    parks: bool = True
    """In the background, it waits by itself for its open decisions before it is given to `finish`."""
    previews: bool = True
    """Its address sees the answer as it is written, unless it is background work."""
    segment_tokens: int = 100_000
    recap: Callable[[Tx, Run], list[Block]] | None = None
    """Opens a new segment, in place of any summary."""

    def tool(self, name: str) -> Tool | None:
        return next((tool for tool in self.tools if tool.name == name), None)
