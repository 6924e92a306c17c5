"""Submitting tasks and waiting for them."""

import asyncio
import os
from contextlib import suppress
from typing import Self, Unpack

import xxhash

from ._calls import ANSWER_WAIT, Line, persist, refused
from ._endings import Endings
from ._link import Link, Market
from ._record import Record, decode_record
from ._spec import Fields, encode_spec
from ._wire import subject
from .v1.call_pb2 import Call, Cancel, Layout, Lookup, Submit, Target

BACKLOG_PAUSE = 0.2
SETTLED = ("done", "failed", "cancelled", "held")


class Client:
    """One account's way into a market. Use it with `async with`.

    Every call keeps trying for `patience` seconds while the market starts or fails over. The
    account defaults to `TENDERBUS_ACCOUNT`, then to that of the broker login, then to `default`.
    """

    def __init__(
        self, market: Market | None = None, *, account: str | None = None, patience: float = 10
    ) -> None:
        self._link = Link(market or Market(), "tenderbus-python")
        self._account = account or os.environ.get("TENDERBUS_ACCOUNT")
        self._patience = patience

    async def __aenter__(self) -> Self:
        self._linked = asyncio.create_task(self._link.keep({}))
        try:
            layout = await persist(self._locate, self._patience)
        except BaseException:
            self._linked.cancel()
            await asyncio.gather(self._linked, return_exceptions=True)
            raise
        kind, _, name = self._link.user.partition(".")
        account = self._account or (name if kind == "account" else "default")
        shard = xxhash.xxh3_64_intdigest(account.encode()) % layout.shards
        self._line = Line(self._link, subject("call", shard, account), self._patience)
        self._endings = Endings(self._line)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._endings.close()
        self._linked.cancel()
        with suppress(asyncio.CancelledError):
            await self._linked

    async def run(self, prompt: str, /, **fields: Unpack[Fields]) -> Record:
        """Submits a task, and returns its record once it has ended or is held."""
        return await self.wait(await self.submit(prompt, **fields))

    async def submit(self, prompt: str, /, **fields: Unpack[Fields]) -> str:
        """Submits a task, and returns its id once it is durable. A full backlog is waited for."""
        spec = await encode_spec(self._line, prompt, fields)
        call = Call(submit=Submit(tasks=[spec]))
        while not (receipts := (await self._line.ask(call)).receipts.receipts):
            await asyncio.sleep(BACKLOG_PAUSE)
        if receipts[0].HasField("refusal"):
            raise refused(receipts[0].refusal)
        return spec.id

    async def wait(self, id: str, batch: str = "") -> Record:
        """The record of a task, once it has ended or is held. Giving up leaves it running."""
        while True:
            async with self._endings.of(id) as ended:
                record = await self.status(id, batch)
                if record.state in SETTLED:
                    return record
                await ended

    async def status(self, id: str, batch: str = "") -> Record:
        """The record of a task as it is now."""
        lookup = Lookup(targets=[Target(id=id, batch=batch)])
        task = (await self._line.ask(Call(lookup=lookup))).records.tasks[0]
        output = await self._line.load(task.output) if task.HasField("output") else None
        diff = await self._line.load(task.diff) if task.HasField("diff") else None
        return decode_record(task, output, diff)

    async def cancel(self, id: str, batch: str = "") -> bool:
        """Cancels a task, and says whether it was unfinished."""
        cancel = Cancel(task=Target(id=id, batch=batch))
        return (await self._line.ask(Call(cancel=cancel))).cancelled.count > 0

    async def _locate(self) -> Layout:
        if self._linked.done():
            self._linked.result()
        return Layout.FromString(await self._link.request(subject("locate"), b"", ANSWER_WAIT))
