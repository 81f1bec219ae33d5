//! What the proxy needs to know of a model API.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use callgate::ReplyFilter;
use callgate::effects::ToolDefinition;
use serde::Deserialize;
use serde_json::{Value, json};

/// Why an answer cannot be used.
pub type Malformed = &'static str;

pub const CALL_LIMIT: usize = 256;
pub const TOO_MANY_CALLS: Malformed = "more than 256 calls at once";

pub trait Api: Sync {
    /// The error is for a request whose answer could not be checked.
    fn read<'r>(&self, request: &'r Value) -> Result<Conversation<'r>, &'static str>;

    /// Adds to the system prompt.
    fn instruct(&self, request: &mut Value, statement: &str);

    /// Makes last changes, and returns whether it did. `owed` are items that the provider is still waiting for.
    fn adjust(&self, _request: &mut Value, _owed: &[Value], _needs_usage: bool) -> bool {
        false
    }

    /// Masks the texts of a whole answer, and says what is in it.
    fn inspect(&self, answer: &mut Value, texts: &mut Texts) -> Result<Turn, Malformed>;

    /// Puts its refusal in the place of each call that has one.
    fn refuse(&self, answer: &mut Value, refusals: &[Option<String>]);

    fn stream(&self, request: &Value) -> Box<dyn Stream>;

    /// The body of an error, which is also its event in a stream.
    fn error(&self, message: &str) -> Value {
        json!({ "type": "error", "message": message, "error": { "type": "callgate_error", "message": message } })
    }
}

/// An answer that comes as events. Everything from its first call on is held until it is complete.
pub trait Stream: Send {
    /// Returns the events that can go on at once.
    fn take(&mut self, event: Value, texts: &mut Texts) -> Result<Vec<Value>, Malformed>;

    /// Whether its last event has come. `is_closed` says that no more will.
    fn is_complete(&self, is_closed: bool) -> bool;

    /// What has come so far.
    fn turn(&mut self, texts: &mut Texts) -> Turn;

    /// The events that were held, with a refusal in the place of each call that has one.
    fn finish(&mut self, texts: &mut Texts, refusals: &[Option<String>]) -> Vec<Value>;

    /// Its events have names, and no `[DONE]` follows them.
    fn names_events(&self) -> bool {
        true
    }
}

#[derive(Default)]
pub struct Conversation<'r> {
    pub entries: Vec<Entry<'r>>,
    /// The tools' names, by the ids of their calls.
    pub called: HashMap<&'r str, Cow<'r, str>>,
    /// With where each is: the pointer to its list, and its place in that.
    pub tools: Vec<(String, usize, ToolDefinition)>,
    /// The JSON Schema that the answer must fit.
    pub schema: Option<Value>,
    /// The provider's id for the earlier turns, where it keeps them.
    pub continues: Option<&'r str>,
}

/// A part of the history. A pointer says where its text is in the request.
pub enum Entry<'r> {
    Prompt {
        pointer: String,
        text: &'r str,
    },
    Result {
        pointer: String,
        id: &'r str,
        is_error: bool,
    },
    /// Something that the model said: a text, or the id of a call.
    Said(&'r str),
}

#[derive(Default)]
pub struct Turn {
    /// The provider's ids for it, if it keeps it.
    pub stored_as: Vec<String>,
    pub calls: Vec<Call>,
    pub reasoning: String,
    pub usage: Value,
    /// The model ended it of its own accord, and not by refusing.
    pub is_whole: bool,
}

pub struct Call {
    pub id: String,
    pub name: String,
    /// `None` if they are not a JSON object.
    pub arguments: Option<Value>,
    /// What a provider that keeps the turn must be sent if the call is not made.
    pub unmade: Option<Value>,
}

/// The texts of an answer, by their places in it.
pub struct Texts {
    blank: ReplyFilter,
    parts: BTreeMap<(u64, u64), ReplyFilter>,
}

impl<'r> Conversation<'r> {
    /// Adds a user's message, which is a string or a list of parts.
    pub fn prompt(&mut self, pointer: String, content: &'r Value) {
        self.entries
            .extend(parts(content).map(|(place, text)| Entry::Prompt { pointer: format!("{pointer}{place}"), text }));
    }

    /// Adds text that comes with a request, but that is not what the user says.
    pub fn attachment(&mut self, pointer: String) {
        self.entries.push(Entry::Result { pointer, id: "", is_error: false });
    }

    pub fn said(&mut self, content: &'r Value) {
        self.entries.extend(parts(content).map(|(_, text)| Entry::Said(text)));
    }

    pub fn call(&mut self, id: &'r Value, name: impl Into<Cow<'r, str>>) {
        self.entries.push(Entry::Said(text(id)));
        self.called.insert(text(id), name.into());
    }

