"""Drives a gateway with the official client: openai_client.py URL KEY scripted|real."""

import sys
from typing import Any

import openai
import pydantic

url, key, models = sys.argv[1:]
# Left alone, the client accepts an answer that lacks fields which its types require.
client = openai.OpenAI(
    base_url=f"{url}/v1", api_key=key, max_retries=0, _strict_response_validation=True
)

QUESTION = "What is the capital of France? Answer in one word."
MESSAGES: list[Any] = [{"role": "user", "content": QUESTION}]
ANSWER = "Paris" if models == "real" else "cheap"
WEATHER: Any = {"name": "weather", "parameters": {"type": "object"}}


class Place(pydantic.BaseModel):
    city: str


def evidence(response: pydantic.BaseModel) -> Any:
    return (response.model_extra or {})["orchestration"]


def chat() -> None:
    assert "auto" in [model.id for model in client.models.list()]
    completion = client.chat.completions.create(model="auto", messages=MESSAGES)
    assert ANSWER in (completion.choices[0].message.content or ""), completion
    assert completion.usage and completion.usage.total_tokens > 0

    with client.chat.completions.stream(
        model="auto", messages=MESSAGES, stream_options={"include_usage": True}
    ) as stream:
        streamed = stream.get_final_completion()
    assert streamed.choices[0].message.role == "assistant"
    assert ANSWER in (streamed.choices[0].message.content or "") and streamed.usage

    parsed = client.chat.completions.parse(
        model="auto", messages=MESSAGES, response_format=Place
    )
    assert parsed.choices[0].message.parsed == Place(city="Paris"), parsed


def responses() -> None:
    with client.responses.stream(model="auto", input=QUESTION) as stream:
        deltas = [it.delta for it in stream if it.type == "response.output_text.delta"]
        first = stream.get_final_response()
    assert ANSWER in first.output_text and first.output_text == "".join(deltas)

    second = client.responses.create(
        model="auto", input="Say that again.", previous_response_id=first.id
    )
    assert ANSWER in second.output_text, second
    assert evidence(second)["tool_loop_route"] == "emitting_agent"
    assert client.responses.retrieve(second.id).output_text == second.output_text

    parsed = client.responses.parse(model="auto", input=QUESTION, text_format=Place)
    assert parsed.output_parsed == Place(city="Paris")


def tool_loops() -> None:
    messages = list(MESSAGES)
    tools: Any = [{"type": "function", "function": WEATHER}]
    for model, result in [
        ("dear", "look again"),
        ("auto", "and again"),
        ("auto", "sunny"),
    ]:
        with client.chat.completions.stream(
            model=model, messages=messages, tools=tools
        ) as stream:
            message = stream.get_final_completion().choices[0].message
        [call] = message.tool_calls or []
        messages += [
            message,
            {"role": "tool", "tool_call_id": call.id, "content": result},
        ]
    last = client.chat.completions.create(model="auto", messages=messages, tools=tools)
    assert last.choices[0].message.content == "dear"
    assert evidence(last)["tool_loop_route"] == "emitting_agent"

    tools = [{"type": "function", **WEATHER}]
    with client.responses.stream(model="dear", input=QUESTION, tools=tools) as events:
        [item] = events.get_final_response().output
    assert item.type == "function_call"
    output = {
        "type": "function_call_output",
        "call_id": item.call_id,
        "output": "sunny",
    }
    echoed: Any = [*MESSAGES, item, output]
    answer = client.responses.create(model="auto", input=echoed, tools=tools)
    assert answer.output_text == "dear"


def raises(kind: type[Exception], call: Any) -> None:
    try:
        list(call())
    except kind:
        return
    raise AssertionError(f"no {kind.__name__}")


def errors() -> None:
    create, cut = client.chat.completions.create, [{**MESSAGES[0], "content": "cut"}]
    raises(openai.NotFoundError, lambda: create(model="absent", messages=MESSAGES))
    raises(openai.AuthenticationError, client.with_options(api_key="no").models.list)
    messages: Any = cut
    raises(
        openai.APIError, lambda: create(model="auto", messages=messages, stream=True)
    )
    raises(
        openai.APIError,
        lambda: client.responses.create(model="auto", input="cut", stream=True),
    )


chat()
responses()
if models == "scripted":
    tool_loops()
    errors()
