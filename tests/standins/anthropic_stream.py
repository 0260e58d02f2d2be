"""A finished message, sent as the server-sent events that would have built it."""

import json

from aiohttp import web

CHUNK_CHARACTERS = 16
MAX_CHUNKS = 200  # Long texts come in larger chunks, to keep tests quick.


async def stream(request, message, reply):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream; charset=utf-8"})
    await response.prepare(request)

    async def send(events):
        for event in events:
            await response.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    opening, content = _opening(message), list(_content(message))
    if reply.error or reply.cut:
        content = content[:-1]  # The last block is left open.
    texts = [index for index, event in enumerate(content) if "text" in event.get("delta", {})]
    pause = texts[-1] + 1 if texts else len(content)

    await send([*opening, *content[:pause]])
    if reply.hold and reply.hold_after_text:
        await reply.hold.park(request)
    await send([*content[pause:], *_closing(message, reply)])
    await response.write_eof()
    return response


def error_body(kind, message):
    return {"type": "error", "error": {"type": kind, "message": message}}


def interruption(kind):
    return error_body(kind, "Overloaded" if kind == "overloaded_error" else "Internal server error")


def _opening(message):
    usage = message["usage"] | {"output_tokens": 1}
    usage.pop("server_tool_use", None)
    empty = message | {"content": [], "stop_reason": None, "usage": usage}
    return [{"type": "message_start", "message": empty}]


def _content(message):
    for index, block in enumerate(message["content"]):
        start, deltas = _take_apart(block)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "ping"}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}


def _closing(message, reply):
    if reply.error:
        return [interruption(reply.error)]
    if reply.cut:
        return []
    delta = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    return [{"type": "message_delta", "delta": delta, "usage": message["usage"]}, {"type": "message_stop"}]


def _take_apart(block):
    """The block as it starts, and the deltas that complete it."""
    match block["type"]:
        case "text":
            cited = [{"type": "citations_delta", "citation": one} for one in block.get("citations") or []]
            start = block | {"text": ""} | ({"citations": []} if cited else {})
            return start, cited + _chunks("text_delta", "text", block["text"])
        case "thinking":
            signed = {"type": "signature_delta", "signature": block["signature"]}
            deltas = [*_chunks("thinking_delta", "thinking", block["thinking"]), signed]
            return block | {"thinking": "", "signature": ""}, deltas
        case "tool_use" | "server_tool_use":
            # The first delta is empty, and is the only one when the input is.
            source = json.dumps(block["input"], ensure_ascii=False) if block["input"] else ""
            first = {"type": "input_json_delta", "partial_json": ""}
            return block | {"input": {}}, [first, *_chunks("input_json_delta", "partial_json", source)]
        case _:
            return block, []


def _chunks(kind, field, text):
    step = max(CHUNK_CHARACTERS, len(text) // MAX_CHUNKS)
    return [{"type": kind, field: text[start : start + step]} for start in range(0, len(text), step)]
