"""The protocol's limits, subjects and units."""

from string import punctuation
from urllib.parse import quote

from .v1.units_pb2 import Money, Span

MAX_BODY = 32 << 20
MAX_INLINE = 32 << 10
MAX_NOTE = 4 << 10
MAX_NAME = 64
CHUNK = 512 << 10
MAX_DOLLARS = 1e9

_PLAIN = "".join(set(punctuation) - set(".*>%"))


def token(name: str) -> str:
    """A name as one token of a subject."""
    return quote(name, safe=_PLAIN).replace(".", "%2E") or "%"


def subject(*tokens: str | int) -> str:
    return ".".join(["tenderbus", *(token(str(part)) for part in tokens)])


def money(dollars: float) -> Money:
    if not 0 <= dollars <= MAX_DOLLARS:
        raise ValueError(f"{dollars} is not an amount from 0 to {MAX_DOLLARS:,.0f} dollars")
    return Money(nanos=round(dollars * 1e9))


def dollars(amount: Money) -> float:
    return amount.nanos / 1e9


def span(seconds: float) -> Span:
    if not 0 <= seconds < 1e12:
        raise ValueError(f"{seconds} is not a number of seconds")
    return Span(micros=round(seconds * 1e6))


def note(text: str) -> str:
    """Any text, made fit for a note."""
    return text.encode(errors="replace")[:MAX_NOTE].decode(errors="ignore")
