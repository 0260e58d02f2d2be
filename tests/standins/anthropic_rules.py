"""Which requests to the Messages API are well formed."""

import base64
import io
import re
from contextlib import suppress
from itertools import groupby

from anthropic.types import message_create_params
from anthropic.types.beta import message_create_params as beta_create_params
from PIL import Image, UnidentifiedImageError

from tests.standins.anthropic_prompt import Prefix, breakpoints, parts_of, within
from tests.standins.anthropic_shapes import Malformed, check_shape

MAX_BREAKPOINTS = 4
MAX_IMAGE_BYTES = 5 * 1024 * 1024  # Of base64, not of the picture.
MAX_IMAGE_SIDE_PX = 8000
BINDING_BETA = "thinking-binding-controls-2026-08-01"
NAME = r"^[a-zA-Z0-9_-]{1,128}$"
IMAGE_SIGNS = {
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"RIFF": "image/webp",
}
ONLY_FROM = {"tool_use": "assistant", "thinking": "assistant", "tool_result": "user", "image": "user"}


def check(body, betas):
    """Refuse a malformed request. Return its prompt, less any thinking that it asked to have dropped."""
    params = beta_create_params if betas else message_create_params
    streaming = body.get("stream")
    shape = params.MessageCreateParamsStreaming if streaming else params.MessageCreateParamsNonStreaming
    check_shape(body, shape)
    _check_settings(body, betas)
    _check_messages(body["messages"])

    parts = parts_of(body)
    for part in parts:
        if part.role == "tools":
            _check_tool(part)
        else:
            _check_block(part)
    _check_pairs(parts)
    if (found := len(breakpoints(body, parts))) > MAX_BREAKPOINTS:
        raise Malformed(f"A maximum of {MAX_BREAKPOINTS} blocks with cache_control may be provided. Found {found}.")

    binding = body.get("thinking", {}).get("block_binding") or {}
    return _check_thinking(parts, drop=binding.get("prefix_mismatch_behavior") == "drop_block")


def _check_settings(body, betas):
    if body["max_tokens"] < 1:
        raise Malformed("max_tokens: Input should be greater than or equal to 1")
    if body.get("tool_choice", {}).get("type") in ("any", "tool"):
        raise Malformed('tool_choice: type "tool" and "any" are not supported for this model.')
    if "block_binding" in body.get("thinking", {}) and BINDING_BETA not in betas:
        raise Malformed("thinking.block_binding: Extra inputs are not permitted")
    names = [tool["name"] for tool in body.get("tools", []) if "name" in tool]
    if len(names) != len(set(names)):
        raise Malformed("tools: Tool names must be unique.")


def _check_messages(messages):
    if not messages:
        raise Malformed("messages: at least one message is required")
    if messages[0]["role"] != "user":
        raise Malformed('messages: first message must use the "user" role')
    for index, message in enumerate(messages):
        if not message["content"]:
            raise Malformed(f"messages.{index}: all messages must have non-empty content")


def _check_tool(part):
    tool = part.block
    if "input_schema" not in tool:
        return  # One of the API's own tools, which its type describes in full.
    if not re.fullmatch(NAME, tool["name"]):
        raise Malformed(f"{part.path}.custom.name: String should match pattern '{NAME}'")
    if tool["input_schema"].get("type") != "object":
        raise Malformed(f"{part.path}.custom.input_schema.type: Input should be 'object'")
    if _says_nullable(tool["input_schema"]):
        raise Malformed(f"{part.path}.custom.input_schema: JSON schema is invalid: 'nullable' is not supported")


def _says_nullable(schema):
    if isinstance(schema, dict):
        # A property may be named "nullable"; then its value is a schema.
        return isinstance(schema.get("nullable"), bool) or _says_nullable(list(schema.values()))
    return isinstance(schema, list) and any(map(_says_nullable, schema))


def _check_block(part):
    kind = part.block["type"]
    if ONLY_FROM.get(kind, part.role) != part.role:
        raise Malformed(f"{part.path}: `{kind}` blocks can only be in `{ONLY_FROM[kind]}` messages")
    if kind == "tool_use" and not (re.fullmatch(NAME, part.block["id"]) and part.block["name"]):
        raise Malformed(f"{part.path}.tool_use: `id` should match pattern '{NAME}', and `name` is required")
    if kind == "tool_result" and part.block.get("is_error") and not part.block.get("content"):
        raise Malformed(f"{part.path}.tool_result: content cannot be empty if `is_error` is true")

    for block in within(part.block):
        if block["type"] == "text" and not block["text"].strip():
            need = "contain non-whitespace text" if block["text"] else "be non-empty"
            raise Malformed(f"{part.path}: text content blocks must {need}")
        if block["type"] in ("image", "document") and block["source"]["type"] == "base64":
            _check_base64(block, f"{part.path}.{block['type']}.source.base64")


def _check_base64(block, path):
    source = block["source"]
    try:
        data = base64.b64decode(source["data"], validate=True)
    except ValueError:
        raise Malformed(f"{path}: invalid base64 data") from None
    if not data:
        raise Malformed(f"{path}: {block['type']} cannot be empty")
    if block["type"] != "image":
        return
    if (size := len(source["data"])) > MAX_IMAGE_BYTES:
        raise Malformed(f"{path}: image exceeds 5 MB maximum: {size} bytes > {MAX_IMAGE_BYTES} bytes")
    if any(data.startswith(sign) and kind != source["media_type"] for sign, kind in IMAGE_SIGNS.items()):
        raise Malformed(f"{path}.data: Image does not match the provided media type {source['media_type']}")
    with suppress(UnidentifiedImageError):
        if max(Image.open(io.BytesIO(data)).size) > MAX_IMAGE_SIDE_PX:
            raise Malformed(f"{path}.data: image dimensions exceed max allowed size: {MAX_IMAGE_SIDE_PX} pixels")


def _check_pairs(parts):
    """Consecutive messages of one role are one turn, as they are to the API."""
    seen, waiting = set(), {}
    for _, turn in groupby(parts, key=lambda part: part.role):
        turn = list(turn)
        for part in turn:
            if part.block.get("type") != "tool_result":
                _refuse_unanswered(waiting)
            elif waiting.pop(part.block["tool_use_id"], None) is None:
                raise Malformed(
                    f"{part.path}: unexpected `tool_use_id` found in `tool_result` blocks: "
                    f"{part.block['tool_use_id']}. Each `tool_result` block must have a corresponding "
                    "`tool_use` block in the previous message."
                )
        _refuse_unanswered(waiting)

        for part in turn:
            if part.block.get("type") == "tool_use":
                if part.block["id"] in seen:
                    raise Malformed(f"{part.path}: `tool_use` ids must be unique")
                seen.add(part.block["id"])
                waiting[part.block["id"]] = part.path
    _refuse_unanswered(waiting)


def _refuse_unanswered(waiting):
    if waiting:
        raise Malformed(
            f"{next(iter(waiting.values()))}: `tool_use` ids were found without `tool_result` blocks "
            f"immediately after: {', '.join(waiting)}. Each `tool_use` block must have a corresponding "
            "`tool_result` block in the next message."
        )


def _check_thinking(parts, drop):
    prefix, kept = Prefix(), []
    for part in parts:
        block = part.block
        if block.get("type") == "thinking" and block["signature"] != prefix.sign(block["thinking"]):
            if drop:
                continue
            raise Malformed(
                f"{part.path}: Invalid `signature` in `thinking` block. The block is bound to a different conversation."
            )
        prefix.add(part.role, block)
        kept.append(part)
    return kept
