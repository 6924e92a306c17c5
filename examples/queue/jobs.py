"""What a queue's worker ran, with an entry point that makes it a command agent."""

import json
import sys

TRY_AGAIN = 75


def count_words(text: str) -> dict[str, int]:
    return {"words": len(text.split())}


if __name__ == "__main__":
    try:
        print(json.dumps(count_words(**json.load(sys.stdin))))
    except ConnectionError:  # what `autoretry_for` listed, or what was met with a nak
        sys.exit(TRY_AGAIN)
