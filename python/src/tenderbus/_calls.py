"""Calls to the solicitor, repeated while the market starts or fails over, and large bodies."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from ._errors import Refused, Unreachable
from ._link import Link
from ._wire import CHUNK, MAX_BODY, MAX_INLINE
from .v1.call_pb2 import REFUSAL_KIND_UNAVAILABLE, Answer, Call, Chunk, Refusal, RefusalKind
from .v1.units_pb2 import Blob, Body

ANSWER_WAIT = 4
PAUSE = 0.1

T = TypeVar("T")


async def persist(attempt: Callable[[], Awaitable[T]], patience: float) -> T:
    """Tries until the market is reached, or `patience` seconds have passed."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return await attempt()
        except (Unreachable, TimeoutError) as error:
            if time.monotonic() >= deadline:
                raise Unreachable(f"the market is unreachable: {error}") from None
        await asyncio.sleep(PAUSE)


def refused(refusal: Refusal) -> Refused:
    kind = RefusalKind.Name(refusal.kind).removeprefix("REFUSAL_KIND_").lower()
    return Refused(refusal.message, kind)


@dataclass(frozen=True)
class Line:
    """A subject that takes calls."""

    link: Link
    subject: str
    patience: float

    async def ask(self, call: Call) -> Answer:
        payload = call.SerializeToString()
        return await persist(lambda: self._ask_once(payload), self.patience)

    async def store(self, text: str) -> Body:
        """`text` as a body: inline if it is short, and otherwise stored."""
        content = text.encode()
        if len(content) <= MAX_INLINE:
            return Body(text=text)
        return Body(blob=await self.store_blob(content))

    async def store_blob(self, content: bytes) -> Blob:
        if len(content) > MAX_BODY:
            raise ValueError(f"{len(content)} bytes are more than the limit of {MAX_BODY}")
        pieces = (content[start : start + CHUNK] for start in range(0, len(content), CHUNK))
        hashes = [await self._transfer(Chunk(put=piece)) for piece in pieces]
        return Blob(size=len(content), chunks=hashes)

    async def load(self, body: Body) -> str:
        if not body.HasField("blob"):
            return body.text
        return (await self.load_blob(body.blob)).decode(errors="replace")

    async def load_blob(self, blob: Blob) -> bytes:
        return b"".join([await self._transfer(Chunk(get=digest)) for digest in blob.chunks])

    async def _transfer(self, chunk: Chunk) -> bytes:
        return (await self.ask(Call(chunk=chunk))).chunk

    async def _ask_once(self, payload: bytes) -> Answer:
        answer = Answer.FromString(await self.link.request(self.subject, payload, ANSWER_WAIT))
        if not answer.HasField("refusal"):
            return answer
        if answer.refusal.kind == REFUSAL_KIND_UNAVAILABLE:
            raise Unreachable(answer.refusal.message)
        raise refused(answer.refusal)
