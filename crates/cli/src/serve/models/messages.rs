//! Anthropic's Messages.

use serde_json::{Value, json};

use super::api::{
    Api, Call, Conversation, Entry, Malformed, Stream, Texts, Turn, append, items, items_mut, joined, set, text,
};

pub struct Messages;

#[derive(Default)]
struct Events {
    /// The blocks' first events, each with the JSON text that has come for it.
    blocks: Vec<(Value, String)>,
    /// The index of the first call.
    first_call: Option<u64>,
    held: Vec<Value>,
    stop_reason: Value,
    reasoning: String,
    usage: serde_json::Map<String, Value>,
    has_stopped: bool,
}

impl Api for Messages {
    fn read<'r>(&self, request: &'r Value) -> Result<Conversation<'r>, &'static str> {
        if !request["thread"].is_null() {
            return Err(
                "callgate cannot take a refused call out of a `thread` that the provider keeps; send the history",
            );
        }
        let mut conversation = Conversation::default();
        for (index, message) in items(&request["messages"]) {
            let (pointer, content) = (format!("/messages/{index}/content"), &message["content"]);
            if message["role"] == "assistant" {
                conversation.said(content);
            }
            for (place, block) in items(content) {
                let at = |key: &str| format!("{pointer}/{place}/{key}");
                match text(&block["type"]) {
                    "tool_use" => conversation.call(&block["id"], text(&block["name"])),
                    "tool_result" => conversation.entries.push(Entry::Result {
                        pointer: at("content"),
                        id: text(&block["tool_use_id"]),
                        is_error: block["is_error"] == true,
                    }),
                    "tool_addition" if block["tool"]["definition"].is_object() => {
                        conversation.tool(&pointer, place, &block["tool"]["definition"], "input_schema")
                    }
                    "search_result" => conversation.attachment(at("content")),
                    "document" => {
                        let source = if block["source"]["type"] == "text" { "source/data" } else { "source/content" };
                        let texts =
                            [source, "context"].into_iter().filter(|key| *key == source || block[key].is_string());
                        texts.for_each(|key| conversation.attachment(at(key)));
                    }
                    _ => {}
                }
            }
            if message["role"] == "user" {
                conversation.prompt(pointer, content);
            }
        }
        items(&request["tools"]).for_each(|(index, tool)| conversation.tool("/tools", index, tool, "input_schema"));
        let format = request["output_config"].get("format").unwrap_or(&request["output_format"]);
        conversation.format(&format["type"], &format["schema"]);
        Ok(conversation)
    }

    fn instruct(&self, request: &mut Value, statement: &str) {
        append(&mut request["system"], statement, "text");
    }

    fn inspect(&self, answer: &mut Value, texts: &mut Texts) -> Result<Turn, Malformed> {
        for (index, block) in items_mut(answer.get_mut("content")) {
            texts.whole((index, 0), block.get_mut("text"));
            items_mut(block.get_mut("citations")).for_each(|(_, citation)| texts.aside(citation.get_mut("cited_text")));
        }
        let blocks = || items(&answer["content"]).map(|(_, block)| block);
        Ok(Turn {
            calls: blocks().filter(|block| is_call(block)).map(|block| call(block, "")).collect(),
            reasoning: blocks().map(|block| text(&block["thinking"])).collect(),
            usage: answer["usage"].clone(),
            is_whole: answer["stop_reason"] == "end_turn",
            ..Turn::default()
        })
    }

    fn refuse(&self, answer: &mut Value, refusals: &[Option<String>]) {
        let (Some(Value::Array(blocks)), Some(refusal)) = (answer.get_mut("content"), joined(refusals)) else { return };
        // Calls must be the last thing before their results.
        blocks.insert(blocks.iter().position(is_call).unwrap_or_default(), json!({ "type": "text", "text": refusal }));
        let mut verdicts = refusals.iter();
        blocks.retain(|block| !is_call(block) || verdicts.next().is_some_and(Option::is_none));
        if answer["stop_reason"] == "tool_use" && refusals.iter().all(Option::is_some) {
            answer["stop_reason"] = "end_turn".into();
        }
    }

    fn stream(&self, _: &Value) -> Box<dyn Stream> {
        Box::<Events>::default()
    }
}

