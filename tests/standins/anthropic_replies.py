"""The replies with which a test scripts the model."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from tests.standins.server import PATIENCE_SECONDS, Hold


class Failure(NamedTuple):
    status: int
    kind: str
    message: str
    retry_after: float | None = None


@dataclass(frozen=True)
class Reply:
    """Ids and signatures are filled in when it is sent, so that one reply can be used many times."""

    content: tuple = ()
    stop: str = "end_turn"
    input_tokens: int | None = None
    output_tokens: int | None = None
    failure: Failure | None = None  # Sent in place of a message.
    error: str | None = None  # Sent as an event, after the content.
    cut: bool = False
    hold: Hold | None = None
    hold_after_text: bool = False

    async def reached(self, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        await self.hold.reached(timeout)

    def release(self):
        self.hold.release()


def says(text, stop="end_turn", output_tokens=None, input_tokens=None):
    """With `input_tokens`, that is the whole of the reported input: nothing counts as cached."""
    content = ({"type": "text", "text": text},) if text else ()
    return Reply(content, stop, input_tokens, output_tokens)


def calls(verb, /, **args):
    return uses("execute", verb=verb, args=args, description=f"Run {verb}")


def uses(tool, /, **input):
    return blocks({"type": "tool_use", "name": tool, "input": input})


def blocks(*raw_blocks, stop=None):
    wants_tool = any(block["type"] == "tool_use" for block in raw_blocks)
    return Reply(raw_blocks, stop or ("tool_use" if wants_tool else "end_turn"))


def together(*replies):
    """One message with the content of all. Whatever else any of them sets, such as a stop reason, is kept."""
    plain = vars(Reply())
    settings = {}
    for reply in replies:
        settings |= {name: value for name, value in vars(reply).items() if value != plain[name]}
    unusual = [reply.stop for reply in replies if reply.stop not in ("end_turn", "tool_use")]
    if unusual:
        settings["stop"] = unusual[-1]
    settings["content"] = tuple(block for reply in replies for block in reply.content)
    return Reply(**settings)


def fails(status, type, message, retry_after=None):
    return Reply(failure=Failure(status, type, message, retry_after))


def breaks(text, error="overloaded_error"):
    """Stream the text, and then an error event."""
    return replace(says(text), error=error)


def cuts(text):
    """Stream the text, and then end the stream with no `message_stop`."""
    return replace(says(text), cut=True)


def held(reply, after_text=False):
    """The same reply, which waits for `release()` before it starts, or once its text has been streamed."""
    return replace(reply, hold=Hold("a request to the model"), hold_after_text=after_text)
