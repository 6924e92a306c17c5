"""A bidder on the `tenderbus` package, which does what its prompt's first word says.

Usage: own_bidder.py plain|async [GRACE]. It notes what happens to each job in the file `events`.
"""

import asyncio
import sys
import time
from pathlib import Path

import tenderbus
from tenderbus import Job, Price


def note(job: Job, event: str) -> None:
    with Path("events").open("a") as events:
        print(job.id, event, file=events)


def answer(job: Job) -> str:
    job.report_cost(0.002)
    match job.prompt.split()[0]:
        case "raise":
            raise KeyError("no such thing")
        case "exit":
            sys.exit(3)
        case "flaky" if job.attempt == 1:
            raise tenderbus.TryAgain("not yet")
        case "files":
            return " ".join(f"{it.name}={it.content.decode()}" for it in job.files)
        case _ if job.rework:
            return f"{job.rework.submission}, revised"
        case _:
            return job.prompt.upper()


def is_held(job: Job) -> bool:
    return job.prompt.startswith("hold") and not Path(f"{job.id}.go").exists()


def plain(job: Job) -> str:
    note(job, "began")
    while is_held(job):
        if job.stopped.is_set():
            note(job, "stopped")
            break
        time.sleep(0.02)
    return answer(job)


async def coroutine(job: Job) -> str:
    note(job, "began")
    try:
        while is_held(job):
            await asyncio.sleep(0.02)
    except asyncio.CancelledError:
        note(job, "stopped")
        job.report_cost(0.002)
        raise
    return answer(job)


tenderbus.bidder(
    name="py.1",
    domains=["text", "python"],
    price=Price(task=0.005, reported=True),
    slots=4,
    grace=float(sys.argv[2]) if sys.argv[2:] else 100,
    bid=lambda lot: (
        None
        if lot.domain == "python.passed"
        else tenderbus.Offer(Price(task=0.005, reported=True))
    ),
)(plain if sys.argv[1] == "plain" else coroutine).run()
