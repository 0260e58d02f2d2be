"""An MCP server that misbehaves on request, written against the wire and not the library.

As a program it is given a folder: it reads `tools.json` there at each listing, and appends to `calls` and `pids`.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path


def tool(name, description="", *, read_only=False, **properties):
    schema = {"type": "object", "properties": {key: {"type": kind} for key, kind in properties.items()}}
    schema |= {"required": list(properties), "additionalProperties": False}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": {"readOnlyHint": read_only}}


TOOLS = [
    tool("stock", "Count what is left of an item.", read_only=True, item="string"),
    tool("order", "Order an item.", item="string", units="integer"),
    tool("surroundings", read_only=True),
    tool("misbehave", how="string"),
]


def text(words, **more):
    return {"result": {"content": [{"type": "text", "text": words}], **more}}


def reply_to(message, tools, called):
    """None for a notification."""
    params = message.get("params") or {}
    match message["method"]:
        case _ if "id" not in message:
            return None
        case "initialize":
            info = {"name": "shop", "version": "1"}
            reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
        case "tools/list":
            start = int(params.get("cursor") or 0)
            more = {"nextCursor": str(start + 3)} if tools[start + 3 :] else {}
            reply = {"result": {"tools": tools[start : start + 3], **more}}
        case "tools/call":
            called([params["name"], params["arguments"]])
            reply = _call(params["name"], params["arguments"])
        case _:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
    return {"jsonrpc": "2.0", "id": message["id"], **reply}


def _call(name, args):
    match args.get("how", name):
        case "stock":
            return text(f"7 {args['item']} left")
        case "surroundings":
            return text(json.dumps({"env": dict(os.environ), "folder": str(Path.cwd())}))
        case "die":
            sys.exit(f"out of paper, with the token {os.environ.get('SHOP_TOKEN')}")
        case "hang":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            _note("pids", subprocess.Popen(["sleep", "600"]).pid)
            time.sleep(600)
        case "ramble":
            return text("a" * 199_995 + os.environ.get("SHOP_TOKEN", "") + "b" * 500_000)
        case "flood":
            return text("a" * 9 * 2**20)
        case "complain":
            return text("The till is closed.", isError=True)
        case "refuse":
            return {"error": {"code": -32602, "message": "No such way."}}
        case "draw":
            image = {"type": "image", "mimeType": "image/png", "data": "AAAA"}
            return {"result": {"content": [image], "structuredContent": {"width": 1}}}
    return text("done")


def _note(file, value):
    with (Path(sys.argv[1]) / file).open("a") as notes:
        print(json.dumps(value), file=notes)


if __name__ == "__main__":
    _note("pids", os.getpid())
    for line in sys.stdin:
        tools = json.loads((Path(sys.argv[1]) / "tools.json").read_text())
        if reply := reply_to(json.loads(line), tools, lambda call: _note("calls", call)):
            print(json.dumps(reply), flush=True)
