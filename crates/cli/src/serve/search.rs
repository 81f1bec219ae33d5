//! `GET /v1/log`

use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use callgate::{Action, Token};
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Service;
use super::access::Anyone;
use super::problem::{Answer, Shared, reply};
use super::tally::Brief;

const PAGE_LIMIT: usize = 500;

/// Records that one request looks through. `next` says where to go on.
const REACH: usize = 100_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    q: Option<String>,
    action: Option<Action>,
    session: Option<String>,
    agent: Option<String>,
    /// Leaves out prompts and results that nothing was found in.
    #[serde(default)]
    notable: bool,
    before: Option<u64>,
    #[serde(default)]
    after: u64,
    limit: Option<usize>,
}

#[derive(Default, Serialize)]
struct Page {
    records: Vec<Box<RawValue>>,
    /// The newest record that was looked at, to give as `after`.
    newest: Option<u64>,
    next: Option<u64>,
}

pub async fn records(service: Shared, Anyone(token): Anyone, search: Result<Query<Search>, QueryRejection>) -> Answer {
    let Query(search) = search?;
    service.off_thread(move |service| find(service, &token, &search)).await
}

fn find(service: &Service, token: &Token, search: &Search) -> Answer {
    // Lines hold JSON, so the words are looked for as JSON writes them.
    let written = |text: &str| serde_json::Value::from(text.to_ascii_lowercase()).to_string();
    let words: Vec<String> = search.q.iter().flat_map(|words| words.split_whitespace().take(8)).map(written).collect();
    let finders: Vec<Finder> = words.iter().map(|word| Finder::new(&word[1..word.len() - 1])).collect();
    let (limit, mut page) = (search.limit.unwrap_or(100).clamp(1, PAGE_LIMIT), Page::default());
    for (seen, line) in service.controls.log()?.backwards(search.before)?.enumerate() {
        let line = line?;
        let Ok(record) = serde_json::from_slice::<Brief>(&line) else { continue };
        if record.seq <= search.after {
            break;
        }
        if page.records.len() == limit || seen == REACH {
            page.next = Some(record.seq + 1);
            break;
        }
        page.newest.get_or_insert(record.seq);
        let has_words = || {
            let text = line.to_ascii_lowercase();
            finders.iter().all(|word| word.find(&text).is_some())
        };
        if search.admits(&record) && (token.approver || record.is_of(&token.name)) && has_words() {
            page.records.extend(serde_json::from_slice(&line).ok());
        }
    }
    reply(&page)
}

impl Search {
    fn admits(&self, record: &Brief) -> bool {
        let is_routine =
            matches!(&*record.r#type, "prompt" | "result" | "reply" | "tools") && record.findings.is_empty();
        !(self.notable && is_routine)
            && self.action.is_none_or(|action| record.action == Some(action))
            && self.agent.as_ref().is_none_or(|agent| *agent == record.agent)
            && self.session.as_ref().is_none_or(|session| *session == record.session || *session == record.parent)
    }
}
