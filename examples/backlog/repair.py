"""A coding agent without a model: it swaps one token at a time in the function that an issue names.

It runs the tests after each try but the last, which it hands in on trust.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

SWAPS = [
    (" < ", " <= "),
    (" > ", " >= "),
    (" // ", " / "),
    (" + ", " - "),
    ("min(", "max("),
]
SOURCE = Path("stats.py")


def mutations(source: str, function: str) -> Iterator[str]:
    """Yields the source with each possible swap made in that function."""
    start = source.index(f"def {function}(")
    end = (source + "\n\n\n").index("\n\n\n", start)
    for old, new in SWAPS:
        for found in re.compile(re.escape(old)).finditer(source, start, end):
            yield source[: found.start()] + new + source[found.end() :]


def passes(function: str) -> bool:
    """Runs the function's test."""
    test = [sys.executable, "-B", "-m", "unittest", f"test_stats.Stats.test_{function}"]
    return subprocess.run(test, capture_output=True, check=False).returncode == 0


def main() -> None:
    """Reads an issue on stdin, edits the project, and reports in JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tries", type=int, required=True)
    parser.add_argument(
        "--rate", type=float, required=True, help="dollars for each try"
    )
    options = parser.parse_args()

    function = sys.stdin.read().split("`")[1]
    tries = 0
    for tries, edited in enumerate(mutations(SOURCE.read_text(), function), start=1):
        SOURCE.write_text(edited)
        if tries == options.tries or passes(function):
            break
    result = f"Edited {function}() on try {tries}."
    print(
        json.dumps(
            {"result": result, "cost_usd": tries * options.rate, "is_error": tries == 0}
        )
    )


if __name__ == "__main__":
    main()
