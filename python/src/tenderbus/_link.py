"""Finding a market's broker, and staying connected to it."""

import asyncio
import json
import logging
import os
import ssl
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import nats.errors
from google.protobuf.message import Message
from nats.aio.client import Client as Nats
from nats.aio.msg import Msg

from ._errors import Error, Refused, Unreachable
from ._wire import token

log = logging.getLogger("tenderbus")

Handler = Callable[[Msg], Awaitable[None]]

PAUSE = 0.25
# A broker that misses a few pings in a row is taken for cut off.
PING_INTERVAL = 2
# A broker can refuse good credentials while it is reloading its users.
RELOAD = 2


def _variable(name: str) -> Callable[[], str | None]:
    return lambda: os.environ.get(name) or None


@dataclass(frozen=True, kw_only=True)
class Market:
    """Where a market is. The defaults are those of the `tenderbus` command.

    Without a `nats` URL, the broker is the one that `connection.json` in `data` names.
    """

    nats: str | None = field(default_factory=_variable("TENDERBUS_NATS_URL"), repr=False)
    data: str | Path = ".tenderbus"
    creds: str | None = field(default_factory=_variable("TENDERBUS_NATS_CREDS"))
    tls_ca: str | None = field(default_factory=_variable("TENDERBUS_TLS_CA"))
    tls_cert: str | None = field(default_factory=_variable("TENDERBUS_TLS_CERT"))
    tls_key: str | None = field(default_factory=_variable("TENDERBUS_TLS_KEY"))


def _url(market: Market) -> str:
    if market.nats:
        return market.nats
    path = Path(market.data, "connection.json")
    try:
        return str(json.loads(path.read_bytes())["nats_url"])
    except FileNotFoundError:
        raise Unreachable(
            f"there is no {path}; start a market with `tenderbus up`, or set TENDERBUS_NATS_URL"
        ) from None
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise Error(f"cannot read the broker's URL from {path}: {error}") from None


def _options(market: Market) -> dict[str, Any]:
    """The arguments of `nats.connect`. The nodes of a cluster share the login of the first."""
    nodes = [node.strip() for node in _url(market).split(",")]
    urls = [urlsplit(node if "://" in node else f"nats://{node}") for node in nodes]
    options: dict[str, Any] = {
        "servers": [f"{url.scheme}://{url.netloc.rpartition('@')[2]}" for url in urls],
        "user_credentials": market.creds,
    }
    user, password = urls[0].username, urls[0].password
    if user and password is not None:
        options["user"], options["password"] = unquote(user), unquote(password)
        options["inbox_prefix"] = f"_INBOX.{token(unquote(user))}"
    elif user:
        options["token"] = unquote(user)
    if market.tls_ca or market.tls_cert:
        options["tls"] = ssl.create_default_context(cafile=market.tls_ca)
    if market.tls_cert:
        options["tls"].load_cert_chain(market.tls_cert, market.tls_key)
    return options


class Link:
    """A connection that is made anew whenever it is lost.

    The library's own reconnects would not do: a restarted market may write another address or
    password to `connection.json`.
    """

    def __init__(self, market: Market, name: str) -> None:
        self.user = ""
        self.absence = "it is not connected yet"
        self._market = market
        self._name = name
        self._nats = Nats()

    async def keep(
        self, handlers: Mapping[str, Handler], on_connect: Callable[[], None] = lambda: None
    ) -> None:
        """Stays connected and subscribed until cancelled, or until no retry could help."""
        while True:
            closed = await self._reach()
            try:
                on_connect()
                with suppress(nats.errors.Error):
                    for subject, handler in handlers.items():
                        await self._nats.subscribe(subject, cb=handler)
                await closed.wait()
            finally:
                await self._close()
            self.absence = "the connection to the broker was lost"
            log.warning("lost the broker; reconnecting")

    @property
    def is_connected(self) -> bool:
        return self._nats.is_connected

    async def publish(self, subject: str, message: Message) -> None:
        """Sends a message that its sender repeats anyway. It is dropped if the broker is away."""
        if self.is_connected:
            with suppress(nats.errors.Error):
                await self._nats.publish(subject, message.SerializeToString())

    async def request(self, subject: str, payload: bytes, timeout: float) -> bytes:
        """Sends a request once. Raises `TimeoutError` if it may have been heard."""
        if not self.is_connected:
            raise Unreachable(self.absence)
        try:
            return (await self._nats.request(subject, payload, timeout)).data
        except nats.errors.MaxPayloadError:
            limit = self._nats.max_payload
            raise Refused(f"the request has {len(payload)} bytes; the limit is {limit}") from None
        except TimeoutError:
            raise
        except nats.errors.Error as error:
            raise Unreachable(str(error)) from None

    async def _reach(self) -> asyncio.Event:
        started, next_warning = time.monotonic(), 1
        while True:
            waited = time.monotonic() - started
            try:
                return await self._connect()
            except Refused as denial:
                # A file that a dead host left behind may name a port that is now another's.
                if self._market.nats and waited > RELOAD:
                    raise
                self.absence = str(denial)
            except Unreachable as absence:
                self.absence = str(absence)
            if waited >= next_warning:
                log.warning("waiting for the market: %s", self.absence)
                next_warning *= 4
            await asyncio.sleep(PAUSE)

    async def _connect(self) -> asyncio.Event:
        """One attempt. The event is set when the connection ends."""
        options, closed, connection = _options(self._market), asyncio.Event(), Nats()
        faults: list[Exception] = []

        async def on_error(error: Exception) -> None:
            faults[:] = [error]
            if connection.is_connected:
                log.warning("the broker reports: %s", error)

        async def on_close() -> None:
            closed.set()

        try:
            await connection.connect(
                **options,
                name=self._name,
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                ping_interval=PING_INTERVAL,
                error_cb=on_error,
                closed_cb=on_close,
            )
        except (nats.errors.Error, OSError) as error:
            await connection.close()
            address, cause = ", ".join(options["servers"]), [*faults, error][0]
            # The library passes the broker's words on, and has no type for a refused login.
            if "authorization violation" in str(cause).lower():
                raise Refused(f"{address} refuses the credentials", "denied") from None
            raise Unreachable(f"cannot reach {address}: {cause!r}") from None
        self._nats, self.user = connection, options.get("user", "")
        return closed

    async def _close(self) -> None:
        with suppress(nats.errors.Error, OSError):
            if self.is_connected:
                await self._nats.flush(timeout=1)
        with suppress(nats.errors.Error, OSError):
            await self._nats.close()
