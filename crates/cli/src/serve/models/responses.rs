//! OpenAI's Responses.

use std::borrow::Cow;
use std::collections::BTreeMap;

use callgate::effects::host_tool;
use callgate::effects::wildcard::among;
use serde_json::{Value, json};

use super::api::{Api, Call, Conversation, Entry, Malformed, Stream, Texts, Turn, append, items, items_mut, set, text};

/// Items that the client is to act on: the type, and the member that its events deliver in pieces, with their name.
const CALLS: [(&str, Option<(&str, &str)>); 7] = [
    ("function_call", Some(("arguments", "response.function_call_arguments"))),
    ("custom_tool_call", Some(("input", "response.custom_tool_call_input"))),
    ("shell_call", None),
    ("local_shell_call", None),
    ("apply_patch_call", None),
    ("computer_call", None),
    ("mcp_approval_request", None),
];

/// How the id of a message that stands for a refused call starts.
const REFUSAL_ID: &str = "msg_callgate_";

/// One white pixel, as a refused action on a computer must still be answered with a screenshot.
const BLANK: &str = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg==";

/// Above any place that an event names.
const UNPLACED: u64 = 1 << 32;

pub struct Responses;

#[derive(Default)]
struct Events {
    /// By their place in the output, with the item once it is done.
    calls: BTreeMap<u64, Option<Value>>,
    held: Vec<Value>,
    last: Option<Value>,
    sequence: u64,
}

impl Api for Responses {
    fn read<'r>(&self, request: &'r Value) -> Result<Conversation<'r>, &'static str> {
        if request["background"] == true {
            return Err("callgate cannot check a response that is made in the background");
        }
        let stored = [&request["previous_response_id"], &request["conversation"], &request["conversation"]["id"]];
        let mut conversation =
            Conversation { continues: stored.into_iter().find_map(Value::as_str), ..Conversation::default() };
        for (name, value) in request["prompt"]["variables"].as_object().into_iter().flatten() {
            let pointer = format!("/prompt/variables/{}", name.replace('~', "~0").replace('/', "~1"));
            match value.get("text") {
                Some(text) => conversation.prompt(format!("{pointer}/text"), text),
                None => conversation.prompt(pointer, value),
            }
        }
        if request["input"].is_string() {
            conversation.prompt("/input".to_owned(), &request["input"]);
        }
        for (index, item) in items(&request["input"]) {
            match (text(&item["role"]), text(&item["type"])) {
                (_, "additional_tools" | "tool_search_output") => {
                    add_tools(&mut conversation, &format!("/input/{index}/tools"), &item["tools"], &Value::Null)
                }
                ("user", _) => conversation.prompt(format!("/input/{index}/content"), &item["content"]),
                ("assistant", _) => conversation.said(&item["content"]),
                (_, kind) if kind.ends_with("_call_output") && kind != "computer_call_output" => {
                    let (pointer, id) =
                        (format!("/input/{index}/output"), item["call_id"].as_str().unwrap_or(text(&item["id"])));
                    conversation.entries.push(Entry::Result { pointer, id, is_error: false });
                }
                _ if is_call(item) => conversation.call(&item["call_id"], name(item)),
                _ => {}
            }
        }
        add_tools(&mut conversation, "/tools", &request["tools"], &Value::Null);
        conversation.format(&request["text"]["format"]["type"], &request["text"]["format"]["schema"]);
        Ok(conversation)
    }

    fn instruct(&self, request: &mut Value, statement: &str) {
        append(&mut request["instructions"], statement, "input_text");
    }

    fn adjust(&self, request: &mut Value, owed: &[Value], _: bool) -> bool {
        let is_ours = |item: &Value| text(&item["id"]).starts_with(REFUSAL_ID);
        if owed.is_empty() && !items(&request["input"]).any(|(_, item)| is_ours(item)) {
            return false;
        }
        let mut input = owed.to_vec();
        let given = match request["input"].take() {
            Value::Array(given) => given,
            prompt => vec![json!({ "role": "user", "content": prompt })],
        };
        let mut lacks_reasoning = false;
        for mut item in given {
            lacks_reasoning &= is_ours(&item) || is_call(&item) || item["role"] == "assistant";
            // The provider knows no such id. It refuses reasoning without what that led to, and the other way round.
            if is_ours(&item) {
                let is_reasoning =
                    |before: &mut Value| before["type"] == "reasoning" || text(&before["id"]).starts_with("rs_");
                lacks_reasoning |= input.pop_if(is_reasoning).is_some();
                input.extend(
                    item["content"][0]["text"].as_str().map(|said| json!({ "role": "assistant", "content": said })),
                );
                continue;
            }
            if let Some(members) = item.as_object_mut().filter(|item| lacks_reasoning && item.contains_key("call_id")) {
                members.shift_remove("id");
            }
            input.push(item);
        }
        request["input"] = input.into();
        true
    }

    fn inspect(&self, answer: &mut Value, texts: &mut Texts) -> Result<Turn, Malformed> {
        mask(answer, texts);
        Ok(turn(
            answer,
            items(&answer["output"]).map(|(_, item)| item).filter(|item| is_call(item)).map(call).collect(),
        ))
    }

    fn refuse(&self, answer: &mut Value, refusals: &[Option<String>]) {
        for ((_, item), refusal) in items_mut(answer.get_mut("output")).filter(|(_, item)| is_call(item)).zip(refusals)
        {
            refusal.iter().for_each(|refusal| *item = message(item, refusal));
        }
    }

    fn stream(&self, _: &Value) -> Box<dyn Stream> {
        Box::<Events>::default()
    }
}

