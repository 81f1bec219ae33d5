//! Past events, from lines in any of the formats that hold them: our own, the audit log's, and the hosts' transcripts.

mod transcripts;

use std::path::{Path, PathBuf};

use callgate::audit::Record;
use callgate::{Action, Event, Payload, json};
use serde_json::Value;

use self::transcripts::Transcript;
use crate::host::Host;
use crate::wiring::Wiring;

/// An event, and the verdict that the audit log has for it.
pub type Past = (Event, Option<Action>);

/// Reads the lines of one file.
pub struct Reader {
    transcript: Transcript,
}

/// The folders in which the hosts keep their transcripts, where they exist.
pub fn folders(home: &Path) -> Vec<PathBuf> {
    let places = [(Host::Claude, "projects"), (Host::Codex, "sessions"), (Host::Gemini, "tmp")];
    let folders = places
        .into_iter()
        .flat_map(|(host, inside)| Wiring::of(Some(host)).map(move |wiring| wiring.folder(home).join(inside)));
    folders.filter(|folder| folder.is_dir()).collect()
}

pub fn is_transcript(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl"))
}

impl Reader {
    pub fn new(path: Option<&Path>) -> Self {
        Self { transcript: Transcript::new(path) }
    }

    pub fn events(&mut self, line: &[u8]) -> Result<Vec<Past>, String> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        if line.is_empty() {
            return Ok(Vec::new());
        }
        if line.starts_with(b"{\"v\":1,\"seq\":") {
            return json::parse(line)
                .map(|record| Vec::from_iter(from_record(record)))
                .map_err(|error| error.to_string());
        }
        let not_an_event = match (!self.transcript.is_recognised()).then(|| json::parse(line)) {
            Some(Ok(event)) => return Ok(vec![(event, None)]),
            Some(Err(error)) => format!("not an event: {error}"),
            None => "not valid JSON".to_owned(),
        };
        let events =
            json::parse::<Value>(line).ok().and_then(|entry| self.transcript.events(entry)).ok_or(not_an_event)?;
        Ok(events.into_iter().map(|event| (event, None)).collect())
    }
}

/// The log holds no text, so its prompts and results only mark where they were.
fn from_record(record: Record) -> Option<Past> {
    let tool = record.tool.unwrap_or_default().into_owned();
    let recorded = record
        .action
        .filter(|_| record.r#type == "call" && record.findings.iter().all(|finding| finding.grant.is_none()));
    let payload = match &*record.r#type {
        "call" => Payload::Call { tool, arguments: record.arguments?.into_owned() },
        "result" => Payload::Result { tool, content: record.seq.into() },
        "prompt" => Payload::Prompt { text: Value::Null },
        _ => return None,
    };
    let [id, cwd, server, parent, agent, user, role] =
        [record.id, record.cwd, record.server, record.parent, record.agent, record.user, record.role]
            .map(|label| label.map(String::from));
    Some((
        Event {
            id,
            cwd,
            server,
            parent,
            agent,
            user,
            role,
            time: Some(record.time),
            ..Event::new(record.session, payload)
        },
        recorded,
    ))
}
