"""Write a bidder for a tenderbus market with `bidder`; submit tasks and wait with `Client`."""

from ._bidder import Bidder, bidder
from ._client import Client
from ._errors import Error, Refused, Unreachable
from ._job import Broken, Failed, File, Job, Rework, Setback, Throttled, TryAgain
from ._link import Market
from ._offer import Lot, Offer, Price
from ._record import Attempt, Reason, Record

__all__ = [
    "Attempt",
    "Bidder",
    "Broken",
    "Client",
    "Error",
    "Failed",
    "File",
    "Job",
    "Lot",
    "Market",
    "Offer",
    "Price",
    "Reason",
    "Record",
    "Refused",
    "Rework",
    "Setback",
    "Throttled",
    "TryAgain",
    "Unreachable",
    "bidder",
]
