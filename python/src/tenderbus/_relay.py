"""The winner's line to a gateway, which holds a request and takes the answer."""

import asyncio
import time
from contextlib import suppress

from ._errors import Unreachable
from ._job import Setback, TryAgain
from ._link import Link
from ._wire import note, subject
from .v1 import agent_pb2
from .v1.relay_pb2 import (
    RELAY_FORM_TEXT,
    RelayFault,
    RelayFetch,
    RelayMessage,
    RelayPiece,
    RelayReply,
)

ANSWER_WAIT = 2
PAUSE = 0.1
# The market stops an attempt whose gateway has gone long before this.
PATIENCE = 15
PIECE = 384 << 10
STATUSES = {
    agent_pb2.ENDING_REJECTED: 400,
    agent_pb2.ENDING_THROTTLED: 429,
    agent_pb2.ENDING_FAILED: 502,
}


class Rejected(Setback):
    """The request cannot be put as a prompt."""

    ending = agent_pb2.ENDING_REJECTED


class Relay:
    def __init__(self, link: Link, agent: str, award: agent_pb2.Award) -> None:
        self.has_spoken = False
        self._has_fetched = False
        self._link = link
        self._subject = subject("relay", agent, award.relay.gateway)
        self._award = award

    async def fetch(self) -> str:
        prompt = bytearray()
        while not self._has_fetched:
            fetch = RelayFetch(form=RELAY_FORM_TEXT, offset=len(prompt))
            reply = await self._ask(RelayMessage(fetch=fetch))
            if reply.objection:
                raise Rejected(reply.objection)
            prompt += reply.bytes
            self._has_fetched = len(prompt) >= reply.size or not reply.bytes
        return prompt.decode(errors="replace")

    async def send(self, answer: bytes) -> None:
        for start in range(0, len(answer), PIECE):
            end = start + PIECE
            piece = RelayPiece(offset=start, bytes=answer[start:end], is_last=end >= len(answer))
            await self._ask(RelayMessage(piece=piece))

    async def report(self, setback: Setback) -> None:
        """Tells the caller what went wrong. That may quote the request, so nobody else is told."""
        fault = RelayFault(status=STATUSES.get(setback.ending, 503), message=note(str(setback)))
        with suppress(TryAgain):
            await self._ask(RelayMessage(fault=fault))

    async def _ask(self, message: RelayMessage) -> RelayReply:
        message.call, message.serial = self._award.relay.call, self._award.ticket.serial
        payload, deadline = message.SerializeToString(), time.monotonic() + PATIENCE
        # Ending early would have the task awarded again, before the order to stop arrives.
        while time.monotonic() < deadline:
            try:
                answer = await self._link.request(self._subject, payload, ANSWER_WAIT)
                if not (reply := RelayReply.FromString(answer)).is_unwanted:
                    self.has_spoken |= reply.has_spoken
                    return reply
            except TimeoutError:
                # A gateway is silent for as long as its caller is slow to read.
                if self._has_fetched:
                    deadline = time.monotonic() + PATIENCE
            except Unreachable:
                pass
            await asyncio.sleep(PAUSE)
        raise TryAgain("it cannot reach the gateway")
