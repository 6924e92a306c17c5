"""Uses the `tenderbus` package's client on a market with own_bidder.py and an agent that echoes."""

import asyncio
from collections.abc import Awaitable

import tenderbus
from tenderbus import Client, File, Market, Refused, Unreachable


async def refusal(call: Awaitable[object]) -> Refused:
    try:
        await call
    except Refused as refused:
        return refused
    raise AssertionError("it was not refused")


async def submits_and_waits(client: Client) -> None:
    record = await client.run("hi", domain="python", equals="HI", max_cost=1, id="one")
    assert (record.state, record.verified, record.output) == ("done", True, "HI"), (
        record
    )
    assert (record.agent, record.cost, record.reason) == ("py.1", 0.002, None), record
    assert record.attempts == (tenderbus.Attempt("py.1", "pass", 0.002, None),), record
    assert await client.wait("one") == record

    many = [client.run(f"task {n}", agents="echo") for n in range(200)]
    outputs = [record.output for record in await asyncio.gather(*many)]
    assert outputs == [f"task {n}" for n in range(200)]

    large = "é ü" * 700_000
    record = await client.run(large, domain="python", equals=large.upper())
    assert record.verified and record.output == large.upper()

    files = [File("a.txt", "text/plain", b"one")]
    assert (
        await client.run("files", domain="python", files=files)
    ).output == "a.txt=one"


async def cancels_and_is_refused(client: Client) -> None:
    held = await client.submit("hold", domain="python")
    waiting = asyncio.create_task(client.wait(held))
    assert await client.cancel(held)
    record = await waiting
    assert record.reason and (record.state, record.reason.code) == ("cancelled",) * 2

    assert (await refusal(client.submit("other", id="one"))).kind == "conflict"
    assert (await refusal(client.wait("nobody"))).kind == "not_found"
    assert "unit" in str(await refusal(client.submit("x", run="unit")))


async def says_why_it_cannot_connect() -> None:
    try:
        async with Client(Market(nats=None, data="nowhere"), patience=0.5):
            raise AssertionError("it found a market")
    except Unreachable as error:
        assert "nowhere/connection.json" in str(error), error

    address = (Market().nats or "").rpartition("@")[2]
    stranger = Client(Market(nats=f"nats://account.x:hunter2@{address}"), patience=100)
    denial = await refusal(stranger.__aenter__())
    assert denial.kind == "denied" and "hunter2" not in str(denial), denial


def refuses_a_bidder_that_the_market_would_ignore() -> None:
    for domains in ([], ["code."], ["code.*"], ["a. b"]):
        try:
            tenderbus.bidder(domains=domains)(lambda job: job.prompt)
        except ValueError:
            continue
        raise AssertionError(domains)


async def main() -> None:
    async with Client(patience=100) as client:
        await submits_and_waits(client)
        await cancels_and_is_refused(client)
    await says_why_it_cannot_connect()
    refuses_a_bidder_that_the_market_would_ignore()


asyncio.run(main())