impl Stream for Events {
    fn take(&mut self, mut event: Value, texts: &mut Texts) -> Result<Vec<Value>, Malformed> {
        let index = event["output_index"].as_u64().unwrap_or_default();
        let (place, mut events) = ((index, event["content_index"].as_u64().unwrap_or_default()), Vec::new());
        let holds_call = items(&event["response"]["output"]).any(|(_, item)| is_call(item));
        match text(&event["type"]) {
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.last = Some(event);
                return Ok(events);
            }
            _ if holds_call => return Err("a call before its time"),
            kind if is_call(&event["item"]) => {
                // An event that lacks its place is taken to be about a call of its own.
                let index = event["output_index"].as_u64().unwrap_or(UNPLACED + self.calls.len() as u64);
                let done = (kind == "response.output_item.done").then(|| event["item"].clone());
                let known = self.calls.entry(index).or_default();
                *known = done.or(known.take());
                return Ok(events);
            }
            kind if CALLS.iter().filter_map(|(_, pieces)| *pieces).any(|(_, name)| kind.starts_with(name)) => {
                return Ok(events);
            }
            _ if event["output_index"].is_u64() && self.calls.contains_key(&index) => return Ok(events),
            "response.output_text.delta" => texts.piece(place, event.get_mut("delta")),
            "response.output_text.done" => {
                let rest = texts.at(place).finish();
                events.extend((!rest.is_empty()).then(|| text_event(&event, "delta", &rest)));
                texts.whole(place, event.get_mut("text"));
            }
            "response.content_part.done" if event["part"]["type"] == "output_text" => {
                texts.whole(place, event.pointer_mut("/part/text"))
            }
            "response.output_item.done" => {
                event.get_mut("item").into_iter().for_each(|item| mask_item(index, item, texts))
            }
            _ => {}
        }
        events.push(event);
        if !self.calls.is_empty() {
            self.held.append(&mut events);
        }
        Ok(self.numbered(events))
    }

    fn is_complete(&self, _: bool) -> bool {
        self.last.is_some()
    }

    fn turn(&mut self, texts: &mut Texts) -> Turn {
        let Some(response) = self.last.as_mut().and_then(|last| last.get_mut("response")) else {
            return Turn::default();
        };
        mask(response, texts);
        for (index, item) in items(&response["output"]).filter(|(_, item)| is_call(item)) {
            if !self.calls.values().flatten().any(|done| call(done).id == call(item).id) {
                self.calls.entry(index as u64).or_default().get_or_insert_with(|| item.clone());
            }
        }
        self.calls.retain(|_, done| done.is_some());
        turn(response, self.calls.values().flatten().map(call).collect())
    }

    fn finish(&mut self, _: &mut Texts, refusals: &[Option<String>]) -> Vec<Value> {
        let (mut events, mut outcomes) = (std::mem::take(&mut self.held), BTreeMap::new());
        for ((index, item), refusal) in
            self.calls.iter().filter_map(|(index, item)| Some((*index, item.as_ref()?))).zip(refusals)
        {
            let outcome = refusal.as_ref().map_or_else(|| item.clone(), |refusal| message(item, refusal));
            events.extend(events_of(index % UNPLACED, &outcome));
            outcomes.insert(call(item).id, outcome);
        }
        events.sort_by_key(|event| event["output_index"].as_u64().unwrap_or(u64::MAX));
        if let Some(Value::Array(output)) = self.last.as_mut().and_then(|last| last.pointer_mut("/response/output")) {
            output.retain_mut(|item| {
                !is_call(item) || outcomes.get(&call(item).id).map(|outcome| item.clone_from(outcome)).is_some()
            });
        }
        events.extend(self.last.take());
        self.numbered(events)
    }
}

