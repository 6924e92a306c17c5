"""Running a bidder's function, plain or async, without holding up the heartbeats."""

import asyncio
import concurrent.futures
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable

from ._job import Failed, Job

Work = Callable[[Job], str | Awaitable[str]]


async def call(work: Work, job: Job) -> object:
    """What `work` returns. If this is cancelled, it still ends only when `work` has."""
    try:
        result = work(job) if inspect.iscoroutinefunction(work) else await _in_thread(work, job)
        return await result if inspect.isawaitable(result) else result
    except SystemExit as error:
        # It would otherwise end the event loop, and the work in every other slot.
        raise Failed(repr(error)) from None


async def _in_thread(work: Work, job: Job) -> object:
    outcome: concurrent.futures.Future[object] = concurrent.futures.Future()

    def run() -> None:
        try:
            outcome.set_result(work(job))
        except (SystemExit, StopIteration) as error:
            # Neither can pass through an event loop as an ordinary failure.
            outcome.set_exception(Failed(repr(error)))
        except BaseException as error:
            outcome.set_exception(error)

    # A pool's threads are joined at exit, so one that never returns would block a shutdown.
    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    ended = asyncio.wrap_future(outcome)
    try:
        return await asyncio.shield(ended)
    except asyncio.CancelledError:
        await asyncio.gather(ended, return_exceptions=True)
        raise
