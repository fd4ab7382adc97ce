"""The CPU time of one step of LangChain's agent, with the script of `--bin steps`.

pip install langchain && python benches/steps.py
"""

import json
import statistics
import time
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from pydantic import Field

SPREAD = 5
"""The steps that are timed on each side of the one that a row names."""
SECONDS_PER_ROW = 5
ANSWER = "It is dry."


@tool
def get_weather(
    city: Annotated[str, Field(min_length=1)],
    days: Annotated[int | None, Field(ge=1, le=14)] = None,
    unit: Literal["celsius", "fahrenheit"] | None = None,
) -> str:
    """Forecast for a city."""
    return city


def call(step: int) -> AIMessage:
    arguments = json.loads(f'{{"city":"City {step}","days":10,"unit":"fahrenheit"}}')
    return AIMessage(
        "",
        tool_calls=[{"id": f"call_{step}", "name": "get_weather", "args": arguments}],
    )


class Script(BaseChatModel):
    """Asks for the weather in one city after another, and notes when it is asked."""

    steps: int
    requests: list[int] = Field(default_factory=list)

    @property
    def _llm_type(self) -> str:
        return "script"

    def bind_tools(self, *_: Any, **__: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        self.requests.append(time.process_time_ns())
        step = len(messages) // 2
        if step > 0 and messages[-1].content != f"City {step - 1}":
            raise RuntimeError(f"after step {step} the result was {messages[-1].content!r}")
        reply = AIMessage(ANSWER) if step == self.steps else call(step)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def steps_around(step: int) -> list[int]:
    """Nanoseconds of the steps around this one. Earlier ones come as history."""
    history: list[Any] = [HumanMessage("What is the weather everywhere?")]
    for earlier in range(step - SPREAD):
        history += [
            call(earlier),
            ToolMessage(f"City {earlier}", tool_call_id=f"call_{earlier}"),
        ]
    model = Script(steps=step + SPREAD)
    state = create_agent(model, [get_weather]).invoke({"messages": history})
    if state["messages"][-1].content != ANSWER:
        raise RuntimeError(f"the agent answered {state['messages'][-1].content!r}")
    return [end - start for start, end in pairwise(model.requests)]


def main() -> None:
    print("\n| Time of a step | LangChain |\n|---|---|")
    for step in (10, 1000):
        times: list[int] = []
        end = time.monotonic() + SECONDS_PER_ROW
        while time.monotonic() < end:
            times += steps_around(step)
        print(f"| Step {step:,} | {statistics.median(times) / 1e6:.2f} ms |")


if __name__ == "__main__":
    main()