impl Events {
    fn numbered(&mut self, mut events: Vec<Value>) -> Vec<Value> {
        for event in &mut events {
            set(Some(event), "sequence_number", self.sequence);
            self.sequence += 1;
        }
        events
    }
}

/// The model reads what their namespace says too, so that is judged with each.
fn add_tools(conversation: &mut Conversation, list: &str, tools: &Value, namespace: &Value) {
    for (index, tool) in items(tools) {
        let described = || format!("{}\n{}", text(&namespace["description"]), text(&tool["description"]));
        if tool["type"] == "namespace" {
            let namespace = json!({ "name": tool["name"], "description": described() });
            add_tools(conversation, &format!("{list}/{index}/tools"), &tool["tools"], &namespace);
            continue;
        }
        conversation.tool(list, index, tool, "parameters");
        if let Some((.., added)) = conversation.tools.last_mut().filter(|_| !namespace.is_null()) {
            added.name = qualified(text(&namespace["name"]), &added.name).into_owned();
            added.description = Some(described());
        }
    }
}

fn is_call(item: &Value) -> bool {
    let is_clients = item["execution"] == "client" && text(&item["type"]).ends_with("_call");
    is_clients || CALLS.iter().any(|(kind, _)| item["type"] == *kind)
}

pub fn name(item: &Value) -> Cow<'_, str> {
    qualified(text(&item["namespace"]), item["name"].as_str().unwrap_or(text(&item["type"]).trim_end_matches("_call")))
}

/// The name that a hook would get: with its namespace, unless it is one of a host's own tools.
fn qualified<'n>(namespace: &str, name: &'n str) -> Cow<'n, str> {
    match namespace.is_empty() || (!namespace.starts_with("mcp__") && (host_tool(name).is_some() || name == "exec")) {
        true => name.into(),
        false => format!("{}__{name}", namespace.trim_end_matches('_')).into(),
    }
}

fn call(item: &Value) -> Call {
    let (id, kind, action) = (item.get("call_id").unwrap_or(&item["id"]), text(&item["type"]), &item["action"]);
    let arguments = match kind {
        "custom_tool_call" => json!({ "input": item["input"] }),
        "shell_call" => {
            json!({ "command": Vec::from_iter(items(&action["commands"]).map(|(_, line)| text(line))).join("\n") })
        }
        "local_shell_call" => json!({ "command": action["command"], "workdir": action["working_directory"] }),
        "apply_patch_call" => json!({ "input": patch(&item["operation"]) }),
        "computer_call" => json!({ "action": action, "actions": item["actions"] }),
        "tool_search_call" => json!({ "arguments": item["arguments"] }),
        _ if item["execution"] == "client" => {
            let members = item.as_object().into_iter().flatten();
            let own = members.filter(|(key, _)| !among("type id call_id status execution", key));
            Value::from_iter(own.map(|(key, member)| (key, member.clone())))
        }
        _ => Call::written(id, &item["name"], &item["arguments"]).arguments.unwrap_or_default(),
    };
    let (said, output) = ("callgate refused this call.", format!("{kind}_output"));
    let unmade = match kind {
        "mcp_approval_request" => {
            json!({ "type": "mcp_approval_response", "approval_request_id": id, "approve": false })
        }
        "shell_call" => json!({ "type": output, "call_id": id, "output": shell_failure(said) }),
        "computer_call" => {
            json!({ "type": output, "call_id": id, "output": { "type": "computer_screenshot", "image_url": BLANK } })
        }
        "tool_search_call" => {
            json!({ "type": "tool_search_output", "call_id": id, "execution": "client", "tools": [] })
        }
        "apply_patch_call" => json!({ "type": output, "call_id": id, "status": "failed", "output": said }),
        _ => json!({ "type": output, "call_id": id, "output": said }),
    };
    Call { unmade: Some(unmade), ..Call::new(id, &name(item), arguments) }
}

