"""A task's record, with the names and values of the command line's JSON."""

from dataclasses import dataclass

from ._wire import dollars
from .v1 import task_pb2


@dataclass(frozen=True)
class Reason:
    """Why a task is held, failed or cancelled."""

    code: str
    message: str


@dataclass(frozen=True)
class Attempt:
    """One agent's go. Its `verdict` is `pass`, `fail`, `unchecked`, `lost`, or `None` so far."""

    agent: str
    verdict: str | None
    cost: float
    note: str | None


@dataclass(frozen=True)
class Record:
    """What has become of a task. A failed one can have an `output` too, so look at `state`."""

    id: str
    state: str
    verified: bool
    agent: str | None
    output: str | None
    diff: str | None
    cost: float
    reason: Reason | None
    attempts: tuple[Attempt, ...]


def decode_record(task: task_pb2.Task, output: str | None, diff: str | None) -> Record:
    return Record(
        id=task.spec.id,
        state=task_pb2.State.Name(task.state).removeprefix("STATE_").lower(),
        verified=task.verified,
        agent=task.attempts[-1].agent if task.attempts else None,
        output=output,
        diff=diff,
        cost=dollars(task.cost),
        reason=_reason(task.reason) if task.HasField("reason") else None,
        attempts=tuple(map(_attempt, task.attempts)),
    )


def _reason(reason: task_pb2.Reason) -> Reason:
    code = task_pb2.ReasonCode.Name(reason.code).removeprefix("REASON_CODE_").lower()
    return Reason("cancelled" if code == "superseded" else code, reason.message)


def _attempt(attempt: task_pb2.Attempt) -> Attempt:
    verdict = task_pb2.Verdict.Name(attempt.verdict).removeprefix("VERDICT_").lower()
    return Attempt(
        agent=attempt.agent,
        verdict=None if verdict == "pending" else verdict,
        cost=dollars(attempt.cost),
        note=attempt.note or None,
    )
