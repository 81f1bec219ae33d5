//! A request on its way to the model: whose session it is, and what of its history and tools the model may see.

use axum::http::{HeaderMap, StatusCode};
use callgate::effects::ToolDefinition;
use callgate::{Event, Filtered, Link, Payload, ReplyFilter, Token};
use serde_json::{Value, json};

use super::DOOR;
use super::api::{Api, Conversation, Entry, Stream, append, items, text};
use crate::network::random_id;
use crate::serve::Service;
use crate::serve::body::Received;
use crate::serve::problem::Problem;

/// Ours, Claude Code's and Codex's.
const SESSION_HEADERS: [&str; 4] = ["x-callgate-session", "x-claude-code-session-id", "session-id", "session_id"];
const CWD_HEADER: &str = "x-callgate-cwd";

/// Things that the model said, from the last one back, by which a conversation is recognised.
const CLUE_LIMIT: usize = 4;

/// The prompts before such a thing that must be the same too. A history that is trimmed still has them.
const CLUE_PROMPTS: usize = 3;

pub struct Prepared {
    pub body: Vec<u8>,
    pub facts: Facts,
    pub stream: Box<dyn Stream>,
    pub filter: ReplyFilter,
}

pub struct Facts {
    pub token: Token,
    /// The session and identity that every event of the turn has.
    pub base: Event,
    pub model: String,
    /// Who the user is and what they have last said, for a [`clue`].
    pub asked: String,
    /// The client names its session, so it need not be recognised.
    pub is_named: bool,
    pub schema: Option<Value>,
}

impl Prepared {
    pub fn new(
        service: &Service,
        api: &dyn Api,
        token: &Token,
        headers: &HeaderMap,
        mut body: Received,
        is_turn: bool,
    ) -> Result<Self, Problem> {
        let (gate, mut request) = (service.gate(), Value::Object(body.parse(service)?));
        let (conversation, model) = (api.read(&request).map_err(Problem::invalid)?, text(&request["model"]).to_owned());
        if gate.policy().max_cost().is_some() && gate.policy().price(&model).is_none() {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "the policy has a `max_cost`, and no price for this model",
            ));
        }
        let given =
            |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).filter(|value| !value.is_empty());
        let named = SESSION_HEADERS.into_iter().find_map(given);
        let user =
            [&request["user"], &request["safety_identifier"], &request["metadata"]["user_id"]].map(text).concat();
        let link =
            recognise(service, token, &conversation, named.is_none().then_some(&user), is_turn)?.unwrap_or_default();
        let session = named.map(str::to_owned).or(Some(link.session).filter(|session| !session.is_empty()));
        let session =
            session.map_or_else(|| random_id().map(|id| format!("model-{id}")), Ok).map_err(|_| Problem::internal())?;
        let mut base = service.owned(token, Event::new(session, Payload::Reply { text: Value::Null }))?;
        base.cwd = given(CWD_HEADER).map(str::to_owned);
        base.elsewhere |= base.cwd.is_none();

        let tool_of = |id: &str| {
            conversation
                .called
                .get(id)
                .map(AsRef::as_ref)
                .or(link.called.get(id).map(String::as_str))
                .unwrap_or("attachment")
        };
        let tools = Vec::from_iter(conversation.tools.iter().map(|(.., tool)| tool.clone()));
        let mut events = vec![(String::new(), Event { payload: Payload::Tools { tools }, ..base.clone() })];
        events.extend(conversation.entries.iter().filter_map(|entry| match entry {
            Entry::Prompt { pointer, text } => {
                // Where the provider keeps the history, a prompt is new even if its words are not.
                let id = conversation.continues.and_then(|_| random_id().ok());
                Some((pointer.clone(), Event { payload: Payload::Prompt { text: (*text).into() }, id, ..base.clone() }))
            }
            Entry::Result { pointer, id, is_error } => {
                let payload =
                    Payload::Result { tool: tool_of(id).to_owned(), content: request.pointer(pointer)?.clone() };
                Some((
                    pointer.clone(),
                    Event { payload, id: Some((*id).to_owned()), is_error: *is_error, ..base.clone() },
                ))
            }
            Entry::Said(_) => None,
        }));
        let asked = asked(&user, &conversation.entries);
        let Conversation { tools, schema, .. } = conversation;
        let (pointers, events): (Vec<_>, Vec<_>) = events.into_iter().unzip();
        let (stream, mut is_changed, mut hidden) = (api.stream(&request), false, None);
        for (pointer, filtered) in pointers.iter().zip(gate.filter_history(&DOOR, &events, is_turn)?) {
            is_changed |= !matches!(filtered, Filtered::Unchanged);
            match (filtered, request.pointer_mut(pointer)) {
                (Filtered::Refused(decision), _) => {
                    let status = if decision.error().is_some() {
                        StatusCode::SERVICE_UNAVAILABLE
                    } else {
                        StatusCode::FORBIDDEN
                    };
                    return Err(Problem::new(status, decision.message()));
                }
                (Filtered::Hidden(names), _) => hidden = Some(names),
                (Filtered::Changed { content, notice }, Some(place)) => replace(place, content, notice),
                _ => {}
            }
        }
        // Last, since taking a tool out of a message moves the parts that the pointers lead to.
        hidden.inspect(|names| hide(&mut request, &tools, names));
        let statement = gate.policy().statement(&base).inspect(|statement| api.instruct(&mut request, statement));
        is_changed |= api.adjust(&mut request, &link.owed, gate.policy().counts_usage()) || statement.is_some();
        let body = if is_changed { request.to_string().into() } else { std::mem::take(&mut body.bytes) };
        let filter = gate.reply_filter(&base)?;
        Ok(Self {
            body,
            stream,
            filter,
            facts: Facts { token: token.clone(), base, model, asked, is_named: named.is_some(), schema },
        })
    }
}

