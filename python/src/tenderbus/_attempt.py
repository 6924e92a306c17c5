"""One award, from fetching its prompt to storing its result."""

import asyncio
import json
import math
import threading
from dataclasses import replace
from typing import Any

from ._calls import Line
from ._errors import Error
from ._function import Work, call
from ._job import Failed, File, Job, Rework, Setback, Throttled, TryAgain
from ._link import Link, log
from ._meter import Meter
from ._relay import Relay
from ._wire import MAX_BODY, dollars, note, subject
from .v1.agent_pb2 import ENDING_DELIVERED, ENDING_FAILED, ENDING_STOPPED, Award, WorkResult
from .v1.plan_pb2 import Folder

FOLDER = "application/vnd.tenderbus.folder"
# How long stopped work has to report its cost. The market waits 0.9 s for the result.
LAST_WORDS = 0.25

ORDERED = "it was told to stop"
HANDED_BACK = "the agent was shut down, and handed the task back"


class Attempt:
    def __init__(self, link: Link, agent: str, award: Award) -> None:
        self.function: asyncio.Task[object] | None = None
        """The user's function, which can outlast an attempt that is stopped."""
        self._award = award
        # It outwaits a market that is away, so that finished work is never thrown out.
        self._store = Line(link, subject("chunk", agent, award.name.account), math.inf)
        self._relay = Relay(link, agent, award) if award.HasField("relay") else None
        self._stop: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._stopped = threading.Event()
        self._meter = Meter()
        self._files_read: list[int] = []

    def stop(self, why: str) -> None:
        if not self._stop.done():
            self._stop.set_result(why)

    async def run(self, work: Work, timeout: float) -> WorkResult:
        working = asyncio.create_task(self._conclude(work, timeout))
        try:
            either: list[asyncio.Future[Any]] = [working, self._stop]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            is_finished = working.done()
        finally:
            working.cancel()
            await self._interrupt()
        if is_finished:
            result = working.result()
            # An owner who cancels pays for the go that the agent had. One whose task is lost
            # does not.
            is_owed = result.ending in (ENDING_DELIVERED, ENDING_FAILED)
        else:
            result = WorkResult(ending=ENDING_STOPPED, note=self._stop.result())
            is_owed = self._stop.result() == ORDERED
        earned = is_owed and self.function is not None
        result.ticket.CopyFrom(self._award.ticket)
        result.bill.CopyFrom(self._meter.bill(self._award.tariff, earned))
        result.has_spoken = self._relay is not None and self._relay.has_spoken
        return result

    async def _interrupt(self) -> None:
        if self.function and not self.function.done() and not self._stopped.is_set():
            self._stopped.set()
            self.function.cancel()
            await asyncio.wait([self.function], timeout=LAST_WORDS)

    async def _conclude(self, work: Work, timeout: float) -> WorkResult:
        try:
            return await self._deliver(await self._perform(work, await self._job(), timeout))
        except Setback as raised:
            setback = raised
        except Error as error:
            setback = TryAgain(str(error))
        except Exception as error:
            setback = Failed(f"{type(error).__name__}: {error}")
            # A gateway's request is never written down, and a traceback may quote it.
            if not self._relay:
                log.exception("task %r failed", self._award.name.id)
        if self._relay:
            await self._relay.report(setback)
        return WorkResult(
            ending=setback.ending,
            note="the caller was told why" if self._relay else note(str(setback)),
            retry_after=setback.wait if isinstance(setback, Throttled) else None,
        )

    async def _perform(self, work: Work, job: Job, timeout: float) -> str:
        self._meter.prompt_bytes = len(job.prompt.encode())
        self.function = asyncio.create_task(call(work, job))
        ended, _ = await asyncio.wait([self.function], timeout=timeout)
        if not ended:
            await self._interrupt()
            raise Failed(f"timed out after {timeout:g} s")
        if self.function.cancelled():
            raise Failed("its function was cancelled")
        output = self.function.result()
        if not isinstance(output, str):
            raise Failed(f"its function returned {type(output).__name__}, not str")
        return output

    async def _deliver(self, output: str) -> WorkResult:
        content = output.encode()
        size = self._meter.output_bytes = len(content)
        if size > MAX_BODY:
            raise Failed(f"its result has {size} bytes, and the limit is {MAX_BODY}")
        if not output.strip():
            raise Failed("its output is empty")
        if self._relay:
            await self._relay.send(content)
            return WorkResult()
        return WorkResult(output=await self._store.store(output), files_read=self._files_read)

    async def _job(self) -> Job:
        award, load = self._award, self._store.load
        job = Job(
            prompt=await (self._relay.fetch() if self._relay else load(award.prompt)),
            id=award.name.id,
            domain=award.domain,
            attempt=award.attempt,
            files=tuple(await self._files()),
            schema=json.loads(award.schema) if award.schema else None,
            previous_note=award.previous_note,
            max_cost=dollars(award.max_cost) if award.HasField("max_cost") else None,
            max_output_tokens=award.max_output_tokens or None,
            stopped=self._stopped,
            _meter=self._meter,
        )
        if not award.HasField("revision"):
            return job
        submission, request = award.revision.submission, award.revision.request
        return replace(job, rework=Rework(await load(submission), await load(request)))

    async def _files(self) -> list[File]:
        """The attachments, with an input folder laid out as text files that all count as read."""
        files = []
        for attachment in self._award.files:
            content = await self._store.load_blob(attachment.blob)
            if attachment.media_type != FOLDER:
                files.append(File(attachment.name, attachment.media_type, content))
                continue
            for place, document in enumerate(Folder.FromString(content).documents):
                if not document.fault:
                    files.append(File(document.path, "text/plain", document.text.encode()))
                    self._files_read.append(place)
        return files
