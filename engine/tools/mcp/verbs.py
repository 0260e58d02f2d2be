"""Adding servers, and saying which of their tools need no review."""

import re
import shlex
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field

from engine.agents.definitions import WEB_SEARCH
from engine.kernel.access import granted
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase, folded, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, may
from engine.kernel.tx import Tx
from engine.kernel.values import Name, Names, Page, Switch
from engine.kernel.verbs import IN_PERSON, NO_AGENT, Call, Effect, Errand, Stakes, area_of
from engine.tools.mcp import listings, tools
from engine.tools.mcp.connections import Connections
from engine.tools.mcp.reach import Pairs, Reach, Text, route_for, written
from storage.tables import Agent, Run
from storage.tables.mcp import McpServer, McpTool

feature = Feature()
feature.sources.append(tools.verbs_of)

CALL_TIMEOUT_S = 120


def _server_name(typed: str) -> str:
    if re.fullmatch("[a-z][a-z0-9_-]{0,31}", name := folded(typed)):
        return name
    raise Refusal(
        Code.INVALID,
        "The server's name comes first: one short word, such as crm. To add one: /mcp add NAME URL-OR-COMMAND",
        "Primero va el nombre del servidor: una palabra corta, como crm. Para añadir uno: /mcp añadir NOMBRE "
        "URL-O-COMANDO",
    )


ServerName = Annotated[str, AfterValidator(_server_name)]
Command = Text | Annotated[list[str], Field(max_length=200)]


@dataclass(frozen=True)
class ServerSummary:
    id: str
    tool_count: int
    agents: list[str]
    """Those that have been granted any of its tools."""


@dataclass(frozen=True)
class ToolView:
    verb: str
    summary: str
    read_only: bool
    """By its server's word."""
    allowed: bool
    """It needs no review."""


@dataclass(frozen=True)
class ServerView(ServerSummary):
    reached_by: str | None
    """Its command or URL, for admins."""
    tools: list[ToolView]
    edition: str
    """Changes whenever one of its tools does."""


def _adding(
    call: Call,
    server: str,
    command: str | list[str] | None,
    url: str | None,
    env: dict[str, str] | None,
    headers: dict[str, str] | None,
    replace: bool,
) -> Stakes:
    """What is wrong is refused here, before the arguments are kept with a run."""
    if command and call.caller.via not in IN_PERSON:
        raise Refusal(
            Code.FORBIDDEN,
            "A command runs on Relevo's own machine, so an admin must add it in person, from chat or the command line.",
            "Un comando se ejecuta en la máquina de Relevo, así que debe añadirlo un administrador en persona, desde "
            "el chat o la línea de comandos.",
        )
    route_for(call.tx, call.caller, server, written(command, url, env or {}, headers or {}))
    _check_free(call.tx, server, replace)
    return Stakes(Effect.REVERSIBLE, Phrase("Add the MCP server {name}", "Añadir el servidor MCP {name}", name=server))


@feature.verb("mcp.add", needs=Permission.MCP_MANAGE, effect=_adding, callers=NO_AGENT, private=True)
async def add(
    errand: Errand,
    server: ServerName,
    command: Command | None = None,
    url: Text | None = None,
    env: Pairs | None = None,
    headers: Pairs | None = None,
    timeout_s: Annotated[float, Field(gt=0, le=600)] = CALL_TIMEOUT_S,
    replace: Switch = False,
) -> ServerView:
    """Add an MCP server, by its `command` and `env`, or its `url` and `headers`. Its tools become `SERVER.TOOL`.

    Write `{{secret:NAME}}` for a stored secret. `timeout_s` is for each call. No agent has its tools until an
    admin grants them by name, and each goes to review until an admin allows it.
    """
    reach = written(command, url, env or {}, headers or {})
    listing = await _listing(errand, server, reach)

    def keep(tx: Tx, run: Run) -> ServerView:
        _check_free(tx, server, replace)
        added = {"added_by": errand.caller.member.id, "added_at": tx.now}
        row = tx.put(McpServer, name=server, reach=vars(reach), timeout_s=timeout_s, **added)
        listings.store(tx, server, listing)
        return _view(Call(tx, errand.caller), row)

    return await errand.claim.write(keep)


@feature.verb("mcp.refresh", needs=Permission.MCP_MANAGE, effect=Effect.REVERSIBLE, callers=NO_AGENT, private=True)
async def refresh(errand: Errand, server: ServerName) -> ServerView:
    """Connect to an MCP server anew, and read its tools again."""
    kernel = errand.claim.kernel
    found = await kernel.read(listings.named, server)
    kernel.part(Connections).drop(server)
    listing = await _listing(errand, server, Reach(**found.reach))
    return await errand.claim.write(lambda tx, run: _view(Call(tx, errand.caller), listings.update(tx, found, listing)))


@feature.verb("mcp.list", needs=Permission.AGENT_READ, effect=Effect.READ)
def list_(call: Call) -> Page[ServerSummary]:
    """List the MCP servers whose tools an admin can grant."""
    return Page([_summary(call.tx, server) for server in call.tx.find_all(McpServer)])


