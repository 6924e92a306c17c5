"""Drives `tenderbus mcp` with the official client. Usage: mcp_client.py TENDERBUS SCENARIO."""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters

PLAN = """plan "Two steps" budget $0.04
first  = paid $0.02 "Say apples"
second = paid $0.02 "Go on" needs first
"""


def connect(*flags: str, mode: str = "auto") -> Client:
    server = StdioServerParameters(
        command=sys.argv[1], args=["mcp", *flags], env=dict(os.environ)
    )
    return Client(server, mode=mode)


async def call(client: Client, tool: str, **arguments: Any) -> Any:
    """The structured result, which the client has checked against the tool's schema."""
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result
    return result.structured_content


async def settled(client: Client, tool: str, **arguments: Any) -> Any:
    report = await call(client, tool, **arguments)
    while report["state"] not in ("done", "failed", "cancelled", "held"):
        report = await call(client, "wait", id=report["id"])
    return report


async def refused(client: Client, why: str, tool: str, **arguments: Any) -> None:
    result = await client.call_tool(tool, arguments)
    assert result.is_error and why in str(result.content), result


async def tools() -> None:
    async with connect("--files", "shared") as client:
        listed = (await client.list_tools()).tools
        names = {"submit", "wait", "vote", "run_plan", "list_agents", "cancel"}
        assert {tool.name for tool in listed} == names
        assert all(tool.description and tool.output_schema for tool in listed)

        roster = await call(client, "list_agents")
        assert "paid" in [agent["name"] for agent in roster["agents"]]
        assert roster["budget"] == {"limit": 1, "spent": 0, "left": 1, "daily": True}

        task = await settled(
            client, "submit", prompt="hi", domain="paid", check={"equals": "hi"}
        )
        assert (task["output"], task["verified"], task["cost"]) == ("hi", True, 0.01), (
            task
        )
        assert task["budget"]["left"] == 0.99

        voters = ["paid", "reader"]
        vote = await settled(
            client, "vote", question="Which?", options=["Tea", "Gin"], voters=voters
        )
        assert (vote["winner"], vote["totals"]) == ("Tea", {"Tea": 1, "Gin": 0}), vote

        described = next(
            tool.description or "" for tool in listed if tool.name == "run_plan"
        )
        example = described.split("```")[1].removeprefix("text")
        example_run = await call(client, "run_plan", plan=example, wait_seconds=0)
        assert len(example_run["steps"]) == 4, example_run

        plan = await settled(client, "run_plan", plan=PLAN)
        assert plan["state"] == "done" and "Say apples" in plan["output"], plan
        step = await call(client, "wait", id=plan["steps"][0]["id"])
        assert (step["state"], step["agent"]) == ("done", "paid"), step

        read = await settled(
            client, "submit", prompt="read", domain="files", files=["a.txt"]
        )
        assert read["output"] == "Tea", read

        long = "é" * 30_000
        page = await settled(client, "submit", prompt=long, domain="paid")
        pages = [page["output"]]
        while "next_offset" in page:
            page = await call(client, "wait", id=page["id"], offset=page["next_offset"])
            pages.append(page["output"])
        assert len(pages) == 4 and "".join(pages) == long


async def guards() -> None:
    async with connect(
        "--budget", "0.05", "--batch", "helper", mode="legacy"
    ) as client:
        await refused(client, "unknown field", "submit", prompt="x", payer="savings")
        await refused(client, "unknown field", "submit", prompt="x", budget=100)
        await refused(client, "--files", "submit", prompt="x", files=["tenderbus.toml"])
        await refused(client, "touch", "submit", prompt="x", check={"run": "touch"})
        await refused(client, "is not", "submit", prompt="x", max_cost=-1)
        await refused(client, "wallet", "run_plan", plan=PLAN + "  pay savings")
        step = {"name": "a", "domain": "paid", "amount": 0.02, "title": "A"}
        for term in ({"max_cost": 0.01}, {"deadline": "1m"}):
            plan = json.dumps({"plan": "P", "budget": 0.02, "steps": [step], **term})
            await refused(client, "takes no terms", "run_plan", plan=plan)
        await refused(client, "plan:4", "run_plan", plan=PLAN + "third = ?")
        await refused(client, "budget", "run_plan", plan=PLAN.replace("0.0", "1."))
        await refused(
            client,
            "nobody",
            "vote",
            question="?",
            options=["a", "b"],
            voters=["nobody"],
        )
        for tool in ("wait", "cancel"):
            await refused(client, "started nothing", tool, id="private")

        async with connect("--budget", "0.05", "--batch", "helper") as twin:
            calls = [
                settled(session, "submit", prompt="x", domain="paid", max_cost=100)
                for session in [client, twin] * 6
            ]
            reports = await asyncio.gather(*calls)
    failed = [report for report in reports if report["state"] != "done"]
    assert [report["reason"]["code"] for report in failed] == ["over_budget"] * 7, (
        reports
    )

    async with connect("--budget", "0.05", "--batch", "helper") as later:
        report = await settled(later, "submit", prompt="x", domain="paid")
        assert "tell the user" in report["next"], report
        assert report["budget"] == {
            "limit": 0.05,
            "spent": 0.05,
            "left": 0,
            "daily": False,
        }


async def patience() -> None:
    async with connect() as client:
        notices: asyncio.Queue[str] = asyncio.Queue()

        async def on_progress(
            progress: float, total: float | None, message: str | None
        ) -> None:
            notices.put_nowait(message or "")

        async def interrupt(tool: str, **arguments: Any) -> str:
            """Cancels a call once its task is being worked on, and returns the task's id."""
            calling = asyncio.create_task(
                client.call_tool(tool, arguments, None, on_progress)
            )
            while "slow is working" not in (notice := await notices.get()):
                pass
            calling.cancel()
            await asyncio.wait([calling])
            return notice.partition(":")[0]

        abandoned = await interrupt("submit", prompt="x", domain="slow")
        assert (await settled(client, "wait", id=abandoned))["state"] == "cancelled"

        task = await call(client, "submit", prompt="x", domain="slow", wait_seconds=0)
        assert "Call `wait`" in task["next"], task
        await interrupt("wait", id=task["id"])
        assert (await call(client, "wait", id=task["id"], wait_seconds=0.2))[
            "state"
        ] == "working"
        assert (await settled(client, "cancel", id=task["id"]))["state"] == "cancelled"

        left = [
            await call(client, "submit", prompt="left", domain="slow", wait_seconds=0),
            await call(
                client, "run_plan", plan=PLAN.replace("paid", "slow"), wait_seconds=0
            ),
        ]

    Path("go").touch()
    async with connect() as later:
        for report in left:
            assert (await settled(later, "wait", id=report["id"]))["state"] == "done"


async def no_market() -> None:
    async with connect() as client:
        await refused(client, "tenderbus init", "list_agents")


asyncio.run(globals()[sys.argv[2]]())
