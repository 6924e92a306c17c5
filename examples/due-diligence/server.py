"""An MCP server that gives one specialist its part of the data room.

Usage: server.py TOPIC [PORT]. It speaks on stdio or, given a port, streamable HTTP on loopback.
"""

import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer

topic = sys.argv[1]
server = MCPServer(topic, log_level="WARNING")


@server.tool(
    name=f"read_{topic}", description=f"Returns the company's {topic} records."
)
def read() -> str:
    return (Path(__file__).parent / "dataroom" / f"{topic}.txt").read_text(
        encoding="utf-8"
    )


if len(sys.argv) > 2:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2]))
else:
    server.run()
