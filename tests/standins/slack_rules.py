"""What Slack refuses, written from its documented limits and checked again by slack-sdk's own models."""

import json
import re

from slack_sdk.errors import SlackObjectFormationError
from slack_sdk.models.blocks import Block
from slack_sdk.models.messages.chunk import Chunk
from slack_sdk.models.views import View

MAX_MESSAGE_BLOCKS = 50
MAX_VIEW_BLOCKS = 100
MAX_MESSAGE_CHARS = 13_000  # Reported, not documented.
MAX_MARKDOWN_CHARS = 12_000
MAX_TABLE_CHARS = 10_000
BUILT_IN_COMMANDS = {"/remind", "/status", "/invite", "/search", "/topic", "/mute", "/me", "/msg"}
NO_JSON = {
    "conversations.history",
    "conversations.info",
    "conversations.replies",
    "files.getUploadURLExternal",
    "files.info",
    "users.info",
}
JSON_PARAMS = ("blocks", "chunks", "files", "metadata", "view")

_MESSAGE = "text blocks parse link_names"
_STREAM = "markdown_text chunks"
_UNFURL = "unfurl_links unfurl_media"
METHODS = {
    # The scope it needs, its calls a minute, its required parameters and its optional ones.
    "apps.connections.open": (None, 20, "", ""),
    "auth.test": (None, 600, "", ""),
    "chat.appendStream": ("chat:write", 100, "channel ts", _STREAM),
    "chat.postEphemeral": ("chat:write", 100, "channel user", f"{_MESSAGE} thread_ts"),
    "chat.postMessage": ("chat:write", 600, "channel", f"{_MESSAGE} thread_ts metadata mrkdwn {_UNFURL}"),
    "chat.startStream": ("chat:write", 20, "channel thread_ts", f"{_STREAM} recipient_user_id recipient_team_id"),
    "chat.stopStream": ("chat:write", 20, "channel ts", f"{_STREAM} blocks metadata"),
    "chat.update": ("chat:write", 50, "channel ts", f"{_MESSAGE} metadata"),
    "conversations.history": (None, 50, "channel", "oldest limit cursor include_all_metadata"),
    "conversations.info": ("channels:read", 50, "channel", ""),
    "conversations.open": ("im:write", 50, "users", ""),
    "conversations.replies": (None, 50, "channel ts", "oldest limit cursor include_all_metadata"),
    "files.completeUploadExternal": ("files:write", 100, "files", "channel_id thread_ts blocks initial_comment"),
    "files.getUploadURLExternal": ("files:write", 100, "filename length", ""),
    "files.info": ("files:read", 100, "file", ""),
    "reactions.add": ("reactions:write", 50, "channel timestamp name", ""),
    "users.info": ("users:read", 100, "user", "include_locale"),
    "views.open": (None, 100, "trigger_id view", ""),
    "views.publish": (None, 100, "user_id view", ""),
}


class Refused(Exception):
    """An error that a correct app can meet too."""

    def __init__(self, error, detail="", status=200, retry_after=None, **more):
        super().__init__(f"{error} {detail}".strip())
        self.error = error
        self.status = status
        self.retry_after = retry_after
        self.body = {"ok": False, "error": error, **more}


class Malformed(Refused):
    """An error that only a mistake in the app can cause."""


def units(text):
    return len(text.encode("utf-16-le", errors="surrogatepass")) // 2


def is_on(value):
    return value in (True, "1", "true")


def require(condition, detail, error="invalid_blocks"):
    if not condition:
        raise Malformed(error, detail)


async def read_params(method, request):
    params = dict(request.query)
    if request.content_type == "application/json":
        require(method not in NO_JSON, "this method does not read JSON", "invalid_arguments")
        return params | (await request.json() if request.can_read_body else {})
    params |= await request.post()
    return params | {name: json.loads(params[name]) for name in JSON_PARAMS if name in params}


def check(method, params):
    required, optional = (set(names.split()) for names in METHODS[method][2:])
    require(all(params.get(name) for name in required), f"needs {sorted(required)}", "invalid_arguments")
    require(
        params.keys() <= required | optional, f"does not take {params.keys() - required - optional}", "invalid_arg_name"
    )
    for name in ("ts", "thread_ts"):
        require(re.fullmatch(r"\d+\.\d{6}", params.get(name, "0.000000")), f"{name} is no ts", "invalid_arguments")
    if method in ("chat.postMessage", "chat.postEphemeral", "chat.update"):
        check_message(params, 4000 if method == "chat.update" else 40_000)
    elif "blocks" in params:
        check_blocks(params["blocks"])
    if "metadata" in params:
        valid = re.fullmatch(r"[\w-]+", params["metadata"]["event_type"]) and params["metadata"]["event_payload"]
        require(valid, "metadata", "invalid_metadata_format")
    if "view" in params:
        _check_view(params["view"], "modal" if method == "views.open" else "home")
    for chunk in params.get("chunks", ()):
        _check_chunk(chunk)


def check_message(params, most_text=40_000):
    require(params.get("text") or params.get("blocks"), "", "no_text")
    require(units(params.get("text", "")) <= most_text, f"text over {most_text}", "msg_too_long")
    blocks = params.get("blocks") or []
    check_blocks(blocks)
    require(_chars(blocks) <= MAX_MESSAGE_CHARS, f"{_chars(blocks)} characters", "msg_blocks_too_long")


