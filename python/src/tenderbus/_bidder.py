"""The decorator that makes a function a bidder."""

import asyncio
import re
import signal
from collections.abc import Awaitable, Callable, Collection
from typing import Generic, Literal, TypeVar

from ._instance import Instance, Settings
from ._job import Job
from ._link import Market
from ._offer import Lot, Offer, Price, encode_offer
from ._wire import MAX_NAME
from .v1.agent_pb2 import Profile

Output = TypeVar("Output", bound=str | Awaitable[str])

_PART = r"(?!\s)[^.*\x00-\x1f\x7f-\x9f]+(?<!\s)"
_DOMAIN = re.compile(rf"\*|{_PART}(\.{_PART}){{0,11}}")
_MAX_DOMAIN = 200
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Bidder(Generic[Output]):
    """A function that can join a market. Calling it calls the function."""

    def __init__(self, work: Callable[[Job], Output], settings: Settings) -> None:
        self._work = work
        self._settings = settings

    def __call__(self, job: Job) -> Output:
        return self._work(job)

    def run(self, market: Market | None = None) -> None:
        """Serves until SIGINT or SIGTERM, and then drains. A second signal ends the process."""

        async def serve() -> None:
            loop, stop = asyncio.get_running_loop(), asyncio.Event()

            def on_signal() -> None:
                stop.set()
                for number in _SIGNALS:
                    signal.signal(number, signal.SIG_DFL)

            for number in _SIGNALS:
                loop.add_signal_handler(number, on_signal)
            await self.serve(market, stop)

        asyncio.run(serve())

    async def serve(self, market: Market | None = None, stop: asyncio.Event | None = None) -> None:
        """Bids and works until `stop` is set, and waits for the market whenever that is away.

        It then takes on nothing new, finishes what it can within its grace, and hands back the rest.
        """
        await Instance(self._settings, market or Market()).serve(stop or asyncio.Event())


def bidder(
    *,
    domains: str | Collection[str],
    name: str | None = None,
    price: float | Price = 0,
    slots: int = 1,
    timeout: float = 600,
    grace: float = 20,
    bid: Callable[[Lot], Offer | None] | None = None,
    pay: Literal["per_attempt", "on_approval"] = "per_attempt",
    accepts: Collection[Literal["image", "pdf"]] = (),
    roles: str | Collection[str] = (),
    context_tokens: int | None = None,
    max_output_tokens: int | None = None,
    rpm: int | None = None,
    tpm: int | None = None,
    zdr: bool = False,
) -> Callable[[Callable[[Job], Output]], Bidder[Output]]:
    """Makes a function from a `Job` to its output, plain or async, a bidder.

    `name` defaults to the function's. `timeout` and `grace` are in seconds. `bid` answers each
    `Lot` at once, with `None` to pass; by default the agent offers its `price`. The rest mean what
    they do in an `[[agent]]` table.
    """
    standing = Offer(price)
    if slots < 1 or not timeout > 0 or not grace >= 0:
        raise ValueError("slots and timeout must be above 0, and grace cannot be negative")
    if pay not in ("per_attempt", "on_approval"):
        raise ValueError(f'pay is "per_attempt" or "on_approval", not {pay!r}')
    if not set(accepts) <= {"image", "pdf"}:
        raise ValueError(f'accepts is a list of "image" and "pdf", not {accepts!r}')

    def decorate(work: Callable[[Job], Output]) -> Bidder[Output]:
        profile = Profile(
            name=name or work.__name__,
            domains=[domains] if isinstance(domains, str) else domains,
            roles=[roles] if isinstance(roles, str) else roles,
            tariff=encode_offer(standing).tariff,
            paid_on_approval=pay == "on_approval",
            accepts_images="image" in accepts,
            accepts_pdf="pdf" in accepts,
            accepts_relays=True,
            context_tokens=context_tokens,
            max_output_tokens=max_output_tokens,
            rpm=rpm,
            tpm=tpm,
            zdr=zdr,
        )
        _check(profile)
        settings = Settings(profile, work, bid or (lambda _: standing), slots, timeout, grace)
        return Bidder(work, settings)

    return decorate


def _check(profile: Profile) -> None:
    """The market ignores a profile that it cannot use, and has no way to say so."""
    if len(profile.name.encode()) > MAX_NAME:
        raise ValueError(f"the name {profile.name!r} has more than {MAX_NAME} bytes")
    if not profile.domains:
        raise ValueError('the bidder serves nothing; list a domain, or "*" for all')
    for domain in profile.domains:
        if not _DOMAIN.fullmatch(domain) or len(domain.encode()) > _MAX_DOMAIN:
            raise ValueError(f'{domain!r} is not "*" or a dotted path such as "code.python"')