pub fn shell_failure(message: &str) -> Value {
    json!([{ "stdout": "", "stderr": message, "outcome": { "type": "exit", "exit_code": 1 } }])
}

/// An operation as the patch that the hosts' tool of the same name takes.
fn patch(operation: &Value) -> String {
    let verb = match text(&operation["type"]) {
        "create_file" => "Add",
        "delete_file" => "Delete",
        _ => "Update",
    };
    format!(
        "*** Begin Patch\n*** {verb} File: {}\n{}\n*** End Patch",
        text(&operation["path"]),
        text(&operation["diff"]).trim_end()
    )
}

fn turn(response: &Value, calls: Vec<Call>) -> Turn {
    let output = || items(&response["output"]).map(|(_, item)| item);
    let thoughts = output()
        .filter(|item| item["type"] == "reasoning")
        .flat_map(|item| items(&item["summary"]).chain(items(&item["content"])));
    let has_refused = output().flat_map(|item| items(&item["content"])).any(|(_, part)| part["type"] == "refusal");
    let ids = [&response["id"], &response["conversation"]["id"]].into_iter().filter(|_| response["store"] != false);
    Turn {
        stored_as: ids.filter_map(Value::as_str).map(str::to_owned).collect(),
        calls,
        reasoning: Vec::from_iter(thoughts.map(|(_, part)| text(&part["text"]))).join("\n"),
        usage: response["usage"].clone(),
        is_whole: response["status"] == "completed" && !has_refused,
    }
}

fn mask(response: &mut Value, texts: &mut Texts) {
    items_mut(response.get_mut("output")).for_each(|(index, item)| mask_item(index, item, texts));
}

fn mask_item(index: u64, item: &mut Value, texts: &mut Texts) {
    for (place, part) in items_mut(item.get_mut("content")).filter(|(_, part)| part["type"] == "output_text") {
        texts.whole((index, place), part.get_mut("text"));
    }
}

fn message(refused: &Value, refusal: &str) -> Value {
    let content = json!([{ "type": "output_text", "text": refusal, "annotations": [] }]);
    json!({ "type": "message", "id": format!("{REFUSAL_ID}{}", call(refused).id), "role": "assistant", "status": "completed", "content": content })
}

/// The events that deliver an item.
fn events_of(index: u64, item: &Value) -> Vec<Value> {
    let event = |kind: &str, key: &str, value: &Value| json!({ "type": kind, "output_index": index, "item_id": item["id"], key: value });
    let (mut begun, mut between) = (item.clone(), Vec::new());
    if let Some((key, name)) = CALLS.iter().find(|(kind, _)| item["type"] == *kind).and_then(|(_, pieces)| *pieces) {
        begun[key] = "".into();
        let mut done = event(&format!("{name}.done"), key, &item[key]);
        done["name"] = item["name"].clone();
        between = vec![event(&format!("{name}.delta"), "delta", &item[key]), done];
    } else if item["type"] == "message" {
        begun["content"] = json!([]);
        let (part, said) = (&item["content"][0], text(&item["content"][0]["text"]));
        let mut added = event(
            "response.content_part.added",
            "part",
            &json!({ "type": "output_text", "text": "", "annotations": [] }),
        );
        let mut done = event("response.content_part.done", "part", part);
        (added["content_index"], done["content_index"]) = (0.into(), 0.into());
        between = vec![added, text_event(&done, "delta", said), text_event(&done, "done", said), done];
    }
    let [added, done] = [("added", &begun), ("done", item)].map(
        |(step, item)| json!({ "type": format!("response.output_item.{step}"), "output_index": index, "item": item }),
    );
    [vec![added], between, vec![done]].concat()
}

/// An event about the same text as `other`.
fn text_event(other: &Value, step: &str, text: &str) -> Value {
    let key = if step == "delta" { step } else { "text" };
    json!({
        "type": format!("response.output_text.{step}"),
        "item_id": other["item_id"],
        "output_index": other["output_index"],
        "content_index": other["content_index"],
        key: text,
        "logprobs": [],
    })
}