    /// A tool that the provider defines may have only a type.
    pub fn tool(&mut self, list: &str, index: usize, tool: &Value, schema_key: &str) {
        let name = tool["name"].as_str().unwrap_or(text(&tool["type"]));
        let definition = json!({ "name": name, "description": tool["description"], "inputSchema": tool[schema_key] });
        self.tools.extend(ToolDefinition::deserialize(definition).ok().map(|tool| (list.to_owned(), index, tool)));
    }

    pub fn format(&mut self, kind: &Value, schema: &Value) {
        self.schema = match kind.as_str() {
            Some("json_schema") => Some(schema.clone()).filter(Value::is_object),
            Some("json_object") => Some(json!({ "type": "object" })),
            _ => None,
        };
    }
}

impl Call {
    /// `written` is its arguments as JSON text.
    pub fn written(id: &Value, name: &Value, written: &Value) -> Self {
        let written = written.as_str().map(|text| if text.trim().is_empty() { "{}" } else { text });
        Self::new(id, text(name), written.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default())
    }

    pub fn new(id: &Value, name: &str, arguments: Value) -> Self {
        Self {
            id: text(id).to_owned(),
            name: name.to_owned(),
            arguments: Some(arguments).filter(Value::is_object),
            unmade: None,
        }
    }
}

impl Texts {
    pub fn new(blank: ReplyFilter) -> Self {
        Self { blank, parts: BTreeMap::new() }
    }

    pub fn at(&mut self, place: (u64, u64)) -> &mut ReplyFilter {
        self.parts.entry(place).or_insert_with(|| self.blank.clone())
    }

    /// Replaces a piece of a text with what can be shown of it by now.
    pub fn piece(&mut self, place: (u64, u64), piece: Option<&mut Value>) {
        match piece {
            Some(Value::String(text)) => *text = self.at(place).push(text),
            parts => items_mut(parts).for_each(|(_, part)| self.piece(place, part.get_mut("text"))),
        }
    }

    /// Masks a text that stands beside the answer, such as a quotation.
    pub fn aside(&self, aside: Option<&mut Value>) {
        if let Some(Value::String(text)) = aside {
            let mut filter = self.blank.clone();
            *text = filter.push(text) + &filter.finish();
        }
    }

    /// Replaces a whole text, which may have come in pieces before.
    pub fn whole(&mut self, place: (u64, u64), whole: Option<&mut Value>) {
        let Some(Value::String(text)) = whole else {
            return items_mut(whole)
                .for_each(|(index, part)| self.whole((place.0, place.1 + index), part.get_mut("text")));
        };
        let part = self.at(place);
        if part.original().is_empty() {
            part.push(text);
        }
        part.finish();
        part.shown().clone_into(text);
    }

    /// All of them as the model wrote them.
    pub fn original(&self) -> String {
        self.parts.values().map(ReplyFilter::original).collect()
    }

    /// The one that a schema is for: a model may comment on its work first.
    pub fn last_original(&self) -> &str {
        self.parts.values().map(ReplyFilter::original).rfind(|text| !text.is_empty()).unwrap_or_default()
    }

    pub fn last_shown(&self) -> &str {
        self.parts.values().map(ReplyFilter::shown).rfind(|text| !text.trim().is_empty()).unwrap_or_default()
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> impl Iterator<Item = (usize, &Value)> {
    value.as_array().into_iter().flatten().enumerate()
}

pub fn items_mut(value: Option<&mut Value>) -> impl Iterator<Item = (u64, &mut Value)> {
    (0..).zip(value.and_then(Value::as_array_mut).into_iter().flatten())
}

/// Sets a member, where indexing would panic on what is no object.
pub fn set(object: Option<&mut Value>, key: &str, value: impl Into<Value>) {
    if let Some(Value::Object(members)) = object {
        members.insert(key.to_owned(), value.into());
    }
}

/// Adds a paragraph to a text that is a string, a list of parts or missing.
pub fn append(content: &mut Value, paragraph: &str, part_type: &str) {
    match content {
        Value::Array(parts) => parts.push(json!({ "type": part_type, "text": paragraph })),
        Value::String(text) if !text.is_empty() => *text += &format!("\n\n{paragraph}"),
        other => *other = paragraph.into(),
    }
}

/// All the refusals as one text.
pub fn joined(refusals: &[Option<String>]) -> Option<String> {
    Some(Vec::from_iter(refusals.iter().flatten().map(String::as_str)).join("\n\n")).filter(|text| !text.is_empty())
}

/// The texts of a message's content, each with the pointer to it from there.
fn parts(content: &Value) -> impl Iterator<Item = (String, &str)> {
    let listed = items(content).filter_map(|(index, part)| Some((format!("/{index}/text"), part["text"].as_str()?)));
    content.as_str().map(|text| (String::new(), text)).into_iter().chain(listed)
}
