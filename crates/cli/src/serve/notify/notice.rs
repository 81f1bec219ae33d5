//! What a notice says.

use callgate::audit::Record;
use callgate::policy::Occasion;
use callgate::{Action, Finding};
use jiff::Timestamp;
use serde::Serialize;

use crate::serve::tally::Brief;
use crate::terminal::{self, clipped};

#[derive(Clone, Serialize)]
pub struct Notice {
    #[serde(rename = "type")]
    pub occasion: Occasion,
    /// Of its record; zero if it has none.
    pub seq: u64,
    time: Timestamp,
    pub title: String,
    pub text: String,
    pub link: Option<String>,
    pub approval: Option<String>,
    session: Option<String>,
    agent: Option<String>,
    findings: Vec<Finding>,
}

pub fn occasion(record: &Brief) -> Option<Occasion> {
    let has = |rule: &str| record.findings.iter().any(|finding| finding.rule.starts_with(rule));
    match record.action {
        _ if has("inspector.failed") || has("gate.error") || matches!(&*record.r#type, "damage" | "gap") => {
            Some(Occasion::Failure)
        }
        Some(Action::Ask) => Some(Occasion::Approval),
        // Whoever stopped an agent knows that it is being refused.
        Some(Action::Deny) => (!has("halt.")).then_some(Occasion::Denial),
        _ => has("anomaly.").then_some(Occasion::Anomaly),
    }
}

impl Notice {
    pub fn of(occasion: Occasion, record: &Record, console: &str) -> Self {
        let who = clipped(record.agent.as_deref().unwrap_or(&record.door), 60);
        let what = clipped(record.tool.as_deref().unwrap_or(&record.r#type), 60);
        let title = match occasion {
            Occasion::Approval => format!("{who} waits for approval of {what}"),
            Occasion::Denial => format!("{who} was refused {what}"),
            Occasion::Anomaly => format!("{who} made an unusual use of {what}"),
            Occasion::Failure => "A check has failed".to_owned(),
        };
        let findings =
            Vec::from_iter(record.findings.iter().filter(|finding| finding.inspector != "egress").take(5).cloned());
        let reasons =
            findings.iter().map(|finding| format!("[{}] {}: {}", finding.rule, finding.target, finding.reason));
        let lines =
            record.arguments.as_deref().map(terminal::call).into_iter().chain(record.note.clone()).chain(reasons);
        let page = record
            .approval
            .as_ref()
            .map_or_else(|| format!("decisions?before={}", record.seq + 1), |id| format!("approvals?id={id}"));
        Self {
            occasion,
            seq: record.seq,
            time: record.time,
            title,
            text: lines.map(|line| clipped(&line, 400)).collect::<Vec<_>>().join("\n"),
            link: Some(format!("{console}/#{page}")),
            approval: record.approval.as_deref().map(str::to_owned),
            session: Some(record.session.to_string()),
            agent: record.agent.as_deref().map(str::to_owned),
            findings,
        }
    }

    pub fn failure(text: String) -> Self {
        Self { link: None, session: None, ..Self::of(Occasion::Failure, &Record::note("error", text), "") }
    }
}
