import re
from typing import Any

from conversations.cards import Button, Card
from conversations.commands import Command
from conversations.document import Block, Code, Items, Span, bullets, paragraph
from conversations.features import ChatFeature, Scene
from engine.agents.definitions import DEFAULT_HANDLE
from engine.kernel.phrases import Locale, Phrase, shortened
from engine.kernel.roles import Permission, may
from engine.kernel.values import Page
from engine.tools.mcp.verbs import ServerSummary, ServerView, ToolView

feature = ChatFeature()

MAX_DESCRIBED_TOOLS = 20
"""More than this are shown by name alone."""
MAX_SUMMARY_CHARS = 80
MAX_BUTTONS = 20
_EXAMPLE = Phrase("crm", "crm")
_URL = re.compile("https?://", re.IGNORECASE)
_PHONE_QUOTES = str.maketrans("“”«»‘’", '""""\'\'')
_PHONE_DASHES = re.compile(r"(?<!\S)[—–](?=\w)")


def _command_or_url(args: dict[str, Any]) -> dict[str, Any]:
    """Phones curl quotes, and join two hyphens into a dash."""
    typed = _PHONE_DASHES.sub("--", args.pop("command", "").translate(_PHONE_QUOTES))
    return args | ({"url" if _URL.match(typed) else "command": typed} if typed else {})


feature.commands += [
    Command(
        Phrase("mcp", "mcp"),
        "mcp.list",
        Phrase("Other systems' tools, by MCP", "Herramientas de otros sistemas, por MCP"),
    ),
    Command(
        Phrase("mcp", "mcp"),
        "mcp.describe",
        Phrase("Show a server's tools", "Ver las herramientas de un servidor"),
        "server",
        _EXAMPLE,
    ),
    Command(
        Phrase("mcp add", "mcp añadir"),
        "mcp.add",
        Phrase(
            "Add a server by its URL, with headers=, or by its command, with env=",
            "Añadir un servidor por su URL, con cabeceras=, o por su comando, con entorno=",
        ),
        takes="server command...",
        example=Phrase(
            'crm https://crm.example.com/mcp headers="Authorization: Bearer {{{{secret:CRM}}}}"',
            'crm https://crm.example.com/mcp cabeceras="Authorization: Bearer {{{{secret:CRM}}}}"',
        ),
        refine=_command_or_url,
        also=("agregar",),
    ),
    Command(
        Phrase("mcp allow", "mcp permitir"),
        "mcp.allow",
        Phrase(
            "Let tools run with no review; with none named, the read-only ones",
            "Dejar que unas herramientas se usen sin revisión; si no nombras ninguna, las de solo lectura",
        ),
        takes="server tools...",
        example=Phrase("crm search, add_note", "crm search, add_note"),
    ),
    Command(
        Phrase("mcp review", "mcp revisar"),
        "mcp.review",
        Phrase("Send tools to review again; with none named, all", "Volver a revisarlas; si no nombras ninguna, todas"),
        takes="server tools...",
        example=Phrase("crm add_note", "crm add_note"),
    ),
    Command(
        Phrase("mcp refresh", "mcp actualizar"),
        "mcp.refresh",
        Phrase("Connect anew and read its tools", "Conectar de nuevo y leer sus herramientas"),
        takes="server",
        example=_EXAMPLE,
    ),
    Command(
        Phrase("mcp remove", "mcp quitar"),
        "mcp.remove",
        Phrase("Remove a server", "Quitar un servidor"),
        takes="server",
        example=_EXAMPLE,
        also=("delete", "eliminar", "borrar"),
    ),
]


