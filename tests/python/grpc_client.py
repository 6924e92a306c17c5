"""Drives a gateway over gRPC, knowing only what reflection tells: grpc_client.py URL KEY."""

import sys
from typing import Any

import grpc  # type: ignore[import-untyped]
from google.protobuf import descriptor_pool, message_factory
from grpc_health.v1 import health_pb2, health_pb2_grpc  # type: ignore[import-untyped]
from grpc_reflection.v1alpha import (  # type: ignore[import-untyped]
    proto_reflection_descriptor_database as reflection,
)

SERVICE = "tenderbus.v1.Market"

url, key = sys.argv[1:]
channel = grpc.insecure_channel(url.removeprefix("http://"))
database = reflection.ProtoReflectionDescriptorDatabase(channel)
pool: Any = descriptor_pool.DescriptorPool(database)


def call(name: str, token: str = key, /, **fields: Any) -> Any:
    method = pool.FindServiceByName(SERVICE).methods_by_name[name]
    request = message_factory.GetMessageClass(method.input_type)
    answer = message_factory.GetMessageClass(method.output_type)
    kind = channel.unary_stream if method.server_streaming else channel.unary_unary
    stub = kind(f"/{SERVICE}/{name}", request.SerializeToString, answer.FromString)
    return stub(request(**fields), metadata=[("authorization", f"Bearer {token}")])


def refusal(name: str, token: str = key, /, **fields: Any) -> str:
    try:
        call(name, token, **fields)
    except grpc.RpcError as error:
        return str(error.code().name)
    return "OK"


assert SERVICE in database.get_services()
health = health_pb2_grpc.HealthStub(channel)
status = health.Check(health_pb2.HealthCheckRequest(service=SERVICE)).status
assert status == health_pb2.HealthCheckResponse.SERVING

watch = call("Watch", after=call("GetOverview").position)
large = "x" * 3_000_000
assert call("RunTask", id="t", prompt={"text": large}).output.text == large
assert any(event.ended.spec.id == "t" for feed in watch for event in feed.events)
watch.cancel()

assert call("GiveFeedback", target={"id": "t"}, passed=True).verified
assert [record.agent for record in call("GetReputation").agents] == ["echo"]
held = call("RunTask", id="h", prompt={"text": "hi"}, terms={"auto_approve": False})
assert held.reason.message and call("SettleTask", target={"id": "h"}, approved=True)
tasks = [{"id": name, "prompt": {"text": name}} for name in "ab"]
news = call("SubmitBatch", batch="b", tasks=tasks, wait=True)
assert sorted(it.settled.output.text for it in news if it.HasField("settled")) == [
    "a",
    "b",
]
assert len(list(call("ListTasks", batch="b", limit=1))) == 1
assert call("SubmitTask", id="n", prompt={"text": "hi"}).spec.id == "n"
assert call("CancelTasks", batch="b").count == 0
funded = call("FundWallet", wallet="w", amount={"nanos": 5})
assert funded.wallets[0].available.nanos == 5

assert refusal("GetTask", id="absent") == "NOT_FOUND"
assert refusal("GetOverview", "wrong") == "UNAUTHENTICATED"
assert refusal("SubmitTask", relay={"gateway": "g"}) == "INVALID_ARGUMENT"