/// What stands for a turn of the model's when it comes back as history: the id of a call, or a text's last line.
pub fn clue(asked: &str, said: &str) -> String {
    format!("{asked}\n{}", said.trim().lines().next_back().unwrap_or_default().trim())
}

fn asked(user: &str, entries: &[Entry]) -> String {
    Vec::from_iter(entries.iter().rev().filter_map(prompt_text).take(CLUE_PROMPTS).chain([user])).join("\n")
}

/// `user` is `None` if the session is named, and only what the provider keeps must be found.
fn recognise(
    service: &Service,
    token: &Token,
    Conversation { entries, continues, .. }: &Conversation,
    user: Option<&str>,
    is_turn: bool,
) -> Result<Option<Link>, Problem> {
    let said = entries.iter().enumerate().rev().filter_map(|(index, entry)| {
        let (Entry::Said(said), Some(user)) = (entry, user) else { return None };
        let sequel = entries[index..].iter().find_map(prompt_text).filter(|_| is_turn);
        Some((clue(&asked(user, &entries[..index]), said), sequel))
    });
    let mut clues = continues.map(|id| (id.to_owned(), None)).into_iter().chain(said.take(CLUE_LIMIT));
    Ok(clues
        .find_map(|(clue, sequel)| service.controls.follow_link(&token.name, &clue, sequel).transpose())
        .transpose()?)
}

/// Puts filtered content in a part's place, in a shape that the provider takes there.
fn replace(place: &mut Value, content: Value, notice: Option<String>) {
    let part_type =
        items(place).find(|(_, part)| part["text"].is_string()).map(|(_, part)| text(&part["type"]).to_owned());
    *place = match (content, &part_type) {
        (Value::String(text), Some(kind)) => json!([{ "type": kind, "text": text }]),
        (Value::String(text), None) if place[0]["stdout"].is_string() => super::responses::shell_failure(&text),
        (content, _) => content,
    };
    if let Some(notice) = notice.filter(|_| place.is_string() || part_type.is_some()) {
        append(place, &notice, &part_type.unwrap_or_default());
    }
}

fn prompt_text<'r>(entry: &Entry<'r>) -> Option<&'r str> {
    if let Entry::Prompt { text, .. } = entry { Some(text) } else { None }
}

fn hide(request: &mut Value, tools: &[(String, usize, ToolDefinition)], hidden: &[String]) {
    for (list, index, _) in tools.iter().rev().filter(|(.., tool)| hidden.contains(&tool.name)) {
        let Some(Value::Array(list)) = request.pointer_mut(list) else { continue };
        // A cache's breakpoint must not go with it.
        if let Some((mark, Value::Object(before))) =
            list.remove(*index).get("cache_control").zip(list[..*index].last_mut())
        {
            before.insert("cache_control".to_owned(), mark.clone());
        }
    }
    let is_hidden = |tool: &Value| {
        let names = [&tool["name"], &tool["function"]["name"], &tool["type"]];
        names.iter().any(|name| hidden.iter().any(|hidden| *name == hidden))
            || hidden.iter().any(|hidden| *hidden == super::responses::name(tool))
    };
    let mut is_chosen = is_hidden(&request["tool_choice"]);
    for list in ["/tool_choice/tools", "/tool_choice/allowed_tools/tools"] {
        if let Some(Value::Array(allowed)) = request.pointer_mut(list) {
            allowed.retain(|tool| !is_hidden(tool));
            is_chosen |= allowed.is_empty();
        }
    }
    for (list, ..) in tools.iter().rev() {
        if let Some(Value::Array(outer)) = list.rsplitn(3, '/').nth(2).and_then(|outer| request.pointer_mut(outer)) {
            outer.retain(|tool| tool["type"] != "namespace" || !tool["tools"][0].is_null());
        }
    }
    let is_empty = request["tools"].as_array().is_some_and(Vec::is_empty);
    if let Some(members) = request.as_object_mut() {
        members.retain(|key, _| {
            !(key == "tool_choice" && is_chosen
                || is_empty && matches!(key.as_str(), "tools" | "tool_choice" | "parallel_tool_calls"))
        });
    }
}
