//! OpenAI's Chat Completions.

use serde_json::{Value, json};

use super::api::{
    Api, CALL_LIMIT, Call, Conversation, Entry, Malformed, Stream, TOO_MANY_CALLS, Texts, Turn, append, items,
    items_mut, joined, set, text,
};

const OLD_CALLS: &str = "callgate checks `tools`, not the older `functions`";

pub struct Chat;

#[derive(Default)]
struct Chunks {
    /// The first chunk that has an id, without its choices, for those that are added.
    model: Value,
    /// As a whole answer has them.
    calls: Vec<Value>,
    /// From the one with the reason for finishing on.
    held: Vec<Value>,
    finish_reason: Value,
    reasoning: String,
    usage: Value,
    /// Otherwise only the proxy has asked for it.
    wants_usage: bool,
}

impl Api for Chat {
    fn read<'r>(&self, request: &'r Value) -> Result<Conversation<'r>, &'static str> {
        if !request["functions"].is_null() {
            return Err(OLD_CALLS);
        }
        if request["n"].as_u64() > Some(1) && (request["stream"] == true || !request["tools"].is_null()) {
            return Err("with tools or a stream, callgate checks one choice only; leave `n` out");
        }
        let mut conversation = Conversation::default();
        for (index, message) in items(&request["messages"]) {
            let pointer = format!("/messages/{index}/content");
            match text(&message["role"]) {
                "user" => conversation.prompt(pointer, &message["content"]),
                "tool" | "function" => conversation.entries.push(Entry::Result {
                    pointer,
                    id: text(&message["tool_call_id"]),
                    is_error: false,
                }),
                "assistant" => conversation.said(&message["content"]),
                _ => {}
            }
            for (_, call) in items(&message["tool_calls"]) {
                conversation.call(&call["id"], text(&body(call)["name"]));
            }
        }
        if !request["prediction"].is_null() {
            conversation.attachment("/prediction/content".to_owned());
        }
        items(&request["tools"]).for_each(|(index, tool)| conversation.tool("/tools", index, body(tool), "parameters"));
        conversation.format(&request["response_format"]["type"], &request["response_format"]["json_schema"]["schema"]);
        Ok(conversation)
    }

    fn instruct(&self, request: &mut Value, statement: &str) {
        let Some(Value::Array(messages)) = request.get_mut("messages") else { return };
        match messages.first_mut().filter(|first| matches!(text(&first["role"]), "system" | "developer")) {
            Some(system) => append(&mut system["content"], statement, "text"),
            None => messages.insert(0, json!({ "role": "system", "content": statement })),
        }
    }

    fn adjust(&self, request: &mut Value, _: &[Value], needs_usage: bool) -> bool {
        let asks = needs_usage && request["stream"] == true && request["stream_options"]["include_usage"] != true;
        if asks {
            let mut options = request["stream_options"].as_object().cloned().unwrap_or_default();
            options.insert("include_usage".to_owned(), true.into());
            request["stream_options"] = options.into();
        }
        asks
    }

    fn inspect(&self, answer: &mut Value, texts: &mut Texts) -> Result<Turn, Malformed> {
        for (index, choice) in items_mut(answer.get_mut("choices")) {
            if !choice["message"]["function_call"].is_null()
                || (index > 0 && items(&choice["message"]["tool_calls"]).count() > 0)
            {
                return Err("a call that was not asked for");
            }
            texts.whole((index, 0), choice.pointer_mut("/message/content"));
        }
        let (choice, message) = (&answer["choices"][0], &answer["choices"][0]["message"]);
        Ok(Turn {
            calls: items(&message["tool_calls"]).map(|(_, made)| call(made)).collect(),
            reasoning: reasoning(message).to_owned(),
            usage: answer["usage"].clone(),
            is_whole: choice["finish_reason"] == "stop"
                && message["refusal"].is_null()
                && answer["choices"][1].is_null(),
            ..Turn::default()
        })
    }

    fn refuse(&self, answer: &mut Value, refusals: &[Option<String>]) {
        let Some((choice, refusal)) = answer.pointer_mut("/choices/0").zip(joined(refusals)) else { return };
        let Some(Value::Object(message)) = choice.get_mut("message") else { return };
        let kept = kept(items(message.get("tool_calls").unwrap_or(&Value::Null)).map(|(_, call)| call), refusals);
        append(message.entry("content").or_insert(Value::Null), &refusal, "text");
        if kept.is_empty() {
            message.shift_remove("tool_calls");
            end_without_calls(choice);
        } else {
            message["tool_calls"] = kept.into();
        }
    }

    fn stream(&self, request: &Value) -> Box<dyn Stream> {
        Box::new(Chunks { wants_usage: request["stream_options"]["include_usage"] == true, ..Chunks::default() })
    }
}

