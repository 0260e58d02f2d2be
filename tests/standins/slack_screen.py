"""What Slack's clients make of blocks and text: the words on the screen, and who gets pinged."""

import html
import re

from tests.standins.slack_rules import nodes

MENTION = re.compile(r"<([!@#][^<>|]+)(?:\|[^<>]*)?>")
BARE_MENTION = re.compile(r"(?<!\w)@(channel|here|everyone)\b")
MARKDOWN = re.compile(r"(```.*?(?:```|\Z)|`[^`]*`)|\\([^\w\s]|_)|[*~]+|(&\w+;)", re.DOTALL)
WORD_JOINER = "\u2060"


def text_on(raw):
    """Blocks, when there are any, take the place of `text`."""
    return _lines(raw["blocks"]) if raw.get("blocks") else html.unescape(raw.get("text", ""))


def buttons_on(raw):
    return {node["text"]["text"]: node for node in nodes(raw.get("blocks", [])) if node["type"] == "button"}


def pings_in(raw, parses_names=False):
    everything = list(nodes(raw.get("blocks", [])))
    texts = [raw.get("text", ""), *(node["text"] for node in everything if node["type"] in ("mrkdwn", "markdown"))]
    pings = [mention for text in texts for mention in MENTION.findall(text)]
    pings += [node["type"] for node in everything if node["type"] in ("broadcast", "user", "usergroup")]
    return pings + (BARE_MENTION.findall(raw.get("text", "")) if parses_names else [])


def has_link(raw):
    everything = list(nodes(raw.get("blocks", [])))
    texts = [raw.get("text", ""), *(node["text"] for node in everything if node["type"] == "markdown")]
    return any(node["type"] == "link" for node in everything) or any(re.search(r"https?://", text) for text in texts)


def _lines(parts):
    return "\n".join(text for text in map(_shown, parts) if text)


def _shown(node):
    match node["type"]:
        case "text" | "plain_text" | "raw_text":
            return node["text"]
        case "link":
            return node.get("text") or node["url"]
        case "mrkdwn":
            return html.unescape(node["text"])
        case "markdown":
            return MARKDOWN.sub(_without_markup, node["text"]).replace(WORD_JOINER, "")
        case "header" | "section":
            return _shown(node["text"])
        case "input":
            return _shown(node["label"])
        case "task_card":
            return node["title"].replace(WORD_JOINER, "")
        case "rich_text" | "context":
            return _lines(node["elements"])
        case "rich_text_list":
            marker = "  " * node.get("indent", 0) + ("{}. " if node["style"] == "ordered" else "• ")
            numbered = enumerate(node["elements"], node.get("offset", 0) + 1)
            return "\n".join(marker.format(number) + _shown(item) for number, item in numbered)
        case "rich_text_section" | "rich_text_quote" | "rich_text_preformatted":
            return "".join(map(_shown, node["elements"]))
        case "table":
            return "\n".join(" | ".join(map(_shown, row)) for row in node["rows"])
    return ""


def _without_markup(found):
    code, escaped, entity = found.groups()
    return code.strip("`").strip("\n") if code else escaped or html.unescape(entity or "")
