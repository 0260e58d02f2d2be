"""Keeps the stored tools as their server lists them. Trust is given to a definition, and ends with it."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from typing import Any

import orjson

from engine.kernel import members, outbox
from engine.kernel.masking import Mask
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Role
from engine.kernel.tx import Tx
from storage.tables import Allowance
from storage.tables.mcp import McpServer, McpTool

MAX_NAME_CHARS = 128
MAX_DESCRIPTION_CHARS = 4000
_DEFINING = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")

Listing = Mapping[str, Mapping[str, Any]]
"""Each tool's columns, by its name."""


def named(tx: Tx, name: str) -> McpServer:
    server = tx.find(McpServer, name=name)
    if server is None:
        raise Refusal(
            Code.NOT_FOUND,
            "No MCP server is called {name}. /mcp lists them.",
            "No hay ningún servidor MCP que se llame {name}. Con /mcp ves la lista.",
            name=shortened(name, 60),
        )
    return server


def verb_of(tool: McpTool) -> str:
    return f"{tool.server}.{tool.name}"


def digest_of(value: Any) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]


def digests_in(reach: Mapping[str, Any], definitions: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    return {
        name: digest_of([reach, *map(definition.get, _DEFINING)]) for name, definition in _by_name(definitions).items()
    }


def listing_of(reach: Mapping[str, Any], definitions: list[dict[str, Any]], mask: Mask) -> Listing:
    digests = digests_in(reach, definitions)
    return {
        name: {
            "own_name": mask(definition["name"]),
            "description": mask(definition.get("description") or definition.get("title", ""))[:MAX_DESCRIPTION_CHARS],
            "input_schema": mask.deep(_without_nulls(definition["inputSchema"])),
            "read_only": definition.get("annotations", {}).get("readOnlyHint", False),
            "digest": digests[name],
        }
        for name, definition in _by_name(definitions).items()
    }


def store(tx: Tx, server: str, listing: Listing) -> None:
    earlier = {tool.name: tool for tool in tx.find_all(McpTool, server=server)}
    distrusted = []
    for name, tool in earlier.items():
        if name not in listing or listing[name]["digest"] != tool.digest:
            if end_trust(tx, tool) and name in listing:
                distrusted.append(name)
            tx.delete(McpTool, server=server, name=name)
    for name, columns in listing.items():
        tx.insert_new(McpTool, server=server, name=name, **columns)
    if distrusted:
        news = Phrase(
            "These tools of the MCP server {server} have changed, so they go to review again: {tools}. "
            "To see them: /mcp {server}",
            "Estas herramientas del servidor MCP {server} han cambiado, así que vuelven a pasar por revisión: {tools}. "
            "Para verlas: /mcp {server}",
            server=server,
            tools=shortened(", ".join(distrusted), 500),
        )
        for admin in members.with_role(tx, Role.ADMIN):
            outbox.say(tx, admin.address, news, reader_id=admin.id)


def update(tx: Tx, server: McpServer, listing: Listing) -> McpServer:
    """Store what this server listed, unless another has taken its name meanwhile."""
    current = named(tx, server.name)
    if current.reach == server.reach:
        store(tx, server.name, listing)
    return current


def end_trust(tx: Tx, tool: McpTool) -> bool:
    """Have every call of it reviewed, whoever makes it. False if that was so already."""
    standing = tx.delete(Allowance, verb=verb_of(tool))
    tx.update(tool, allowed=False)
    return tool.allowed or bool(standing)


def _without_nulls(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Servers written in Go send `"required": null` for an empty list."""
    return {keyword: value for keyword, value in schema.items() if value is not None}


def _by_name(definitions: Iterable[Mapping[str, Any]]) -> dict[str, Mapping[str, Any]]:
    """A verb's name has no character that would mean something in a grant or a command."""
    return {re.sub(r"[^A-Za-z0-9_.-]", "_", d["name"])[:MAX_NAME_CHARS] or "_": d for d in definitions}
