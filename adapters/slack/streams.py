"""A preview as one of Slack's streams, which take only Markdown, and only at their end.

Each preview is the whole answer so far, parsed afresh, so its end may still change: `**bo` becomes bold.
That end is held back until it has settled.
"""

import re
from dataclasses import dataclass

from adapters.slack import rendering
from adapters.slack.transport import Json
from conversations import layout
from conversations.cards import Card
from conversations.document import Document, Heading, Paragraph, Span, Table

MAX_STREAM_CHARS = 7000
MAX_STEPS = 20
MAX_STEP_UNITS = 120
FENCE = "```"
WORD_JOINER = "\u2060"
MARKUP = re.compile(r"[\\`*_~\[\]|#]")
UNSETTLED = re.compile(r"\\[`*~\[|]|(?<!\w)\\_")
MENTION_OR_ADDRESS = re.compile(r"([<@]|:(?=/)|\.(?=[^\W\d_]))")
LAST_WORD = re.compile(r"(?<!\S)\S*\Z")
ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


@dataclass(frozen=True)
class Streamed:
    """What a stream shows so far."""

    passage: str = ""
    """The text since the model last began to write, which it does anew after each step."""
    chars: int = 0
    step: str = ""
    steps: int = 0

    def advance(self, card: Card) -> "tuple[Streamed, list[Json]] | None":
        """The chunks that bring it up to this card, or None if adding to its end cannot."""
        document, step = _apart(card.text)
        text = _markdown(document) if step else _settled(document)
        if self.passage.startswith(text):
            text, added = self.passage, ""
        elif text.startswith(self.passage):
            added = text[len(self.passage) :]
        elif not text.startswith(self.passage[: len(self.passage) // 2]) and not self.passage.count(FENCE) % 2:
            added = f"\n\n{text}"
        else:
            return None
        is_new_step = bool(step) and step != self.step
        after = Streamed(text, self.chars + len(added), step, self.steps + is_new_step)
        if after.chars > MAX_STREAM_CHARS or after.steps > MAX_STEPS:
            return None
        chunks = [self._task("complete")] if self.step and step != self.step else []
        chunks += [{"type": "markdown_text", "text": added}] if added else []
        chunks += [after._task("in_progress")] if is_new_step else []
        return after, chunks

    def _task(self, status: str) -> Json:
        title = _defused(rendering.cut(self.step, MAX_STEP_UNITS))
        return {"type": "task_update", "id": f"step-{self.steps}", "title": title, "status": status}


def _apart(document: Document) -> tuple[Document, str]:
    """The text, and the step under way, which a preview gives as its last line, in italics."""
    match document[-1:]:
        case (Paragraph((Span(text=step, italic=True),)),) if step.endswith("…"):
            return document[:-1], step
    return document, ""


def _settled(document: Document) -> str:
    if document and isinstance(document[-1], Table | Heading):
        return _markdown(document[:-1])
    text = _markdown(document)
    if text.endswith(f"\n{FENCE}"):
        return text.removesuffix(f"\n{FENCE}").rpartition("\n")[0]
    last_passage_at = max(text.rfind("\n\n"), text.rfind(FENCE) + len(FENCE) if FENCE in text else 0)
    if unsettled := UNSETTLED.search(text, last_passage_at):
        text = text[: unsettled.start()].rstrip()
    return LAST_WORD.sub("", text).rstrip()


def _markdown(document: Document) -> str:
    return "".join(map(_piece, layout.flatten(document))).rstrip()


def _piece(piece: layout.Piece) -> str:
    """A link shows only its words, since a stream has no way to switch off link previews."""
    if piece.block:
        return f"{FENCE}\n{_defused(piece.text).replace('`', '`' + WORD_JOINER)}\n{FENCE}"
    if piece.code and "`" not in piece.text:
        return f"`{_defused(piece.text)}`"
    text = MARKUP.sub(r"\\\g<0>", _defused(piece.text)).translate(ENTITIES)
    marks = "~~" * piece.strike + "**" * piece.bold + "*" * piece.italic
    words = text.strip()
    return text.replace(words, f"{marks}{words}{marks[::-1]}", 1) if marks and words else text


def _defused(text: str) -> str:
    """With an invisible joiner in whatever Slack could take for a mention or a link."""
    return MENTION_OR_ADDRESS.sub(rf"\1{WORD_JOINER}", text)
