"""Moves what waits in a JetStream work queue to the market, and stops when it is empty.

    python3 drain.py OLD_BROKER_URL STREAM CONSUMER DOMAIN

A message is acknowledged only once the market has stored it, and its task's id is its place in the
stream. Stopping this and running it again therefore loses nothing and repeats nothing.
"""

import asyncio
import json
import sys
from pathlib import Path

import nats
from nats.js import JetStreamContext


async def move(queue: JetStreamContext.PullSubscription, domain: str) -> int:
    connection = json.loads(Path(".tenderbus/connection.json").read_text())
    moved = 0
    async with await nats.connect(connection["nats_url"]) as market:
        while True:
            try:
                messages = await queue.fetch(100, timeout=2)
            except TimeoutError:
                return moved
            for message in messages:
                task = {
                    "id": f"{message.metadata.stream}-{message.metadata.sequence.stream}",
                    "domain": domain,
                    "prompt": message.data.decode(),
                }
                # This raises unless the market's stream has stored the task.
                await market.jetstream().publish(
                    "tenderbus.submit", json.dumps(task).encode()
                )
                await message.ack_sync()
                moved += 1


async def main(url: str, stream: str, consumer: str, domain: str) -> None:
    async with await nats.connect(url) as old:
        queue = await old.jetstream().pull_subscribe_bind(consumer, stream)
        print(f"Moved {await move(queue, domain)} messages.")


asyncio.run(main(*sys.argv[1:]))
