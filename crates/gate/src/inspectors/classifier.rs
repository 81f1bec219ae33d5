//! A second opinion on prompts and results, from a text classifier that the user runs.

use callgate_core::inspectors::flag_injection;
use callgate_core::policy::{Period, Source};
use serde_json::{Value, json};

use super::endpoint;
use crate::{Failure, InspectError, Inspector, Payload, Policy, Report, Stage, Subject, json};

/// Such models read some 512 tokens, so a text goes to them in windows, and a very long one only in part.
const WINDOW: usize = 1500;
const WINDOW_LIMIT: usize = 32;

/// Parts of the labels that the common models give to an attack.
const ATTACK_LABELS: [&str; 5] = ["injection", "jailbreak", "malicious", "unsafe", "label_1"];

pub struct Classifier {
    pub online: bool,
}

impl Inspector for Classifier {
    fn name(&self) -> &'static str {
        "classifier"
    }

    fn stage(&self) -> Stage {
        Stage::Slow
    }

    fn enabled(&self, policy: &Policy) -> bool {
        policy.trusted().any(|layer| layer.file.content.classifier.is_some())
    }

    fn on_failure(&self) -> Failure {
        Failure::Advisory
    }

    fn inspect(&self, subject: &Subject, report: &mut Report) -> Result<(), InspectError> {
        let is_incoming = matches!(subject.event.payload, Payload::Prompt { .. } | Payload::Result { .. });
        let is_settled = report.findings().iter().any(|finding| finding.rule.starts_with("injection."))
            || subject.policy.source(subject.tool) == Some(Source::Trusted);
        let settings = subject
            .policy
            .trusted()
            .find_map(|layer| layer.file.content.classifier.as_ref())
            .filter(|_| self.online && is_incoming && !is_settled);
        // What the content inspector has left is masked already.
        let Some((settings, content)) = settings.zip(report.content().or(subject.event.content())) else {
            return Ok(());
        };
        let mut text = String::new();
        json::each_text(content, "", &mut |_, piece| {
            text.extend([&piece[..piece.floor_char_boundary(WINDOW * WINDOW_LIMIT)], "\n"])
        });
        let starts = (0..text.trim_end().len()).step_by(WINDOW - 200).take(WINDOW_LIMIT);
        let windows: Vec<&str> = starts
            .map(|start| &text[text.floor_char_boundary(start)..text.floor_char_boundary(start + WINDOW)])
            .collect();
        let inputs = match windows.as_slice() {
            [] => return Ok(()),
            [only] => json!(only),
            // Each in a list of its own: two strings side by side would be read as one pair of sentences.
            several => several.iter().map(|window| json!([window])).collect(),
        };
        let headers = Vec::from_iter(
            endpoint::key(settings.key_env.as_deref())?.map(|key| ("authorization", format!("Bearer {key}"))),
        );
        let answer = endpoint::post(
            &settings.url,
            &headers,
            &json!({ "inputs": inputs, "truncate": true }),
            settings.timeout.unwrap_or(Period(2000)),
        )?;
        flag_injection(subject, risk(&answer).ok_or("the endpoint's answer holds no labels with scores")?, report);
        Ok(())
    }
}

/// The highest score of an attack, in a label with its score or in lists of them.
fn risk(answer: &Value) -> Option<f32> {
    match answer {
        Value::Array(items) => items.iter().filter_map(risk).reduce(f32::max),
        one => {
            let (label, score) = (one["label"].as_str()?.to_lowercase(), one["score"].as_f64()? as f32);
            Some(if ATTACK_LABELS.iter().any(|attack| label.contains(attack)) { score.clamp(0.0, 1.0) } else { 0.0 })
        }
    }
}