@feature.verb("mcp.describe", needs=Permission.AGENT_READ, effect=Effect.READ, private=True)
def describe(call: Call, server: ServerName) -> ServerView:
    """Get an MCP server's tools, and which of them need no review."""
    return _view(call, listings.named(call.tx, server))


@feature.verb("mcp.allow", needs=Permission.MCP_MANAGE, effect=Effect.REVERSIBLE, callers=NO_AGENT, private=True)
def allow(call: Call, server: ServerName, tools: Names | None = None, edition: Name | None = None) -> ServerView:
    """Let these tools run with no review, or with none named, those that the server declares read-only.

    With an `edition`, it is refused if any tool has changed since then.
    """
    tx, found = call.tx, listings.named(call.tx, server)
    if edition not in (None, _view(call, found).edition):
        raise Refusal(
            Code.CONFLICT,
            "Its tools have changed since you saw them, so nothing was allowed. Look again: /mcp {server}",
            "Sus herramientas han cambiado desde que las viste, así que no se ha permitido nada. Míralas de nuevo: "
            "/mcp {server}",
            server=server,
        )
    for tool in _chosen(tx, server, tools) if tools else tx.find_all(McpTool, server=server, read_only=True):
        tx.update(tool, allowed=True)
    return _view(call, found)


@feature.verb("mcp.review", needs=Permission.MCP_MANAGE, effect=Effect.REVERSIBLE, callers=NO_AGENT, private=True)
def review(call: Call, server: ServerName, tools: Names | None = None) -> ServerView:
    """Send these tools, or with none named all of them, to review again. It ends their standing permissions too."""
    found = listings.named(call.tx, server)
    for tool in _chosen(call.tx, server, tools) if tools else call.tx.find_all(McpTool, server=server):
        listings.end_trust(call.tx, tool)
    return _view(call, found)


@feature.verb("mcp.remove", needs=Permission.MCP_MANAGE, effect=Effect.IRREVERSIBLE, callers=NO_AGENT)
def remove(call: Call, server: ServerName) -> ServerSummary:
    """Remove an MCP server, and take its tools from every agent."""
    tx = call.tx
    removed = _summary(tx, listings.named(tx, server))
    # A grant that stayed would hand over whatever is next given this name.
    for agent in _holders(tx, server):
        tx.update(agent, tools=[p for p in agent.tools if area_of(p) != server], version=agent.version + 1)
    listings.store(tx, server, {})
    tx.delete(McpServer, name=server)
    tx.after_commit(tx.kernel.part(Connections).drop, server)
    return removed


async def _listing(errand: Errand, server: str, reach: Reach) -> listings.Listing:
    kernel = errand.claim.kernel
    route, mask = await kernel.read(lambda tx: (route_for(tx, errand.caller, server, reach), tx.mask))
    async with kernel.part(Connections).to(route, mask) as (_, definitions):
        return listings.listing_of(vars(reach), definitions, mask)


def _check_free(tx: Tx, server: str, replace: bool) -> None:
    if server in (*tx.kernel.catalog.areas, area_of(WEB_SEARCH)):
        raise Refusal(
            Code.CONFLICT,
            "Relevo's own verbs begin with “{name}”. Choose another name, such as my-{name}.",
            "Hay verbos de Relevo que empiezan por «{name}». Elige otro nombre, como mi-{name}.",
            name=server,
        )
    if not replace and tx.find(McpServer, name=server):
        raise Refusal(
            Code.CONFLICT,
            "There is already an MCP server called {name}. Choose another name, or add replace=yes.",
            "Ya hay un servidor MCP llamado {name}. Elige otro nombre o añade reemplazar=sí.",
            name=server,
        )


def _chosen(tx: Tx, server: str, patterns: list[str]) -> list[McpTool]:
    offered, chosen = tx.find_all(McpTool, server=server), []
    for pattern in " ".join(patterns).split():
        found = [tool for tool in offered if granted([pattern, f"{server}.{pattern}"], listings.verb_of(tool))]
        if not found:
            raise Refusal(
                Code.NOT_FOUND,
                "{server} has no tool “{name}”. /mcp {server} lists them.",
                "{server} no tiene ninguna herramienta «{name}». Con /mcp {server} ves la lista.",
                server=server,
                name=shortened(pattern, 60),
            )
        chosen += found
    return chosen


def _holders(tx: Tx, server: str) -> list[Agent]:
    return [agent for agent in tx.find_all(Agent) if server in map(area_of, agent.tools)]


def _summary(tx: Tx, server: McpServer) -> ServerSummary:
    holders = sorted(agent.handle for agent in _holders(tx, server.name))
    return ServerSummary(server.name, len(tx.find_all(McpTool, server=server.name)), holders)


def _view(call: Call, server: McpServer) -> ServerView:
    offered, reach = call.tx.find_all(McpTool, server=server.name), Reach(**server.reach)
    sees_all = may(call.member, Permission.MCP_MANAGE) and not call.caller.is_model
    return ServerView(
        **vars(_summary(call.tx, server)),
        reached_by=(reach.url or shlex.join(reach.argv)) if sees_all else None,
        tools=[ToolView(listings.verb_of(t), tools.summary_of(t), t.read_only, t.allowed) for t in offered],
        edition=listings.digest_of(sorted(tool.digest for tool in offered)),
    )