def check_blocks(blocks, most=MAX_MESSAGE_BLOCKS):
    require(len(blocks) <= most, f"{len(blocks)} blocks")
    ids = [block["block_id"] for block in blocks if "block_id" in block]
    require(len(ids) == len(set(ids)), "a block_id is repeated")
    tables = [block for block in blocks if block["type"] == "table"]
    require(len(tables) <= 1, "only_one_table_allowed")
    require(_chars(tables) <= MAX_TABLE_CHARS, "the table is too long")
    require(_chars([block for block in blocks if block["type"] == "markdown"]) <= MAX_MARKDOWN_CHARS, "markdown")
    for block in blocks:
        _check_with_model(Block.parse, block)
    for node in nodes(blocks):
        _check_node(node)


def check_manifest(manifest):
    about, settings = manifest["display_information"], manifest["settings"]
    facts = {
        "name": len(about["name"]) <= 35,
        "description": len(about["description"]) <= 140,
        "long_description": 175 <= len(about["long_description"]) <= 4000,
    }
    urls = [settings["event_subscriptions"].get("request_url"), settings["interactivity"].get("request_url")]
    for command in manifest["features"]["slash_commands"]:
        urls.append(command.get("url"))
        name = command["command"]
        facts[name] = re.fullmatch(r"/[a-z0-9_-]{1,31}", name) and name not in BUILT_IN_COMMANDS
        facts["usage_hint"] = len(command["usage_hint"]) <= 1000 and len(command["description"]) <= 2000
    facts["urls"] = settings["socket_mode_enabled"] or all(urls)
    needs = {"app_mention": "app_mentions:read", "app_home_opened": None, "member_left_channel": "channels:read"}
    for event in settings["event_subscriptions"]["bot_events"]:
        scope = needs.get(event, f"{event.removeprefix('message.')}:history")
        facts[event] = scope is None or scope in manifest["oauth_config"]["scopes"]["bot"]
    require(all(facts.values()), str([name for name, true in facts.items() if not true]), "invalid_manifest")


def nodes(value):
    """Every object that has a type, at any depth."""
    if isinstance(value, dict):
        if "type" in value:
            yield value
        yield from nodes(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from nodes(item)


def _chars(blocks):
    texts = (node.get(field) for node in nodes(blocks) for field in ("text", "url"))
    return sum(units(text) for text in texts if isinstance(text, str))


def _check_with_model(parse, raw, error="invalid_blocks"):
    """The models skip what they do not know, so nothing may be missing from what they give back."""
    try:
        model = parse(raw)
        require(model is not None, f"slack-sdk does not know {raw['type']}", error)
        require(_is_within(raw, model.to_dict()), f"slack-sdk drops part of {raw}", error)
    except (SlackObjectFormationError, TypeError) as complaint:
        raise Malformed(error, f"slack-sdk: {complaint}") from None


def _is_within(sent, kept):
    if isinstance(sent, dict):
        return all(value == [] or (name in kept and _is_within(value, kept[name])) for name, value in sent.items())
    if isinstance(sent, list):
        return len(sent) == len(kept) and all(map(_is_within, sent, kept))
    return sent == kept


def _check_node(node):
    kind = node["type"]
    inside = {element["type"] for element in node.get("elements", ())}
    match kind:
        case "plain_text" | "mrkdwn":
            require(0 < units(node["text"]) <= 3000, f"{kind} of {units(node['text'])}")
        case "text" | "raw_text":
            require(node["text"], f"empty {kind}")
        case "link":
            require(re.match(r"[a-zA-Z]+:\S+$", node["url"]) and len(node["url"]) <= 3000, "a link's url")
        case "header":
            require(units(node["text"]["text"]) <= 150, "header over 150")
        case "button":
            require(units(node["text"]["text"]) <= 75, "button text over 75")
            require(0 < units(node["value"]) <= 2000, "button value over 2000")
        case "actions":
            ids = {element["action_id"] for element in node["elements"]}
            require(0 < len(ids) == len(node["elements"]) <= 25, "1 to 25 buttons, each with its own action_id")
        case "input":
            require(units(node["label"]["text"]) <= 2000, "label over 2000")
        case "rich_text":
            require(inside and all(each.startswith("rich_text_") for each in inside), f"rich_text of {inside}")
        case "rich_text_list":
            require(inside == {"rich_text_section"} and node["style"] in ("bullet", "ordered"), "a list's items")
            require(0 <= node.get("indent", 0) <= 8 and node.get("offset", 0) >= 0, "a list's indent or offset")
        case "rich_text_section" | "rich_text_quote" | "rich_text_preformatted":
            require(inside and not any(each.startswith("rich_text") for each in inside), f"{kind} of {inside}")
        case "table":
            require(len({len(row) for row in node["rows"]}) == 1, "rows of different lengths")
            require(len(node.get("column_settings", ())) <= 20, "more than 20 column settings")


def _check_view(view, kind):
    require(view["type"] == kind, f"not a {kind}", "invalid_arguments")
    check_blocks(view["blocks"], MAX_VIEW_BLOCKS)
    _check_with_model(lambda raw: View(**raw), view, "invalid_arguments")
    if kind == "modal":
        labels = [view[part]["text"] for part in ("title", "submit", "close") if part in view]
        require("submit" in view and all(0 < units(label) <= 24 for label in labels), "labels", "invalid_arguments")


def _check_chunk(chunk):
    _check_with_model(Chunk.parse, chunk, "invalid_chunks")
    match chunk["type"]:
        case "blocks":
            check_blocks(chunk["blocks"])
        case "markdown_text":
            require(units(chunk["text"]) <= MAX_MARKDOWN_CHARS, "markdown_text", "msg_too_long")
        case "task_update":
            known = chunk["status"] in ("pending", "in_progress", "complete", "error")
            require(known and 0 < units(chunk["title"]) <= 256, "a task's status or title", "invalid_chunks")
