"""Stands in for a local model and a paid one, so that the recipes run with no key or download.

Both answer "What is A * B?". `small` gets it wrong once a factor has three digits.
"""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def answer(model: str, prompt: str) -> str:
    factors = re.search(r"(\d+) \* (\d+)", prompt)
    if not factors:
        return f"I am {model}, and I only multiply."
    a, b = map(int, factors.groups())
    slip = 10 if model == "small" and max(a, b) > 99 else 0
    return str(a * b + slip)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path != "/v1/models":
            return self.send_error(404)
        self.reply({"data": [{"id": "small"}, {"id": "large"}]})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = answer(request["model"], str(request["messages"][-1]["content"]))
        message = {"role": "assistant", "content": text}
        self.reply(
            {
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 20, "completion_tokens": 200},
            }
        )

    def reply(self, body: object) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, format: str, *args: object) -> None:
        """Keeps quiet, since it shares a terminal."""


ThreadingHTTPServer(("127.0.0.1", 8099), Handler).serve_forever()
