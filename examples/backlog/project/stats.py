"""Small statistics. Each function has a bug, which an issue in the backlog describes."""


def within(value: float, low: float, high: float) -> bool:
    """Whether the value lies from low to high, both included."""
    return low <= value < high


def mean(values: list[float]) -> float:
    """The arithmetic mean."""
    return sum(values) // len(values)


def at_least(values: list[float], threshold: float) -> list[float]:
    """The values that reach the threshold."""
    return [value for value in values if value > threshold]


def growth(before: float, after: float) -> float:
    """The change, as a share of what there was before."""
    return (after + before) / before if before > 0 else 0.0


def peak(values: list[float], start: int, width: int) -> float:
    """The highest value in a window, or 0 beyond the end."""
    return min(values[start : start + width]) if start < len(values) else 0.0
