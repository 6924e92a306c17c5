"""The benchmark's task as a Celery chain of work and review. Run as a script, it measures that."""

import json
import os
import statistics
import time
from typing import Any

from celery import Celery  # type: ignore[import-not-found]

TASKS = 2_000
TIMED_ALONE = 300
PATIENCE = 100

URL = f"redis://127.0.0.1:{os.environ['REDIS_PORT']}"
app = Celery(broker=URL, backend=URL)
app.conf.update(task_acks_late=True, worker_prefetch_multiplier=64, result_expires=None)


def echo(prompt: str) -> str:
    return prompt


def equals(output: str, expected: str) -> bool:
    return output == expected


work = app.task(echo, name="work", ignore_result=True)
review = app.task(equals, name="review")


def submit(number: int) -> Any:
    prompt = f"task {number}"
    return (work.s(prompt) | review.s(prompt)).apply_async()


def seconds_for(tasks: int) -> float:
    started = time.perf_counter()
    for result in [submit(number) for number in range(tasks)]:
        if result.get(timeout=PATIENCE, follow_parents=False) is not True:
            raise SystemExit("a task was not verified")
    return time.perf_counter() - started


if __name__ == "__main__":
    seconds_for(TIMED_ALONE)  # Lets every worker start and warm up.
    p50 = statistics.median(seconds_for(1) for _ in range(TIMED_ALONE))
    print(json.dumps({"p50_ms": p50 * 1e3, "per_second": TASKS / seconds_for(TASKS)}))
