"""What a Slack message holds, as the text that a person typed or sees, and as attachments."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from adapters.slack.wire import Inset, Post, Upload, whole
from conversations.port import Attachment

CONTROL = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
"""A link or a mention. The angle brackets that a person types come escaped."""
UNNAMED = re.compile(r"<(?:@([UW][A-Z0-9]+)(?:\|[^<>]*)?|#([CG][A-Z0-9]+)\|?)>")
OPTION = re.compile(r"(?:\w=|(?:--|[—–])\w+ +)\Z")
SCHEME = re.compile(r"https?://|mailto:|tel:")

Names = Callable[[str], str | None]


def escaped(text: str) -> str:
    """Text in which Slack finds no mention and no link."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def unescaped(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def ids_in(text: str) -> list[str]:
    """The people and channels whose names this text needs."""
    return [user or channel for user, channel in UNNAMED.findall(text)]


def typed(text: str, names: Names, *, as_command: bool = False) -> str:
    """In a command a person comes out as their account, because two people may have one name.

    So does a channel that is an option's value, as its address.
    """

    def restored(control: re.Match[str]) -> str:
        target, label = control[1], control[2] or ""
        sign, slack_id = target[:1], target[1:]
        if sign == "@" and as_command:
            return f"@slack:{slack_id}"
        if sign == "@":
            return "@" + (escaped(names(slack_id) or "") or label or slack_id)
        if sign == "#" and as_command and OPTION.search(text, 0, control.start()):
            return f"slack:{slack_id}"
        if sign == "#":
            return "#" + (label or escaped(names(slack_id) or slack_id))
        if sign == "!":
            return f"@{slack_id}" if slack_id in ("here", "channel", "everyone") else label or f"@{slack_id}"
        # Slack makes a link of a bare `example.com`, too. Any other label hides where it leads.
        is_bare = label in (target, SCHEME.sub("", target, count=1)) or target.startswith("tel:")
        return target if not label else label if is_bare else f"{label} ({target})"

    return unescaped(CONTROL.sub(restored, text))


def attachments_of(uploads: Iterable[Upload]) -> tuple[Attachment, ...]:
    return tuple(Attachment(each.id, each.name or each.id, _media_type(each), each.size) for each in uploads)


def shares_of(post: Post) -> list[Inset]:
    return [inset for inset in post.attachments if inset.is_share or inset.is_msg_unfurl]


def everything_in(post: Post) -> str:
    """All that a reader sees, still in Slack's markup. A bot's `text` is only a summary of its blocks."""
    body = (_blocks(post.blocks) if post.bot_id else "") or post.text
    insets = (inset_text(inset, signed=True) for inset in post.attachments)
    files = (f"📎 {escaped(upload.name or upload.id)}" for upload in post.files)
    return whole(_lines([body, *insets, *files]))


def inset_text(inset: Inset, *, signed: bool) -> str:
    fields = (f"{field.get('title', '')}: {field.get('value', '')}" for field in inset.fields)
    text = _lines([inset.pretext, inset.title, inset.text, *fields, _blocks(inset.blocks)]) or inset.fallback
    return whole(f"{escaped(inset.author_name)}: {text}" if signed and inset.author_name else text)


def _media_type(upload: Upload) -> str:
    if upload.subtype == "slack_audio":  # A voice clip may be labelled with its container, such as video/mp4.
        return f"audio/{upload.mimetype.partition('/')[2] or 'mp4'}"
    return upload.mimetype or "application/octet-stream"


def _lines(texts: Iterable[str]) -> str:
    return "\n".join(filter(None, texts))


def _blocks(blocks: Iterable[Any]) -> str:
    return _lines(map(_element, blocks))


def _element(element: Any) -> str:
    match element:
        case {"type": "mrkdwn", "text": str(text)}:
            return text
        case {"type": "text" | "plain_text" | "raw_text" | "markdown", "text": str(text)}:
            return escaped(text)
        case {"type": "link", "url": str(url)}:
            return f"<{escaped(url)}|{escaped(str(element.get('text') or ''))}>"
        case {"type": "user", "user_id": str(user)}:
            return f"<@{user}>"
        case {"type": "channel", "channel_id": str(channel)}:
            return f"<#{channel}>"
        case {"type": "broadcast", "range": str(everyone)}:
            return f"<!{everyone}>"
        case {"type": "emoji", "name": str(name)}:
            return f":{name}:"
        case {"type": "button", "text": label}:
            return f"[{_element(label)}]"
        case {"type": "section" | "header"}:
            return _blocks([element.get("text"), *(element.get("fields") or ())])
        case {"type": "table", "rows": list(rows)}:
            return _lines(" | ".join(map(_element, row)) for row in rows)
        case {"type": "rich_text", "elements": list(parts)}:
            return _blocks(parts)
        case {"type": "rich_text_list", "elements": list(items)}:
            indent, first = "  " * element.get("indent", 0), element.get("offset", 0) + 1
            marker = "{}. " if element.get("style") == "ordered" else "• "
            return _lines(indent + marker.format(number) + _element(item) for number, item in enumerate(items, first))
        case {"type": "actions" | "context", "elements": list(parts)}:
            return " ".join(filter(None, map(_element, parts)))
        case {"elements": list(parts)}:
            return "".join(map(_element, parts))
    return ""
