"""A server's tools, as verbs that pass the gate like any other."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NotRequired

import orjson
from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from engine.kernel.invalid import refusal_for
from engine.kernel.masking import Mask
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.verbs import Call, Effect, Errand, Scope, Stakes, Verb
from engine.tools.mcp import listings
from engine.tools.mcp.connections import Connections
from engine.tools.mcp.reach import Reach, Route, route_for
from storage.tables.mcp import McpServer, McpTool

MAX_RESULT_CHARS = 200_000
MAX_SUMMARY_CHARS = 200
_TYPES: Mapping[str, Any] = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list,
    "object": dict,
}


@dataclass(frozen=True)
class ToolResult:
    is_error: bool
    """The tool ran, and says that it failed."""
    truncated: bool
    text: str


_RESULT = TypeAdapter(ToolResult)


@dataclass(frozen=True, kw_only=True)
class ToolVerb(Verb):
    tool: McpTool

    @property
    def doc(self) -> str:
        return self.tool.description

    @property
    def summary(self) -> str:
        return summary_of(self.tool)

    @property
    def schema(self) -> dict[str, Any]:
        return self.tool.input_schema

    @property
    def needed(self) -> Mapping[str, bool]:
        return dict.fromkeys(self.schema.get("properties", ()), False) | dict.fromkeys(
            self.schema.get("required", ()), True
        )

    def parse(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """Names and plain types are checked, so that nobody is asked to approve a slip. The rest is the server's.

        A stranger's whole schema could fetch URLs or loop in a pattern, and this runs on the database's one writer.
        """
        types = {name: _type_of(self.schema.get("properties", {}).get(name)) for name in self.needed}
        fields = {name: types[name] if needed else NotRequired[types[name]] for name, needed in self.needed.items()}
        is_closed = self.schema.get("additionalProperties") is False and "patternProperties" not in self.schema
        extra: Literal["forbid", "allow"] = "forbid" if is_closed else "allow"
        try:
            TypeAdapter(TypedDict("Arguments", fields)).validate_python(args, strict=True, extra=extra)  # type: ignore[operator]
        except ValidationError as error:
            raise refusal_for(error, known=list(fields)) from None
        return dict(args)

    def dump(self, result: Any) -> Any:
        return _RESULT.dump_python(result, mode="json")


def verbs_of(tx: Tx, server: str) -> list[Verb]:
    return [
        ToolVerb(
            listings.verb_of(tool),
            partial(_call, tool),
            Permission.TOOL_USE,
            partial(_stakes, tool),
            reserved=True,
            tool=tool,
        )
        for tool in tx.find_all(McpTool, server=server)
    ]


def summary_of(tool: McpTool) -> str:
    return shortened(tool.description.strip().partition("\n\n")[0], MAX_SUMMARY_CHARS)


def _type_of(schema: Any) -> Any:
    return _TYPES.get(str(schema.get("type")), Any) if isinstance(schema, dict) else Any


def _effect_of(tool: McpTool) -> Effect:
    if not tool.allowed:
        return Effect.IRREVERSIBLE
    return Effect.READ if tool.read_only else Effect.REVERSIBLE


def _route(call: Call, tool: McpTool) -> tuple[McpServer, Route]:
    server = listings.named(call.tx, tool.server)
    return server, route_for(call.tx, call.caller, server.name, Reach(**server.reach))


def _stakes(tool: McpTool, call: Call) -> Stakes:
    _route(call, tool)  # A secret that is missing is told of before anyone is asked.
    summary = Phrase("{tool} on {server}", "{tool} en {server}", tool=tool.name, server=tool.server)
    label = Phrase("calls to {verb}", "las llamadas a {verb}", verb=listings.verb_of(tool))
    return Stakes(_effect_of(tool), summary, Scope(f"tool:{tool.digest}", label))


async def _call(tool: McpTool, errand: Errand, /, **args: Any) -> ToolResult:
    def prepare(tx: Tx) -> tuple[McpServer, Route, dict[str, str], Mask]:
        stored = {other.name: other.digest for other in tx.find_all(McpTool, server=tool.server)}
        return *_route(Call(tx, errand.caller), tool), stored, tx.mask

    kernel = errand.claim.kernel
    server, route, stored, mask = await kernel.read(prepare)
    async with kernel.part(Connections).to(route, mask) as (session, definitions):
        digests = listings.digests_in(server.reach, definitions)
        if digests != stored:
            await kernel.write(listings.update, server, listings.listing_of(server.reach, definitions, mask))
        if digests.get(tool.name) != tool.digest:
            raise Refusal(
                Code.CONFLICT,
                "The server has changed or withdrawn {verb}, so it was not called. Describe it again first.",
                "El servidor ha cambiado o retirado {verb}, así que no se ha llamado. Consulta antes su descripción.",
                verb=listings.verb_of(tool),
            )
        reads = _effect_of(tool) == Effect.READ
        result = await session.call(tool.own_name, args, mask, limit_s=server.timeout_s, reads=reads)
    # The margin holds whole any secret that the cut would halve.
    text = mask(_text_in(result)[: 2 * MAX_RESULT_CHARS])
    return ToolResult(result.get("isError", False), len(text) > MAX_RESULT_CHARS, text[:MAX_RESULT_CHARS])


def _text_in(result: Mapping[str, Any]) -> str:
    blocks = [block.get("resource", block) for block in result["content"]]
    parts = [block.get("text", _stand_in_for(block)) for block in blocks]
    # A server that sends both is meant to say the same in each.
    if "structuredContent" in result and not any("text" in block for block in blocks):
        parts.append(orjson.dumps(result["structuredContent"]).decode())
    return "\n".join(parts)


def _stand_in_for(block: Mapping[str, Any]) -> str:
    return f"[Not shown: {' '.join(block[key] for key in ('type', 'mimeType', 'name', 'uri') if key in block)}]"
