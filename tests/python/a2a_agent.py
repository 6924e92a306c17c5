"""An agent on the official a2a-sdk, which does what its prompt says.

Usage: a2a_agent.py PORT. It notes what happens in the file `events`. It has two cards: under
/rpc for JSON-RPC with a key, and under /rest for HTTP+JSON with a tenant.
"""

import asyncio
import sys
from pathlib import Path

import uvicorn
from a2a import types
from a2a.helpers import proto_helpers as new
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import (
    create_agent_card_routes,
    create_jsonrpc_routes,
    create_rest_routes,
)
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Mount
from starlette.types import Receive, Scope, Send

PORT = int(sys.argv[1])
# The statuses with which the next calls are turned away.
outage: list[int] = []


def note(event: str) -> None:
    with Path("events").open("a") as events:
        print(event, file=events)


class Agent(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        prompt, message = context.get_user_input(), context.message
        assert message
        note(f"began {prompt[:20]}")
        if prompt == "message":
            return await event_queue.enqueue_event(new.new_text_message("At once."))
        task = new.new_task_from_user_message(message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work()
        why = updater.new_agent_message([new.new_text_part("Which one?")])
        match prompt:
            case "fail":
                return await updater.failed(why)
            case "reject":
                return await updater.reject(why)
            case "ask":
                return await updater.requires_input(why)
            case "authorize":
                return await updater.requires_auth(why)
            case "hang":
                await asyncio.Event().wait()
            case "outage":
                outage.extend([503, 429])
                while outage:
                    await asyncio.sleep(0.02)
            case "data":
                data = {"total": 51, "tenant": context.tenant}
                await updater.add_artifact([new.new_data_part(data)])
                return await updater.complete()
        files = [f" {it.filename}={it.raw.decode()}" for it in message.parts if it.raw]
        for place, piece in enumerate([prompt[:2].upper(), prompt[2:].upper(), *files]):
            await updater.add_artifact(
                [new.new_text_part(piece)], artifact_id="answer", append=place > 0
            )
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        note("cancelled")
        assert context.task_id and context.context_id
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def mount(path: str, binding: str, tenant: str = "") -> Mount:
    key = types.APIKeySecurityScheme(location="header", name="X-Key")
    interface = types.AgentInterface(
        url=f"http://127.0.0.1:{PORT}{path}/",
        protocol_binding=binding,
        protocol_version="1.0",
        tenant=tenant,
    )
    card = types.AgentCard(
        name="Shouter",
        supported_interfaces=[interface],
        security_schemes={"key": types.SecurityScheme(api_key_security_scheme=key)},
    )
    handler = DefaultRequestHandler(Agent(), InMemoryTaskStore(), card)
    calls = (
        create_jsonrpc_routes(handler, "/")
        if binding == "JSONRPC"
        else create_rest_routes(handler)
    )
    return Mount(path, routes=[*create_agent_card_routes(card), *calls])


site = Starlette(
    routes=[mount("/rpc", "JSONRPC"), mount("/rest", "HTTP+JSON", tenant="acme")]
)


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    key = dict(scope["headers"]).get(b"x-key", b"").decode()
    if scope["path"] == "/rpc/" and key != "sesame":
        await PlainTextResponse(f"{key} is no key", 401)(scope, receive, send)
    elif outage:
        await PlainTextResponse("busy", outage.pop())(scope, receive, send)
    else:
        await site(scope, receive, send)


uvicorn.run(app, host="127.0.0.1", port=PORT, lifespan="off", log_level="warning")
