"""The methods that post, edit, stream and read messages, and the URLs that answer commands."""

from dataclasses import dataclass
from uuid import uuid4

from tests.standins import slack_rules as rules
from tests.standins import slack_screen as screen
from tests.standins.slack_chats import Place, Shown
from tests.standins.slack_rules import Malformed, Refused, is_on, require

STREAM_SECONDS = 300
RESPONSE_SECONDS = 30 * 60
RESPONSE_USES = 5
HISTORY_SCOPES = {"channel": "channels:history", "group": "groups:history", "im": "im:history", "mpim": "mpim:history"}


@dataclass
class Response:
    chat: object
    person: object
    expires_at: float
    is_press: bool
    uses: int = 0


class Messages:
    def __init__(self, slack):
        self.slack = slack
        self._responses = {}

    def post(self, params):
        shown = self.show(self.place(params), _content(params) | _picked(params, "metadata"), params)
        return {"channel": shown.place.chat.id, "ts": shown.id, "message": shown.raw}

    def post_ephemeral(self, params):
        place = self.place(params)
        if params["user"] not in self.slack.people:
            raise Refused("user_not_in_channel")
        if place.thread and not any(each.thread == place.thread for each in place.chat.messages.values()):
            raise Malformed("thread_not_found", "nobody sees an ephemeral message in a thread with no replies")
        return {"message_ts": self.show(place, _content(params), params, only_for=self.slack.people[params["user"]]).id}

    def update(self, params):
        shown = self._ours(params)
        if self._is_streaming(shown):
            raise Refused("streaming_state_conflict")
        shown.edit(**_content(params), **_picked(params, "metadata"))
        # Unlike a post, an edit links bare names unless it is told not to.
        self.slack.pings += screen.pings_in(shown.raw, params.get("parse", "client") != "none")
        self.slack.echo(shown.place.chat, {"type": "message", "subtype": "message_changed", "message": shown.raw})
        return {"channel": params["channel"], "ts": shown.id}

    def start_stream(self, params):
        place = self.place(params)
        if place.chat.kind != "im":
            for name in ("recipient_user_id", "recipient_team_id"):
                require(params.get(name), "", f"missing_{name}")
        shown = self.show(place, {"text": "", "blocks": _streamed([], params)}, params)
        shown.streaming_since = self.slack.now()
        return {"channel": place.chat.id, "ts": shown.id}

    def append_stream(self, params):
        require(params.get("chunks") or params.get("markdown_text"), "nothing to add", "invalid_arguments")
        return self._add_to_stream(self._ours(params), params)

    def stop_stream(self, params):
        shown = self._ours(params)
        answer = self._add_to_stream(shown, params)
        shown.streaming_since = None
        return answer

    def react(self, params):
        message = self._joined(params["channel"]).messages.get(params["timestamp"])
        if message is None or params["name"] in message.reactions:
            raise Refused("already_reacted" if message else "message_not_found")
        message.reactions.append(params["name"])
        return {}

    def history(self, params):
        messages = [each for each in self._readable(params).messages.values() if each.thread is None]
        return _page(messages[::-1], params)

    def replies(self, params):
        chat = self._readable(params)
        if params["ts"] not in chat.messages:
            raise Refused("thread_not_found")
        page = _page([each for each in chat.messages.values() if each.thread == params["ts"]], params)
        return page | {"messages": [_as_read(chat.messages[params["ts"]], params), *page["messages"]]}

    def response_url(self, chat, person, is_press=False):
        secret = uuid4().hex
        self._responses[secret] = Response(chat, person, self.slack.now() + RESPONSE_SECONDS, is_press)
        return f"{self.slack.url}/response/{secret}"

    def respond(self, secret, params):
        response = self._responses[secret]
        response.uses += 1
        if response.uses > RESPONSE_USES or self.slack.now() > response.expires_at:
            raise Malformed("used_url" if response.uses > RESPONSE_USES else "expired_url", status=404)
        rules.check_message(params)
        require(not params.get("replace_original", response.is_press), "this would overwrite the card", "invalid")
        only_for = None if params.get("response_type") == "in_channel" else response.person
        self.show(Place(response.chat, params.get("thread_ts")), _content(params), params, only_for=only_for)
        return {}

    def chat(self, chat_id):
        chat = self.slack.chats.get(chat_id)
        if chat is None or (not chat.member and chat.kind != "channel"):
            raise Refused("channel_not_found")
        return chat

    def place(self, params):
        chat = self._joined(params["channel"])
        if chat.archived:
            raise Refused("is_archived")
        if "thread_ts" in params and params["thread_ts"] not in chat.messages:
            raise Refused("thread_not_found")
        return chat.messages[params["thread_ts"]].replies if "thread_ts" in params else chat

    def show(self, place, content, params, file=None, only_for=None):
        raw = place.envelope() | self.slack.signature | content
        shown = Shown(place, raw, params, file, only_for)
        self.slack.pings += screen.pings_in(raw, is_on(params.get("link_names")) or params.get("parse") == "full")
        if only_for:
            only_for.chat.all_unread.append(shown)
            only_for.ephemeral.append(shown)
            return shown
        self._note_unfurl(shown)
        place.chat.messages[shown.id] = shown
        place.chat.all_shown.append(shown)
        place.chat.all_unread.append(shown)
        self.slack.echo(place.chat, raw)
        return shown

    def _note_unfurl(self, shown):
        switched_off = shown.params.get("unfurl_links") is False and shown.params.get("unfurl_media") is False
        if not switched_off and screen.has_link(shown.raw):
            self.slack.unfurled.append(shown)

    def _joined(self, chat_id):
        if not (chat := self.chat(chat_id)).member:
            raise Refused("not_in_channel")
        return chat

    def _readable(self, params):
        chat = self._joined(params["channel"])
        self.slack.need(HISTORY_SCOPES[chat.kind])
        return chat

    def _ours(self, params):
        message = self._joined(params["channel"]).messages.get(params["ts"])
        if not isinstance(message, Shown):
            raise Refused("cant_update_message" if message else "message_not_found")
        return message

    def _is_streaming(self, shown):
        return shown.streaming_since is not None and self.slack.now() - shown.streaming_since < STREAM_SECONDS

    def _add_to_stream(self, shown, params):
        if not self._is_streaming(shown):
            raise Refused("message_not_in_streaming_state")
        blocks = _streamed(shown.blocks, params) + params.get("blocks", [])
        said = sum(rules.units(block["text"]) for block in blocks if block["type"] == "markdown")
        require(said <= rules.MAX_MARKDOWN_CHARS and len(blocks) <= rules.MAX_MESSAGE_BLOCKS, "", "msg_too_long")
        shown.edit(blocks=blocks)
        self.slack.pings += screen.pings_in(shown.raw)
        self._note_unfurl(shown)
        return {"channel": params["channel"], "ts": shown.id}


