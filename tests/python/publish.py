"""Publishes a task as any user of nats-py would, and prints the broker's acknowledgement."""

import asyncio
import json
import sys
from pathlib import Path

import nats


async def publish(task: str, headers: dict[str, str]) -> None:
    connection = json.loads(Path(".tenderbus/connection.json").read_text())
    client = await nats.connect(connection["nats_url"])
    ack = await client.request(
        "tenderbus.submit", task.encode(), 60, headers=headers or None
    )
    print(ack.data.decode())
    await client.close()


asyncio.run(
    publish(sys.argv[1], dict(zip(sys.argv[2::2], sys.argv[3::2], strict=True)))
)
