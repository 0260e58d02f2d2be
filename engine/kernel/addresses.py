"""Addresses: `CHANNEL:PLACE[/THREAD]`."""

import re
from collections.abc import Collection

TERMINAL = "terminal:local"
"""The terminal's address, and the account of whoever runs it or the command line."""

_ADDRESS = re.compile(r"[a-z]{2,20}:[\w.+-]{1,128}(/[\w.]{1,64})?", re.ASCII)


def is_address(text: str) -> bool:
    return bool(_ADDRESS.fullmatch(text))


def account_in(text: str, platforms: Collection[str]) -> str | None:
    """`whatsapp:34600111222` for that, or for `WhatsApp:+34600111222`."""
    channel, _, user = text.partition(":")
    account = f"{channel.lower()}:{user.removeprefix('+')}"
    return account if channel.lower() in platforms and is_address(account) and "/" not in account else None


def channel_of(address: str) -> str:
    return address.partition(":")[0]


def place_of(address: str) -> str:
    """Without its thread."""
    return address.partition("/")[0]
