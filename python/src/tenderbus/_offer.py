"""What a bidder is asked to bid on, and what it offers."""

from dataclasses import dataclass

from ._wire import money, span
from .v1 import agent_pb2
from .v1.money_pb2 import Tariff


@dataclass(frozen=True)
class Price:
    """Dollars for each `task`, plus dollars for a million tokens of `input` and of `output`.

    If `reported`, `task` is only a ceiling, and each job says what it cost with `report_cost`.
    """

    task: float = 0
    input: float = 0
    output: float = 0
    reported: bool = False


@dataclass(frozen=True)
class Lot:
    """A call for bids on tasks that are alike. One offer stands for all of them."""

    domain: str
    prompt_bytes: int
    price_to_beat: float | None
    """In the later rounds of an open auction: the lowest price so far."""


@dataclass(frozen=True)
class Offer:
    """A bid. A claim of `confidence` below 1 lowers its chance; `eta` is in seconds."""

    price: float | Price = 0
    confidence: float = 1
    eta: float | None = None


def encode_offer(offer: Offer) -> agent_pb2.Offer:
    if not 0 <= offer.confidence <= 1:
        raise ValueError(f"a confidence is from 0 to 1, not {offer.confidence}")
    price = offer.price if isinstance(offer.price, Price) else Price(task=offer.price)
    return agent_pb2.Offer(
        tariff=Tariff(
            per_task=money(price.task),
            per_million_input=money(price.input),
            per_million_output=money(price.output),
            reported=price.reported,
        ),
        confidence=offer.confidence,
        eta=None if offer.eta is None else span(offer.eta),
    )