def _picked(params, *names):
    return {name: params[name] for name in names if name in params}


def _content(params):
    return {"text": params.get("text", ""), "blocks": params.get("blocks") or []}


def _streamed(blocks, params):
    blocks = list(blocks)
    written = [{"type": "markdown_text", "text": params["markdown_text"]}] if "markdown_text" in params else []
    for chunk in params.get("chunks", written):
        if chunk["type"] == "blocks":
            blocks += chunk["blocks"]
        elif chunk["type"] == "markdown_text":
            before = blocks.pop()["text"] if blocks and blocks[-1]["type"] == "markdown" else ""
            blocks.append({"type": "markdown", "text": before + chunk["text"]})
        else:
            task = {"type": "task_card", "task_id": chunk["id"], "title": chunk["title"], "status": chunk["status"]}
            known = any(block.get("task_id") == chunk["id"] for block in blocks)
            blocks = [task if block.get("task_id") == chunk["id"] else block for block in blocks]
            blocks += [] if known else [task]
    return blocks


def _page(messages, params):
    messages = [each for each in messages if float(each.id) > float(params.get("oldest", 0))]
    start = int(params.get("cursor", 0))
    end = start + min(int(params.get("limit", 100)), 999)
    return {
        "messages": [_as_read(each, params) for each in messages[start:end]],
        "has_more": end < len(messages),
        "response_metadata": {"next_cursor": str(end) if end < len(messages) else ""},
    }


def _as_read(message, params):
    """Without asking for it, a reader gets only the type of a message's metadata."""
    if "metadata" in message.raw and not is_on(params.get("include_all_metadata")):
        return message.raw | {"metadata": _picked(message.raw["metadata"], "event_type")}
    return message.raw