@feature.result("mcp.list")
def _servers(scene: Scene, page: Page[ServerSummary]) -> Card:
    _ = scene.locale
    hint = _(
        "An admin adds one with: /mcp add NAME URL-OR-COMMAND",
        "Un administrador añade uno con: /mcp añadir NOMBRE URL-O-COMANDO",
    )
    if not page.items:
        return Card.saying(f"{_('There are no MCP servers.', 'No hay servidores MCP.')} {hint}")
    lines = [
        _(
            "{name} · {n:# tool|# tools} · {agents}",
            "{name} · {n:# herramienta|# herramientas} · {agents}",
            name=server.id,
            n=server.tool_count,
            agents=", ".join(server.agents) or _("no agent", "ningún agente"),
        )
        for server in page.items
    ]
    opens = [Button(server.id, "mcp.describe", {"server": server.id}) for server in page.items[:MAX_BUTTONS]]
    return Card(_("MCP servers", "Servidores MCP"), (bullets(lines), paragraph(hint)), buttons=tuple(opens))


@feature.result("mcp.add", "mcp.describe", "mcp.refresh", "mcp.allow", "mcp.review", noted=False)
def _server(scene: Scene, server: ServerView) -> Card:
    """It is not noted for the agent, since it has a server's own words and an admin's command."""
    _ = scene.locale
    offered = [tool for tool in server.tools if tool.read_only and not tool.allowed]
    groups = {
        _("Run with no review:", "Se usan sin revisión:"): [tool for tool in server.tools if tool.allowed],
        _(
            "Go to review, though the server says that they only read:",
            "Pasan por revisión, aunque el servidor dice que solo leen:",
        ): offered,
        _("Go to review:", "Pasan por revisión:"): [t for t in server.tools if not (t.allowed or t.read_only)],
    }
    text: list[Block] = [Code(server.reached_by)] if server.reached_by else []
    for heading, tools in groups.items():
        if tools:
            text += [paragraph(Span(heading, bold=True)), _listed(tools, len(server.tools) <= MAX_DESCRIBED_TOOLS)]
    if not server.tools:
        text.append(paragraph(_("It offers no tools.", "No ofrece ninguna herramienta.")))
    text.append(paragraph(_granted_to(_, server)))
    buttons = []
    if offered:
        label = _("Allow read-only ({n})", "Permitir lectura ({n})", n=len(offered))
        buttons.append(Button(label, "mcp.allow", {"server": server.id, "edition": server.edition}, "primary"))
    if server.tools and DEFAULT_HANDLE not in server.agents:
        label = _("Grant to {agent}", "Conceder a {agent}", agent=DEFAULT_HANDLE)
        buttons.append(Button(label, "agents.edit", {"agent": DEFAULT_HANDLE, "tools": [f"{server.id}.*"]}))
    manages = scene.reader and may(scene.reader, Permission.MCP_MANAGE)
    title = _("MCP server · {name}", "Servidor MCP · {name}", name=server.id)
    return Card(title, tuple(text), buttons=tuple(buttons) if manages else ())


def _listed(tools: list[ToolView], described: bool) -> Block:
    names = [tool.verb.partition(".")[2] for tool in tools]
    if not described:
        return paragraph(", ".join(names))
    about = [f" · {shortened(tool.summary, MAX_SUMMARY_CHARS)}" if tool.summary else "" for tool in tools]
    return Items(tuple((paragraph(Span(name, code=True), what),) for name, what in zip(names, about, strict=True)))


def _granted_to(_: Locale, server: ServerView) -> str:
    if server.agents:
        return _("Granted to: {agents}.", "Concedido a: {agents}.", agents=", ".join(server.agents))
    return _(
        "No agent has these tools yet. Every member can use an agent that has them. To grant them: "
        "/agent edit AGENT tools={name}.*",
        "Ningún agente tiene aún estas herramientas. Cualquier miembro puede usar un agente que las tenga. Para "
        "concederlas: /agente editar AGENTE herramientas={name}.*",
        name=server.id,
    )


@feature.result("mcp.remove")
def _removed(scene: Scene, server: ServerSummary) -> Card:
    return Card.saying(
        scene.locale(
            "{name} is removed, and no agent has its tools any more.",
            "Se ha quitado {name}, y ningún agente tiene ya sus herramientas.",
            name=server.id,
        )
    )
