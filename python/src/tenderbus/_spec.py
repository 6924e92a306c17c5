"""A task, from the keyword arguments of `Client.submit`."""

import json
import uuid
from collections.abc import Collection, Mapping
from typing import Any, TypedDict

from ._calls import Line
from ._job import File
from ._wire import money, span
from .v1.task_pb2 import Attachment, Check, PeerReview, TaskSpec, Terms


class Fields(TypedDict, total=False):
    """A task's fields, as in a task file. `deadline` is in seconds, and `review` is criteria."""

    id: str
    domain: str
    files: Collection[File]
    workspace: str
    equals: str
    contains: str | Collection[str]
    regex: str
    schema: Mapping[str, Any]
    run: str
    review: str
    max_cost: float
    value: float
    deadline: float
    agents: str | Collection[str]
    payer: str
    priority: int
    reposts: int
    zdr: bool
    auto_approve: bool


async def encode_spec(line: Line, prompt: str, fields: Fields) -> TaskSpec:
    if unknown := fields.keys() - Fields.__optional_keys__:
        raise TypeError(f"a task has no field {min(unknown)!r}")
    terms, check = _terms(fields), await _check(line, fields)
    return TaskSpec(
        id=fields.get("id") or str(uuid.uuid4()),
        domain=fields.get("domain"),
        prompt=await line.store(prompt),
        files=[await _attach(line, file) for file in fields.get("files", ())],
        workspace=fields.get("workspace"),
        check=check if check.ListFields() else None,
        review=PeerReview(criteria=fields["review"]) if "review" in fields else None,
        terms=terms if terms.ListFields() else None,
    )


async def _attach(line: Line, file: File) -> Attachment:
    blob = await line.store_blob(file.content)
    return Attachment(name=file.name, media_type=file.media_type, blob=blob)


async def _check(line: Line, fields: Fields) -> Check:
    return Check(
        equals=await line.store(fields["equals"]) if "equals" in fields else None,
        contains=_listed(fields.get("contains", ())),
        regex=fields.get("regex"),
        schema=json.dumps(fields["schema"], separators=(",", ":")) if "schema" in fields else None,
        run=fields.get("run"),
    )


def _terms(fields: Fields) -> Terms:
    return Terms(
        max_cost=money(fields["max_cost"]) if "max_cost" in fields else None,
        value=money(fields["value"]) if "value" in fields else None,
        deadline=span(fields["deadline"]) if "deadline" in fields else None,
        agents=_listed(fields.get("agents", ())),
        payer=fields.get("payer"),
        priority=fields.get("priority"),
        reposts=fields.get("reposts"),
        zdr=fields.get("zdr"),
        auto_approve=fields.get("auto_approve"),
    )


def _listed(texts: str | Collection[str]) -> Collection[str]:
    return [texts] if isinstance(texts, str) else texts
