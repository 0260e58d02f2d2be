"""The Slack app that Relevo needs, as a manifest to paste into api.slack.com. It loads no Slack library."""

from collections.abc import Sequence
from typing import Any

from conversations.port import MenuEntry
from engine.kernel.phrases import Locale

APP_NAME = "Relevo"
SLASH_COMMAND = "/relevo"
"""The only one. Slack keeps names such as `/remind` for itself, and other apps may hold the rest."""
HOOK_PATH = "/hooks/slack"
MAX_USAGE_HINT_CHARS = 1000
MAX_LONG_DESCRIPTION_CHARS = 4000

SCOPES = (
    "app_mentions:read",
    "channels:history",
    "channels:read",
    "chat:write",
    "commands",
    "files:read",
    "files:write",
    "groups:history",
    "groups:read",
    "im:history",
    "im:write",
    "mpim:history",
    "reactions:write",
    "users:read",
)
EVENTS = (
    "app_home_opened",
    "app_mention",
    "member_left_channel",
    "message.channels",
    "message.groups",
    "message.im",
    "message.mpim",
)


def manifest(menu: Sequence[MenuEntry], locale: Locale, *, public_url: str | None) -> dict[str, Any]:
    """For Socket Mode, unless there is a `public_url` for Slack to post to."""
    url = public_url and public_url.rstrip("/") + HOOK_PATH
    posted_to = {"request_url": url} if url else {}
    command = {
        "command": SLASH_COMMAND,
        "description": locale("Give Relevo a command", "Dale un comando a Relevo"),
        "usage_hint": _fitting([locale.say(entry.name) for entry in menu], " | ", MAX_USAGE_HINT_CHARS) or "help",
        "should_escape": True,  # People then arrive as ids, which are unique, and not as names.
        **({"url": url} if url else {}),
    }
    return {
        "display_information": {
            "name": APP_NAME,
            "description": locale(
                "Hand work to AI agents, and be asked only for the decisions that are yours.",
                "Delega trabajo en agentes de IA y atiende solo las decisiones que te corresponden.",
            ),
            "long_description": _long_description(menu, locale),
        },
        "features": {
            "app_home": {
                "home_tab_enabled": True,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "bot_user": {"display_name": APP_NAME, "always_online": True},
            "slash_commands": [command],
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "event_subscriptions": {"bot_events": list(EVENTS), **posted_to},
            "interactivity": {"is_enabled": True, **posted_to},
            "org_deploy_enabled": False,
            "socket_mode_enabled": not url,
            "token_rotation_enabled": False,
        },
    }


def _long_description(menu: Sequence[MenuEntry], locale: Locale) -> str:
    """Slack refuses one under 175 characters, which the opening alone exceeds."""
    opening = locale(
        "Write to Relevo directly, or invite it to a channel and mention it, and it answers in a thread. "
        "Give it a command with /relevo. Slack has no slash commands in threads, so there mention it first, "
        "as in @Relevo /help.\n",
        "Escribe a Relevo en privado, o invítalo a un canal y menciónalo, y te responderá en un hilo. "
        "Dale comandos con /relevo. Slack no admite comandos en los hilos, así que ahí menciónalo antes, "
        "como en @Relevo /ayuda.\n",
    )
    commands = [f"{SLASH_COMMAND} {locale.say(entry.name)}: {locale.say(entry.summary)}" for entry in menu]
    return _fitting([opening, *commands], "\n", MAX_LONG_DESCRIPTION_CHARS)


def _fitting(items: list[str], separator: str, most_chars: int) -> str:
    while len(text := separator.join(items)) > most_chars:
        items = items[:-1]
    return text
