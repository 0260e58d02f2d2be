"""A page's bytes as text, in the manner of Markdown. Runs in a child process: HTML can be made to hang parsers."""

import re
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin

from engine.tools.files.parser_child import serve

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

HTML_TYPES = ("text/html", "application/xhtml+xml")
MAX_URL_CHARS = 4096

UNSEEN = "head, script, style, template, svg, canvas, iframe, object, datalist, [hidden]"
HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
PARAGRAPHS = {"p", "ul", "ol", "dl", "table", "blockquote", "pre", "hr", "figure", *HEADINGS}
LINES = {
    *("address", "article", "aside", "br", "caption", "dd", "details", "div", "dt", "fieldset", "figcaption"),
    *("footer", "form", "header", "legend", "li", "main", "nav", "section", "summary", "tr"),
}
WORDS = {"button", "img", "label", "option"}


def parse(body: bytes, media_type: str, charset: str | None, url: str) -> dict[str, Any]:
    if media_type not in HTML_TYPES:
        return {"text": body.decode(charset or "utf-8-sig", errors="replace"), "links": []}

    from selectolax.lexbor import LexborHTMLParser

    document = LexborHTMLParser(body.decode(charset, errors="replace") if charset else body, encoding=True)
    title, base = document.css_first("head title"), document.css_first("base[href]")
    writer = Writer(base=(base and _absolute(url, base.attrs.get("href"))) or url)
    if title:
        writer.say(title.text())
        writer.gap(2)
    if document.body:
        writer.walk(document.body, unseen={node.mem_id for node in document.css(UNSEEN)})
    return {"text": "".join(writer.pieces), "links": writer.links}


class Writer:
    """Text with white space collapsed as a browser would, and the links that were written into it."""

    def __init__(self, base: str) -> None:
        self.base = base
        self.pieces: list[str] = []
        self.links: list[str] = []
        # Breaks, spaces and marks wait for the next word, so that empty elements leave no trace.
        self.breaks = 0
        self.space = False
        self.bullet = ""
        self.link: str | None = None
        self.link_has_text = False
        self.cell_depth = 0

    def walk(self, body: "LexborNode", unseen: set[int]) -> None:
        waiting = [(body, True)]  # Not recursion: unclosed tags nest deeper than Python's stack.
        while waiting:
            node, entering = waiting.pop()
            if not entering:
                self._leave(node)
            elif node.is_text_node:
                self.say(node.text_content or "")
            elif node.is_element_node and node.mem_id not in unseen:
                self._enter(node)
                waiting.append((node, False))
                if node.tag != "pre":
                    waiting += [(child, True) for child in reversed(list(node.iter(include_text=True)))]

    def say(self, text: str) -> None:
        self.space |= text[:1].isspace()
        if words := text.split():
            self._write(" ".join(words))
            self.space = text[-1].isspace()

    def gap(self, breaks: int) -> None:
        # A link, or a cell of a table of data, stays on its line whatever blocks it is made of.
        if self.link_has_text or self.cell_depth:
            self.space = True
        else:
            self.breaks = max(self.breaks, breaks)

    def _write(self, text: str) -> None:
        if self.pieces:
            self.pieces.append("\n" * self.breaks or " " * self.space)
        opening = "[" if self.link and not self.link_has_text else ""
        self.pieces.append(self.bullet + opening + text)
        self.breaks, self.space, self.bullet, self.link_has_text = 0, False, "", self.link is not None

    def _enter(self, node: "LexborNode") -> None:
        self._separate(node)
        match node.tag:
            case "a":
                self._end_link()
                href = node.attrs.get("href") or "#"
                self.link = None if href.startswith("#") else _absolute(self.base, href)
            case "img":
                self.say(node.attrs.get("alt") or "")
            case "li":
                self.bullet = "- "
            case "pre":
                self._write("```\n" + node.text().strip("\n") + "\n```")
            case "td" | "th" if _holds_data(node):
                self.say(" | ")
                self.cell_depth += 1
            case tag if tag in HEADINGS:
                self.bullet = HEADINGS[tag]

    def _leave(self, node: "LexborNode") -> None:
        if node.tag == "a":
            if self.link and not self.link_has_text:
                self.say(node.attrs.get("aria-label") or node.attrs.get("title") or "")
            self._end_link()
        elif node.tag in ("td", "th") and _holds_data(node):
            self.cell_depth -= 1
        elif node.tag == "li" or node.tag in HEADINGS:
            self.bullet = ""
        self._separate(node)

    def _separate(self, node: "LexborNode") -> None:
        if node.tag in PARAGRAPHS:
            self.gap(2)
        elif node.tag in LINES:
            self.gap(1)
        elif node.tag in WORDS or node.tag in ("td", "th"):
            self.space = True

    def _end_link(self) -> None:
        if self.link and self.link_has_text:
            self.pieces.append(f"]({self.link})")
            self.links.append(self.link)
        self.link, self.link_has_text = None, False


def _holds_data(cell: "LexborNode") -> bool:
    """False for a cell that lays out a page, whose contents need their own lines."""
    return cell.css_first("table, h1, h2, h3, ul, ol, pre") is None


def _absolute(base: str, href: str | None) -> str | None:
    try:
        url = urljoin(base, (href or "").strip()).replace(" ", "%20")
    except ValueError:
        return None
    return url if re.match("(?i)https?://|mailto:|tel:", url) and len(url) <= MAX_URL_CHARS else None


if __name__ == "__main__":
    serve(parse)
