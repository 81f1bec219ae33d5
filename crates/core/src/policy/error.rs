//! Errors in policy files, with their place.

use std::fmt;

/// A policy file that cannot be used.
#[derive(Debug, Clone, thiserror::Error)]
pub struct PolicyError {
    /// The file.
    pub file: String,
    /// Line and column, from one.
    pub position: Option<(usize, usize)>,
    /// What is wrong.
    pub message: String,
}

impl PolicyError {
    /// An error about a file as a whole.
    pub fn new(file: &str, message: impl ToString) -> Self {
        Self { file: file.to_owned(), position: None, message: message.to_string() }
    }

    /// An error at the first place where `text` has `needle`.
    pub fn at(file: &str, text: &str, needle: &str, message: impl ToString) -> Self {
        let code = text.lines().enumerate().filter(|(_, line)| !line.trim_start().starts_with('#'));
        let position = code
            .into_iter()
            .find_map(|(line, content)| Some((line + 1, content[..content.find(needle)?].chars().count() + 1)));
        Self { position, ..Self::new(file, message) }
    }

    pub(super) fn from_yaml(file: &str, text: &str, error: &serde_saphyr::Error) -> Self {
        use serde_saphyr::Error::{SerdeUnknownField, SerdeUnknownVariant};
        let position = error.location().map(|location| (location.line() as usize, location.column() as usize));
        let message = match error.without_snippet() {
            SerdeUnknownField { field, expected, .. } => {
                format!("unknown key `{field}`{}", nearest(field, expected.iter().copied()))
            }
            SerdeUnknownVariant { variant, expected, .. } => {
                format!(
                    "`{variant}` is not one of {}{}",
                    expected.join(", "),
                    nearest(variant, expected.iter().copied())
                )
            }
            other => {
                let message = other.render_with_formatter(&serde_saphyr::UserMessageFormatter);
                match message.rsplit_once(" at line ").map_or(message.as_str(), |(message, _)| message) {
                    "expected mapping start" => "expected `key: value` pairs here",
                    "expected sequence start" => "expected a list here, with `- ` before each item",
                    "invalid u32" | "invalid u64" => "expected a whole number here, without quotes",
                    other => other,
                }
                .to_owned()
            }
        };
        let line = position.and_then(|(line, _)| text.lines().nth(line.checked_sub(1)?));
        let odd = line.and_then(|line| line.chars().find(|c| c.is_whitespace() && !c.is_ascii()));
        let hint = odd.map(|odd| format!(" (this line has U+{:04X}, which only looks like a space)", u32::from(odd)));
        Self { file: file.to_owned(), position, message: message + &hint.unwrap_or_default() }
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Some((line, column)) => write!(f, "{}:{line}:{column}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

/// A suggestion to append to a message about `word`.
pub fn nearest<'c>(word: &str, candidates: impl Iterator<Item = &'c str>) -> String {
    let word: String = word.to_lowercase().chars().take(64).collect();
    let best = candidates.max_by(|a, b| strsim::jaro_winkler(&word, a).total_cmp(&strsim::jaro_winkler(&word, b)));
    best.map(|best| format!("; did you mean `{best}`?")).unwrap_or_default()
}