impl Stream for Events {
    fn take(&mut self, mut event: Value, texts: &mut Texts) -> Result<Vec<Value>, Malformed> {
        let (index, mut events) = (event["index"].as_u64().unwrap_or(u64::MAX), Vec::new());
        let usage = event["usage"].as_object().or(event["message"]["usage"].as_object()).into_iter().flatten();
        self.usage.extend(usage.filter(|(_, count)| !count.is_null()).map(|(key, count)| (key.clone(), count.clone())));
        match text(&event["type"]) {
            kind if kind != "content_block_start" && is_call(&event["content_block"]) => {
                return Err("a call outside a block's start");
            }
            "ping" => return Ok(vec![event]),
            "message_start" if items(&event["message"]["content"]).count() > 0 => {
                return Err("content before the first block");
            }
            "content_block_start" if index != self.blocks.len() as u64 => return Err("a block out of order"),
            "content_block_start" => {
                self.first_call = self.first_call.or(is_call(&event["content_block"]).then_some(index));
                texts.piece((index, 0), event.pointer_mut("/content_block/text"));
                self.blocks.push((event.clone(), String::new()));
            }
            kind @ ("content_block_delta" | "content_block_stop") => {
                let (start, json) =
                    self.blocks.get_mut(index as usize).ok_or("a piece of a block that has not begun")?;
                let rest = (kind == "content_block_stop" && start["content_block"]["type"] == "text")
                    .then(|| texts.at((index, 0)).finish());
                events.extend(rest.filter(|rest| !rest.is_empty()).map(|rest| delta(index, &rest)));
                *json += text(&event["delta"]["partial_json"]);
                self.reasoning += text(&event["delta"]["thinking"]);
                texts.piece((index, 0), event.pointer_mut("/delta/text"));
                texts.aside(event.pointer_mut("/delta/citation/cited_text"));
            }
            "message_delta" => self.stop_reason = event["delta"]["stop_reason"].clone(),
            "message_stop" => self.has_stopped = true,
            _ => {}
        }
        events.push(event);
        if self.first_call.is_some() || !self.stop_reason.is_null() || self.has_stopped {
            self.held.append(&mut events);
        }
        Ok(events)
    }

    fn is_complete(&self, _: bool) -> bool {
        self.has_stopped
    }

    fn turn(&mut self, _: &mut Texts) -> Turn {
        let calls = self.blocks.iter().filter(|(start, _)| is_call(&start["content_block"]));
        Turn {
            calls: calls.map(|(start, json)| call(&start["content_block"], json)).collect(),
            reasoning: self.reasoning.clone(),
            usage: self.usage.clone().into(),
            is_whole: self.stop_reason == "end_turn",
            ..Turn::default()
        }
    }

    fn finish(&mut self, _: &mut Texts, refusals: &[Option<String>]) -> Vec<Value> {
        let (Some(first), Some(refusal)) = (self.first_call, joined(refusals)) else {
            return std::mem::take(&mut self.held);
        };
        let mut events = vec![
            json!({ "type": "content_block_start", "index": first, "content_block": { "type": "text", "text": "" } }),
            delta(first, &refusal),
            json!({ "type": "content_block_stop", "index": first }),
        ];
        let (mut verdicts, mut next) = (refusals.iter(), first + 1..);
        let places = self.blocks.iter().zip(0..).map(|((start, _), index)| match is_call(&start["content_block"]) {
            true if verdicts.next().is_none_or(Option::is_some) => None,
            _ => {
                if index < first {
                    Some(index)
                } else {
                    next.next()
                }
            }
        });
        let places = Vec::from_iter(places);
        for mut event in self.held.drain(..) {
            if event["delta"]["stop_reason"] == "tool_use" && refusals.iter().all(Option::is_some) {
                set(event.get_mut("delta"), "stop_reason", "end_turn");
            }
            match event["index"].as_u64().map(|index| places.get(index as usize).copied().flatten()) {
                Some(None) => continue,
                Some(Some(place)) => event["index"] = place.into(),
                None => {}
            }
            events.push(event);
        }
        events
    }
}

fn is_call(block: &Value) -> bool {
    block["type"] == "tool_use"
}

/// In a stream, the input comes as JSON text after a block with an empty one.
fn call(block: &Value, json: &str) -> Call {
    match (json, block["input"].as_object().is_none_or(|input| input.is_empty())) {
        ("", _) => Call::new(&block["id"], text(&block["name"]), block["input"].clone()),
        (json, true) => Call::written(&block["id"], &block["name"], &json.into()),
        (_, false) => Call::new(&block["id"], text(&block["name"]), Value::Null),
    }
}

fn delta(index: u64, piece: &str) -> Value {
    json!({ "type": "content_block_delta", "index": index, "delta": { "type": "text_delta", "text": piece } })
}
