"""The three tools that an assistant sees. They never change, whatever verbs there are."""

from collections.abc import Awaitable, Callable, Mapping
from functools import cache
from importlib.metadata import version
from typing import Annotated, Any

import orjson
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from pydantic import BaseModel, ConfigDict, Field

from engine.kernel.values import Name

INSTRUCTIONS = """\
Relevo runs a team's AI agents, which people reach from chat. Everything in it is done by a verb, such as agents.run.
- relevo_list_resources with no kind names the kinds. The kind "verbs" lists all that you may call.
- relevo_describe gives one thing in full: an agent's manifest, or a verb's schema.
- relevo_execute calls a verb. To talk to an agent: agents.run {agent, prompt}, then again with the `conversation` \
that it returns.
- To build an agent, read agents.describe_schema. agents.propose leaves it for the person to confirm, and \
agents.create makes it at once. knowledge.add, skills.add and the agents.attach_ verbs give it what it should know.
A result with the state "needs_review" has not happened: a person has been asked, and only they can answer. Do not \
call it again: runs.get with its `id` says how it went. You never see secrets: write {{secret:NAME}} \
where one is needed."""


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class ListResources(_Arguments):
    """List things of one kind, such as agents or verbs. With no kind, list the kinds."""

    kind: Annotated[str, Field(max_length=200)] = ""
    cursor: Annotated[str, Field(description="The `next` of the page before.")] = ""


class Describe(_Arguments):
    """Get one thing in full, such as an agent's manifest. With the kind `verbs`, a verb's schema or an area's verbs."""

    kind: Annotated[Name, Field(description="As relevo_list_resources names it, such as agents.")]
    ref: Annotated[Name, Field(description="Its id, handle or name.")]


class Execute(_Arguments):
    """Call a verb. One that cannot be undone is not done yet: it goes to a person for review."""

    alias: Annotated[Name, Field(description="The verb, such as agents.run.")]
    args: Annotated[dict[str, Any], Field(description="By name. A wrong one returns the verb's schema.")] = {}
    description: Annotated[str, Field(description="What this is for, in a few words. A reviewer sees it.")] = ""


TOOLS: Mapping[str, type[_Arguments]] = {
    "relevo_list_resources": ListResources,
    "relevo_describe": Describe,
    "relevo_execute": Execute,
}
Answer = Callable[[str, dict[str, Any]], Awaitable[types.CallToolResult]]
"""Given one of the tools, and its arguments as they came."""


def server_for(answer: Answer) -> Server[Any]:
    async def list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_tools())

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in TOOLS:
            raise MCPError(types.INVALID_PARAMS, f"There is no such tool. Use one of: {', '.join(TOOLS)}.")
        return await answer(params.name, params.arguments or {})

    return Server(
        "relevo",
        version=_version(),
        title="Relevo",
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def result_of(value: Any, *, failed: bool = False) -> types.CallToolResult:
    text = value if isinstance(value, str) else orjson.dumps(value).decode()
    structured: dict[str, Any] = {"structured_content": value} if isinstance(value, dict) else {}
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed, **structured)


@cache
def _version() -> str:
    return version("relevo")


@cache
def _tools() -> list[types.Tool]:
    def tool(name: str, arguments: type[_Arguments]) -> types.Tool:
        schema = arguments.model_json_schema()
        hints = types.ToolAnnotations(read_only_hint=arguments is not Execute)
        return types.Tool(name=name, description=schema.pop("description"), input_schema=schema, annotations=hints)

    return [tool(name, arguments) for name, arguments in TOOLS.items()]
