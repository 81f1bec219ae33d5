"""Checks an AI agent's tool calls before they run, and their results before the model reads them."""

from ._gate import Answer, Gate, Inspector, Refused, ToolError
from ._native import Finding, GateError, Verdict

__all__ = ["Answer", "Finding", "Gate", "GateError", "Inspector", "Refused", "ToolError", "Verdict"]
