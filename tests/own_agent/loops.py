"""One agent loop over each API, with the providers' own clients."""

import json

import anthropic
import openai


def schema(**properties):
    return {"type": "object", "properties": {name: {"type": kind} for name, kind in properties.items()}}


TOOLS = {"read_mail": schema(), "send_email": schema(to="string"), "bash": schema(command="string")}


class Loop:
    """`ran` lists the calls that reached a tool. The tools only return `outputs`."""

    def __init__(self, url, stream, key="provider-key", **headers):
        self.stream, self.history, self.ran, self.answers, self.outputs, self.options = stream, [], [], [], {}, {}
        self.client = self.connect(url, {"api_key": key, "default_headers": headers, "max_retries": 0})

    def connect(self, url, options):
        return openai.OpenAI(base_url=f"{url}/v1", **options)

    def ask(self, prompt):
        """Returns all that the model said."""
        self.history.append({"role": "user", "content": prompt})
        said = ""
        while True:
            text, calls = self.turn()
            said += text or ""
            if not calls:
                return said
            self.ran += [(name, arguments) for _, name, arguments in calls]
            self.history += self.results([(id, self.outputs.get(name, "done")) for id, name, _ in calls])


class Chat(Loop):
    def turn(self):
        tools = [{"type": "function", "function": {"name": name, "parameters": TOOLS[name]}} for name in TOOLS]
        request = {"model": "m", "messages": self.history, "tools": tools} | self.options
        if self.stream:
            with self.client.chat.completions.stream(**request) as stream:
                answer = stream.get_final_completion()
        else:
            answer = self.client.chat.completions.create(**request)
        self.answers.append(answer.to_dict())
        message = answer.choices[0].message
        assert (answer.choices[0].finish_reason == "tool_calls") == bool(message.tool_calls)
        self.history.append(message.to_dict(exclude_none=True))
        calls = message.tool_calls or []
        return message.content, [(one.id, one.function.name, json.loads(one.function.arguments)) for one in calls]

    def results(self, outputs):
        return [{"role": "tool", "tool_call_id": id, "content": output} for id, output in outputs]

    def require(self, schema):
        self.options["response_format"] = {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}


class Responses(Loop):
    def turn(self):
        tools = [{"type": "function", "name": name, "parameters": TOOLS[name]} for name in TOOLS]
        request = {"model": "m", "input": self.history, "tools": tools} | self.options
        if self.stream:
            with self.client.responses.stream(**request) as stream:
                events = list(stream)
                answer = stream.get_final_response()
            # Some clients go by the pieces, and some by the finished items.
            assert "".join(one.delta for one in events if one.type.endswith("output_text.delta")) == answer.output_text
            done = [one.item.id for one in events if one.type == "response.output_item.done"]
            assert done == [item.id for item in answer.output]
        else:
            answer = self.client.responses.create(**request)
        self.answers.append(answer.to_dict())
        self.remember(answer)
        calls = [item for item in answer.output if item.type == "function_call"]
        return answer.output_text, [(one.call_id, one.name, json.loads(one.arguments)) for one in calls]

    def remember(self, answer):
        self.history += [item.to_dict(exclude_none=True) for item in answer.output]

    def results(self, outputs):
        return [{"type": "function_call_output", "call_id": id, "output": output} for id, output in outputs]

    def require(self, schema):
        self.options["text"] = {"format": {"type": "json_schema", "name": "a", "schema": schema}}


class StoredResponses(Responses):
    """Leaves the history with the provider."""

    def remember(self, answer):
        self.history, self.options["previous_response_id"] = [], answer.id


class Messages(Loop):
    def connect(self, url, options):
        return anthropic.Anthropic(base_url=url, **options)

    def turn(self):
        tools = [{"name": name, "input_schema": TOOLS[name]} for name in TOOLS]
        request = {"model": "m", "max_tokens": 100, "messages": self.history, "tools": tools} | self.options
        if self.stream:
            with self.client.messages.stream(**request) as stream:
                answer = stream.get_final_message()
        else:
            answer = self.client.messages.create(**request)
        self.answers.append(answer.to_dict())
        self.history.append(
            {"role": "assistant", "content": [one.to_dict(exclude_none=True) for one in answer.content]}
        )
        calls = [(block.id, block.name, block.input) for block in answer.content if block.type == "tool_use"]
        assert (answer.stop_reason == "tool_use") == bool(calls)
        return "".join(block.text for block in answer.content if block.type == "text"), calls

    def results(self, outputs):
        blocks = [{"type": "tool_result", "tool_use_id": id, "content": output} for id, output in outputs]
        return [{"role": "user", "content": blocks}]

    def require(self, schema):
        self.options["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
