"""For the OpenAI Agents SDK: `agent = guard_agent(gate, agent)`."""

import copy
import inspect
import json
from collections.abc import Callable
from typing import Any, TypeVar, cast

from agents import (
    Agent,
    ApplyPatchTool,
    ComputerTool,
    CustomTool,
    FunctionTool,
    GuardrailFunctionOutput,
    InputGuardrail,
    LocalShellTool,
    ShellTool,
    Tool,
)

from ._gate import Gate, Refused, ToolError

Context = TypeVar("Context")


def guard_agent(gate: Gate, agent: Agent[Context]) -> Agent[Context]:
    """A copy of an agent whose input and tools go through the gate.

    The model reads a refusal as the tool's output. Guard each agent that is handed off to as well, and put MCP servers
    behind `callgate mcp`.
    """

    async def callgate(_context: object, _agent: object, given: str | list[Any]) -> GuardrailFunctionOutput:
        said = (item["content"] for item in given if isinstance(item, dict) and item.get("role") == "user")
        content = given if isinstance(given, str) else next(reversed(list(said)), "")
        text = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
        verdict = await gate.ainspect({"type": "prompt", "text": text})
        if verdict and verdict.content is not None:
            # A guardrail cannot change the input.
            return GuardrailFunctionOutput("The input holds a secret; `gate.prompt(text)` masks it.", True)
        return GuardrailFunctionOutput(output_info=verdict.message, tripwire_triggered=not verdict)

    guardrails = [InputGuardrail(callgate, run_in_parallel=False), *agent.input_guardrails]
    return agent.clone(tools=[guard_tool(gate, tool) for tool in agent.tools], input_guardrails=guardrails)


def guard_tool(gate: Gate, tool: Tool) -> Tool:
    """A copy of one tool that goes through the gate. One that the provider runs stays as it is."""
    if isinstance(tool, ApplyPatchTool | ComputerTool | LocalShellTool):
        raise TypeError(f"a {type(tool).__name__} cannot be guarded in process; use callgate's model proxy")
    guarded: Any = copy.copy(tool)
    if isinstance(tool, FunctionTool | CustomTool):
        invoke: Any = tool.on_invoke_tool

        async def on_invoke_tool(context: Any, given: str) -> Any:
            arguments = (given or {}) if isinstance(tool, FunctionTool) else {"input": given}
            return await _run(gate, tool.name, arguments, lambda: invoke(context, given))

        guarded.on_invoke_tool = on_invoke_tool
    elif isinstance(tool, ShellTool) and (execute := tool.executor):

        async def executor(request: Any) -> Any:
            output = await _run(gate, "shell", {"commands": request.data.action.commands}, lambda: execute(request))
            return json.dumps(output) if isinstance(output, dict) else output

        guarded.executor = executor
    return cast(Tool, guarded)


async def _run(gate: Gate, tool: str, arguments: object, start: Callable[[], Any]) -> Any:
    async def run() -> Any:
        output = start()
        return await output if inspect.isawaitable(output) else output

    try:
        return await gate.acall(tool, arguments, run)
    except (Refused, ToolError) as refusal:
        return str(refusal)
