"""One running instance of an agent: the bidder's side of the contract net."""

import asyncio
import time
import uuid
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from nats.aio.msg import Msg

from ._attempt import HANDED_BACK, ORDERED, Attempt
from ._function import Work
from ._link import Link, Market, log
from ._offer import Lot, Offer, encode_offer
from ._wire import dollars, note, subject
from .v1 import agent_pb2
from .v1.agent_pb2 import Award, Bid, Heartbeat, Leases, Orders, Profile, Report, WorkResult
from .v1.task_pb2 import Ticket

HEARTBEAT = 1
POLL = 0.02
# How long a leaving instance waits for the receipts of its last results.
RECEIPT_WAIT = 3
# How many receipted tickets are remembered, so that a late copy of an award starts nothing.
REMEMBERED = 1 << 15

# A shard, a task's number in it, and an award's serial.
Key = tuple[int, int, int]


@dataclass(frozen=True)
class Settings:
    profile: Profile
    work: Work
    bid: Callable[[Lot], Offer | None]
    slots: int
    timeout: float
    grace: float


def _key(shard: int, ticket: Ticket) -> Key:
    return shard, ticket.task.value, ticket.serial


def _ticket(key: Key) -> Ticket:
    return Ticket(task={"value": key[1]}, serial=key[2])


class Instance:
    def __init__(self, settings: Settings, market: Market) -> None:
        self._settings = settings
        self._name = settings.profile.name
        self._id = uuid.uuid4().hex[-12:]
        self._link = Link(market, f"tenderbus-python {self._name}")
        self._tasks = asyncio.TaskGroup()
        self._running: dict[Key, Attempt] = {}
        # Functions that have been stopped and have yet to return. Each still takes a slot.
        self._lingering: set[asyncio.Task[object]] = set()
        self._unreceipted: dict[Key, tuple[WorkResult, float]] = {}
        self._receipted: OrderedDict[Key, None] = OrderedDict()
        self._is_draining = False

    async def serve(self, stop: asyncio.Event) -> None:
        handlers = {
            subject("orders", self._name, self._id): self._obey,
            subject("rollcall"): self._answer_roll_call,
        }
        try:
            async with self._tasks:
                linked = self._tasks.create_task(self._link.keep(handlers, self._on_connect))
                ticking = self._tasks.create_task(self._tick())
                await stop.wait()
                await self._drain()
                ticking.cancel()
                await self._announce(gone=True)
                linked.cancel()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def _drain(self) -> None:
        self._is_draining = True
        await self._announce()
        await _until(lambda: not self._running, self._settings.grace)
        for attempt in self._running.values():
            attempt.stop(HANDED_BACK)
        await _until(lambda: not (self._running or self._unreceipted), RECEIPT_WAIT)

    def _on_connect(self) -> None:
        # No copy of an old award comes over a new connection, and a new market reuses tickets.
        self._receipted.clear()
        log.info("%s has joined the market", self._name)
        self._tasks.create_task(self._announce())

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(HEARTBEAT)
            await self._announce()
            await self._resend(older_than=HEARTBEAT)

    async def _answer_roll_call(self, _: Msg) -> None:
        await self._announce()
        await self._resend(older_than=0)

    async def _obey(self, message: Msg) -> None:
        orders = Orders.FromString(message.data)
        shard = orders.shard
        for ticket in orders.receipts:
            self._take_receipt(_key(shard, ticket))
        # Stops come first, so that an award and its stop in one message start nothing.
        for ticket in orders.stops:
            await self._stop(_key(shard, ticket))
        if orders.lots:
            await self._report(shard, Report(bids=map(self._bid, orders.lots)))
        for award in orders.awards:
            await self._take(_key(shard, award.ticket), award)

    def _bid(self, lot: agent_pb2.Lot) -> Bid:
        if self._is_draining:
            return Bid(round=lot.round, refusal="it is shutting down")
        rival = dollars(lot.price_to_beat) if lot.HasField("price_to_beat") else None
        try:
            offer = self._settings.bid(Lot(lot.domain, lot.prompt_bytes, rival))
            if offer is None:
                return Bid(round=lot.round, refusal="it passed")
            return Bid(round=lot.round, offer=encode_offer(offer))
        except Exception as error:
            log.exception("cannot bid")
            return Bid(round=lot.round, refusal=note(f"{type(error).__name__}: {error}"))

    async def _take(self, key: Key, award: Award) -> None:
        if key not in self._running:
            if await self._repeat(key):
                return
            if self._is_draining or len(self._running) >= self._slots():
                declined = WorkResult(ticket=award.ticket, ending=agent_pb2.ENDING_DECLINED)
                return await self._hand_in(key, declined)
            self._running[key] = Attempt(self._link, self._name, award)
            self._tasks.create_task(self._see_through(key))
        await self._report(key[0], Report(accepted=[award.ticket]))

    async def _see_through(self, key: Key) -> None:
        attempt = self._running[key]
        result = await attempt.run(self._settings.work, self._settings.timeout)
        del self._running[key]
        if attempt.function and not attempt.function.done():
            self._lingering.add(attempt.function)
            attempt.function.add_done_callback(self._lingering.discard)
        await self._hand_in(key, result)

    async def _stop(self, key: Key) -> None:
        if key in self._running:
            self._running[key].stop(ORDERED)
        elif not await self._repeat(key):
            never_begun = WorkResult(ticket=_ticket(key), ending=agent_pb2.ENDING_STOPPED)
            await self._hand_in(key, never_begun)

    async def _hand_in(self, key: Key, result: WorkResult) -> None:
        self._unreceipted[key] = result, time.monotonic()
        await self._report(key[0], Report(results=[result]))

    async def _repeat(self, key: Key) -> bool:
        """Whether the award has been answered. If the answer may not have come, it goes again."""
        if key not in self._unreceipted:
            return key in self._receipted
        await self._hand_in(key, self._unreceipted[key][0])
        return True

    async def _resend(self, older_than: float) -> None:
        cutoff = time.monotonic() - older_than
        for key in [key for key, (_, sent) in self._unreceipted.items() if sent <= cutoff]:
            await self._repeat(key)

    def _take_receipt(self, key: Key) -> None:
        if self._unreceipted.pop(key, None):
            self._receipted[key] = None
        if len(self._receipted) > REMEMBERED:
            self._receipted.popitem(last=False)

    def _slots(self) -> int:
        return self._settings.slots - len(self._lingering)

    async def _report(self, shard: int, report: Report) -> None:
        report.instance = self._id
        await self._link.publish(subject("report", self._name, shard), report)

    async def _announce(self, gone: bool = False) -> None:
        held = defaultdict(list)
        for key in self._running:
            held[key[0]].append(_ticket(key))
        heartbeat = Heartbeat(
            instance=self._id,
            profile=self._settings.profile,
            slots=self._slots(),
            draining=self._is_draining,
            gone=gone,
            leases=[Leases(shard=shard, tickets=tickets) for shard, tickets in held.items()],
        )
        await self._link.publish(subject("heartbeat", self._name), heartbeat)


async def _until(holds: Callable[[], bool], patience: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(patience):
            while not holds():
                await asyncio.sleep(POLL)
