"""Addresses: `CHANNEL:PLACE[/THREAD]`."""

import re

TERMINAL = "terminal:local"
"""The terminal's address, and the account of whoever runs it or the command line."""

_ADDRESS = re.compile(r"[a-z]{2,20}:[\w.+-]{1,128}(/[\w.]{1,64})?", re.ASCII)


def is_address(text: str) -> bool:
    return bool(_ADDRESS.fullmatch(text))


def channel_of(address: str) -> str:
    return address.partition(":")[0]


def place_of(address: str) -> str:
    """Without its thread."""
    return address.partition("/")[0]
