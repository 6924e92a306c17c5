"""What a bidder's function is given, and what it may raise."""

import threading
from dataclasses import dataclass, field
from typing import Any

from ._meter import Meter
from ._wire import money, span
from .v1 import agent_pb2


@dataclass(frozen=True)
class File:
    """An attachment. Its `name` is whatever the task's owner gave, so do not use it as a path."""

    name: str
    media_type: str
    content: bytes = field(repr=False)


@dataclass(frozen=True)
class Rework:
    """A reviewer has sent `submission` back, and asks for a whole corrected deliverable."""

    submission: str
    request: str


@dataclass(frozen=True)
class Job:
    """An awarded task. In a test, `Job("a prompt")` is enough."""

    prompt: str
    id: str = ""
    domain: str = "general"
    attempt: int = 1
    files: tuple[File, ...] = ()
    schema: Any = None
    """The JSON Schema that the output must fit, if any."""
    previous_note: str = ""
    """Why the last attempt failed, if one has."""
    rework: Rework | None = None
    max_cost: float | None = None
    """The most that this attempt may cost, in dollars."""
    max_output_tokens: int | None = None
    """The cap that keeps a model within `max_cost`, if the bidder has `max_output_tokens`."""
    stopped: threading.Event = field(default_factory=threading.Event, repr=False)
    """Set once the result is no longer wanted. A coroutine is also cancelled."""
    _meter: Meter = field(default_factory=Meter, repr=False)

    def add_tokens(self, input: int = 0, output: int = 0) -> None:
        """Notes tokens that were used, which are billed however the attempt ends."""
        if input < 0 or output < 0:
            raise ValueError("a count of tokens cannot be negative")
        self._meter.input += int(input)
        self._meter.output += int(output)

    def report_cost(self, dollars: float) -> None:
        """States the whole cost so far, under a price that is `reported`."""
        self._meter.reported = money(dollars).nanos


class Setback(Exception):
    """Why there is no output. The task's owner reads the message, and so may the next agent."""

    ending: agent_pb2.Ending = agent_pb2.ENDING_FAILED


class Failed(Setback):
    """The agent tried and failed, so the task goes to another. Any other exception means this."""


class TryAgain(Setback):
    """The cause will pass, and says nothing about the agent's skill."""

    ending = agent_pb2.ENDING_TRY_AGAIN


class Broken(Setback):
    """No work can be done until a person acts, as with a bad key."""

    ending = agent_pb2.ENDING_BROKEN


class Throttled(Setback):
    """The agent's provider is limiting its rate, for `retry_after` seconds if it has said so."""

    ending = agent_pb2.ENDING_THROTTLED

    def __init__(self, message: str = "", retry_after: float | None = None) -> None:
        super().__init__(message)
        self.wait = None if retry_after is None else span(retry_after)
