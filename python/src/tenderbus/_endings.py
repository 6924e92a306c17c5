"""One reader of the journal, for however many callers wait for their tasks."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ._calls import Line
from .v1.call_pb2 import Call, Describe, Follow


class Endings:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._waiting: defaultdict[str, set[asyncio.Future[None]]] = defaultdict(set)
        self._starting = asyncio.Lock()
        self._following: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def of(self, id: str) -> AsyncIterator[asyncio.Future[None]]:
        """Gives a future that is done when a task with this id next ends or is held."""
        ended = asyncio.get_running_loop().create_future()
        self._waiting[id].add(ended)
        try:
            async with self._starting:
                if self._following is None or self._following.done():
                    overview = (await self._line.ask(Call(describe=Describe()))).overview
                    self._following = asyncio.create_task(self._follow(overview.position))
            yield ended
        finally:
            self._waiting[id].discard(ended)
            if not self._waiting[id]:
                del self._waiting[id]

    def close(self) -> None:
        if self._following:
            self._following.cancel()

    async def _follow(self, after: int) -> None:
        try:
            while self._waiting:
                follow = Follow(after=after, endings_only=True)
                feed = (await self._line.ask(Call(follow=follow))).feed
                after = feed.through
                for event in feed.events:
                    for ended in self._pending(event.ended.spec.id or event.name.id):
                        ended.set_result(None)
        except Exception as error:
            for ended in self._pending(*self._waiting):
                ended.set_exception(error)

    def _pending(self, *ids: str) -> list[asyncio.Future[None]]:
        return [ended for id in ids for ended in self._waiting.get(id, ()) if not ended.done()]