impl Stream for Chunks {
    fn take(&mut self, mut chunk: Value, texts: &mut Texts) -> Result<Vec<Value>, Malformed> {
        let choice = &chunk["choices"][0];
        if !chunk["choices"][1].is_null()
            || choice["index"].as_u64() > Some(0)
            || !choice["delta"]["function_call"].is_null()
            || !choice["message"].is_null()
        {
            return Err("a choice or a call that was not asked for");
        }
        if !chunk["usage"].is_null() {
            self.usage = chunk["usage"].clone();
        }
        if choice.is_null() && !chunk["usage"].is_null() && !self.wants_usage {
            return Ok(Vec::new());
        }
        if !choice["finish_reason"].is_null() {
            self.finish_reason = choice["finish_reason"].clone();
        }
        self.reasoning += reasoning(&choice["delta"]);
        if text(&self.model["id"]).is_empty() {
            self.model = Value::from_iter(["id", "object", "created", "model"].map(|key| (key, chunk[key].clone())));
        }
        let mut going_on = Vec::new();
        if let Some(Value::Object(delta)) = chunk.pointer_mut("/choices/0/delta") {
            texts.piece((0, 0), delta.get_mut("content"));
            items(&delta.shift_remove("tool_calls").unwrap_or_default()).try_for_each(|(_, piece)| self.add(piece))?;
            // What was held back comes after this.
            let content = (!self.finish_reason.is_null()).then(|| delta.shift_remove("content")).flatten();
            going_on.extend(
                content
                    .filter(|content| !content.is_null() && content != "")
                    .map(|content| self.chunk(json!({ "content": content }))),
            );
        }
        if self.finish_reason.is_null() { &mut going_on } else { &mut self.held }.push(chunk);
        Ok(going_on)
    }

    fn is_complete(&self, is_closed: bool) -> bool {
        is_closed && !self.finish_reason.is_null()
    }

    fn turn(&mut self, texts: &mut Texts) -> Turn {
        let is_whole = self.finish_reason == "stop" && !texts.original().is_empty();
        Turn {
            calls: self.calls.iter().map(call).collect(),
            reasoning: self.reasoning.clone(),
            usage: self.usage.clone(),
            is_whole,
            ..Turn::default()
        }
    }

    fn finish(&mut self, texts: &mut Texts, refusals: &[Option<String>]) -> Vec<Value> {
        let (mut rest, mut kept) = (texts.at((0, 0)).finish(), kept(self.calls.iter(), refusals));
        if let Some(refusal) = joined(refusals) {
            rest.extend([if texts.original().is_empty() { "" } else { "\n\n" }, &refusal]);
            if kept.is_empty() {
                self.held.iter_mut().filter_map(|chunk| chunk.pointer_mut("/choices/0")).for_each(end_without_calls);
            }
        }
        (0..).zip(&mut kept).for_each(|(index, call)| set(Some(call), "index", index));
        let deltas = [
            (!rest.is_empty()).then(|| json!({ "content": rest })),
            (!kept.is_empty()).then(|| json!({ "tool_calls": kept })),
        ];
        let added = Vec::from_iter(deltas.into_iter().flatten().map(|delta| self.chunk(delta)));
        added.into_iter().chain(self.held.drain(..)).collect()
    }

    fn names_events(&self) -> bool {
        false
    }
}

impl Chunks {
    fn add(&mut self, piece: &Value) -> Result<(), Malformed> {
        // Some servers leave the index out, or give every call the same one.
        let is_same = |call: &&mut Value| {
            let agrees = |key| piece[key].is_null() || piece[key] == "" || call[key] == piece[key];
            agrees("index") && agrees("id")
        };
        let Some(call) = self.calls.iter_mut().rfind(is_same) else {
            self.calls.push(piece.as_object().cloned().ok_or("a call that is no object")?.into());
            return if self.calls.len() > CALL_LIMIT { Err(TOO_MANY_CALLS) } else { Ok(()) };
        };
        for (kind, key) in [("function", "name"), ("function", "arguments"), ("custom", "input")] {
            match (piece[kind][key].as_str(), call.get_mut(kind).and_then(Value::as_object_mut)) {
                (None, _) => {}
                (Some(more), Some(body)) => match body.entry(key).or_insert(Value::Null) {
                    Value::String(name) if key == "name" && name == more => {}
                    Value::String(text) => text.push_str(more),
                    other => *other = more.into(),
                },
                (Some(_), None) => return Err("a piece of a call that has not begun"),
            }
        }
        Ok(())
    }

    fn chunk(&self, delta: Value) -> Value {
        let mut chunk = self.model.clone();
        chunk["choices"] = json!([{ "index": 0, "delta": delta, "finish_reason": null }]);
        chunk
    }
}

/// An answer that ran out of room still says so.
fn end_without_calls(choice: &mut Value) {
    if choice["finish_reason"] == "tool_calls" {
        choice["finish_reason"] = "stop".into();
    }
}

/// The part of a tool or a call that has its name.
fn body(tool: &Value) -> &Value {
    &tool[if tool["type"] == "custom" { "custom" } else { "function" }]
}

fn call(made: &Value) -> Call {
    match (&made["function"], &made["custom"]) {
        (function, Value::Null) => Call::written(&made["id"], &function["name"], &function["arguments"]),
        (Value::Null, custom) => Call::new(&made["id"], text(&custom["name"]), json!({ "input": custom["input"] })),
        _ => Call::new(&made["id"], "", Value::Null),
    }
}

fn kept<'c>(calls: impl Iterator<Item = &'c Value>, refusals: &[Option<String>]) -> Vec<Value> {
    calls.zip(refusals).filter(|(_, refusal)| refusal.is_none()).map(|(call, _)| call.clone()).collect()
}

fn reasoning(message: &Value) -> &str {
    message["reasoning_content"].as_str().unwrap_or(text(&message["reasoning"]))
}
