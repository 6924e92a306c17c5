"""What an attempt has used, and what that comes to."""

from dataclasses import dataclass

from .v1.money_pb2 import Bill, Tariff
from .v1.units_pb2 import Money

BYTES_PER_TOKEN = 4
MILLION = 1_000_000
LARGEST = 2**63 - 1


def _divide_up(amount: int, by: int) -> int:
    return -(-amount // by)


@dataclass
class Meter:
    input: int = 0
    output: int = 0
    reported: int | None = None
    prompt_bytes: int = 0
    output_bytes: int = 0

    def bill(self, tariff: Tariff, earned: bool) -> Bill:
        """The price for each task is owed only if it is `earned`: the agent had a real go."""
        per_input, per_output = tariff.per_million_input.nanos, tariff.per_million_output.nanos
        read, written = self.input, self.output
        estimated = earned and bool(per_input or per_output) and not (read or written)
        if estimated:
            read = _divide_up(self.prompt_bytes, BYTES_PER_TOKEN)
            written = _divide_up(self.output_bytes, BYTES_PER_TOKEN)
        nanos = _divide_up(read * per_input, MILLION) + _divide_up(written * per_output, MILLION)
        if tariff.reported and self.reported is not None:
            nanos += self.reported
        elif earned:
            # With no report, the ceiling is the only figure that cannot be too low.
            nanos += tariff.per_task.nanos
            estimated |= tariff.reported
        return Bill(
            amount=Money(nanos=min(nanos, LARGEST)),
            estimated=estimated,
            tokens=min(read + written, LARGEST),
        )
