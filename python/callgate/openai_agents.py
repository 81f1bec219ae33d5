"""For the OpenAI Agents SDK: `agent = guard_agent(gate, agent)`."""

import copy
from typing import Any, TypeVar

from agents import Agent, FunctionTool, GuardrailFunctionOutput, InputGuardrail

from ._gate import Gate, Refused, ToolError

Context = TypeVar("Context")


def guard_agent(gate: Gate, agent: Agent[Context]) -> Agent[Context]:
    """A copy of an agent whose input and function tools go through the gate.

    The model reads a refusal as the tool's output. Guard each agent that is handed off to as well, and put MCP servers
    behind `callgate mcp`.
    """

    async def callgate(_context: object, _agent: object, given: str | list[Any]) -> GuardrailFunctionOutput:
        said = (item["content"] for item in given if isinstance(item, dict) and item.get("role") == "user")
        content = given if isinstance(given, str) else next(reversed(list(said)), "")
        text = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
        verdict = await gate.ainspect({"type": "prompt", "text": text})
        return GuardrailFunctionOutput(output_info=verdict.message, tripwire_triggered=not verdict)

    tools = [guard_tool(gate, tool) if isinstance(tool, FunctionTool) else tool for tool in agent.tools]
    guardrails = [InputGuardrail(callgate, run_in_parallel=False), *agent.input_guardrails]
    return agent.clone(tools=tools, input_guardrails=guardrails)


def guard_tool(gate: Gate, tool: FunctionTool) -> FunctionTool:
    """A copy of one tool that goes through the gate."""

    async def invoke(context: Any, arguments: str) -> Any:
        try:
            return await gate.acall(tool.name, arguments or {}, lambda: tool.on_invoke_tool(context, arguments))
        except (Refused, ToolError) as refusal:
            return str(refusal)

    guarded = copy.copy(tool)
    guarded.on_invoke_tool = invoke
    return guarded
