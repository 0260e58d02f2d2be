"""A response's body as something a model can read, and the links in it."""

import asyncio
import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from engine.kernel.refusals import Refusal
from engine.tools.files.formats import DOCX, PDF
from engine.tools.files.parsing import TooCostly, Unparsable, parse_in_child
from engine.tools.files.reading import read_file
from engine.tools.web.pages import HTML_TYPES

MAX_LINKS = 2000
MAX_TEXT_CHARS = 6_000_000  # Links made absolute, and compressed PDFs, give more text than there was body.

UNLABELLED = "application/octet-stream"

_TEXT_TYPE = re.compile(r"text/.+|.+[/+-](json|ndjson|xml|yaml|toml|csv|javascript|urlencoded)")
_FILE_TYPES = (PDF, DOCX, UNLABELLED, "binary/octet-stream")
# An address stops at "](", which is the middle of a Markdown link.
_URL = re.compile(r"""https?://(?:[^\s<>"`|\\\]“”‘’«»…—。，]++|\](?!\())++""", re.IGNORECASE)
_CLOSERS = {")": "(", "]": "[", "}": "{"}
_SENTENCE_PUNCTUATION = ".,;:!?'*~"


@dataclass(frozen=True)
class Readable:
    text: str
    links: tuple[str, ...] = ()
    truncated: bool = False
    has_text: bool = False
    """If not, `text` only says why."""


async def readable(body: bytes, *, media_type: str, charset: str | None, url: str) -> Readable:
    """Never refuses: by now the request has been made, and a refusal would say that it had not."""
    if not body:
        return Readable("")
    description = f"{media_type}, {len(body):,} bytes"
    try:
        if _TEXT_TYPE.fullmatch(media_type):
            page = await parse_in_child("engine.tools.web.pages", body, media_type=media_type, charset=charset, url=url)
            text, links = page["text"], page["links"]
        elif media_type in _FILE_TYPES:
            reading = await read_file(unquote(urlsplit(url).path.rpartition("/")[2]) or "file", body)
            if reading.kind != "text":
                return Readable(f"[{reading.media_type}, {len(body):,} bytes: it has no text]")
            text, links = reading.text, []
        else:
            return Readable(f"[{description}: not text]")
    except Refusal as refusal:
        return Readable(f"[{description}. {refusal}]")
    except (TooCostly, Unparsable, OSError):
        return Readable(f"[{description}: too complex to read, or in an unknown character set]")

    if media_type not in HTML_TYPES:
        links = await asyncio.to_thread(_urls_in_data, text, media_type)
    shown = text[:MAX_TEXT_CHARS].replace("\0", "\ufffd")
    return Readable(shown, _web_links(links), truncated=len(text) > MAX_TEXT_CHARS, has_text=True)


def urls_in(text: str) -> list[str]:
    """The web addresses in a text, each once and exactly as written, less the punctuation around them."""
    urls = []
    for match in _URL.finditer(text):
        url = _up_to_stray_bracket(match.group()).rstrip(_SENTENCE_PUNCTUATION)
        # Addresses do end in underscores, so one is dropped only if it closes _italics_.
        if text[match.start() - 1 : match.start()] == "_":
            url = url.removesuffix("_")
        if url.partition("//")[2]:
            urls.append(url)
    return list(dict.fromkeys(urls))


def _up_to_stray_bracket(candidate: str) -> str:
    """Brackets opened inside an address are part of it, as on Wikipedia. Any other closes the sentence's."""
    depth = dict.fromkeys(_CLOSERS.values(), 0)
    for bracket in re.finditer(r"[()\[\]{}]", candidate):
        opener = _CLOSERS.get(bracket.group())
        if opener is None:
            depth[bracket.group()] += 1
        elif depth[opener]:
            depth[opener] -= 1
        else:
            return candidate[: bracket.start()]
    return candidate


def _urls_in_data(text: str, media_type: str) -> list[str]:
    # The escapes that common JSON and XML writers put inside addresses.
    if media_type.endswith("json"):
        text = text.replace("\\/", "/").replace("\\u0026", "&")
    elif media_type.endswith("xml"):
        text = text.replace("&amp;", "&")
    return urls_in(text)


def _web_links(links: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(link for link in links if link[:4].lower() == "http"))[:MAX_LINKS]
