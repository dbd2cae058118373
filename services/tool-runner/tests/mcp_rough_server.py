"""A stdio MCP server without the SDK, which reads one request at a time and has rough manners.

Each call that it reads is a line in the file `effects`. Its arguments name further tools to list.
"""

import json
import os
import sys
import time
from pathlib import Path

PAGES = {None: (["pay", "hang"], ""), "": (["flood", "say", *sys.argv[1:]], None)}


def call(name, arguments):
    with Path("effects").open("a") as file:
        print(name + str(arguments.get("n", "")), file=file)
    if name == "hang":
        time.sleep(120)
    if name == "block":
        time.sleep(2.5)
    if name == "crash":
        os._exit(1)
    if name == "flood":
        notice = json.dumps({"jsonrpc": "2.0", "method": "notifications/message", "params": {}})
        print("y\n" * 280_000, '{"jsonrpc": "of a log line"}\n' * 100, f"{notice}\n" * 5, end="...")
        for _ in range(300):
            print("x" * 70_000, file=sys.stderr, flush=True)
    seen = {"pid": os.getpid()}
    if name == "environment":
        seen |= {"variables": dict(os.environ), "folder": str(Path.cwd())}
    return arguments.get("result", {"content": [], "structuredContent": seen})


def answer(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "rough", "version": "1"}}
        return {"result": about | {"protocolVersion": "2025-06-18"}}
    if method == "tools/list":
        names, cursor = PAGES[params.get("cursor")]
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
        return {"result": {"tools": tools, "nextCursor": cursor}}
    if method == "tools/call":
        return {"result": call(params["name"], params["arguments"])}
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    print('started\n{"level": "forged"}', file=sys.stderr, flush=True)
    for number, message in enumerate(map(json.loads, sys.stdin)):
        print("Received:", json.dumps(message), flush=True)
        if number == 0 and message["method"] != "initialize":
            sys.exit("Expected initialize")
        if "id" in message:
            reply = answer(message["method"], message.get("params", {}))
            text = json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply})
            print(text.replace("HALF", "\\ud83d"), flush=True)
    # Like many servers, it outlives its standard input.
    time.sleep(20)
