"""A strict MCP server on stdio, of one revision only. Usage: mcp_server.py handshake|discovery|mute.

It writes `closed` once its stdin ends. A mute one has no tools, and exits if it is asked for them.
"""

import json
import sys
from pathlib import Path
from typing import Any

ERA = sys.argv[1]
FRESH = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


def answer(method: str, params: Any) -> Any:
    capabilities: Any = {} if ERA == "mute" else {"tools": {}}
    match method, ERA:
        case "initialize", "discovery":
            return {"error": {"code": -32601, "message": "there is no handshake"}}
        case "initialize", _:
            assert params["protocolVersion"] == "2025-11-25"
            assert params["clientInfo"]["name"] == "tenderbus"
            info = {"name": ERA, "version": "1"}
            result = {"protocolVersion": "2025-11-25", "serverInfo": info}
            return {"result": result | {"capabilities": capabilities}}
        case "server/discover", "discovery":
            versions = {"supportedVersions": ["2026-07-28"]}
            return {"result": FRESH | versions | {"capabilities": capabilities}}
        case "tools/list", "handshake" | "discovery":
            tool = {"name": "era", "inputSchema": {"type": "object"}}
            return {"result": FRESH | {"tools": [tool]}}
        case "tools/call", _:
            return {"result": FRESH | {"content": [{"type": "text", "text": ERA}]}}
    sys.exit(f"{method} is not offered")


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply = answer(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
Path("closed").touch()
